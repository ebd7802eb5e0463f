#include "target/tracee.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "target/forgotten_call.h"
#include "target/memory.h"
#include "target/syscall_traits.h"

bool tracee_calls_allowed(void)
{
    return ptrace(PTRACE_INTERRUPT, getpid(), NULL, NULL) < 0 && errno == ESRCH;
}

bool tracee_seize(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, NULL) == 0;
}

bool tracee_interrupt(pid_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) == 0;
}

bool tracee_seize_for_exec(pid_t tid)
{
    return ptrace(PTRACE_SEIZE, tid, NULL, (void *)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD)) == 0;
}

bool tracee_go_on(pid_t tid, const TraceeStop *stop, bool to_next_call)
{
    return ptrace(to_next_call ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (void *)(intptr_t)stop->signal) ==
           0;
}

bool tracee_seize_for_good(pid_t tid, bool with_children)
{
    intptr_t options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE |
                       (with_children ? PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK : 0);
    return ptrace(PTRACE_SEIZE, tid, NULL, (void *)options) == 0;
}

bool tracee_listen(pid_t tid)
{
    return ptrace(PTRACE_LISTEN, tid, NULL, NULL) == 0;
}

pid_t tracee_next(void)
{
    siginfo_t event = {0};
    return waitid(P_ALL, 0, &event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) ? -1 : event.si_pid;
}

void tracee_signal_cause(pid_t tid, int *code, uint64_t *address)
{
    siginfo_t signal = {0};
    ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal);
    *code = signal.si_code;
    *address = (uintptr_t)signal.si_addr;
}

bool tracee_read_regset(pid_t tid, Regset *regset)
{
    struct iovec place = {regset->words, sizeof regset->words};
    bool is_read = !ptrace(PTRACE_GETREGSET, tid, (void *)NT_PRSTATUS, &place);
    regset->size = is_read ? place.iov_len : 0;
    return is_read;
}

bool tracee_write_regset(pid_t tid, const Regset *regset)
{
    return !ptrace(PTRACE_SETREGSET, tid, (void *)NT_PRSTATUS,
                   &(struct iovec){(void *)regset->words, regset->size});
}

uint64_t tracee_read_tls(pid_t tid)
{
    uint64_t pointer = 0;
    ptrace(PTRACE_GETREGSET, tid, (void *)NT_ARM_TLS, &(struct iovec){&pointer, sizeof pointer});
    return pointer;
}

TraceeState tracee_poll(pid_t tid, TraceeStop *stop)
{
    /* WNOWAIT leaves a signal with its thread, so that it is delivered even if the tracer dies now. */
    siginfo_t event = {0};
    if (waitid(P_PID, (id_t)tid, &event, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL))
        return TRACEE_LOST;
    if (!event.si_pid)
        return TRACEE_PENDING;
    if (event.si_code != CLD_TRAPPED && event.si_code != CLD_STOPPED) {
        waitid(P_PID, (id_t)tid, &event, WEXITED | WNOHANG | __WALL);
        return TRACEE_EXITED;
    }
    enum { AT_CALL = SIGTRAP | 0x80 };
    int signal = event.si_status & 0xff, kind = event.si_status >> 8;
    *stop = (TraceeStop){.signal = kind || signal == AT_CALL ? 0 : signal,
                         .job_control = kind == PTRACE_EVENT_STOP && signal != SIGTRAP,
                         .after_exec = kind == PTRACE_EVENT_EXEC,
                         .at_call = !kind && signal == AT_CALL};
    return TRACEE_STOPPED;
}

void tracee_await_event(int64_t timeout)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct timespec limit = clock_timespec(timeout);
    sigtimedwait(&child, NULL, &limit);
}

/* False if the call is better left to fail. */
static bool prepare_restart(pid_t tid, const TraceeStop *stop, Syscall *call)
{
    if (!arch_forgets_syscalls())
        return true;
    if (!forgotten_call_can_restart(tid, stop->signal, call))
        return false;
    /* Ends the mask that epoll_pwait has lent the thread, so that a signal that comes now waits for the call
     * to run again, and interrupts that. */
    uint64_t mask = 0;
    if (!ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof mask, &mask))
        ptrace(PTRACE_SETSIGMASK, tid, (void *)sizeof mask, &mask);
    return true;
}

static bool read_memory(pid_t tid, uint64_t address, void *into, size_t size)
{
    return memory_read(memory_of_thread(tid), address, into, size);
}

bool tracee_call_in(pid_t tid, const Regset *regset, Syscall *call)
{
    long result = 0;
    bool is_in_call = arch_syscall_from_regset(regset->words, regset->size, tid, read_memory, call, &result);
    call->result = result;
    if (!is_in_call)
        call->number = SYSCALL_NONE;
    return is_in_call;
}

bool tracee_inspect(pid_t tid, const TraceeStop *stop, Registers *registers, Syscall *call)
{
    Regset regset;
    if (!tracee_read_regset(tid, &regset) ||
        !arch_registers_from_regset(regset.words, regset.size, registers))
        return false;
    if (tracee_call_in(tid, &regset, call) && call->result == -EINTR && !stop->job_control &&
        (syscall_traits(call->number, registers->word_size) & SYSCALL_REPEATABLE) &&
        prepare_restart(tid, stop, call)) {
        /* This starts its timeout again, so it must stay rare: a thread seen asleep is not stopped. */
        arch_restart_syscall(regset.words, regset.size, call);
        tracee_write_regset(tid, &regset);
    }
    return true;
}

bool tracee_repeat_call(pid_t tid, const Syscall *call)
{
    Regset regset;
    if (!tracee_read_regset(tid, &regset))
        return false;
    arch_restart_syscall(regset.words, regset.size, call);
    return tracee_write_regset(tid, &regset);
}

bool tracee_release(pid_t tid, const TraceeStop *stop)
{
    return ptrace(PTRACE_DETACH, tid, NULL, (void *)(intptr_t)stop->signal) == 0;
}
