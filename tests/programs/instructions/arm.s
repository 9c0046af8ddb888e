	.syntax unified
	.arm
	.globl sample
	.type sample, %function
sample:	push {r4, lr}			/* move */
1:	ldr r0, 3f			/* move */
2:	add r0, pc, r0			/* other *# counter */
	ldrex r1, [r0]			/* atomic */
	bls 1b				/* branch bls .L1 */
	blt 1b				/* branch blt .L1 */
	bllt helper			/* call bllt helper */
	bics r1, r1, r2			/* other */
	bl outside			/* call bl outside@plt */
	blx r3				/* call */
	ldrls pc, [pc, r1, lsl #2]	/* branch */
	bx r3				/* jump */
	b helper			/* jump b helper  # tail call */
	bxeq lr				/* return */
	mov pc, lr			/* return */
	ldr pc, [sp], #4		/* return */
	pop {r4, pc}			/* return */
3:	.word counter - (2b + 8)	/* data */
	.size sample, . - sample
