/*   victim MODE
 *
 * Prints "ready PID": profile that PID. Answers each line on stdin with the counters, as "name=value ...".
 * At the end of stdin it ends the target and prints them once more. Exits 77 if this system lacks the mode.
 */
#include "victim.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <unistd.h>

Shared *shared;
int shared_fd, end_fd, semaphore;
pid_t target;
atomic_bool supervising = true;

static const Mode *find_mode(const char *name)
{
    static const Mode *const lists[] = {wait_modes, transfer_modes, signal_modes, lifecycle_modes,
                                        stack_modes};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const Mode *mode = lists[i]; mode->name; mode++)
            if (!strcmp(mode->name, name))
                return mode;
    return NULL;
}

static void map_shared(int fd)
{
    shared_fd = fd;
    MUST(ftruncate(fd, sizeof *shared));
    shared = (Shared *)MUST(mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
}

static _Noreturn void be_target(const Mode *mode)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    mode->run();
    _exit(0);
}

static void remove_semaphore(void)
{
    semctl(semaphore, 0, IPC_RMID);
}

static void print_counters(void)
{
#define PRINT_COUNTER(name) printf(#name "=%ld ", shared->name);
    COUNTERS(PRINT_COUNTER)
    putchar('\n');
    fflush(stdout);
}

static void *answer_requests(void *unused)
{
    while (getchar() != EOF)
        print_counters();
    supervising = false;
    return unused;
}

static void end_target(void)
{
    shared->done = true;
    eventfd_write(end_fd, 1);
    semop(semaphore, &(struct sembuf){.sem_op = 1}, 1);
    for (long end = now() + PATIENCE; now() < end; nap(MS)) {
        int status;
        if (waitpid(target, &status, WNOHANG) == target) {
            shared->died = status;
            return;
        }
    }
    /* Stopped, stuck in a call, or a zombie that its tracer has not released. */
    shared->hung = 1;
}

static int supervise(const Mode *mode)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int status; !shared->ready; nap(MS))
        if (waitpid(target, &status, WNOHANG) == target)
            return WIFEXITED(status) ? WEXITSTATUS(status) : 2;

    if (mode->prepare)
        mode->prepare();
    printf("ready %d\n", target);
    fflush(stdout);
    spawn(answer_requests, NULL);
    (mode->supervise ? mode->supervise : watch_target)();
    end_target();
    print_counters();
    return 0;
}

int main(int argc, char **argv)
{
    const Mode *mode = argc > 1 ? find_mode(argv[1]) : NULL;
    if (!mode) {
        fputs("usage: victim MODE\n", stderr);
        return 2;
    }
    if (argc == 3) { /* the target, after an exec */
        map_shared(atoi(argv[2]));
        be_target(mode);
    }
    map_shared(MUST(memfd_create("victim", 0)));
    end_fd = MUST(eventfd(0, 0));
    semaphore = MUST(semget(IPC_PRIVATE, 1, 0600));
    atexit(remove_semaphore);
    target = MUST(fork());
    if (target == 0)
        be_target(mode);
    return supervise(mode);
}
