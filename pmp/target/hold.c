#include "target/hold.h"

#include <errno.h>
#include <signal.h>

#include "base/clock.h"
#include "target/memory.h"

/* How long stopped threads wait for the rest, which may be in a vfork or on a slow disk. */
#define TOGETHER_LIMIT (5 * MILLISECOND)
#define TOGETHER_LIMIT_PER_THREAD (20 * MICROSECOND)

/* A thread on another CPU stops sooner than our own CPU could go idle and wake again. */
#define SPIN_LIMIT (60 * MICROSECOND)

enum { MOST_SPIN_FAILURES = 8 };

typedef struct {
    size_t awaited, stopped;
    size_t room_used;
    int64_t start, first_stop;
} Hold;

static bool is_straggler(const Holder *holder, pid_t tid)
{
    VECTOR_FOR_EACH (straggler, &holder->stragglers)
        if (*straggler == tid)
            return true;
    return false;
}

void hold_release_stragglers(Holder *holder)
{
    for (size_t i = holder->stragglers.count; i-- > 0;) {
        pid_t tid = holder->stragglers.items[i];
        TraceeStop stop;
        Registers registers;
        Syscall call;
        TraceeState state = tracee_poll(tid, &stop);
        if (state == TRACEE_PENDING)
            continue;
        if (state == TRACEE_STOPPED) {
            tracee_inspect(tid, &stop, &registers, &call);
            if (!tracee_release(tid, &stop))
                continue;
        }
        holder->lost_track |= state == TRACEE_LOST;
        holder->stragglers.items[i] = holder->stragglers.items[--holder->stragglers.count];
    }
}

void hold_seize(Holder *holder)
{
    for (size_t i = 0; i < holder->request->count; i++) {
        StopSlot *slot = &holder->request->slots[i];
        holder->threads[i].phase = HELD_NOT;
        if (is_straggler(holder, slot->tid))
            continue;
        if (tracee_seize(slot->tid))
            holder->threads[i].phase = HELD_AWAITED;
        else
            slot->outcome = errno == ESRCH ? STOP_GONE : STOP_REFUSED;
    }
}

static size_t room_for(const StopRequest *request, const Hold *hold, size_t wanted)
{
    size_t left = request->room_size - hold->room_used;
    return wanted < left ? wanted : left;
}

static void use_room(Hold *hold, size_t size)
{
    hold->room_used += (size + 63) & ~(size_t)63;
}

static StackWindow copy_window(const StopRequest *request, Hold *hold, pid_t tid, uint64_t address,
                               size_t wanted)
{
    uint8_t *bytes = request->room + hold->room_used;
    size_t size = wanted ? memory_read_some(tid, address, bytes, room_for(request, hold, wanted)) : 0;
    use_room(hold, size);
    return (StackWindow){.address = address, .bytes = bytes, .size = size};
}

static void copy_thread(const StopRequest *request, Hold *hold, StopSlot *slot)
{
    const StackWish *wish = &slot->stack;
    StackWindow *windows = slot->capture.windows;
    uint64_t sp = registers_sp(&slot->capture.registers);
    size_t size = wish->top > sp && wish->top - sp < wish->reach ? wish->top - sp : wish->reach;
    windows[0] = copy_window(request, hold, slot->tid, sp - arch_red_zone(), size + arch_red_zone());
    if (!windows[0].size) /* the red zone can lie in a page that the stack has not grown into */
        windows[0] = copy_window(request, hold, slot->tid, sp, size);
    windows[1] = copy_window(request, hold, slot->tid, wish->second_address, wish->second_size);

    void *extra = request->room + hold->room_used;
    size_t room = room_for(request, hold, slot->extra_room);
    slot->extra = extra;
    slot->extra_size = room ? request->copier(slot->tid, slot->plan, extra, room) : 0;
    use_room(hold, slot->extra_size);
}

