/* One thread spins in first_phase until SIGUSR1, and from then on in second_phase. Two others sleep. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static volatile sig_atomic_t moved_on;
static volatile unsigned long turns;

static void move_on(int number)
{
    moved_on = number;
}

__attribute__((noinline)) static void first_phase(void)
{
    while (!moved_on)
        turns++;
}

__attribute__((noinline)) static void second_phase(void)
{
    while (moved_on)
        turns += 2;
}

static void *spin(void *unused)
{
    first_phase();
    second_phase();
    return unused;
}

static void *doze(void *unused)
{
    while (pause())
        ;
    return unused;
}

int main(void)
{
    pthread_t dozer, spinner;
    signal(SIGUSR1, move_on);
    pthread_create(&dozer, NULL, doze, NULL);
    pthread_setname_np(dozer, "dozer");
    pthread_create(&spinner, NULL, spin, NULL);
    pthread_setname_np(spinner, "busy");
    puts("ready");
    fflush(stdout);
    return pthread_join(spinner, NULL);
}
