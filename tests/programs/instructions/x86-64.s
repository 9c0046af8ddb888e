	.globl sample
	.type sample, @function
sample:	endbr64				/* other */
1:	lock addl $1, counter(%rip)	/* atomic lock addl $0x1, *(%rip)  # counter */
	xchg %eax, (%rdi)		/* atomic */
	xchg %ecx, %edx			/* other */
	rep stosb			/* move rep stosb* */
	vaddps (%rax){1to16}, %zmm1, %zmm2{%k1}{z}	/* other vaddps (%rax){1to16}, %zmm1, %zmm2* */
	vmovdqu64 %zmm16, 64(%rdi)	/* move vmovdqu64 %zmm16, 0x40(%rdi) */
	lea .Lgreeting(%rip), %rdi	/* other *# "hello\n" */
	mov counter+4(%rip), %eax	/* move *# counter+0x4 */
	jne 1b				/* branch jne .L1 */
	jrcxz 1b			/* branch jrcxz .L1 */
	call helper			/* call callq helper */
	call outside@plt		/* call callq outside@plt */
	call *elsewhere@gotpcrel(%rip)	/* call *# elsewhere@got */
	notrack jmp *%rax		/* jump notrack jmpq *%rax */
	.byte 0xf2; jmp 1b		/* jump bnd jmp .L1 */
	.byte 0x06			/* invalid (invalid) 06 */
	nopw 0(%rax, %rax)		/* nop */
	je helper			/* branch je helper  # tail call */
	jmp helper			/* jump jmp helper  # tail call */
	rep ret				/* return */
	.byte 0xf2; ret			/* return bnd ret* */
	.size sample, . - sample
