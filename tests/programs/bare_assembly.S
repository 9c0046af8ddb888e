/*
 * usage: bare_assembly
 * Frames as vendors' assembly makes them, with no unwind table or a wrong one. main() calls each
 * through run(), which has a table and a frame pointer, and it counts %rdi down.
 */
#define ROUNDS 60000000
#define FUNCTION(name) .p2align 4; .type name, @function; name:
#define END(name) .size name, . - name
#define COUNT_DOWN 1: dec %rdi; jnz 1b

	.text
FUNCTION(pushes)
	push	%rbx
	push	%r12
	sub	$72, %rsp
	COUNT_DOWN
	add	$72, %rsp
	pop	%r12
	pop	%rbx
	ret
END(pushes)

/* As OpenBLAS does. */
FUNCTION(keeps_sp_in_register)
	sub	$24, %rsp
	mov	%rbx, (%rsp)
	mov	%rbp, 8(%rsp)
	mov	%rsp, %rbx
	xor	%ebp, %ebp
	sub	$1024, %rsp
	and	$-256, %rsp
	COUNT_DOWN
	mov	%rbx, %rsp
	mov	(%rsp), %rbx
	mov	8(%rsp), %rbp
	add	$24, %rsp
	ret
END(keeps_sp_in_register)

/* As OpenSSL and x264 do. */
FUNCTION(keeps_sp_in_frame)
	mov	%rsp, %rax
	push	%rbx
	sub	$96, %rsp
	and	$-64, %rsp
	mov	%rax, 40(%rsp)
	xor	%eax, %eax
	COUNT_DOWN
	mov	40(%rsp), %rsi
	mov	-8(%rsi), %rbx
	lea	(%rsi), %rsp
	ret
END(keeps_sp_in_frame)

/* As OpenSSL's SHA-2 does: the table finds the frame through a word below the stack pointer. */
FUNCTION(keeps_sp_below)
	.cfi_startproc
	mov	%rsp, %rax
	.cfi_def_cfa_register %rax
	sub	$256, %rsp
	and	$-64, %rsp
	mov	%rax, 88(%rsp)
	sub	$64, %rsp
	mov	%rax, -8(%rsp)
	/* The CFA is *(%rsp - 8) + 8. */
	.cfi_escape 0x0f, 0x05, 0x77, 0x78, 0x06, 0x23, 0x08
	xor	%eax, %eax
	COUNT_DOWN
	mov	152(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(keeps_sp_below)

FUNCTION(has_wrong_table)
	.cfi_startproc
	push	$1
	push	$2
	COUNT_DOWN
	add	$16, %rsp
	ret
	.cfi_endproc
END(has_wrong_table)

FUNCTION(calls_further)
	push	%rbp
	mov	%rdi, %rbp
	call	pushes
	pop	%rbp
	ret
END(calls_further)

/* Only the running code knows the size of this frame. */
FUNCTION(beyond_reading)
#ifdef WITH_TABLE
	.cfi_startproc
#endif
	mov	$64, %ecx
	sub	%rcx, %rsp
#ifdef WITH_TABLE
	.cfi_adjust_cfa_offset 64
#endif
	COUNT_DOWN
	add	%rcx, %rsp
#ifdef WITH_TABLE
	.cfi_adjust_cfa_offset -64
#endif
	ret
#ifdef WITH_TABLE
	.cfi_endproc
#endif
END(beyond_reading)

FUNCTION(run)
	.cfi_startproc
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	mov	$ROUNDS, %edi
	call	*%rsi
	leave
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc
END(run)

	.globl	main
FUNCTION(main)
	.cfi_startproc
	push	%rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	lea	run(%rip), %rbx
	.irp	name, pushes, keeps_sp_in_register, keeps_sp_in_frame, keeps_sp_below, \
		has_wrong_table, calls_further, beyond_reading
	lea	\name(%rip), %rsi
	call	*%rbx
	.endr
	xor	%eax, %eax
	pop	%rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
END(main)

	.section .note.GNU-stack, "", @progbits
