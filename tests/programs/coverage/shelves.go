// shelves.go: methods behind an interface, inlined calls, a deferred call and a dependency. Its comments are as
// in twins.cc.
package main

import (
	"fmt"
	"os"
	"sort"

	"example.com/scale"
)

type shelf []int

func (s shelf) Len() int           { return len(s) }           // ran
func (s shelf) Less(i, j int) bool { return s[i] < s[j] }      // ran
func (s shelf) Swap(i, j int)      { s[i], s[j] = s[j], s[i] } // ran

var total int

func add(weight int) {
	if weight > 100 {
		total = -1 // never
		return
	}
	total += weight // ran
}

//go:noinline
func idle() {
	fmt.Println("idle") // never
}

func main() {
	defer fmt.Println("done")
	weights := shelf{3, len(os.Args), 2}
	sort.Sort(weights) // ran
	for _, weight := range weights {
		add(scale.Double(weight)) // ran
	}
	if total < 0 {
		idle() // never
	}
}