static void interrupt_all(Holder *holder, Hold *hold)
{
    for (size_t i = 0; i < holder->request->count; i++) {
        if (holder->threads[i].phase != HELD_AWAITED)
            continue;
        if (tracee_interrupt(holder->request->slots[i].tid)) {
            hold->awaited++;
        } else {
            holder->threads[i].phase = HELD_NOT;
            holder->request->slots[i].outcome = STOP_GONE;
            holder->lost_track = true;
        }
    }
}

static void capture_those_stopped(Holder *holder, Hold *hold)
{
    for (size_t i = 0; i < holder->request->count; i++) {
        HeldThread *thread = &holder->threads[i];
        StopSlot *slot = &holder->request->slots[i];
        TraceeState state =
            thread->phase == HELD_AWAITED ? tracee_poll(slot->tid, &thread->stop) : TRACEE_PENDING;
        if (state == TRACEE_PENDING)
            continue;
        hold->awaited--;
        holder->lost_track |= state == TRACEE_LOST;
        thread->phase = state == TRACEE_STOPPED ? HELD_STOPPED : HELD_NOT;
        if (state == TRACEE_STOPPED && !hold->stopped++)
            hold->first_stop = clock_now();
        if (state == TRACEE_STOPPED &&
            tracee_inspect(slot->tid, &thread->stop, &slot->capture.registers, &slot->call)) {
            copy_thread(holder->request, hold, slot);
            slot->outcome = STOP_CAPTURED;
        } else {
            slot->outcome = STOP_GONE;
        }
    }
}

static void release_those_stopped(Holder *holder, Hold *hold)
{
    if (!hold->stopped)
        return;
    for (size_t i = 0; i < holder->request->count; i++) {
        HeldThread *thread = &holder->threads[i];
        if (thread->phase != HELD_STOPPED)
            continue;
        if (!tracee_release(holder->request->slots[i].tid, &thread->stop))
            VECTOR_PUSH(&holder->stragglers, holder->request->slots[i].tid);
        thread->phase = HELD_NOT;
    }
    /* A thread is held from its interrupt on, unless it took so long that it must have been queueing. */
    bool prompt = hold->first_stop - hold->start < SPIN_LIMIT && !holder->request->held;
    holder->request->held += clock_now() - (prompt ? hold->start : hold->first_stop);
    hold->stopped = 0;
}

static void await_event(int64_t timeout)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    struct timespec limit = clock_timespec(timeout);
    sigtimedwait(&child, NULL, &limit);
}

/* Spinning only delays a thread that needs our CPU to stop on, so each failure doubles the pause from it. */
static void spin_for_stops(Holder *holder, Hold *hold)
{
    if (holder->holds_without_spin) {
        holder->holds_without_spin--;
        return;
    }
    while (hold->awaited && clock_now() - hold->start < SPIN_LIMIT)
        capture_those_stopped(holder, hold);
    if (!hold->awaited)
        holder->spin_failures = 0;
    else if (holder->spin_failures < MOST_SPIN_FAILURES)
        holder->spin_failures++;
    holder->holds_without_spin = (1U << holder->spin_failures) / 2;
}

void hold_capture(Holder *holder)
{
    Hold hold = {.start = clock_now()};
    interrupt_all(holder, &hold);
    int64_t allowance = (int64_t)hold.awaited * TOGETHER_LIMIT_PER_THREAD;
    int64_t part_at = hold.start + TOGETHER_LIMIT + allowance,
            give_up_at = hold.start + HOLD_PATIENCE + allowance;
    spin_for_stops(holder, &hold);
    while (hold.awaited) {
        capture_those_stopped(holder, &hold);
        int64_t now = clock_now();
        if (!hold.awaited || now >= give_up_at)
            break;
        if (now >= part_at)
            release_those_stopped(holder, &hold);
        hold_release_stragglers(holder);
        await_event((now < part_at ? part_at : give_up_at) - now);
    }
    release_those_stopped(holder, &hold);
    for (size_t i = 0; hold.awaited && i < holder->request->count; i++)
        if (holder->threads[i].phase == HELD_AWAITED)
            VECTOR_PUSH(&holder->stragglers, holder->request->slots[i].tid);
}
