/* Usage: recursion DEPTH spin|sleep. Its stack is main > begin > dive, DEPTH times > end. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static volatile int sleeps, go_on = 1;

__attribute__((noinline)) static void end(void)
{
    puts("ready");
    fflush(stdout);
    while (go_on)
        if (sleeps)
            pause();
}

__attribute__((noinline)) static void dive(int depth)
{
    if (depth > 1)
        dive(depth - 1);
    else
        end();
    go_on = 0;
}

__attribute__((noinline)) static void begin(int depth)
{
    dive(depth);
    go_on = 0;
}

int main(int argc, char **argv)
{
    sleeps = argc > 2 && !strcmp(argv[2], "sleep");
    begin(atoi(argv[1]));
    return 0;
}
