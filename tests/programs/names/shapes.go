// Spins in a method.
package main

import "os"

type Grid struct{ cells int }

//go:noinline
func (grid *Grid) Draw() {
	os.Stdout.WriteString("ready\n")
	for grid.cells >= 0 {
		grid.cells++
	}
}

func main() {
	new(Grid).Draw()
}
