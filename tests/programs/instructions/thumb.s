	.syntax unified
	.thumb
	.globl sample
	.type sample, %function
sample:	push {r4, lr}			/* move */
1:	ldr r0, 3f			/* move */
2:	add r0, pc			/* other *# counter */
	strex r2, r1, [r0]		/* atomic */
	cbz r1, 4f			/* branch cbz r1, .L2 */
	ite eq				/* other ite eq */
	moveq r0, #1			/* move moveq* */
	popne {r4, pc}			/* return popne {r4, pc} */
	it lt				/* other */
	blt 1b				/* branch blt .L1 */
	bne.w 1b			/* branch bne.w .L1 */
4:	bl helper			/* call blx helper */
	bl outside			/* call blx outside@plt */
	tbb [pc, r1]			/* jump */
	.byte 1, 2			/* data .short 0x0201 */
	nop				/* nop */
	bx lr				/* return */
	pop {r4, pc}			/* return */
3:	.word counter - (2b + 4)	/* data */
	.size sample, . - sample

	.arm
