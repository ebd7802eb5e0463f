/* The object file that generated.c loads. Build with -c -fno-toplevel-reorder. */
static void inner_loop(void);

void entered(void)
{
    inner_loop();
    __asm__ volatile("nop");
}

__attribute__((noinline)) static void inner_loop(void)
{
    for (volatile unsigned turns = 1; turns; turns |= 1) {
    }
}
