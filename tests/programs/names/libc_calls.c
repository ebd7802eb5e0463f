/* Stays in one function of the C library, reached in the way that the argument names. */
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

/* From tail_calls.c, if that is linked. */
void pass_on(sem_t *semaphore) __attribute__((weak));

static volatile size_t sink, size = 1 << 22;
static sem_t never;

static KEEP void waits(void)
{
    sem_wait(&never);
    sink++;
}

static KEEP void copies(void)
{
    char *block = calloc(2, size);
    while (block)
        sink += ((volatile char *)memmove(block + sink % 2, block + size, size))[0];
}

static KEEP void reads_clock(void)
{
    for (struct timespec now;; sink++)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
}

static KEEP int compare(const void *left, const void *right)
{
    waits();
    return left != right;
}

static KEEP void sorts(void)
{
    int numbers[8] = {0};
    qsort(numbers, 8, sizeof *numbers, compare);
    sink++;
}

static KEEP void handles(int number)
{
    waits();
    sink += (size_t)number;
}

static KEEP void is_signalled(void)
{
    signal(SIGUSR1, handles);
    raise(SIGUSR1);
    sink++;
}

static KEEP void *works(void *argument)
{
    waits();
    return argument;
}

static KEEP void joins(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, works, NULL);
    pthread_join(thread, NULL);
    sink++;
}

static KEEP void exits(void)
{
    atexit(waits);
}

static KEEP void polls(void)
{
    struct pollfd none[1] = {{.fd = -1}};
    sink += (size_t)poll(none, sink + 1, -1); /* __poll_chk when fortified */
}

static KEEP void delegates(void)
{
    pass_on(&never);
    sink++;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } modes[] = {{"waits", waits},
                 {"copies", copies},
                 {"reads_clock", reads_clock},
                 {"sorts", sorts},
                 {"is_signalled", is_signalled},
                 {"joins", joins},
                 {"exits", exits},
                 {"polls", polls},
                 {"delegates", delegates}};
    alarm(120);
    sem_init(&never, 0, 0);
    puts("ready");
    fflush(stdout);
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++)
        if (!strcmp(argv[1], modes[i].name))
            modes[i].run();
    return 0;
}
