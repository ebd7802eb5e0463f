/* Never shows the same stack twice: descends 900 frames by a random path, spins a moment, and starts again.
 * Prints "ready".
 */
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))

enum { DEPTH = 900, SPINS = 50000 };

static volatile long sink;
static void (*const turns[2])(int);

static inline __attribute__((always_inline)) void go_on(int depth)
{
    if (depth)
        turns[random() % 2](depth - 1);
    else
        for (int i = 0; i < SPINS; i++)
            sink++;
}

static KEEP void left(int depth)
{
    go_on(depth);
    sink++;
}

static KEEP void right(int depth)
{
    go_on(depth);
    sink--;
}

static void (*const turns[2])(int) = {left, right};

int main(void)
{
    puts("ready");
    fflush(stdout);
    for (;;)
        left(DEPTH);
}
