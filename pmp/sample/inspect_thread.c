#include "sample/inspect_thread.h"

#include <string.h>
#include <unistd.h>

#include "arch/frames.h"
#include "base/clock.h"
#include "base/text.h"
#include "sample/brevity.h"
#include "sample/exec_watch.h"
#include "sample/idle.h"
#include "sample/journal_writer.h"
#include "sample/pause_policy.h"
#include "sample/trace_builder.h"
#include "sample/waits.h"
#include "target/syscall_traits.h"

/* From a pause to its sleep. Only the first tick waits for that, as there may be no second. */
#define LONGEST_WAY_BACK (20 * MILLISECOND)

enum { READ_ATTEMPTS = 3, SWITCHES_OF_ONE_STOP = 2 };

static unsigned word_size_of(const WatchedThread *thread)
{
    return space_word_size(thread->process->space);
}

static ThreadState state_of_sleeper(const ThreadStatus *status)
{
    return status->state == 'D' ? STATE_DISK : STATE_WAITING;
}

static void want(WatchedThread *thread, ThreadState state, const char *wait, Wanted *wanted)
{
    thread->seen.settled = false;
    idle_activate(thread);
    wanted->thread = thread;
    wanted->state = state;
    wanted->seen_at = clock_now();
    wanted->holds_gil = wanted->was_declined = false;
    wanted->condition = (StopCondition){0};
    memcpy(wanted->wait, wait, strlen(wait) + 1);
}

static void want_sleeper(WatchedThread *thread, ThreadState state, const char *wait, long call,
                         Wanted *wanted)
{
    want(thread, state, wait, wanted);
    if (thread->process->context->options->stop == STOP_AUTO)
        wanted->condition = (StopCondition){.asleep = true, .call = call};
}

static void want_runnable(WatchedThread *thread, Wanted *wanted)
{
    idle_note_movement(thread);
    brevity_note_running(thread);
    thread->seen.was_runnable = true;
    ThreadStatus status;
    if (!thread->name && thread_probe_status(&thread->probe, &status)) /* it may not outlive the stop */
        write_kernel_name(thread, status.name);
    want(thread, STATE_RUNNING, "", wanted);
}

static void set_unknown_stack(WatchedThread *thread, ThreadState state, const char *wait)
{
    trace_set_unknown(thread->process->context);
    thread->whole = false;
    write_stack(thread, state, GIL_UNRELATED, wait);
}

static void note_no_answer(WatchedThread *thread)
{
    thread->seen.settled = false;
    write_no_stack(thread);
    brevity_note_newborn(thread, false);
    if (thread->probe.is_starved)
        thread->process->context->starved++;
    else
        thread->gone = thread->process->threads_changed = true;
}

void inspect_give_up(const Wanted *wanted)
{
    ThreadStatus status;
    brevity_note_newborn(wanted->thread, false);
    if (thread_probe_living_status(&wanted->thread->probe, &status))
        set_unknown_stack(wanted->thread, wanted->state, wanted->wait);
    else
        write_no_stack(wanted->thread);
}

void inspect_spare(const Wanted *wanted)
{
    trace_set_not_paused(wanted->thread->process->context);
    wanted->thread->whole = false;
    write_stack(wanted->thread, wanted->state, wanted->holds_gil ? GIL_HELD : GIL_UNRELATED, wanted->wait);
}

static bool is_where_we_stopped_it(const WatchedThread *thread, const Syscall *call)
{
    const Syscall *stopped = &thread->pauses.stopped_in;
    return stopped->number != SYSCALL_NONE && stopped->pc == call->pc && stopped->sp == call->sp &&
           stopped->arguments[0] == call->arguments[0];
}

static bool is_restart(const WatchedThread *thread, const Syscall *call)
{
    const char *name = arch_syscall_name(call->number, word_size_of(thread));
    return name && !strcmp(name, "restart_syscall");
}

void inspect_see_through_restart(const WatchedThread *thread, Syscall *call)
{
    if (is_where_we_stopped_it(thread, call) && is_restart(thread, call))
        call->number = thread->pauses.stopped_in.number;
}

