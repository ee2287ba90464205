// methods.go: Go functions whose names look like globs, or like a C compiler's pieces. Each writes to `table`
// a known number of times.
package main

var table [16]int

type box struct{ index int }

//go:noinline
func (b *box) put() { table[b.index] = 1 }

type bigbox struct{ index int }

//go:noinline
func (b *bigbox) put() { table[b.index] = 2 }

func inlined(i int) { table[i] = 3 }

//go:noinline
func cold() { table[0] = 4 }

func main() {
	(&box{1}).put()
	(&bigbox{2}).put()
	for i := 0; i < 10; i++ {
		inlined(i)
	}
	cold()
}
