/* A process that exits with status 7 while it is being sampled.
 *
 *   fleeting THREADS       prints "ready"; its busy threads are cut off by the exit
 *   fleeting reuse PMP...  runs PMP... on such a process, then gives that PID to another at once;
 *                          exits with PMP's status. Run it in a PID namespace of its own.
 */
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

enum { STOPS_BEFORE_EXIT = 8, EXIT_UNSUPPORTED = 77 };

/* A busy thread blocks only when its tracer stops it. */
static long times_stopped(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static KEEP _Noreturn void first_owner(void)
{
    for (long last = times_stopped() + STOPS_BEFORE_EXIT; times_stopped() < last;)
        continue;
    _exit(7);
}

static KEEP void *spin(void *unused)
{
    for (;;)
        __asm__ volatile("");
    return unused;
}

static KEEP _Noreturn void second_owner(void)
{
    for (;;)
        __asm__ volatile("nop");
}

static pid_t fork_as(pid_t pid)
{
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    return syscall(SYS_clone3, &arguments, sizeof arguments);
}

static int reuse_pid(char **command, int length)
{
    pid_t owner = fork();
    if (owner == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        first_owner();
    }
    pid_t profiler = fork();
    if (profiler == 0) {
        char **argv = memcpy(calloc(length + 2, sizeof *argv), command, length * sizeof *argv);
        if (asprintf(&argv[length], "%d", owner) > 0)
            execv(argv[0], argv);
        _exit(127);
    }
    waitpid(owner, NULL, 0);
    pid_t heir = fork_as(owner);
    if (heir < 0)
        return EXIT_UNSUPPORTED;
    if (heir == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        second_owner();
    }
    int status;
    waitpid(profiler, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    if (argc > 2 && !strcmp(argv[1], "reuse"))
        return reuse_pid(argv + 2, argc - 2);
    pthread_t thread;
    for (int left = argc > 1 ? atoi(argv[1]) : 0; left > 0; left--)
        pthread_create(&thread, NULL, spin, NULL);
    puts("ready");
    fflush(stdout);
    first_owner();
}
