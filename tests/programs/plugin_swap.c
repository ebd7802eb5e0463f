/* Loads two libraries in turn at one address, and works in each for a moment.
 *
 *   plugin_swap FIRST.so SECOND.so MICROSECONDS
 *
 * Built with -DWORK=NAME it is such a library. The true stacks are run_first > run > work_first and
 * run_other > run > work_other. It stays in each of the first two loads until it gets SIGUSR1, so that a
 * profiler can see one swap before they come quickly.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#ifdef WORK
static long microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void WORK(long duration);

void WORK(long duration)
{
    for (long end = microseconds() + duration; microseconds() < end;)
        continue;
}
#else
static int loads;
static volatile sig_atomic_t signals;

static void count_signal(int number)
{
    (void)number;
    signals++;
}

static inline __attribute__((always_inline)) void run(const char *path, const char *name, long duration)
{
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        exit(2);
    void (*work)(long) = (void (*)(long))dlsym(library, name);
    if (++loads == 1) {
        puts("ready");
        fflush(stdout);
    }
    do
        work(duration);
    while (loads <= 2 && signals < loads);
    if (dlclose(library))
        exit(2);
}

static __attribute__((noinline)) void run_first(const char *path, long duration)
{
    run(path, "work_first", duration);
}

static __attribute__((noinline)) void run_other(const char *path, long duration)
{
    run(path, "work_other", duration);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    alarm(120);
    signal(SIGUSR1, count_signal);
    for (;;) {
        run_first(argv[1], atol(argv[3]));
        run_other(argv[2], atol(argv[3]));
    }
}
#endif