bool inspect_stayed_put(WatchedThread *thread)
{
    Progress after;
    return switch_watch_is_quiet(&thread->activity.watch) ||
           (thread_probe_progress(&thread->probe, &after) && progress_equal(after, thread->seen.progress));
}

/* A thread that has yet to get a CPU is still where it slept. It may find nothing to do there and sleep on,
 * so a stop could cut its transfer short, or start its timeout again when that is nearly over. */
static bool sample_if_only_woken(WatchedThread *thread)
{
    if (!thread->seen.settled || !thread->entry.has_stack || !inspect_stayed_put(thread))
        return false;
    idle_note_movement(thread);
    thread->seen.seen_woken = true;
    write_woken(thread, 0);
    return true;
}

void inspect_if_woken(WatchedThread *thread)
{
    if (switch_watch_is_quiet(&thread->activity.watch) &&
        thread_probe_call(&thread->probe, &(Syscall){0}) == FOUND_RUNNABLE)
        sample_if_only_woken(thread);
}

static bool may_pause_sleeper(WatchedThread *thread, const Syscall *call, const ThreadStatus *status)
{
    /* A stopped thread may be anywhere in a leaf, and only a pause shows its link register. */
    bool is_stopped = status->state == 'T' && arch_link_call_size();
    bool resumes =
        status->state == 'S' && (syscall_traits(call->number, word_size_of(thread)) & SYSCALL_RESUMES);
    return (is_stopped || resumes) && pause_policy_allows_sleeper(thread);
}

/* The stack that a stop has given still holds if the thread has only gone back to the same sleep. */
static bool slept_on_after_stop(const WatchedThread *thread, const Syscall *call, Progress progress)
{
    return thread->pauses.paused_asleep && thread->entry.has_stack && is_where_we_stopped_it(thread, call) &&
           progress.switches - thread->pauses.before_stop.switches <= SWITCHES_OF_ONE_STOP;
}

bool inspect_sleeps_on_after_pause(WatchedThread *thread)
{
    enum { POLL_MICROSECONDS = 50 };
    if (!thread->pauses.paused_asleep)
        return false;
    int64_t deadline = clock_now() + (thread->process->ticks ? 0 : LONGEST_WAY_BACK);
    Syscall call;
    Progress progress;
    for (; thread_probe_call(&thread->probe, &call) != FOUND_ASLEEP; usleep(POLL_MICROSECONDS))
        if (clock_now() > deadline)
            return false;
    return thread_probe_progress(&thread->probe, &progress) && slept_on_after_stop(thread, &call, progress);
}

/* A thread that a stop has let go seems asleep until its CPU has acted on the wake-up. */
static bool is_leaving_our_stop(const WatchedThread *thread, const Syscall *call, const ThreadStatus *status)
{
    return status->state == 'R' && !thread->pauses.paused_asleep &&
           (call->number == SYSCALL_NONE || is_where_we_stopped_it(thread, call));
}

/* A zombie, a thread in the middle of exiting, or one of the kernel's workers inside the process. */
static void note_stackless(WatchedThread *thread, const ThreadStatus *status, ThreadState state)
{
    if (thread_status_is_dead(status) || !text_starts_with(status->name, "iou-")) {
        write_no_stack(thread);
        thread->process->threads_changed = true;
    } else {
        set_unknown_stack(thread, state, "");
    }
    thread->seen.settled = true;
    thread->whole = true;
}

