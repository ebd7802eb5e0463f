/* Spins for a while, and then becomes its twin, whose code has the same addresses and other names.
 *
 *   NAME TWIN ROUNDS
 *
 * Build each with -no-pie -DWORK=NAME, as a file of that name.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static __attribute__((noinline)) void WORK(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 7; clock() < end;)
        for (volatile int i = 0; i < 100000; i++)
            continue;
}

int main(int argc, char **argv)
{
    WORK();
    char rounds[16];
    if (argc != 3 || atoi(argv[2]) == 1)
        return 0;
    snprintf(rounds, sizeof rounds, "%d", atoi(argv[2]) - 1);
    return execl(argv[1], argv[1], argv[0], rounds, NULL);
}
