/* The time that a warm walk takes: cached rules against libunwind, on one capture. */
#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "tests/unit/captures.h"

enum { DEPTH = 30, ROUNDS = 9, WALKS_PER_READING = 100 };

static volatile int sink;

/* Each frame has a return address of its own, and saves registers as real functions do. */
#define LEVEL(name, callee)                                                                                  \
    static __attribute__((noinline)) void name(void)                                                         \
    {                                                                                                        \
        int a = sink, b = sink, c = sink;                                                                    \
        callee;                                                                                              \
        sink = a * b + c;                                                                                    \
    }
#define FIVE_LEVELS(name, callee)                                                                            \
    LEVEL(name##1, callee)                                                                                   \
    LEVEL(name##2, name##1())                                                                                \
    LEVEL(name##3, name##2())                                                                                \
    LEVEL(name##4, name##3())                                                                                \
    LEVEL(name, name##4())

FIVE_LEVELS(first, raise(SIGSTOP))
FIVE_LEVELS(second, first())
FIVE_LEVELS(third, second())
FIVE_LEVELS(fourth, third())
FIVE_LEVELS(fifth, fourth())
FIVE_LEVELS(descend, fifth())

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median of the rounds, in nanoseconds of CPU time a walk. */
static double time_walks(const Child *child, UnwindMethod method, int64_t round_time, NativeStack *stack)
{
    static const DebugSearch search = {0};
    Unwinder *unwinder = unwinder_create(method, &search);
    unwinder_walk(unwinder, child->space, &child->capture, stack);
    double times[ROUNDS];
    for (size_t round = 0; round < ROUNDS; round++) {
        int64_t start = clock_read(CLOCK_THREAD_CPUTIME_ID), spent = 0, walks = 0;
        for (; spent < round_time; spent = clock_read(CLOCK_THREAD_CPUTIME_ID) - start)
            for (int i = 0; i < WALKS_PER_READING; i++, walks++)
                unwinder_walk(unwinder, child->space, &child->capture, stack);
        times[round] = (double)spent / (double)walks;
    }
    unwinder_destroy(unwinder);
    qsort(times, ROUNDS, sizeof *times, ascending);
    return times[ROUNDS / 2];
}

int main(int argc, char **argv)
{
    static NativeStack fast, general;
    int64_t round_time = (argc > 1 && strcmp(argv[1], "--brief") == 0 ? 10 : 200) * MILLISECOND;
    Child *child = child_fork(descend);
    if (!child) {
        fputs("unwind_speed: cannot trace a child\n", stderr);
        return 1;
    }
    double fast_time = time_walks(child, UNWIND_AUTO, round_time, &fast);
    double general_time = time_walks(child, UNWIND_LIBUNWIND, round_time, &general);
    child_destroy(child);
    if (fast.end != UNWIND_AT_ROOT || general.end != UNWIND_AT_ROOT || fast.count <= DEPTH ||
        fast.count != general.count) {
        fputs("unwind_speed: a walk did not give the whole stack\n", stderr);
        return 1;
    }
    double frames = (double)fast.count;
    printf("| Unwinding %zu frames, warm | A frame | The stack | Ratio |\n|---|---|---|---|\n", fast.count);
    printf("| Cached rules | %.0f ns | %.2f µs | 1 |\n", fast_time / frames, fast_time / 1000);
    printf("| libunwind (`--libunwind`) | %.0f ns | %.2f µs | %.0f |\n", general_time / frames,
           general_time / 1000, general_time / fast_time);
    return 0;
}
