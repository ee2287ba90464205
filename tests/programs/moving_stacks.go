// Goroutines yield, change threads and are preempted, and their stacks grow and shrink. Only work and its
// callees write to inside, and only others to outside. Both run the same code at the same depths.
package main

import (
	"runtime"
	"sync"
)

const pairs, depth, rounds = 6, 150, 4

var inside, outside [pairs]int64

//go:noinline
func descend(cell *int64, n int) int64 {
	var pad [32]int64
	pad[n%32] = int64(n)
	*cell = int64(n)
	if n == 0 {
		runtime.Gosched()
		return 0
	}
	return descend(cell, n-1) + pad[(n+1)%32]
}

// Each round writes depth + 2 times. The collector shrinks the stack while it waits.
//
//go:noinline
func run(cell *int64, ready *sync.WaitGroup, next chan int) {
	for i := 0; i < rounds; i++ {
		descend(cell, depth)
		ready.Done()
		*cell = int64(<-next)
	}
}

//go:noinline
func work(i int, ready *sync.WaitGroup, next chan int) { run(&inside[i], ready, next) }

//go:noinline
func idle(i int, ready *sync.WaitGroup, next chan int) { run(&outside[i], ready, next) }

func main() {
	var ready, done sync.WaitGroup
	var channels []chan int
	ready.Add(2 * pairs)
	for i := 0; i < 2*pairs; i++ {
		next, function, index := make(chan int), work, i/2
		if i%2 == 1 {
			function = idle
		}
		channels = append(channels, next)
		done.Add(1)
		go func() {
			function(index, &ready, next)
			outside[index] = 0
			done.Done()
		}()
	}
	for i := 0; i < rounds; i++ {
		ready.Wait()
		runtime.GC()
		ready.Add(2 * pairs)
		for _, next := range channels {
			next <- i
		}
	}
	done.Wait()
}
