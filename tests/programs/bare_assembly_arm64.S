/*
 * usage: bare_assembly_arm64
 * As bare_assembly.S. main() calls each shape through run(), and it counts x0 down.
 */
#define ROUNDS 0x100000
#define FUNCTION(name) .p2align 4; .type name, %function; name:
#define END(name) .size name, . - name
#define COUNT_DOWN 1: subs x0, x0, 1; b.ne 1b

	.text
FUNCTION(leaf)
	COUNT_DOWN
	ret
END(leaf)

/* As FFmpeg does. */
FUNCTION(saves_vectors)
	sub	sp, sp, 32
	st1	{v8.8b - v11.8b}, [sp]
	stp	d12, d13, [sp, -16]!
	COUNT_DOWN
	ldp	d12, d13, [sp], 16
	ld1	{v8.8b - v11.8b}, [sp], 32
	ret
END(saves_vectors)

FUNCTION(keeps_no_record)
	stp	x19, x30, [sp, -48]!
	bl	leaf
	mov	x0, ROUNDS
	COUNT_DOWN
	ldp	x19, x30, [sp], 48
	ret
END(keeps_no_record)

/* As dav1d does. */
FUNCTION(holds_link)
	mov	x15, x30
	bl	leaf
	mov	x0, ROUNDS
	COUNT_DOWN
	ret	x15
END(holds_link)

/* As OpenSSL does. */
FUNCTION(realigns)
	stp	x29, x30, [sp, -16]!
	mov	x29, sp
	sub	x9, sp, 100
	and	sp, x9, -64
	bl	leaf
	mov	sp, x29
	ldp	x29, x30, [sp], 16
	ret
END(realigns)

/* Only its start tells its frame, as its way out is computed. */
FUNCTION(dispatches)
	str	x30, [sp, -32]!
	bl	leaf
	adr	x9, 2f
	br	x9
2:	ldr	x30, [sp], 32
	ret
END(dispatches)

/* Only the running code knows the size of this frame. */
FUNCTION(beyond_reading)
	lsr	x9, x0, 14
	sub	sp, sp, x9
	str	x30, [sp]
	bl	leaf
	ldr	x30, [sp]
	add	sp, sp, x9
	ret
END(beyond_reading)

FUNCTION(run)
	.cfi_startproc
	stp	x29, x30, [sp, -16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov	x29, sp
	mov	x0, ROUNDS
	blr	x1
	ldp	x29, x30, [sp], 16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc
END(run)

	.globl	main
FUNCTION(main)
	stp	x29, x30, [sp, -16]!
	mov	x29, sp
	.irp	name, leaf, saves_vectors, keeps_no_record, holds_link, realigns, dispatches, \
		beyond_reading
	adr	x1, \name
	bl	run
	.endr
	mov	w0, 0
	ldp	x29, x30, [sp], 16
	ret
END(main)

	.section .note.GNU-stack, "", %progbits
