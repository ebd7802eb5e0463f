#include "target/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "target/access.h"
#include "target/child.h"
#include "target/proc.h"

enum { READ_END, WRITE_END };
enum { CANNOT_RUN = 126, NOT_FOUND = 127, KILLED = 128 };

struct Launch {
    char *const *command;
    int output;
    pid_t profiler, waiter, pid;
    sigset_t blocked, ignored;
    struct rlimit descriptors;
    int gate[2];       /* one byte lets the command exec */
    int exec_error[2]; /* an errno, or closed by the exec */
    int news[2];       /* from the waiter: its id, the command's, and later the exit status */
    bool released;
    bool (*prepare)(void *context, pid_t pid, Error *error);
    void *context;
    _Atomic unsigned *job_signals; /* shared: by number, those that the waiter got and pmp has yet to match */
};

static void close_end(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static bool send_number(int fd, int number)
{
    return write(fd, &number, sizeof number) == sizeof number;
}

static bool receive_number(int fd, int *number)
{
    ssize_t got = 0;
    do
        got = read(fd, number, sizeof *number);
    while (got < 0 && errno == EINTR);
    return got == sizeof *number;
}

Launch *launch_create(char *const *command, int output, Error *error)
{
    Launch *launch = xmalloc(sizeof *launch);
    *launch = (Launch){.command = command,
                       .output = output,
                       .profiler = getpid(),
                       .gate = {-1, -1},
                       .exec_error = {-1, -1},
                       .news = {-1, -1}};
    getrlimit(RLIMIT_NOFILE, &launch->descriptors);
    sigprocmask(SIG_BLOCK, NULL, &launch->blocked);
    sigemptyset(&launch->ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
            sigaddset(&launch->ignored, number);
    }
    /* Should the tracer die, the family must stay our descendants, or Yama would close it to us. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (access_is_only_to_descendants())
        child_plan_standbys();
    void *shared = mmap(NULL, NSIG * sizeof *launch->job_signals, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    launch->job_signals = shared == MAP_FAILED ? NULL : shared;
    if (launch->job_signals && !pipe2(launch->gate, O_CLOEXEC) && !pipe2(launch->exec_error, O_CLOEXEC) &&
        !pipe2(launch->news, O_CLOEXEC))
        return launch;
    error_set(error, "cannot run %s: %s", command[0], strerror(errno));
    launch_destroy(launch);
    return NULL;
}

void launch_destroy(Launch *launch)
{
    if (!launch)
        return;
    for (int end = READ_END; end <= WRITE_END; end++) {
        close_end(&launch->gate[end]);
        close_end(&launch->exec_error[end]);
        close_end(&launch->news[end]);
    }
    if (launch->job_signals)
        munmap((void *)launch->job_signals, NSIG * sizeof *launch->job_signals);
    free(launch);
}

static _Noreturn void become_command(Launch *launch)
{
    close_end(&launch->gate[WRITE_END]);
    /* For Yama, should a later tracer not be our ancestor. */
    prctl(PR_SET_PTRACER, launch->profiler);
    int go = 0;
    if (!receive_number(launch->gate[READ_END], &go))
        _exit(1);

    char profiler[16];
    snprintf(profiler, sizeof profiler, "%d", launch->profiler);
    setenv("PMP_PID", profiler, 1);
    if (launch->output >= 0) {
        if (isatty(STDIN_FILENO))
            dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
            if (isatty(stream))
                dup2(launch->output, stream);
    }
    setrlimit(RLIMIT_NOFILE, &launch->descriptors);
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&launch->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    sigprocmask(SIG_SETMASK, &launch->blocked, NULL);
    execvp(launch->command[0], launch->command);
    int cause = errno;
    send_number(launch->exec_error[WRITE_END], cause);
    _exit(cause == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

/* False once there is no child left. */
static bool reap(pid_t command, int news)
{
    int status = 0;
    pid_t exited = 0;
    while ((exited = waitpid(-1, &status, WNOHANG)) > 0)
        if (exited == command)
            send_number(news, WIFSIGNALED(status) ? KILLED + WTERMSIG(status) : WEXITSTATUS(status));
    return exited == 0;
}

static _Noreturn void become_waiter(Launch *launch)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = fork();
    if (command == 0)
        become_command(launch);
    prctl(PR_SET_NAME, "pmp-waiter");
    int news = launch->news[WRITE_END];
    file_close_all_but(&news, 1);
    bool children_left = command > 0 && send_number(news, getpid()) && send_number(news, command);
    while (children_left) {
        int number = sigwaitinfo(&all, NULL);
        if (number > 0)
            launch->job_signals[number]++;
        children_left = reap(command, news);
    }
    _exit(0);
}

void launch_fork(Launch *launch)
{
    if (fork() != 0)
        return;
    child_make_standbys();
    become_waiter(launch);
}

bool launch_meet(Launch *launch, Error *error)
{
    child_meet_standbys();
    close_end(&launch->gate[READ_END]);
    close_end(&launch->exec_error[WRITE_END]);
    close_end(&launch->news[WRITE_END]);
    if (receive_number(launch->news[READ_END], &launch->waiter) &&
        receive_number(launch->news[READ_END], &launch->pid))
        return true;
    return error_set(error, "cannot run %s: no new process can be made", launch->command[0]);
}

const char *launch_name(const Launch *launch)
{
    return launch->command[0];
}

pid_t launch_pid(const Launch *launch)
{
    return launch->pid;
}

pid_t launch_waiter_pid(const Launch *launch)
{
    return launch->waiter;
}

void launch_set_preparation(Launch *launch, bool (*prepare)(void *context, pid_t pid, Error *error),
                            void *context)
{
    launch->prepare = prepare;
    launch->context = context;
}

bool launch_release(Launch *launch, Error *error)
{
    if (launch->prepare && !launch->prepare(launch->context, launch->pid, error))
        return false;
    launch->released = send_number(launch->gate[WRITE_END], 1);
    int cause = errno;
    if (launch->released && !receive_number(launch->exec_error[READ_END], &cause))
        return true;
    bool searched = cause == ENOENT && !strchr(launch->command[0], '/');
    return error_set(error, "cannot run %s: %s", launch->command[0],
                     searched ? "command not found" : strerror(cause));
}

/* A signal wakes it, and it sleeps again only once it has counted that. */
static bool waiter_is_awake(const Launch *launch)
{
    char state = proc_state(launch->waiter);
    return state == 'R' || state == 'D';
}

void launch_pass_signal(const Launch *launch, int number)
{
    /* One that went to the whole job reaches the waiter too, if not quite at the same time. */
    enum { PAUSE_US = 20000, LOOKS = 100 };
    usleep(PAUSE_US);
    for (int look = 0; look < LOOKS && waiter_is_awake(launch); look++)
        usleep(PAUSE_US);
    if (!atomic_exchange(&launch->job_signals[number], 0) && !launch_has_exited(launch))
        kill(launch->pid, number);
}

bool launch_has_exited(const Launch *launch)
{
    return poll(&(struct pollfd){.fd = launch_exit_fd(launch), .events = POLLIN}, 1, 0) > 0;
}

int launch_exit_fd(const Launch *launch)
{
    return launch->news[READ_END];
}

int launch_wait(Launch *launch)
{
    int status = 1;
    return launch->released && receive_number(launch->news[READ_END], &status) ? status : 1;
}
