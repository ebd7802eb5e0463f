/* A known call chain, to be built in many ways: main > outer > middle > inner.
 *
 *   chain spin|epoll     inner() spins, or sleeps in a timed epoll_wait
 *   chain count N        calls counted() N times and exits
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static volatile long sink;

void counted(void);

KEEP void counted(void)
{
    sink++;
}

static KEEP void inner(int sleeps)
{
    struct epoll_event event;
    int poller = epoll_create1(0);
    puts("ready");
    fflush(stdout);
    while (sink >= 0) {
        if (!sleeps)
            sink++;
        else if (epoll_wait(poller, &event, 1, 5000) < 0)
            exit(3);
    }
}

static KEEP void middle(int sleeps)
{
    inner(sleeps);
    sink++;
}
static KEEP void outer(int sleeps)
{
    middle(sleeps);
    sink++;
}

int main(int argc, char **argv)
{
    if (argc == 3 && !strcmp(argv[1], "count")) {
        for (long left = atol(argv[2]); left > 0; left--)
            counted();
        return 0;
    }
    alarm(120);
    outer(argc > 1 && !strcmp(argv[1], "epoll"));
    return (int)sink;
}
