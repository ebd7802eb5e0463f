/* Spends 50%, 30% and 20% of every 10 ms in half(), three_tenths() and fifth(),
 * locked to the clock. A sampler that ticks in step at 100 Hz sees only one.
 *
 *   split SECONDS
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static long now_us(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

static int within(long from, long to)
{
    long phase = now_us() % 10000;
    return from <= phase && phase < to;
}

static KEEP void half(void)
{
    while (within(0, 5000)) {
    }
}
static KEEP void three_tenths(void)
{
    while (within(5000, 8000)) {
    }
}
static KEEP void fifth(void)
{
    while (within(8000, 10000)) {
    }
}

int main(int argc, char **argv)
{
    long end = now_us() + (argc > 1 ? atol(argv[1]) : 3600) * 1000000;
    puts("ready");
    fflush(stdout);
    while (now_us() < end) {
        half();
        three_tenths();
        fifth();
    }
    return 0;
}
