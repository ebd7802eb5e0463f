#include "crash/mending.h"

#include <errno.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/transfer.h"

enum { EPOLL_TIMEOUT = 3 }; /* which argument it is */

typedef struct {
    Regset own;       /* as the thread left its own call */
    Syscall call;     /* that one, with the result so far */
    uint64_t piece;   /* bytes that the present call is to move */
    int64_t deadline; /* of a wait; 0 for a transfer */
    bool is_inside;
} Mending;

static bool make_call(pid_t tid, Mending *mending, const Syscall *call)
{
    Regset regset = mending->own;
    arch_set_syscall(regset.words, regset.size, call);
    mending->is_inside = false;
    return tracee_write_regset(tid, &regset);
}

static bool move_more(pid_t tid, Mending *mending)
{
    Syscall rest;
    mending->piece = transfer_find_rest(tid, &mending->call, &rest);
    return mending->piece && make_call(tid, mending, &rest);
}

/* How long it had waited before the first signal is unknown, but later ones do not put the timeout off again.
 */
static bool wait_on(pid_t tid, Mending *mending, int64_t deadline)
{
    Syscall rest = mending->call;
    int64_t now = clock_now();
    mending->deadline = deadline ? deadline : now + (int)rest.arguments[EPOLL_TIMEOUT] * MILLISECOND;
    rest.arguments[EPOLL_TIMEOUT] =
        mending->deadline > now ? (uint64_t)(mending->deadline - now + MILLISECOND - 1) / MILLISECOND : 0;
    return make_call(tid, mending, &rest);
}

static bool is_timed_wait(const Syscall *call, unsigned word_size)
{
    const char *name = arch_syscall_name(call->number, word_size);
    return name && call->result == -EINTR && (!strcmp(name, "epoll_wait") || !strcmp(name, "epoll_pwait")) &&
           (int)call->arguments[EPOLL_TIMEOUT] > 0;
}

MendingStart mending_begin(Mendings *mendings, pid_t tid)
{
    Mending mending = {0};
    Registers registers;
    const uint64_t *known = map_find(&mendings->deadlines, (uint64_t)tid);
    int64_t deadline = known ? (int64_t)*known : 0;
    map_remove(&mendings->deadlines, (uint64_t)tid);
    if (!tracee_read_regset(tid, &mending.own) || !tracee_call_in(tid, &mending.own, &mending.call) ||
        !arch_registers_from_regset(mending.own.words, mending.own.size, &registers))
        return MENDING_NONE;
    bool can_call = !arch_forgets_syscalls() && registers.word_size == sizeof(uint64_t);
    CutKind cut = transfer_find_cut(tid, &mending.call, registers.word_size).kind;
    bool is_begun = can_call && (cut ? move_more(tid, &mending)
                                     : is_timed_wait(&mending.call, registers.word_size) &&
                                           wait_on(tid, &mending, deadline));
    if (!is_begun) {
        tracee_inspect(tid, &(TraceeStop){0}, &registers, &mending.call);
        return cut ? MENDING_IMPOSSIBLE : MENDING_NONE;
    }
    *map_insert(&mendings->by_tid, (uint64_t)tid) =
        (uintptr_t)memcpy(xmalloc(sizeof mending), &mending, sizeof mending);
    return MENDING_BEGUN;
}

/* Returns whether another piece is on its way. */
static bool take_result(pid_t tid, Mending *mending)
{
    Regset regset;
    Syscall made;
    if (!tracee_read_regset(tid, &regset) || !tracee_call_in(tid, &regset, &made))
        return false;
    if (mending->deadline)
        mending->call.result = made.result;
    else if (made.result > 0)
        mending->call.result += made.result;
    return !mending->deadline && (uint64_t)made.result == mending->piece && move_more(tid, mending);
}

bool mending_goes_on(Mendings *mendings, pid_t tid, const TraceeStop *stop)
{
    Mending *mending = map_find_pointer(&mendings->by_tid, (uint64_t)tid);
    if (!mending)
        return false;
    if (stop->at_call && !mending->is_inside)
        return mending->is_inside = true;
    if (stop->at_call && take_result(tid, mending))
        return true;
    arch_set_syscall_result(mending->own.words, mending->own.size, mending->call.result);
    if (!stop->after_exec) /* else another thread has taken its id */
        tracee_write_regset(tid, &mending->own);
    int64_t deadline = mending->call.result == -EINTR ? mending->deadline : 0;
    mending_forget(mendings, tid);
    if (deadline)
        *map_insert(&mendings->deadlines, (uint64_t)tid) = (uint64_t)deadline;
    return false;
}

void mending_forget(Mendings *mendings, pid_t tid)
{
    free(map_find_pointer(&mendings->by_tid, (uint64_t)tid));
    map_remove(&mendings->by_tid, (uint64_t)tid);
    map_remove(&mendings->deadlines, (uint64_t)tid);
}
