	.option norelax
	.globl sample
	.type sample, @function
sample:	c.addi sp, -16			/* other addi sp, sp, -* */
1:	auipc a0, %pcrel_hi(counter)	/* other */
	lw a1, %pcrel_lo(1b)(a0)	/* move *# counter */
	amoadd.w.aq a1, a2, (a3)	/* atomic */
	lr.d a1, (a3)			/* atomic */
	c.beqz a1, 1b			/* branch beqz a1, .L1 */
	bltu a1, a2, 1b			/* branch bltu a1, a2, .L1 */
	c.j 1b				/* jump j .L1 */
	jal helper			/* call jal helper */
	call outside@plt		/* other auipc* */ /* call jalr outside@plt */
	c.jalr a5			/* call jalr a5 */
	c.jr a5				/* jump jr a5 */
	c.nop				/* nop */
	tail helper			/* other auipc* */ /* jump jr helper  # tail call */
	ret				/* return */
	.size sample, . - sample
