	.globl sample
	.type sample, @function
sample:	stmg %r14, %r15, 112(%r15)	/* move */
1:	larl %r1, counter		/* other */
	cs %r2, %r3, 0(%r1)		/* atomic */
	laa %r2, %r3, 0(%r1)		/* atomic */
	jne 1b				/* branch jne .L1 */
	cgrjh %r2, %r3, 1b		/* branch cgrjh %r2, %r3, .L1 */
	brctg %r2, 1b			/* branch brctg %r2, .L1 */
	brasl %r14, outside@plt		/* call brasl %r14, outside */
	basr %r14, %r1			/* call */
	br %r1				/* jump */
	bcr 14, %r0			/* other */
	nopr %r7			/* nop */
	jg helper			/* jump jg helper  # tail call */
	ber %r14			/* return */
	br %r14				/* return */
	.size sample, . - sample
