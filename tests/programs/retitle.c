/* retitle [CHILDREN]: spins, with so many sleeping children. SIGUSR1 makes each process that gets it take the
 * name "worker" and the command line "serving", as a server does. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static char *title;
static size_t room;

static void retitle(int number)
{
    (void)number;
    strncpy(title, "serving", room);
    prctl(PR_SET_NAME, "worker");
}

int main(int argc, char **argv)
{
    title = argv[0];
    room = (size_t)(strchr(argv[argc - 1], '\0') - title);
    signal(SIGUSR1, retitle);
    for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
        if (fork() == 0)
            for (;;)
                pause();
    puts("ready");
    fflush(stdout);
    for (volatile unsigned long turns = 0;;)
        turns++;
}
