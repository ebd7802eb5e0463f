/* Always has one worker, which lives for 20 ms and is then replaced, so the number of threads hardly changes.
 */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *leg(void *unused)
{
    usleep(20000);
    return unused;
}

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (pthread_t worker; !pthread_create(&worker, NULL, leg, NULL);)
        pthread_join(worker, NULL);
    return 1;
}
