/* Stacks that are hard to unwind. */
#include "victim.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

static char other_stack[1 << 20];

static KEEP void recurse(int depth)
{
    volatile int canary = depth;
    if (depth)
        recurse(depth - 1);
    else
        heartbeat();
    shared->corrupt += canary != depth;
}

static void beat_deep(void)
{
    recurse(20000);
}

static void in_handler(int signal_number)
{
    (void)signal_number;
    recurse(3);
}

static void beat_on_alternate_stack(void)
{
    MUST(sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, NULL));
    MUST(sigaction(SIGUSR2, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL));
    raise(SIGUSR2);
}

static void in_fiber(void)
{
    recurse(3);
}

static void beat_in_fiber(void)
{
    static ucontext_t home, fiber;
    MUST(getcontext(&fiber));
    fiber.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack};
    fiber.uc_link = &home;
    makecontext(&fiber, in_fiber, 0);
    MUST(swapcontext(&home, &fiber));
}

/* Puts junk in the frame pointer, spins, and calls its argument. */
extern const char junk_frame_code[], junk_frame_end[];
__asm__(".pushsection .rodata\n"
        ".balign 4\n"
        ".globl junk_frame_code, junk_frame_end\n"
        "junk_frame_code:\n"
#if defined(__x86_64__)
        "    push %rbp\n"
        "    mov $0x41414141, %ebp\n"
        "    mov $0x80000, %ecx\n"
        "1:  dec %ecx\n"
        "    jnz 1b\n"
        "    call *%rdi\n"
        "    pop %rbp\n"
        "    ret\n"
#elif defined(__aarch64__)
        "    stp x29, x30, [sp, #-16]!\n"
        "    mov x29, #0x4141\n"
        "    mov w1, #0x80000\n"
        "1:  subs w1, w1, #1\n"
        "    b.ne 1b\n"
        "    blr x0\n"
        "    ldp x29, x30, [sp], #16\n"
        "    ret\n"
#else
#error "no junk_frame_code for this CPU"
#endif
        "junk_frame_end:\n"
        ".popsection\n");

static void beat_under_generated_code(void)
{
    size_t size = junk_frame_end - junk_frame_code;
    char *code = (char *)MUST(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    memcpy(code, junk_frame_code, size);
    __builtin___clear_cache(code, code + size);
    MUST(mprotect(code, size, PROT_READ | PROT_EXEC));
    while (running())
        ((void (*)(void (*)(void)))code)(beat);
}

const Mode stack_modes[] = {
    {.name = "deep", .run = beat_deep},
    {.name = "altstack", .run = beat_on_alternate_stack},
    {.name = "context", .run = beat_in_fiber},
    {.name = "jit", .run = beat_under_generated_code},
    {0},
};