/* False if the thread moved while it was being read. */
static bool read_sleeper(WatchedThread *thread, Syscall *call, Wanted *wanted)
{
    WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    ThreadStatus status;
    if (!thread_probe_status(&thread->probe, &status) || is_leaving_our_stop(thread, call, &status))
        return false;
    write_kernel_name(thread, status.name);
    thread->brevity.is_newborn = false;
    ThreadState state = state_of_sleeper(&status);
    if (!call->sp || !call->pc || thread_status_is_dead(&status)) {
        note_stackless(thread, &status, state);
        return true;
    }
    exec_watch_check(process, thread->probe.tid);
    long reported_call = call->number;
    inspect_see_through_restart(thread, call);
    if (is_restart(thread, call))
        call->number = wait_reason_find_restarted(&thread->probe, call, word_size_of(thread));
    if (status.state == 'S')
        pause_policy_note_sleep(thread, call);
    char wait[WAIT_REASON_SIZE];
    AwaitedDescriptor descriptor;
    wait_reason_find_descriptor(thread->probe.tid, call, word_size_of(thread), &descriptor);
    wait_reason_describe(status.state, call, word_size_of(thread), &descriptor, wait);
    if (context->options->stop == STOP_ALL && may_pause_sleeper(thread, call, &status)) {
        want(thread, state, wait, wanted);
        return true;
    }

    Capture capture = {thread->probe.tid, memory_of_thread(thread->probe.tid), .asleep = true};
    if (!switch_watch_registers(&thread->activity.watch, &capture.registers) ||
        capture.registers.pc != call->pc || registers_sp(&capture.registers) != call->sp)
        arch_registers_from_syscall(call, word_size_of(thread), &capture.registers);
    unwinder_walk(context->unwinder, process->space, &capture, &context->native);
    if ((context->native.end == UNWIND_NEEDS_REGISTER || context->native.is_rough) &&
        may_pause_sleeper(thread, call, &status)) {
        thread->seen.settled = slept_on_after_stop(thread, call, thread->seen.progress);
        if (!thread->seen.settled)
            want_sleeper(thread, state, wait, reported_call, wanted);
        return true;
    }
    trace_begin(context);
    trace_add_kernel_stack(thread);
    RuntimeSample sample = {.capture = &capture, .call = call};
    GilRole gil = trace_add_user_stack(thread, sample);
    DecodedWait decoded;
    if (status.state == 'T' || status.state == 't') {
        decoded.wait = (Wait){.kind = OBJECT_CONTINUE};
        *decoded.label = '\0';
    } else {
        waits_decode(thread, sample, gil, &descriptor, &decoded);
    }
    if (!inspect_stayed_put(thread))
        return false;
    write_stack(thread, state, gil, wait);
    waits_begin(thread, &decoded);
    thread->seen.settled = true;
    thread->pauses.paused_asleep = false;
    return true;
}

/* A thread that is queueing for a CPU holds as still as a sleeper. The kernel's copy would be taken only some
 * microseconds after it runs again, and so blame whatever follows the call that it lost its CPU in. */
static bool read_if_queued(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    Capture capture = {thread->probe.tid, memory_of_thread(thread->probe.tid), .asleep = true};
    if (!switch_watch_registers(&thread->activity.watch, &capture.registers) ||
        !exec_watch_check(process, capture.tid))
        return false;
    unwinder_walk(context->unwinder, process->space, &capture, &context->native);
    trace_begin(context);
    if (arch_may_be_in_syscall(&capture.registers)) /* else they show only the interrupt that took its CPU */
        trace_add_kernel_stack(thread);
    GilRole gil = trace_add_user_stack(thread, (RuntimeSample){.capture = &capture});
    if (!switch_watch_is_quiet(&thread->activity.watch))
        return false;
    idle_note_movement(thread);
    brevity_note_running(thread);
    write_stack(thread, STATE_RUNNING, gil, "");
    pause_policy_note_sample(thread, false, false);
    thread->seen.settled = thread->pauses.paused_asleep = false;
    thread->seen.was_runnable = thread->seen.is_queued = true;
    return true;
}

static void sample_runnable(WatchedThread *thread, Wanted *wanted)
{
    if (!read_if_queued(thread))
        want_runnable(thread, wanted);
}

static void sample_unreadable(WatchedThread *thread, const ThreadStatus *status)
{
    bool is_running = status->state == 'R';
    set_unknown_stack(thread, is_running ? STATE_RUNNING : state_of_sleeper(status), "");
    thread->seen.settled = !is_running;
}

