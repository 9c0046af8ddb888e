	.abiversion 2
	.globl sample
	.type sample, @function
sample:	addis 2, 12, .TOC. - sample@ha	/* other */
	addi 2, 2, .TOC. - sample@l	/* other */
	.localentry sample, . - sample
1:	addis 9, 2, counter@toc@ha	/* other */
	lwz 3, counter@toc@l(9)		/* move *# counter */
	paddi 3, 0, .Lgreeting@pcrel, 1	/* other *# "hello\n" */
	lwarx 3, 0, 4			/* atomic */
	stwcx. 3, 0, 4			/* atomic */
	bne 7, 1b			/* branch bne cr7, .L1 */
	bdnz 1b				/* branch bdnz .L1 */
	bl outside			/* call bl __plt_outside */
	nop				/* move ld 2, 24(1) */
	bctrl				/* call */
	bctr				/* jump */
	nop				/* nop */
	b helper			/* jump b helper  # tail call */
	beqlr				/* return beqlr */
	blr				/* return */
	.size sample, . - sample
