#include "victim.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

long must(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        _exit(2);
    }
    return result;
}

long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

struct timespec to_timespec(long microseconds)
{
    return (struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000};
}

void nap(long microseconds)
{
    struct timespec left = to_timespec(microseconds);
    while (nanosleep(&left, &left) && errno == EINTR)
        continue;
}

pthread_t spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    errno = pthread_create(&thread, &attributes, body, argument);
    must(-errno, "pthread_create");
    pthread_attr_destroy(&attributes);
    return thread;
}

bool running(void)
{
    shared->ready = true;
    return !shared->done;
}

void await_end(void)
{
    while (running())
        poll(&(struct pollfd){.fd = end_fd, .events = POLLIN}, 1, -1);
}

void count_failure(void)
{
    if (errno == EINTR)
        shared->interrupted++;
    else
        shared->corrupt++;
}

KEEP void beat(void)
{
    for (long start = now(); now() - start < 300;)
        continue;
    nap(700);
    shared->beats++;
}

KEEP void heartbeat(void)
{
    while (running())
        beat();
}
