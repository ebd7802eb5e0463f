/* Spends as much CPU time in the kernel, under in_kernel(), as outside it, in in_user(). After each system
 * call comes aftermath(), which takes next to no time: a sampler that waits out the kernel would blame it.
 */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static char buffer[16 << 20];

static long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

static KEEP void in_kernel(int zeros)
{
    if (read(zeros, buffer, sizeof buffer) != sizeof buffer)
        _exit(3);
}

static KEEP void aftermath(void)
{
    for (int i = 0; i < 1000; i++)
        __asm__ volatile("");
}

static KEEP void in_user(long until)
{
    while (cpu_time() < until)
        for (int i = 0; i < 100000; i++)
            __asm__ volatile("");
}

int main(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    in_kernel(zeros);
    puts("ready");
    fflush(stdout);
    for (;;) {
        long start = cpu_time();
        for (int i = 0; i < 4; i++) {
            in_kernel(zeros);
            aftermath();
        }
        in_user(2 * cpu_time() - start);
    }
}
