/* A 32-bit ARM program that spins, or exits if it has an argument. */
    .globl _start
_start:
    ldr r0, [sp]
    subs r0, r0, #1
    beq _start
    mov r7, #1
    svc #0
