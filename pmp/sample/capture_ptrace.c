#include "sample/capture_ptrace.h"

#include "base/clock.h"
#include "sample/brevity.h"
#include "sample/exec_watch.h"
#include "sample/holders.h"
#include "sample/inspect_thread.h"
#include "sample/journal_writer.h"
#include "sample/pause_policy.h"
#include "sample/stack_wish.h"
#include "sample/trace_builder.h"
#include "sample/waits.h"

/* After copies that never sufficed, stop a thread only once a tick for this long. */
#define RETRY_BAN SECOND
#define LONGEST_PATIENCE (100 * MILLISECOND)

_Static_assert(sizeof(CopyPlan) <= sizeof(uint64_t) * STOP_PLAN_WORDS, "a slot has room for the plan");

static size_t fill_slots(Stopper *stopper, const WantedList *wanted, StopSlot **first)
{
    stopper_clear(stopper);
    size_t count = 0;
    VECTOR_FOR_EACH (entry, wanted) {
        WatchedThread *thread = entry->thread;
        StopSlot *slot = stopper_add(stopper, thread->probe.tid);
        if (!slot)
            break;
        if (!count++)
            *first = slot;
        if (!thread->pauses.wish.reach)
            thread->pauses.wish = stack_wish_first();
        slot->condition = entry->condition;
        slot->stack = thread->pauses.wish;
        holders_plan_pause(thread, &slot->words);
        Runtime runtime = thread->process->runtime;
        if (runtime.ops) {
            slot->copier = runtime.ops->copy_frames;
            slot->extra_room = runtime.ops->plan_copy(runtime.self, slot->tid, (CopyPlan *)slot->plan);
        }
        thread->process->image.is_checked = false;
        thread->process->image.captures_void = false;
    }
    return count;
}

static void note_refusal(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    /* When counting calls, the other tracer is our own. */
    if (process->refusal_noted || process->context->options->counted_count)
        return;
    process->refusal_noted =
        proc_status_number(thread->probe.tid, "TracerPid", 10) && ++process->refusals > 2;
    if (process->refusal_noted)
        journal_note(
            process->context->journal,
            "%s was traced by another program for a time, so some of its running stacks are unknown.",
            process->name);
}

/* False if another try could do better. */
static bool trace_capture(WatchedThread *thread, StopSlot *slot, bool last_try, GilRole *gil)
{
    WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    process->image.captures_void |= !exec_watch_check(process, slot->tid);
    if (process->image.captures_void)
        return false;
    inspect_see_through_restart(thread, &slot->call);
    thread->pauses.stopped_in = slot->call;
    thread->pauses.before_stop = thread->seen.progress;
    unwinder_walk(context->unwinder, process->space, &slot->capture, &context->native);
    if (stack_wish_learn(&thread->pauses.wish, &slot->capture, &context->native) &&
        context->now - thread->pauses.wish_failed_at > RETRY_BAN) {
        if (!last_try)
            return false;
        thread->pauses.wish_failed_at = context->now;
    }
    RuntimeSample sample = {
        .capture = &slot->capture,
        .call = slot->call.number == SYSCALL_NONE ? NULL : &slot->call,
        .copy = slot->extra,
        .copy_size = slot->extra_size,
    };
    trace_begin(context);
    *gil = trace_add_user_stack(thread, sample);
    return last_try || !context->interpreted.wants_retry;
}

static void begin_wait(WatchedThread *thread, const StopSlot *slot, GilRole gil)
{
    AwaitedDescriptor descriptor;
    DecodedWait decoded;
    wait_reason_find_descriptor(slot->tid, &slot->call, slot->capture.registers.word_size, &descriptor);
    waits_decode(thread, (RuntimeSample){.capture = &slot->capture, .call = &slot->call}, gil, &descriptor,
                 &decoded);
    waits_begin(thread, &decoded);
}

