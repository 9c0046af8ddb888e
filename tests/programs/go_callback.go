// usage: go_callback MILLISECONDS steady|alternating|sorting|both
// Calls C, which calls back. When alternating, two like C functions each have their Go function.
// When sorting, the calls come through the C library's qsort.
package main

/*
#include "go_callback.h"
*/
import "C"

import (
	"os"
	"strconv"
)

var sink int

//go:noinline
func spin(rounds int) {
	for i := 0; i < rounds; i++ {
		sink += sink*i + 1
	}
}

//go:noinline
func workForFirst() { spin(100000) }

//go:noinline
func workForSecond() { spin(100000) }

//export callback
func callback(isFirst C.int) {
	if isFirst != 0 {
		workForFirst()
	} else {
		workForSecond()
	}
}

//go:noinline
func callC(ms int, mode string) {
	is := map[string]C.int{mode: 1}
	C.c_loop(C.long(ms), is["alternating"]|is["both"], is["sorting"]|is["both"])
}

func main() {
	ms, _ := strconv.Atoi(os.Args[1])
	callC(ms, os.Args[2])
}
