// The call chain of chain.c in Go: chain spin|epoll|allocate
package main

import (
	"fmt"
	"os"
	"syscall"
	"time"
)

var sink int
var kept [256][]*int

//go:noinline
func inner(mode string) {
	poller, _ := syscall.EpollCreate1(0)
	events := make([]syscall.EpollEvent, 1)
	fmt.Println("ready")
	for sink >= 0 {
		switch mode {
		case "epoll":
			syscall.EpollWait(poller, events, 5000)
		case "allocate":
			kept[sink%len(kept)] = make([]*int, 1000)
		}
		sink++
	}
}

//go:noinline
func middle(mode string) { inner(mode); sink++ }

//go:noinline
func outer(mode string) { middle(mode); sink++ }

func main() {
	time.AfterFunc(2*time.Minute, func() { os.Exit(0) })
	outer(os.Args[1])
}
