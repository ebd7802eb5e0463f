/* A target that measures, from the inside, what a profiler costs it.
 *
 *   gauge SLEEPERS DEPTH SECONDS
 *
 * One thread spins on the clock DEPTH frames deep, pinned to the last CPU, and
 * records every gap between two readings; SLEEPERS threads wait on a semaphore
 * at the same depth. Prints "ready" once all are in place. SIGUSR1 forgets the
 * gaps so far; SIGTERM, or SECONDS passing, prints the gaps in microseconds,
 * longest first, one a line.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { MAX_GAPS = 1 << 20, SHORTEST_GAP_NS = 1000 };

static long gaps[MAX_GAPS];
static volatile sig_atomic_t gap_count, finished;
static sem_t never, parked;
static int depth;

static long now_ns(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000L + t.tv_nsec;
}

__attribute__((noinline)) static void spin(void)
{
    puts("ready");
    fflush(stdout);
    for (long last = now_ns(); !finished;) {
        long now = now_ns();
        if (now - last > SHORTEST_GAP_NS && gap_count < MAX_GAPS)
            gaps[gap_count++] = now - last;
        last = now;
    }
}

__attribute__((noinline)) static void park(void)
{
    sem_post(&parked);
    for (;;)
        sem_wait(&never);
}

__attribute__((noinline)) static void descend(int levels, void (*bottom)(void))
{
    volatile char locals[96];
    locals[0] = (char)levels;
    if (levels > 1)
        descend(levels - 1, bottom);
    else
        bottom();
    locals[1] = locals[0];
}

static void *sleeper(void *unused)
{
    descend(depth, park);
    return unused;
}

static void on_signal(int number)
{
    if (number == SIGUSR1)
        gap_count = 0;
    else
        finished = 1;
}

static int longest_first(const void *a, const void *b)
{
    long x = *(const long *)a, y = *(const long *)b;
    return (x < y) - (x > y);
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: gauge SLEEPERS DEPTH SECONDS\n", stderr);
        return 2;
    }
    int sleepers = atoi(argv[1]);
    depth = atoi(argv[2]);
    sem_init(&never, 0, 0);
    sem_init(&parked, 0, 0);
    signal(SIGUSR1, on_signal);
    signal(SIGTERM, on_signal);
    signal(SIGALRM, on_signal);

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int i = 0; i < sleepers; i++) {
        pthread_t thread;
        if (pthread_create(&thread, &small, sleeper, NULL)) {
            perror("pthread_create");
            return 2;
        }
        sem_wait(&parked);
    }

    cpu_set_t last_cpu;
    CPU_ZERO(&last_cpu);
    CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &last_cpu);
    sched_setaffinity(0, sizeof last_cpu, &last_cpu);
    alarm(atoi(argv[3]));
    descend(depth, spin);

    qsort(gaps, gap_count, sizeof *gaps, longest_first);
    for (int i = 0; i < gap_count; i++)
        printf("%.1f\n", gaps[i] / 1e3);
    return 0;
}
