/* More busy threads than CPUs.
 *
 *   crowd THREADS SECONDS     prints "ready" once all run, then the rounds of work done
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static _Atomic long rounds, started;

__attribute__((noinline)) static void *toil(void *unused)
{
    for (started++;; rounds++)
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: crowd THREADS SECONDS\n", stderr);
        return 2;
    }
    pthread_t thread;
    for (int i = atoi(argv[1]); i > 0; i--)
        pthread_create(&thread, NULL, toil, NULL);
    while (started < atoi(argv[1]))
        usleep(1000);
    puts("ready");
    fflush(stdout);
    sleep(atoi(argv[2]));
    printf("%ld\n", (long)rounds);
    return 0;
}
