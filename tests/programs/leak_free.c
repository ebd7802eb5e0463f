/* Works for a moment on two threads, and exits. Built with -fsanitize=address, it then checks for leaks. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static void *volatile kept;

static void *nap(void *unused)
{
    for (;;)
        usleep(100);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, nap, NULL);
    for (int i = 0; i < 100000; i++) {
        kept = malloc(16);
        free(kept);
    }
    return 0;
}
