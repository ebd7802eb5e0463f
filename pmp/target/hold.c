#include "target/hold.h"

#include <errno.h>

#include "base/clock.h"
#include "target/proc.h"
#include "target/thread_copy.h"

/* Stopped threads stay stopped while others keep coming, as each frees a CPU for the next. After a lull, the
 * rest are queueing behind other programs or stuck in the kernel, and waiting would only cost the target. */
#define LONGEST_LULL (300 * MICROSECOND)
#define PATIENCE_PER_THREAD (20 * MICROSECOND)

/* A thread on another CPU stops sooner than our own CPU could go idle and wake again. */
#define SPIN_LIMIT (60 * MICROSECOND)

#define WAY_OUT_OF_STOPS (500 * MICROSECOND) /* of a thread's CPU time, at most */

enum { MOST_SPIN_FAILURES = 8 };

typedef struct {
    size_t awaited, stopped;
    CopyRoom room;
    int64_t start, first_stop, last_stop;
    bool parted; /* some were released ahead of the rest */
} Hold;

static bool is_straggler(const Holder *holder, pid_t tid)
{
    VECTOR_FOR_EACH (straggler, &holder->stragglers)
        if (straggler->tid == tid)
            return true;
    return false;
}

/* A thread that is stopped again before it has got back to its code still shows the same short count. */
static bool is_reported_already(StopRequest *request, Cut *cut)
{
    char *io = proc_read(NULL, "/proc/%d/task/%d/io", cut->tid, cut->tid),
         *times = proc_read(NULL, "/proc/%d/schedstat", cut->tid);
    cut->calls_made = proc_number(io, "syscr", 10) + proc_number(io, "syscw", 10);
    cut->run_time = times ? strtoll(times, NULL, 10) : 0;
    free(io);
    free(times);
    for (size_t back = 1; back <= request->cuts_written && back <= MOST_UNREAD_CUTS; back++) {
        Cut *last = &request->cuts[(request->cuts_written - back) % MOST_UNREAD_CUTS];
        if (last->tid == cut->tid)
            return last->kind == cut->kind && last->moved == cut->moved &&
                   last->calls_made == cut->calls_made && cut->run_time - last->run_time < WAY_OUT_OF_STOPS;
    }
    return false;
}

static void report_cut(StopRequest *request, pid_t tid, const TraceeStop *stop, const Syscall *call,
                       unsigned word_size)
{
    if (stop->signal || stop->job_control) /* it would have been cut without us */
        return;
    Cut cut = transfer_find_cut(tid, call, word_size);
    if (cut.kind == CUT_REPEATABLE && request->repeats_reads && tracee_repeat_call(tid, call))
        cut.kind = CUT_REPEATED;
    if (cut.kind == CUT_NONE || request->cuts_written - request->cuts_read == MOST_UNREAD_CUTS ||
        (cut.kind != CUT_REPEATED && is_reported_already(request, &cut)))
        return;
    request->cuts[request->cuts_written % MOST_UNREAD_CUTS] = cut;
    request->cuts_written++;
}

static void capture(StopRequest *request, StopSlot *slot, const TraceeStop *stop, CopyRoom *room)
{
    thread_copy(slot, stop, room);
    if (slot->outcome == STOP_CAPTURED)
        report_cut(request, slot->tid, stop, &slot->call, slot->capture.registers.word_size);
}

/* False while it is still ours. */
static bool release_straggler(Holder *holder, Straggler *straggler)
{
    TraceeStop stop;
    TraceeState state = tracee_poll(straggler->tid, &stop);
    if (state == TRACEE_PENDING)
        return false;
    holder->lost_track |= state == TRACEE_LOST;
    LateSlot *late = straggler->late;
    bool released = true;
    if (state == TRACEE_STOPPED) {
        int64_t start = clock_now();
        Registers registers;
        Syscall call;
        if (late)
            capture(holder->request, &late->slot, &stop, &(CopyRoom){late->room, sizeof late->room});
        else if (tracee_inspect(straggler->tid, &stop, &registers, &call))
            report_cut(holder->request, straggler->tid, &stop, &call, registers.word_size);
        released = tracee_release(straggler->tid, &stop);
        holder->request->held += clock_now() - start;
    }
    if (late)
        late_slot_settle(late);
    straggler->late = NULL;
    return released;
}

void hold_release_stragglers(Holder *holder)
{
    for (size_t i = holder->stragglers.count; i-- > 0;)
        if (release_straggler(holder, &holder->stragglers.items[i]))
            holder->stragglers.items[i] = holder->stragglers.items[--holder->stragglers.count];
}

