/*
 * What the other files here refer to; it is appended to each. In those, a comment gives the kind of
 * each instruction and maybe its text, in which * stands for anything.
 */
	.p2align 2
	.type helper, %function
helper:	.skip 4
	.size helper, . - helper

	.data
	.p2align 3
	.type counter, %object
counter: .skip 8
	.size counter, . - counter

	.section .rodata
	.p2align 3
.Lgreeting: .asciz "hello\n"
