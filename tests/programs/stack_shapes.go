// Spends its time in a function that has no frame, called from one that has.
package main

//go:noinline
func leaf(sum int) int {
	for i := 0; i < 20; i++ {
		sum += sum*i + 1
	}
	return sum
}

//go:noinline
func middle(sum int) int {
	return leaf(sum) + 1
}

//go:noinline
func outer() (sum int) {
	for i := 0; i < 5000000; i++ {
		sum = middle(sum)
	}
	return sum
}

func main() {
	outer()
}
