// Calls that grow their goroutines' stacks, wait, and change threads.
package main

import (
	"sync"
	"time"
)

//go:noinline
func deepen(depth int) int {
	var padding [512]int
	padding[depth%512] = depth
	if depth == 0 {
		return 0
	}
	return deepen(depth-1) + padding[depth%512]
}

//go:noinline
func handle(number int) int {
	var padding [2048]int
	padding[number] = deepen(20)
	time.Sleep(time.Duration(2+number/199*40) * time.Millisecond)
	return padding[number]
}

func main() {
	var group sync.WaitGroup
	for number := 0; number < 200; number++ {
		group.Add(1)
		go func(number int) {
			defer group.Done()
			handle(number)
		}(number)
		time.Sleep(500 * time.Microsecond)
	}
	group.Wait()
}
