/* Spins in assembly without unwind tables that aligns its stack, and keeps the old pointer in rbx, as BLAS
 * does. */
#include <stdio.h>

void kernel(void);

__asm__(".text\n"
        ".globl kernel\n"
        ".type kernel, @function\n"
        "kernel:\n"
        "sub $0x60, %rsp\n"
        "mov %rbx, (%rsp)\n"
        "mov %rbp, 8(%rsp)\n"
        "mov %rsp, %rbx\n"
        "sub $0x7080, %rsp\n"
        "and $-4096, %rsp\n"
        "1: inc %rbp\n"
        "jmp 1b\n"
        ".size kernel, . - kernel\n");

__attribute__((noinline)) static void multiply(void)
{
    kernel();
    puts("");
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    multiply();
    return 0;
}
