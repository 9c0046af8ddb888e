	.globl sample
	.type sample, @function
sample:	call thunk			/* call calll thunk */
	add $_GLOBAL_OFFSET_TABLE_, %ebx	/* other */
1:	lock incl counter@gotoff(%ebx)	/* atomic lock incl *(%ebx)  # counter */
	lea .Lgreeting@gotoff(%ebx), %eax	/* other *# "hello\n" */
	rep movsb			/* move rep movsb* */
	loop 1b				/* branch loop .L1 */
	call outside@plt		/* call calll outside@plt */
	call *%gs:0x10			/* call */
	.byte 0x8d, 0x76, 0		/* nop */
	notrack jmp *%eax		/* jump notrack jmpl *%eax */
	jmp helper			/* jump jmp helper  # tail call */
	ret $4				/* return */
	.size sample, . - sample

	.type thunk, @function
thunk:	mov (%esp), %ebx
	ret
	.size thunk, . - thunk
