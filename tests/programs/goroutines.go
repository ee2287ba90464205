// Many goroutines, one that only a signal can preempt, a recovered fault and a child process.
package main

import (
	"fmt"
	"os/exec"
	"runtime"
	"sync/atomic"
)

func depth(n int) int {
	if n == 0 {
		return 0
	}
	return depth(n-1) + 1
}

func recovered(pointer *int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return *pointer
}

func main() {
	var started, stop int32
	go func() {
		for atomic.StoreInt32(&started, 1); atomic.LoadInt32(&stop) == 0; {
		}
	}()
	for atomic.LoadInt32(&started) == 0 {
		runtime.Gosched()
	}
	runtime.GC()
	atomic.StoreInt32(&stop, 1)

	results := make(chan int)
	for i := 0; i < 2000; i++ {
		go func(n int) { results <- depth(n % 300) }(i)
	}
	sum := 0
	for i := 0; i < 2000; i++ {
		sum += <-results
	}
	output, err := exec.Command("/bin/echo", "child").Output()
	fmt.Println(sum, recovered(nil), string(output), err)
}
