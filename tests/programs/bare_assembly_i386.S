/*
 * usage: bare_assembly_i386
 * As bare_assembly.S, with no library. main() calls each shape through run(), and it counts %ecx
 * down.
 */
#define ROUNDS 40000000
#define FUNCTION(name) .p2align 4; .type name, @function; name:
#define END(name) .size name, . - name
#define COUNT_DOWN 1: dec %ecx; jnz 1b

	.text
FUNCTION(leaf)
	push	%esi
	push	%edi
	sub	$20, %esp
	COUNT_DOWN
	add	$20, %esp
	pop	%edi
	pop	%esi
	ret
END(leaf)

FUNCTION(saves_all)
	pusha
	xor	%ebp, %ebp
	call	leaf
	popa
	ret
END(saves_all)

/* As x264 does. */
FUNCTION(realigns)
	push	%esi
	mov	%esp, %esi
	sub	$100, %esp
	and	$-32, %esp
	call	leaf
	mov	%esi, %esp
	pop	%esi
	ret
END(realigns)

/* As OpenSSL does. */
FUNCTION(finds_itself)
	push	%ebx
	call	leaf
	call	2f
2:	pop	%ebx
	pop	%ebx
	ret
END(finds_itself)

/* Only the running code knows the size of this frame. */
FUNCTION(beyond_reading)
	mov	$64, %edx
	sub	%edx, %esp
	call	leaf
	add	%edx, %esp
	ret
END(beyond_reading)

FUNCTION(run)
	push	%ebp
	mov	%esp, %ebp
	mov	$ROUNDS, %ecx
	call	*%eax
	leave
	ret
END(run)

FUNCTION(main)
	push	%ebp
	mov	%esp, %ebp
	.irp	name, leaf, saves_all, realigns, finds_itself, beyond_reading
	mov	$\name, %eax
	call	run
	.endr
	leave
	ret
END(main)

	.globl	_start
FUNCTION(_start)
	call	main
	mov	$1, %eax
	xor	%ebx, %ebx
	int	$0x80
END(_start)

	.section .note.GNU-stack, "", @progbits
