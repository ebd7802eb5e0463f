/* Sleeps in a timed epoll_pwait through syscall(), which on some CPUs keeps its return address in a register.
 *
 *   leaf_sleeper first|second|tail|growing|twice|thread|twins
 */
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))
#define SLEEP(seconds) syscall(SYS_epoll_pwait, poller, &event, 1, 1000 * (seconds), NULL, 0)

static volatile long sink;
static struct epoll_event event;
static int poller;

/* These two have frames of one size. */
static KEEP void first(void)
{
    sink += SLEEP(100);
}

static KEEP void second(void)
{
    sink -= SLEEP(101);
}

static KEEP long jump(void)
{
    return SLEEP(102);
}

static KEEP void tail(void)
{
    sink += jump();
}

static KEEP void growing(void)
{
    volatile char room[sink + 500];
    room[0] = 1;
    sink += SLEEP(103);
    sink += room[0];
}

static KEEP void twice(void)
{
    sink += SLEEP(0);
    sink += SLEEP(104);
}

static void *alone(void *unused)
{
    volatile char room[200];
    room[sink] = (char)SLEEP(105);
    return room[0] ? unused : NULL;
}

/* Neither the stack nor a constant argument tells these two apart. */
static void *twin(void *unused)
{
    volatile char room[1000];
    room[sink] = (char)SLEEP(sink + 106);
    return room[0] ? unused : NULL;
}

static void *other_twin(void *unused)
{
    volatile char room[1000];
    room[sink] = (char)SLEEP(sink + 107);
    return room[0] ? unused : NULL;
}

int main(int argc, char **argv)
{
    const char *mode = argv[argc - 1];
    bool in_thread = !strcmp(mode, "thread") || !strcmp(mode, "twins");
    pthread_t thread;
    poller = epoll_create1(0);
    if (in_thread)
        pthread_create(&thread, NULL, !strcmp(mode, "thread") ? alone : sink ? twin : other_twin, NULL);
    puts("ready");
    fflush(stdout);
    if (in_thread)
        pthread_join(thread, NULL);
    else if (!strcmp(mode, "first"))
        first();
    else if (!strcmp(mode, "second"))
        second();
    else if (!strcmp(mode, "tail"))
        tail();
    else if (!strcmp(mode, "growing"))
        growing();
    else
        twice();
    return (int)sink;
}
