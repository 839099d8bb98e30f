/* For i386, without a C library: _start calls outer, which calls inner, which spins. */
static volatile unsigned sink;

__attribute__((noinline)) void inner(void)
{
	for (unsigned i = 0; i < 150000000; i++)
		sink = sink * 3 + i;
}

__attribute__((noinline)) void outer(void)
{
	inner();
	sink++;
}

__asm__(".text; .globl _start; .type _start, @function; _start: .cfi_startproc; .cfi_undefined eip; call outer;"
        "mov $1, %eax; xor %ebx, %ebx; int $0x80; .cfi_endproc; .size _start, . - _start");
