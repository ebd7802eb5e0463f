// Writes Go's own CPU, heap and block profiles into the current folder.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"time"
)

var sink int
var kept [][]byte

func step(n int) int { return n*n%7 + 1 }

//go:noinline
func burn() {
	for end := time.Now().Add(500 * time.Millisecond); time.Now().Before(end); {
		for i := 0; i < 1000000; i++ {
			sink += step(i)
		}
	}
}

//go:noinline
func hoard() {
	for i := 0; i < 16; i++ {
		kept = append(kept, make([]byte, 1<<20))
	}
}

//go:noinline
func stall() { <-time.After(100 * time.Millisecond) }

func create(name string) *os.File {
	file, err := os.Create(name)
	if err != nil {
		panic(err)
	}
	return file
}

func main() {
	runtime.SetBlockProfileRate(1)
	pprof.StartCPUProfile(create("cpu.pb.gz"))
	burn()
	pprof.StopCPUProfile()
	hoard()
	stall()
	runtime.GC()
	pprof.Lookup("heap").WriteTo(create("heap.pb.gz"), 0)
	pprof.Lookup("block").WriteTo(create("block.pb.gz"), 0)
}
