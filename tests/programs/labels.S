/* For x86, without a C library: a label without a size loops, past a local label and after a sized function. */
	.text
	.globl _start
	.type _start, @function
_start:
	mov $400000000, %ecx
	jmp bare_label
	.size _start, . - _start

bare_label:
	nop
.Lagain:
	imul %ecx, %edx
	dec %ecx
	jnz .Lagain
next_label:
	mov $1, %eax
	xor %ebx, %ebx
	int $0x80
