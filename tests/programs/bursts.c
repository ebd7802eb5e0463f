/* Brief work, timed from the inside. Prints "ready", works from the end of its input for SECONDS, and prints
 * the seconds that its threads and processes spent in early() and in late().
 *
 *   bursts wakers SECONDS THREADS      each thread works for 1 ms, once in THREADS * 5 ms
 *   bursts threads|processes SECONDS US     one after another, each working for US microseconds
 *   bursts handover SECONDS US         two threads take turns of that length
 *   bursts fork SECONDS                early() forks a large process, and late() spins for as long
 *   bursts exits SECONDS               at once: children whose exit cuts off their threads
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { WAKER_GAP_US = 5000, WAKER_WORK_US = 1000, BALLAST = 512 << 20 };

static atomic_long *spent; /* microseconds: early, then late */
static long size, start, end;
static sem_t turns[2];

static long now_us(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static long spin(long span)
{
    long from = now_us(), now = from;
    while (now - from < span)
        now = now_us();
    return now - from;
}

/* A negative span forks instead. */
static KEEP void early(long span)
{
    long from = now_us();
    if (span >= 0)
        spin(span);
    else if (!fork())
        _exit(0);
    spent[0] += now_us() - from;
}

static KEEP void late(long span)
{
    spent[1] += spin(span);
}

static void *burst(void *span)
{
    early((intptr_t)span / 3);
    late((intptr_t)span * 2 / 3);
    return NULL;
}

static pthread_t spawn(void *(*run)(void *), intptr_t argument)
{
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    pthread_t thread;
    if (pthread_create(&thread, &small, run, (void *)argument))
        exit(2);
    return thread;
}

static void *await_turns(void *side)
{
    for (;;) {
        sem_wait(&turns[(intptr_t)side]);
        burst((void *)size);
        if (now_us() < end)
            sem_post(&turns[!side]);
    }
    return NULL;
}

static void *await_job(void *unused)
{
    while (!sem_wait(&turns[0]))
        burst((void *)WAKER_WORK_US);
    return unused;
}

static KEEP void *toil(void *unused)
{
    for (;;)
        spin(1000);
    return unused;
}

static void exit_among_threads(long round)
{
    for (long i = 0; i < 2 + round % 16; i++)
        spawn(toil, 0);
    usleep((useconds_t)(round * 37 % 200));
    _exit(0);
}

static void prepare(const char *mode)
{
    for (long i = 0; !strcmp(mode, "wakers") && i < size; i++)
        spawn(await_job, 0);
    for (long i = 0; !strcmp(mode, "handover") && i < 2; i++)
        spawn(await_turns, i);
    if (strcmp(mode, "fork") != 0)
        return;
    char *ballast = mmap(NULL, BALLAST, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(ballast, BALLAST, MADV_NOHUGEPAGE);
    memset(ballast, 1, BALLAST);
}

static void play_round(const char *mode, long round)
{
    if (!strcmp(mode, "threads")) {
        pthread_join(spawn(burst, size), NULL);
    } else if (!strcmp(mode, "processes")) {
        if (!fork())
            _exit(burst((void *)size) != NULL);
    } else if (!strcmp(mode, "exits")) {
        if (!fork())
            exit_among_threads(round);
    } else if (!strcmp(mode, "fork")) {
        early(-1);
        late(spent[0] - spent[1]);
    } else {
        if (!round || !strcmp(mode, "wakers"))
            sem_post(&turns[0]);
        usleep(WAKER_GAP_US);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    size = argc > 3 ? strtol(argv[3], NULL, 10) : 0;
    spent = mmap(NULL, 2 * sizeof *spent, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(&turns[0], 0, 0);
    sem_init(&turns[1], 0, 0);
    prepare(argv[1]);
    puts("ready");
    fflush(stdout);
    while (strcmp(argv[1], "exits") != 0 && getchar() != EOF)
        continue;
    start = now_us();
    end = start + (long)(strtod(argv[2], NULL) * 1e6);
    for (long round = 0; now_us() < end; round++)
        play_round(argv[1], round);
    printf("%f %f\n", (double)spent[0] / 1e6, (double)spent[1] / 1e6);
    return 0;
}
