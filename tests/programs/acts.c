/* A loop that turns every few milliseconds, and sleeps through one long call at each SIGUSR1. Beside it, a
 * pool of as many idle workers as the argument says. */
#define _GNU_SOURCE
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t is_asked;
static volatile int turns;

static void ask(int number)
{
    is_asked = number;
}

__attribute__((noinline)) static void slow_request(void)
{
    is_asked = 0;
    usleep(600000);
    turns++;
}

__attribute__((noinline)) static void *await_work(void *unused)
{
    for (;;)
        poll(NULL, 0, -1);
    return unused;
}

int main(int count, char **arguments)
{
    signal(SIGUSR1, ask);
    for (int i = 0; count > 1 && i < atoi(arguments[1]); i++) {
        pthread_t thread;
        char name[32];
        snprintf(name, sizeof name, "worker-%d", i);
        pthread_create(&thread, NULL, await_work, NULL);
        pthread_setname_np(thread, name);
    }
    puts("ready");
    fflush(stdout);
    for (;;) {
        poll(NULL, 0, 5);
        if (is_asked)
            slow_request();
    }
}