/* A thread of a word size that this CPU cannot sample is never stopped: a broken call could not be mended. */
static bool sample_if_foreign(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    ThreadStatus status;
    if (arch_can_sample(word_size_of(thread)))
        return false;
    exec_watch_check(process, thread->probe.tid);
    if (arch_can_sample(word_size_of(thread)) || !thread_probe_living_status(&thread->probe, &status))
        return false;
    journal_note_once(process->context->journal, &process->refusal_noted,
                      "%s is a 32-bit program, whose stacks pmp cannot read on this CPU.", process->name);
    sample_unreadable(thread, &status);
    return true;
}

static void sample_denied(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    ThreadStatus status;
    if (!thread_probe_living_status(&thread->probe, &status)) {
        write_no_stack(thread);
        process->threads_changed = true;
        return;
    }
    journal_note_once(process->context->journal, &process->refusal_noted,
                      "%s could not be read for a time, so some of its stacks are unknown: it may have "
                      "changed its user.",
                      process->name);
    sample_unreadable(thread, &status);
}

/* Nobody asked whether it was woken, so the ticks for which it then queued are counted as sleep so far. */
static void count_unseen_queueing(WatchedThread *thread, Progress progress)
{
    SamplerContext *context = thread->process->context;
    if (!thread->seen.settled || !thread->entry.has_stack || idle_is_likely_to_wake(thread) ||
        thread->seen.seen_woken || progress.switches <= thread->seen.progress.switches)
        return;
    int64_t period = (int64_t)(SECOND / context->options->frequency);
    int64_t phase = (int64_t)(hash_next_random(&context->random) % (uint64_t)period);
    int64_t runs = (int64_t)(progress.switches - thread->seen.progress.switches);
    int64_t ticks = ((progress.queued_time - thread->seen.progress.queued_time) / runs + phase) / period;
    if (ticks > 0)
        write_woken(thread, (uint64_t)ticks);
}

/* False if it is gone. */
static bool update_progress(WatchedThread *thread)
{
    if (thread->seen.settled && switch_watch_is_quiet(&thread->activity.watch))
        return true;
    switch_watch_mark(&thread->activity.watch);
    Progress progress;
    if (!thread_probe_progress(&thread->probe, &progress))
        return false;
    if (!progress_equal(progress, thread->seen.progress)) {
        if (thread->seen.progress.switches) {
            count_unseen_queueing(thread, progress);
            brevity_note_progress(thread, progress);
            idle_note_movement(thread);
        }
        thread->seen.settled = thread->seen.seen_woken = false;
        thread->seen.progress = progress;
    }
    return true;
}

static void inspect(WatchedThread *thread, Wanted *wanted)
{
    if (thread->seen.is_queued && switch_watch_is_quiet(&thread->activity.watch))
        return;
    thread->seen.is_queued = false;
    if (thread->copies.seen_ahead) {
        sample_runnable(thread, wanted);
        return;
    }
    /* A busy thread needs one read at most. */
    if (thread->seen.was_runnable) {
        switch_watch_mark(&thread->activity.watch);
        if (idle_is_runnable(thread)) {
            sample_runnable(thread, wanted);
            return;
        }
    }
    thread->seen.was_runnable = false;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        if (!update_progress(thread)) {
            note_no_answer(thread);
            return;
        }
        if ((thread->seen.settled && (thread->activity.watch.control || !idle_is_likely_to_wake(thread))) ||
            sample_if_foreign(thread))
            return;
        Syscall call;
        switch (thread_probe_call(&thread->probe, &call)) {
        case FOUND_RUNNABLE:
            if (!sample_if_only_woken(thread))
                sample_runnable(thread, wanted);
            return;
        case FOUND_GONE:
            note_no_answer(thread);
            return;
        case FOUND_DENIED:
            sample_denied(thread);
            return;
        case FOUND_ASLEEP:
            if (thread->seen.settled || read_sleeper(thread, &call, wanted))
                return;
        }
    }
    want_runnable(thread, wanted);
}

bool inspect_thread(WatchedThread *thread, Wanted *wanted)
{
    wanted->thread = NULL;
    if (!thread->pauses.late)
        inspect(thread, wanted);
    return wanted->thread;
}
