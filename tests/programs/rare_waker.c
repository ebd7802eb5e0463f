/* Among many threads that never wake, one works briefly every 100 ms or so. On SIGTERM it prints the share of
 * its time, since SIGUSR1, for which it worked.
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { SLEEPERS = 200, WORK_NS = 2000000, REST_US = 98000 };

static volatile sig_atomic_t restart, finished;

static long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((noinline)) static long brief_work(void)
{
    long start = now_ns(), now = start;
    while (now - start < WORK_NS)
        now = now_ns();
    return now - start;
}

static void *sleep_for_good(void *unused)
{
    sleep(600);
    return unused;
}

static void on_signal(int number)
{
    *(number == SIGTERM ? &finished : &restart) = 1;
}

int main(void)
{
    signal(SIGTERM, on_signal);
    signal(SIGUSR1, on_signal);
    pthread_t thread;
    for (int i = 0; i < SLEEPERS; i++)
        pthread_create(&thread, NULL, sleep_for_good, NULL);
    puts("ready");
    fflush(stdout);
    long start = now_ns(), worked = 0;
    while (!finished) {
        usleep(REST_US);
        if (restart) {
            start = now_ns();
            worked = restart = 0;
        }
        worked += brief_work();
    }
    printf("%f\n", 100.0 * (double)worked / (double)(now_ns() - start));
    return 0;
}
