/* Stacks that are hard to walk. Each ends in SHAPE > rest.
 *
 *   odd_frames SHAPE spin|epoll
 *
 * rest() spins, or sleeps in a timed epoll_wait and exits with 3 if that is interrupted.
 */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

enum { STACK_SIZE = 1 << 16 };

static volatile long sink;
static volatile size_t some_size = 3000;
static int sleeps, poller;
static _Alignas(16) char other_stack[STACK_SIZE];

static void announce(void)
{
    if (write(STDOUT_FILENO, "ready\n", 6) < 0)
        _exit(2);
}

/* Inlined, so that the function that sleeps is the one with the odd frame. */
static inline __attribute__((always_inline)) void stay(void)
{
    struct epoll_event event;
    while (sink >= 0) {
        if (!sleeps)
            sink++;
        else if (epoll_wait(poller, &event, 1, 5000) < 0)
            _exit(3);
    }
}

static KEEP void rest(void)
{
    announce();
    stay();
}

static KEEP void use(void *memory)
{
    __asm__ volatile("" : : "r"(memory) : "memory");
}

static KEEP void large(void)
{
    char locals[100 << 10];
    use(locals);
    announce();
    stay();
}

static KEEP void aligned(void)
{
    _Alignas(128) char locals[300];
    use(locals);
    announce();
    stay();
}

static KEEP void returned(void)
{
    char locals[40];
    use(locals);
}

/* In most runs, the gap that aligning leaves still holds the return address into returned(). */
static KEEP void gap(void)
{
    returned();
    aligned();
}

static KEEP void gap_by_pointer(void)
{
    static void (*volatile const call)(void) = aligned;
    returned();
    call();
}

static KEEP void variable(int stays)
{
    use(alloca(stays ? some_size : 16));
    if (stays) {
        announce();
        stay();
    }
}

static KEEP void earlier(int levels)
{
    char locals[200];
    use(locals);
    if (levels)
        earlier(levels - 1);
    else
        variable(0);
}

/* The second call's alloca covers the frames of the first, which still look like a whole stack. */
static KEEP void stale(void)
{
    earlier(4);
    variable(1);
}

static KEEP void many_arguments(long a, long b, long c, long d, long e, long f, long g, long h)
{
    sink += a + b + c + d + e + f + g + h;
    rest();
}

/* Reached through a jump table, with arguments on the stack. */
static KEEP void table(void)
{
    switch (some_size % 7) {
    case 0:
        sink += 3;
        break;
    case 1:
        use(other_stack);
        break;
    case 2:
        sink *= 5;
        break;
    case 3:
        sink ^= 9;
        break;
    case 4:
        many_arguments(1, 2, 3, 4, 5, 6, 7, 8);
        break;
    default:
        sink--;
    }
}

static KEEP void handler(int number)
{
    (void)number;
    rest();
}

static KEEP void detailed_handler(int number, siginfo_t *details, void *context)
{
    (void)number, (void)details, (void)context;
    rest();
}

static KEEP void interrupted(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    raise(SIGUSR1);
}

static KEEP void altstack(void)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = STACK_SIZE}, NULL);
    sigaction(SIGUSR1,
              &(struct sigaction){.sa_sigaction = detailed_handler, .sa_flags = SA_ONSTACK | SA_SIGINFO},
              NULL);
    raise(SIGUSR1);
}

static KEEP void coroutine(void)
{
    rest();
}

static KEEP void context(void)
{
#ifdef __GLIBC__
    static ucontext_t here, there;
    getcontext(&there);
    there.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = STACK_SIZE};
    makecontext(&there, coroutine, 0);
    swapcontext(&here, &there);
#endif
}

static KEEP void *worker(void *unused)
{
    use(alloca(some_size));
    announce();
    stay();
    return unused;
}

static KEEP void thread(void)
{
    pthread_t id;
    pthread_create(&id, NULL, worker, NULL);
    pthread_join(id, NULL);
}

static KEEP int child(void *unused)
{
    announce();
    pause();
    return unused != NULL;
}

/* The parent waits in the few instructions of clone that have no unwind table. */
static KEEP void cloning(void)
{
    clone(child, other_stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

/* vfork keeps its return address in a register. */
static KEEP void vforking(void)
{
    if (!vfork())
        _exit(child(NULL));
}

/* Spends its time in the vdso and in linker stubs. */
static KEEP void timing(void)
{
    announce();
    for (struct timespec now; sink >= 0;) {
        clock_gettime(CLOCK_MONOTONIC, &now);
        for (int i = 0; i < 8; i++)
            sink += !pthread_self() + !strlen(other_stack + (sink & 1));
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        {"large", large},
        {"aligned", aligned},
        {"stale", stale},
        {"table", table},
        {"context", context},
        {"interrupted", interrupted},
        {"altstack", altstack},
        {"thread", thread},
        {"cloning", cloning},
        {"vforking", vforking},
        {"timing", timing},
        {"gap", gap},
        {"gap_by_pointer", gap_by_pointer},
    };
    alarm(120);
    sleeps = argc > 2 && strcmp(argv[2], "epoll") == 0;
    poller = epoll_create1(0);
    for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(argv[1], shapes[i].name) == 0)
            shapes[i].run();
    return 2;
}
