#include "captures.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "target/memory.h"

static bool capture_when_stopped(Child *child)
{
    int status = 0;
    if (waitpid(child->pid, &status, 0) != child->pid || !WIFSTOPPED(status)) {
        child->pid = 0;
        return false;
    }
    uint64_t regset[64];
    struct iovec registers = {regset, sizeof regset};
    Capture *capture = &child->capture;
    *capture = (Capture){.tid = child->pid, .memory = memory_of_thread(child->pid)};
    if (ptrace(PTRACE_GETREGSET, child->pid, NT_PRSTATUS, &registers) ||
        !arch_registers_from_regset(regset, registers.iov_len, &capture->registers))
        return false;
    uint64_t start = registers_sp(&capture->registers) - arch_red_zone();
    size_t size = memory_read_some(memory_of_thread(child->pid), start, child->stack, sizeof child->stack);
    capture->windows[0] = (StackWindow){start, child->stack, size};
    if (!child->space)
        child->space = space_create(child->modules, child->pid, child->pid);
    return true;
}

static pid_t fork_traced(void)
{
    pid_t pid = fork();
    if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || ptrace(PTRACE_TRACEME, 0, 0, 0)))
        _exit(1);
    return pid;
}

static Child *adopt(pid_t pid)
{
    Child *child = xcalloc(1, sizeof *child);
    child->pid = pid;
    child->modules = module_cache_create();
    if (pid > 0 && capture_when_stopped(child))
        return child;
    child_destroy(child);
    return NULL;
}

static pid_t spawn_traced(const char *const *argv)
{
    pid_t pid = fork_traced();
    if (!pid) {
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO);
        execvp(argv[0], (char *const *)argv);
        _exit(1);
    }
    return pid;
}

bool child_can_spawn(const char *const *argv)
{
    int status = 0;
    pid_t pid = spawn_traced(argv);
    if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status))
        return false;
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return true;
}

Child *child_spawn(const char *const *argv)
{
    return adopt(spawn_traced(argv));
}

Child *child_fork(void (*function)(void))
{
    pid_t pid = fork_traced();
    if (!pid) {
        function();
        _exit(0);
    }
    return adopt(pid);
}

bool child_step(Child *child)
{
    return !ptrace(PTRACE_SINGLESTEP, child->pid, 0, 0) && capture_when_stopped(child);
}

bool child_run_for(Child *child, unsigned microseconds)
{
    if (ptrace(PTRACE_CONT, child->pid, 0, 0))
        return false;
    usleep(microseconds);
    kill(child->pid, SIGSTOP);
    return capture_when_stopped(child);
}

bool child_run_to_signal(Child *child)
{
    return !ptrace(PTRACE_CONT, child->pid, 0, 0) && capture_when_stopped(child);
}

void child_destroy(Child *child)
{
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        waitpid(child->pid, NULL, 0);
    }
    space_destroy(child->space);
    module_cache_destroy(child->modules);
    free(child);
}
