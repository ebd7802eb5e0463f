// Work that Go does on another stack than the goroutine's: switches MODE
//
//	system   under runtime.systemstack     clock   in the vdso
//	foreign  in C, through cgo             asleep  waiting in C
//
// Four goroutines take turns on one thread, each with the chain main.outer > main.middle > main.MODE.
package main

/*
#include <unistd.h>
__attribute__((noinline)) static void burn(void) { for (volatile int i = 0; i < 100000; i++) continue; }
static void in_c(int sleeps) { sleeps ? pause() : (burn(), 0); __asm__ volatile(""); }
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

var sink int
var text = make([]byte, 1<<16)

//go:noinline
func system() { runtime.Stack(text, false); sink++ }

//go:noinline
func clock() {
	for i := 0; i < 1000; i++ {
		sink += time.Now().Nanosecond() & 1
	}
}

//go:noinline
func foreign() { C.in_c(0); sink++ }

//go:noinline
func asleep() { C.in_c(1); sink++ }

//go:noinline
func middle(work func()) { work(); sink++ }

//go:noinline
func outer(work func()) {
	for {
		for i := 0; i < 10; i++ {
			middle(work)
		}
		runtime.Gosched()
	}
}

func main() {
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(-1)
	work := map[string]func(){"system": system, "clock": clock, "foreign": foreign, "asleep": asleep}[os.Args[1]]
	for i := 0; i < 4; i++ {
		go outer(work)
	}
	time.Sleep(50 * time.Millisecond)
	fmt.Println("ready")
	time.Sleep(2 * time.Minute)
}
