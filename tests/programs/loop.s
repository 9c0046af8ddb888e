/* x86-64 code whose every address is known: a loop, a cold stretch and a tail call. */
	.globl _start, other
	.type _start, @function
_start:
0:	dec %eax
	jz 1f
	inc %ecx
	jmp 0b
1:	.rept 40; nop; .endr
	jmp other
	.size _start, . - _start
	.type other, @function
other:	ret
	.size other, . - other
