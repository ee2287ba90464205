// Go's runtime runs C code on the thread's own stack. Only work, its C callees and their callbacks write to
// inside, and only others to outside. Each callback grows the goroutine's stack, and calls C again.
package main

/*
#include <stdlib.h>
extern void callback(long *cell);
static void touch(long *cell) { *(volatile long *)cell = 1; }
static void around(long *cell) { touch(cell); callback(cell); touch(cell); }
*/
import "C"
import "runtime"

var inside, outside C.long

//go:noinline
func grow(n int) int {
	var pad [64]int
	pad[n%64] = n
	if n == 0 {
		return 0
	}
	return grow(n-1) + pad[7]
}

//export callback
func callback(cell *C.long) {
	grow(200)
	C.touch(cell)
	runtime.Gosched()
	*cell = 2
}

//go:noinline
func work() {
	C.touch(&inside)
	C.around(&inside)
	C.malloc(7777) // It is not freed, so that a later window knows it.
	C.free(C.malloc(8))
	inside = 3
}

//go:noinline
func finish() {
	go grow(0)
}

func main() {
	for i := 0; i < 3; i++ {
		work()
		C.around(&outside)
		runtime.Gosched()
		C.touch(&outside)
	}
	finish()
}