static bool read_capture(const Wanted *wanted, StopSlot *slot, bool last_try)
{
    WatchedThread *thread = wanted->thread;
    GilRole gil = GIL_UNRELATED;
    if (!trace_capture(thread, slot, last_try, &gil))
        return false;
    write_stack(thread, wanted->state, gil, wanted->wait);
    holders_note_pause(thread, &slot->words);
    if (!strcmp(wanted->wait, WAIT_REASON_STOPPED))
        waits_begin(thread, &(DecodedWait){.wait.kind = OBJECT_CONTINUE});
    else if (wanted->state != STATE_RUNNING && slot->call.number != SYSCALL_NONE)
        begin_wait(thread, slot, gil);
    thread->pauses.paused_asleep = wanted->state != STATE_RUNNING;
    brevity_note_newborn(thread, true);
    bool in_kernel = slot->call.number != SYSCALL_NONE;
    if (wanted->state == STATE_RUNNING)
        pause_policy_note_sample(thread, in_kernel, in_kernel);
    thread->process->context->caught_in_kernel |= in_kernel && wanted->state == STATE_RUNNING;
    return true;
}

/* A late thread has no part in its tick's search for holders, and a single tick delays no other. */
static int64_t patience_for(const RecorderOptions *options)
{
    double half_period = (double)SECOND / 2 / options->frequency;
    return half_period < LONGEST_PATIENCE && options->max_ticks != 1 ? (int64_t)half_period
                                                                     : LONGEST_PATIENCE;
}

static void await_late(const Wanted *wanted, LateSlot *slot)
{
    write_stack_awaited(wanted->thread);
    wanted->thread->pauses.late = slot;
    wanted->thread->pauses.late_wanted = *wanted;
}

int64_t capture_ptrace_threads(Stopper *stopper, WantedList *wanted, bool last_try)
{
    StopSlot *slots = NULL;
    size_t count = fill_slots(stopper, wanted, &slots), kept = 0;
    int64_t held = stopper_run(stopper, patience_for(wanted->items[0].thread->process->context->options));
    for (size_t i = 0; i < wanted->count; i++) {
        Wanted *entry = &wanted->items[i];
        bool captured = i < count && slots[i].outcome == STOP_CAPTURED;
        if (captured && read_capture(entry, &slots[i], last_try))
            continue;
        if (i < count && slots[i].late) {
            await_late(entry, slots[i].late);
            continue;
        }
        if (i < count && slots[i].outcome == STOP_REFUSED)
            note_refusal(entry->thread);
        entry->was_declined = i < count && slots[i].outcome == STOP_DECLINED;
        wanted->items[kept++] = *entry;
    }
    wanted->count = kept;
    return held;
}

bool capture_ptrace_retake(Stopper *stopper, WatchedThread *thread, GilRole *gil, int64_t *held)
{
    WantedList alone = {.items = &(Wanted){.thread = thread, .condition.memory = thread->copies.same_call},
                        .count = 1};
    StopSlot *slot = NULL;
    if (!fill_slots(stopper, &alone, &slot))
        return false;
    *held += stopper_run(stopper, patience_for(thread->process->context->options));
    if (slot->late)
        late_slot_drop(slot->late);
    bool traced = slot->outcome == STOP_CAPTURED && trace_capture(thread, slot, false, gil);
    return traced && slot->call.number == SYSCALL_NONE;
}

/* As opposed to one that has died, or fallen into a sleep that no stop can end, such as a vfork's. */
static bool is_on_its_way(WatchedThread *thread)
{
    ThreadStatus status;
    return thread_probe_status(&thread->probe, &status) && (status.state == 'R' || status.state == 't');
}

void capture_ptrace_collect_late(WatchedThread *thread)
{
    if (thread->pauses.late->phase != LATE_SETTLED && is_on_its_way(thread))
        return;
    if (thread->pauses.late->phase == LATE_SETTLED) {
        StopSlot *slot = &thread->pauses.late->slot;
        thread->process->image.is_checked = thread->process->image.captures_void = false;
        if (slot->outcome != STOP_CAPTURED || !read_capture(&thread->pauses.late_wanted, slot, true))
            inspect_give_up(&thread->pauses.late_wanted);
    }
    late_slot_drop(thread->pauses.late);
    thread->pauses.late = NULL;
}