static bool meets_condition(const StopSlot *slot)
{
    if (!slot->condition.asleep)
        return memory_matches(memory_of_thread(slot->tid), &slot->condition.memory);
    char *call = proc_read(NULL, "/proc/%d/syscall", slot->tid), *end = call;
    bool sleeps_on = call && strtol(call, &end, 10) == slot->condition.call && end != call;
    free(call);
    return sleeps_on;
}

void hold_seize(Holder *holder)
{
    for (size_t i = 0; i < holder->request->count; i++) {
        StopSlot *slot = &holder->request->slots[i];
        holder->threads[i].phase = HELD_NOT;
        if (is_straggler(holder, slot->tid))
            continue;
        if (!meets_condition(slot))
            slot->outcome = STOP_DECLINED;
        else if (tracee_seize(slot->tid))
            holder->threads[i].phase = HELD_AWAITED;
        else
            slot->outcome = errno == ESRCH ? STOP_GONE : STOP_REFUSED;
    }
}

static void interrupt_all(Holder *holder, Hold *hold)
{
    for (size_t i = 0; i < holder->request->count; i++) {
        if (holder->threads[i].phase != HELD_AWAITED)
            continue;
        StopSlot *slot = &holder->request->slots[i];
        bool is_safe = meets_condition(slot);
        if (is_safe && tracee_interrupt(slot->tid)) {
            hold->awaited++;
            continue;
        }
        /* ptrace cannot let go of a thread that has not stopped. */
        holder->lost_track = true;
        holder->threads[i].phase = HELD_NOT;
        slot->outcome = is_safe ? STOP_GONE : STOP_DECLINED;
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
        slot->outcome = STOP_GONE;
        if (state != TRACEE_STOPPED)
            continue;
        hold->last_stop = clock_now();
        if (!hold->stopped++)
            hold->first_stop = hold->last_stop;
        capture(holder->request, slot, &thread->stop, &hold->room);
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
            VECTOR_PUSH(&holder->stragglers, (Straggler){.tid = holder->request->slots[i].tid});
        thread->phase = HELD_NOT;
    }
    /* A thread is held from its interrupt on, unless it took so long that it must have been queueing. */
    bool prompt = hold->first_stop - hold->start < SPIN_LIMIT && !hold->parted;
    holder->request->held += clock_now() - (prompt ? hold->start : hold->first_stop);
    hold->stopped = 0;
    hold->parted = true;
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

static LateSlot *claim_late_slot(StopRequest *request)
{
    for (size_t i = 0; i < request->late_slots_used; i++)
        if (request->late_slots[i].phase == LATE_FREE)
            return &request->late_slots[i];
    return request->late_slots_used < LATE_SLOTS ? &request->late_slots[request->late_slots_used++] : NULL;
}

static void leave_behind(Holder *holder, StopSlot *slot)
{
    LateSlot *late = claim_late_slot(holder->request);
    if (late) {
        late->slot = *slot;
        /* There is no second try, so a stack of unknown size gets most of the room. */
        if (!slot->stack.top && slot->stack.reach < LATE_ROOM_SIZE / 2)
            late->slot.stack.reach = LATE_ROOM_SIZE / 2;
        late->phase = LATE_AWAITED;
    }
    slot->late = late;
    VECTOR_PUSH(&holder->stragglers, (Straggler){slot->tid, late});
}

void hold_capture(Holder *holder)
{
    StopRequest *request = holder->request;
    Hold hold = {.room = {request->room, request->room_size}, .start = clock_now()};
    interrupt_all(holder, &hold);
    int64_t give_up_at = hold.start + request->patience + (int64_t)hold.awaited * PATIENCE_PER_THREAD;
    spin_for_stops(holder, &hold);
    while (hold.awaited) {
        capture_those_stopped(holder, &hold);
        int64_t now = clock_now();
        if (!hold.awaited || now >= give_up_at)
            break;
        if (hold.parted || now >= hold.last_stop + LONGEST_LULL)
            release_those_stopped(holder, &hold);
        hold_release_stragglers(holder);
        tracee_await_event(hold.stopped ? hold.last_stop + LONGEST_LULL - now : give_up_at - now);
    }
    release_those_stopped(holder, &hold);
    for (size_t i = 0; hold.awaited && i < request->count; i++)
        if (holder->threads[i].phase == HELD_AWAITED)
            leave_behind(holder, &request->slots[i]);
}
