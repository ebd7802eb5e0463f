/* Single ptrace steps on one thread. Only the thread that seized it may take the others. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "arch/syscalls.h"

typedef enum {
    TRACEE_PENDING,
    TRACEE_STOPPED,
    TRACEE_EXITED, /* and reaped */
    TRACEE_LOST,   /* an exec took its id; it may still be traced under another */
} TraceeState;

typedef struct {
    int signal;       /* that was on its way to the thread, and must be passed on; or 0 */
    bool job_control; /* its process is being stopped anyway */
    bool after_exec;
    bool at_call; /* its start or its end */
} TraceeStop;

/* False, with errno, if a seccomp filter or the like forbids ptrace altogether. */
bool tracee_calls_allowed(void);

/* Seizing, unlike attaching, sends no signal: a tracer that dies at any moment leaves nothing behind. */
bool tracee_seize(pid_t tid);
bool tracee_interrupt(pid_t tid);

/* For following a program's start: the thread stops by itself after its exec, and then, each time that it is
 * let go on with `to_next_call`, at the next start or end of a system call. */
bool tracee_seize_for_exec(pid_t tid);
bool tracee_go_on(pid_t tid, const TraceeStop *stop, bool to_next_call);

/* For staying attached, to the threads that it starts too, and maybe to its children. */
bool tracee_seize_for_good(pid_t tid, bool with_children);

/* Leaves one in a job's stop there, until the job goes on. */
bool tracee_listen(pid_t tid);

/* Some tracee that has news for tracee_poll; 0 if none has, and -1 if there are none left. */
pid_t tracee_next(void);

/* The code and address of the signal that it has stopped for. */
void tracee_signal_cause(pid_t tid, int *code, uint64_t *address);

/* An NT_PRSTATUS register set. */
typedef struct {
    uint64_t words[64];
    size_t size;
} Regset;

bool tracee_read_regset(pid_t tid, Regset *regset);
bool tracee_write_regset(pid_t tid, const Regset *regset);
uint64_t tracee_read_tls(pid_t tid); /* NT_ARM_TLS; or 0 */

/* The call that it is just past, with its result; false if there is none. */
bool tracee_call_in(pid_t tid, const Regset *regset, Syscall *call);

TraceeState tracee_poll(pid_t tid, TraceeStop *stop);

/* Sleeps until some tracee may have news. SIGCHLD must be blocked. */
void tracee_await_event(int64_t timeout);

/* Reads a stopped thread's registers, and undoes an EINTR that the stop has caused. */
bool tracee_inspect(pid_t tid, const TraceeStop *stop, Registers *registers, Syscall *call);

/* Has the call that it is returning from run again. */
bool tracee_repeat_call(pid_t tid, const Syscall *call);

/* False if it was killed while held, and so has yet to be reaped. */
bool tracee_release(pid_t tid, const TraceeStop *stop);
