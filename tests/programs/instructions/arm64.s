	.arch armv8.5-a+sve
	.globl sample
	.type sample, %function
sample:	bti c				/* other bti c */
	paciasp				/* other paciasp */
1:	adrp x0, counter		/* other */
	ldr w1, [x0, :lo12:counter]	/* move *# counter */
	adrp x2, .Lgreeting		/* other */
	eor x4, x4, x4			/* other */
	add x2, x2, :lo12:.Lgreeting	/* other *# "hello\n" */
	ldr x3, [x2, 8]			/* move ldr x3, [x2, #0x8] */
	ldaddal w1, w2, [x3]		/* atomic */
	casal x1, x2, [x3]		/* atomic */
	ldaxr w1, [x3]			/* atomic */
	whilelo p0.s, x1, x2		/* other whilelo p0.s, x1, x2 */
	ld1w {z0.s}, p0/z, [x3]		/* move ld1w* */
	bic x1, x1, x2			/* other */
	cbz x1, 1b			/* branch cbz x1, .L1 */
	tbnz w1, 3, 1b			/* branch tbnz w1, #0x3, .L1 */
	b.hi 1b				/* branch b.hi .L1 */
	bl outside			/* call bl outside@plt */
	blraa x1, x2			/* call */
	braaz x1			/* jump */
	brk 1				/* other */
	.inst 0xffffffff		/* invalid (invalid) ff ff ff ff */
	nop				/* nop */
	b helper			/* jump b helper  # tail call */
	retaa				/* return */
	.word 0xd65f03c0		/* data .word 0xd65f03c0 */
	.size sample, . - sample
