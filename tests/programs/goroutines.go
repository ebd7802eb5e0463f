// Goroutines whose stacks are known. Usage: goroutines parked|busy|churn
//
// When parked, it prints the number in Go's own goroutine profile.
package main

import (
	"fmt"
	"net"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

var table sync.Mutex
var sink uint64

//go:noinline
func slowFlush() { time.Sleep(time.Hour) }

//go:noinline
func update() {
	table.Lock()
	slowFlush()
	table.Unlock()
}

//go:noinline
func consume(jobs chan int) { <-jobs }

//go:noinline
func accept(listener net.Listener) { listener.Accept() }

//go:noinline
func inSystemCall() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

//go:noinline
func dive(depth int) int {
	if depth == 0 {
		slowFlush()
		return 0
	}
	return dive(depth-1) + 1
}

//go:noinline
func spin() {
	for {
		sink++
	}
}

//go:noinline
func leftLeaf(done chan int) { runtime.Gosched(); done <- 1 }

//go:noinline
func rightLeaf(done chan int) { runtime.Gosched(); done <- 2 }

//go:noinline
func left(done chan int) { leftLeaf(done) }

//go:noinline
func right(done chan int) { rightLeaf(done) }

func churn() {
	for done := make(chan int); ; {
		for i := 0; i < 20; i++ {
			go left(done)
			go right(done)
		}
		for i := 0; i < 40; i++ {
			<-done
		}
	}
}

func main() {
	for i := 0; i < 101; i++ {
		go update()
	}
	switch os.Args[1] {
	case "parked":
		jobs := make(chan int)
		for i := 0; i < 50; i++ {
			go consume(jobs)
		}
		listener, _ := net.Listen("unix", fmt.Sprintf("@goroutines-%d", os.Getpid()))
		go accept(listener)
		go inSystemCall()
		go dive(700)
		runtime.GC()
	case "busy":
		runtime.GOMAXPROCS(1)
		for i := 0; i < 3; i++ {
			go spin()
		}
	case "churn":
		go churn()
	}
	time.Sleep(300 * time.Millisecond)
	fmt.Println(pprof.Lookup("goroutine").Count())
	time.Sleep(time.Hour)
}
