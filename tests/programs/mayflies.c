/* Short-lived processes, one after another. Each runs this program anew and spins in brief_work().
 *
 *   mayflies COUNT MICROSECONDS     prints the milliseconds of CPU that all of them spent spinning
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long cpu_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

__attribute__((noinline)) static void brief_work(long microseconds)
{
    for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;)
        for (int i = 0; i < 20000; i++)
            __asm__ volatile("");
}

int main(int argc, char **argv)
{
    if (argc == 2)
        brief_work(atol(argv[1]));
    if (argc != 3)
        return 0;
    for (int left = atoi(argv[1]); left > 0; left--) {
        if (fork() == 0) {
            execl(argv[0], argv[0], argv[2], NULL);
            _exit(127);
        }
        wait(NULL);
    }
    printf("%ld\n", atol(argv[1]) * atol(argv[2]) / 1000);
    return 0;
}
