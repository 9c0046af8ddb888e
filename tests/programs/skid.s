/* x86-64 code in which the same stack pointer means another frame at each address of work. */
	.globl _start, work, work_has_frame, after_call
	.type _start, @function
_start:	.cfi_startproc
	.cfi_undefined rip
	call work
after_call:
	hlt
	.cfi_endproc
	.size _start, . - _start
	.type work, @function
work:	.cfi_startproc
	sub $24, %rsp
	.cfi_adjust_cfa_offset 24
	work_has_frame = .
	add $24, %rsp
	.cfi_adjust_cfa_offset -24
	ret
	.cfi_endproc
	.size work, . - work
