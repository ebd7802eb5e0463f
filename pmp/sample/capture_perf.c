#include "sample/capture_perf.h"

#include <errno.h>
#include <poll.h>

#include "arch/registers.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "sample/brevity.h"
#include "sample/capture_ptrace.h"
#include "sample/exec_watch.h"
#include "sample/hidden_kernel.h"
#include "sample/idle.h"
#include "sample/journal_writer.h"
#include "sample/pause_policy.h"
#include "sample/trace_builder.h"
#include "target/descriptors.h"
#include "target/perf_ring.h"

#define LONGEST_WAIT (500 * MICROSECOND)
#define LONGEST_LINGER (20 * MILLISECOND) /* the controls go unheard meanwhile */
#define LAST_WAIT (250 * MILLISECOND)
#define FRESH_COPY (300 * MICROSECOND) /* an older one says too little of where a pause would land */
#define RETAKING_TIME (10 * SECOND)

/* Each trigger locks up to 68 KiB. Past this many, or the user's share, those not in use are given back. */
enum { MOST_SPARE_TRIGGERS = 256 };

/* Making a trigger takes 60 microseconds, for which the start of a burst goes unseen. Where one long sleeper
 * after another wakes, the rest get theirs ahead of time. */
enum { COLD_STARTS_BEFORE_STOCKING = 16, MOST_STOCKED = 2048 };
#define LONGEST_STOCKING (300 * MICROSECOND) /* of one tick's time */

/* On a crowded machine most tries fail. More are safe while the thread is proved to be in the same call. */
enum { MOST_RETAKES = 8, MOST_RETAKES_IN_ONE_CALL = 64 };

struct PerfCapturer {
    Family *family;
    KernelSight sight;
    Stopper *stopper; /* or NULL */
    HarmLog *harm;
    int64_t held;
    ThreadList awaited;
    VECTOR(struct pollfd) polls;
    size_t created; /* triggers, since spare ones were last given back */
    size_t stocked; /* likewise, or SIZE_MAX once there has been no room for one */
    uint64_t lost;
    bool shortage_noted;
    uint8_t scratch[LARGEST_PERF_RECORD];
};

PerfCapturer *perf_capturer_create(Family *family, Stopper *stopper, HarmLog *harm, Error *error)
{
    KernelSight sight;
    if (!trace_choose_kernel_sight(family->context, &sight, error))
        return NULL;
    PerfCapturer *capturer = xcalloc(1, sizeof *capturer);
    capturer->family = family;
    capturer->sight = sight;
    capturer->stopper = stopper;
    capturer->harm = harm;
    return capturer;
}

void perf_capturer_destroy(PerfCapturer *capturer)
{
    if (!capturer)
        return;
    VECTOR_FREE(&capturer->awaited);
    VECTOR_FREE(&capturer->polls);
    free(capturer);
}

static void drop_trigger(WatchedThread *thread)
{
    perf_trigger_destroy(thread->copies.trigger);
    thread->copies.trigger = NULL;
}

static void drop_spare_triggers(PerfCapturer *capturer)
{
    capturer->created = 0;
    capturer->stocked = capturer->stocked ? SIZE_MAX : 0;
    VECTOR_FOR_EACH (member, &capturer->family->members)
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if (!(*thread)->copies.owed && !(*thread)->copies.armed_ahead)
                drop_trigger(*thread);
}

/* Watches only save time, so they give way. */
static void drop_watches(PerfCapturer *capturer)
{
    enum { WATCHES_FOR_SOME_TRIGGERS = 32 };
    size_t dropped = 0;
    VECTOR_FOR_EACH (member, &capturer->family->members) {
        (*member)->activity.watches_due = INT64_MAX;
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if ((*thread)->activity.watch.control && dropped++ < WATCHES_FOR_SOME_TRIGGERS)
                switch_watch_stop(&(*thread)->activity.watch);
    }
}

static bool is_shortage(int cause)
{
    return cause == ENOMEM || descriptors_ran_out(cause);
}

static bool give_trigger(PerfCapturer *capturer, WatchedThread *thread)
{
    thread->copies.has_large_trigger = thread->process->has_deep_stacks || thread->process->runtime.ops;
    if (capturer->created >=
        (capturer->stocked && capturer->stocked != SIZE_MAX ? MOST_STOCKED : MOST_SPARE_TRIGGERS))
        drop_spare_triggers(capturer);
    thread->copies.trigger =
        perf_trigger_create(thread->probe.tid, capturer->sight, thread->copies.has_large_trigger);
    if (!thread->copies.trigger && is_shortage(errno)) {
        drop_spare_triggers(capturer);
        thread->copies.trigger =
            perf_trigger_create(thread->probe.tid, capturer->sight, thread->copies.has_large_trigger);
    }
    if (!thread->copies.trigger && errno == ENOMEM) {
        drop_watches(capturer);
        thread->copies.trigger =
            perf_trigger_create(thread->probe.tid, capturer->sight, thread->copies.has_large_trigger);
    }
    if (!thread->copies.trigger && is_shortage(errno) && !capturer->stopper)
        journal_note_once(thread->process->context->journal, &capturer->shortage_noted,
                          "Some running stacks are unknown: so many threads ran at once that pmp ran out of "
                          "locked memory (ulimit -l) or open files (ulimit -n).");
    thread->process->activity.cold_starts += thread->activity.watch.control && !thread->seen.was_runnable;
    capturer->created += thread->copies.trigger != NULL;
    return thread->copies.trigger != NULL;
}

static void restore_first_trace(WatchedThread *thread)
{
    Trace *trace = &thread->process->context->trace;
    if (thread->copies.first_trace.count)
        trace->count = 0;
    VECTOR_FOR_EACH (frame, &thread->copies.first_trace)
        VECTOR_PUSH(trace, *frame);
    trace_keep(&thread->copies.first_trace, NULL);
}

/* A holder of the GIL that has queued for a CPU is mostly made to let go as soon as it runs, and so is copied
 * as it waits to get the GIL back. Its Python frames are still those that it held the GIL in. */
static void pay_with_gil(WatchedThread *thread, bool waits_for_gil)
{
    SamplerContext *context = thread->process->context;
    ThreadCopies *copies = &thread->copies;
    if (waits_for_gil) {
        trace_keep(&copies->first_trace, &context->trace);
        trace_set_runtime_part(context, &copies->first_trace);
    }
    write_running_samples(thread, GIL_HELD, copies->owed_with_gil,
                          copies->owed_before - (copies->owed - copies->owed_with_gil));
    restore_first_trace(thread);
}

/* Counts the owed samples in the context's trace. Whether they hold the GIL is as their ticks found it. */
static void pay(WatchedThread *thread, bool waits_for_gil)
{
    restore_first_trace(thread);
    thread->copies.same_call.size = 0;
    uint64_t with_gil = thread->copies.owed_with_gil;
    if (with_gil)
        pay_with_gil(thread, waits_for_gil);
    if (thread->copies.owed > with_gil)
        write_running_samples(thread, waits_for_gil ? GIL_WAITING : GIL_UNRELATED,
                              thread->copies.owed - with_gil, thread->copies.owed_before);
    thread->copies.owed = thread->copies.owed_with_gil = thread->copies.retakes = 0;
    /* It may have gone to sleep meanwhile, and that stack has just been replaced. */
    thread->seen.settled = thread->seen.is_queued = false;
    idle_activate(thread);
}

static bool may_retake(const PerfCapturer *capturer, WatchedThread *thread, bool in_call)
{
    return !in_call && capturer->stopper &&
           thread->copies.retakes <
               (thread->copies.same_call.size ? MOST_RETAKES_IN_ONE_CALL : MOST_RETAKES) &&
           pause_policy_allows_retake(thread);
}

static bool retake_by_pause(PerfCapturer *capturer, WatchedThread *thread, GilRole *role)
{
    bool traced = capture_ptrace_retake(capturer->stopper, thread, role, &capturer->held);
    harm_collect(capturer->harm, capturer->stopper, capturer->family);
    return traced;
}

static bool enlarge_trigger(PerfCapturer *capturer, WatchedThread *thread)
{
    PerfTrigger *large = perf_trigger_create(thread->probe.tid, capturer->sight, true);
    thread->process->has_deep_stacks = true;
    if (!large)
        return false;
    perf_trigger_destroy(thread->copies.trigger);
    thread->copies.trigger = large;
    return thread->copies.has_large_trigger = true;
}

/* A copy of a thread in a long native call may not prove its Python frames, and a pause would. The frames
 * were read after the copy, by when the thread could have gone on to a transfer. So it takes a second copy,
 * also outside any system call, to show that the call which `same_call` matches is one that computes. */
static bool finish_second_copy(PerfCapturer *capturer, WatchedThread *thread, const PerfSample *sample,
                               bool in_call, GilRole *role)
{
    if (!may_retake(capturer, thread, in_call))
        return true;
    if (clock_now() - sample->time < FRESH_COPY && retake_by_pause(capturer, thread, role)) {
        trace_keep(&thread->copies.first_trace, NULL);
        return true;
    }
    thread->copies.retakes++; /* it may have lost its CPU just then */
    return !memory_matches(memory_of_thread(thread->probe.tid), &thread->copies.same_call);
}

/* Makes the context's trace. False if the thread is to be copied again.
 *
 * Once a thread has outgrown a copy, all its samples of user code are retaken for a while. Retaking only
 * those that fall short would replace them with whatever else it does. */
static bool trace_sample(PerfCapturer *capturer, WatchedThread *thread, const PerfSample *sample,
                         GilRole *role)
{
    WatchedProcess *process = thread->process;
    SamplerContext *context = process->context;
    bool in_call =
        sample->in_kernel && (!sample->has_user_side || arch_may_be_in_syscall(&sample->capture.registers));
    context->caught_in_kernel |= sample->in_kernel;
    if (!exec_watch_check_after_copy(thread))
        return false;
    if (thread->copies.same_call.size)
        return finish_second_copy(capturer, thread, sample, in_call, role);
    if (context->now < thread->copies.retaken_until && clock_now() - sample->time < FRESH_COPY &&
        may_retake(capturer, thread, in_call) && retake_by_pause(capturer, thread, role)) {
        pause_policy_note_sample(thread, false, false);
        return true;
    }
    *role = trace_from_perf_sample(thread, sample, false);
    bool is_cut = sample->has_user_side && context->native.end == UNWIND_OUT_OF_COPY;
    if (is_cut && !thread->copies.has_large_trigger && enlarge_trigger(capturer, thread))
        return false;
    bool lacks_frames = sample->has_user_side && context->interpreted.has_unknown;
    if ((is_cut || (lacks_frames && process->image.last_gil.kind == GIL_FREE_THREADED)) &&
        may_retake(capturer, thread, in_call)) {
        thread->copies.retaken_until = context->now + RETAKING_TIME;
        thread->copies.retakes++;
        return false;
    }
    pause_policy_note_sample(thread, is_cut || lacks_frames, in_call);
    if (!sample->has_user_side || !context->interpreted.same_call.size ||
        !may_retake(capturer, thread, in_call))
        return true;
    thread->copies.same_call = context->interpreted.same_call;
    trace_keep(&thread->copies.first_trace, &context->trace);
    return false;
}

static bool earns_second_try(WatchedThread *thread)
{
    ThreadCopies *copies = &thread->copies;
    const SamplerContext *context = thread->process->context;
    CpuTimes times;
    if (copies->retakes || context->now < copies->no_second_try_until ||
        !thread_probe_cpu_times(&thread->probe, &times))
        return false;
    if (!copies->at_first_miss.user)
        copies->at_first_miss = times;
    if (hidden_kernel_is_unlikely(times, copies->at_first_miss,
                                  (double)context->ticks / context->options->frequency))
        return true;
    copies->no_second_try_until = context->now + SECOND;
    return false;
}

/* False while the thread is still owed samples. */
static bool collect_thread(PerfCapturer *capturer, WatchedThread *thread)
{
    SamplerContext *context = thread->process->context;
    PerfSample sample;
    GilRole role = GIL_UNRELATED;
    switch (perf_trigger_collect(thread->copies.trigger, capturer->scratch, &sample)) {
    case TRIGGER_WAITING:
        return false;
    case TRIGGER_IN_KERNEL:
        if (earns_second_try(thread)) {
            thread->copies.retakes++;
            perf_trigger_arm(thread->copies.trigger, false);
            return false;
        }
        trace_set_hidden_kernel(context);
        pause_policy_note_sample(thread, true, true);
        context->caught_in_kernel = true;
        break;
    case TRIGGER_LOST:
        capturer->lost++;
        trace_set_unknown(context);
        break;
    case TRIGGER_SAMPLED:
        if (!trace_sample(capturer, thread, &sample, &role)) {
            perf_trigger_arm(thread->copies.trigger, false);
            return false;
        }
    }
    brevity_note_newborn(thread, true);
    pay(thread, role == GIL_WAITING);
    return true;
}

/* Its thread has exited, or has run a program that changes its privileges. */
static void abandon(WatchedThread *thread)
{
    drop_trigger(thread);
    brevity_note_newborn(thread, false);
    trace_set_unknown(thread->process->context);
    pay(thread, false);
}

/* Collects the awaited threads that answer by `deadline`, and keeps the rest in the list. */
static void poll_awaited(PerfCapturer *capturer, int64_t deadline)
{
    capturer->polls.count = 0;
    VECTOR_FOR_EACH (thread, &capturer->awaited)
        VECTOR_PUSH(&capturer->polls, (struct pollfd){perf_trigger_fd((*thread)->copies.trigger), POLLIN, 0});
    int64_t left = deadline - clock_now();
    struct timespec timeout = clock_timespec(left > 0 ? left : 0);
    bool is_last = ppoll(capturer->polls.items, capturer->polls.count, &timeout, NULL) == 0 || left <= 0;
    size_t kept = 0;
    for (size_t i = 0; i < capturer->awaited.count; i++) {
        WatchedThread *thread = capturer->awaited.items[i];
        short events = capturer->polls.items[i].revents;
        if ((events || is_last) && collect_thread(capturer, thread))
            continue;
        if (events & POLLHUP)
            abandon(thread);
        else if (!is_last)
            capturer->awaited.items[kept++] = thread;
    }
    capturer->awaited.count = kept;
}

static void await(PerfCapturer *capturer, int64_t patience)
{
    for (int64_t deadline = clock_now() + patience; capturer->awaited.count;)
        poll_awaited(capturer, deadline);
}

bool capture_perf_arm(PerfCapturer *capturer, WatchedThread *thread)
{
    if (thread->process->has_deep_stacks && !thread->copies.has_large_trigger && !thread->copies.owed &&
        !thread->copies.armed_ahead)
        drop_trigger(thread);
    if (!thread->copies.trigger && !give_trigger(capturer, thread))
        return false;
    perf_trigger_arm(thread->copies.trigger, !thread->copies.copied_on_tick ||
                                                 thread->copies.copied_on_tick != thread->process->ticks);
    brevity_note_armed(thread);
    return true;
}

void capture_perf_stock(PerfCapturer *capturer, WatchedProcess *process)
{
    if (process->activity.cold_starts < COLD_STARTS_BEFORE_STOCKING || process->has_deep_stacks ||
        process->runtime.ops)
        return;
    int64_t limit = clock_now() + LONGEST_STOCKING;
    VECTOR_FOR_EACH (entry, &process->threads) {
        WatchedThread *thread = *entry;
        if (thread->copies.trigger || !thread->activity.watch.control)
            continue;
        if (capturer->stocked >= MOST_STOCKED || clock_now() > limit)
            return;
        thread->copies.has_large_trigger = false;
        thread->copies.trigger = perf_trigger_create(thread->probe.tid, capturer->sight, false);
        capturer->stocked = thread->copies.trigger || errno == ESRCH ? capturer->stocked + 1 : SIZE_MAX;
    }
    process->activity.cold_starts = 0;
}

void capture_perf_expect(PerfCapturer *capturer, const Wanted *wanted)
{
    WatchedThread *thread = wanted->thread;
    write_no_stack(thread);
    thread->copies.owed++;
    thread->copies.owed_with_gil += thread->copies.held_gil = wanted->holds_gil;
    thread->copies.copied_on_tick = thread->copies.owed_before = thread->process->ticks + 1;
    VECTOR_PUSH(&capturer->awaited, thread);
}

void capture_perf_cancel(WatchedThread *thread)
{
    if (!thread->copies.owed)
        perf_trigger_cancel(thread->copies.trigger);
}

void capture_perf_await(PerfCapturer *capturer, RunCounts *counts)
{
    int64_t quarter_period = (int64_t)(SECOND / 4 / capturer->family->context->options->frequency);
    await(capturer, quarter_period < LONGEST_WAIT ? quarter_period : LONGEST_WAIT);
    counts->lost_records += capturer->lost;
    counts->suspended += capturer->held;
    capturer->lost = capturer->held = 0;
}

void capture_perf_repeat(WatchedThread *thread, uint64_t ticks)
{
    if (thread->copies.copied_on_tick + ticks != thread->process->ticks || !thread->copies.copied_on_tick)
        return;
    if (!thread->copies.owed) {
        write_more_samples(thread, ticks);
        return;
    }
    thread->copies.owed += ticks;
    thread->copies.owed_before += ticks;
    thread->copies.owed_with_gil += thread->copies.held_gil ? ticks : 0;
}

static bool is_owed(const WatchedThread *thread)
{
    return thread->copies.owed;
}

static bool is_owed_soon(const WatchedThread *thread)
{
    return thread->copies.owed && thread->seen.was_runnable;
}

/* Python frames can be vouched for, and a pause is safe, only right after the sample. */
static bool will_not_keep(const WatchedThread *thread)
{
    return is_owed_soon(thread) &&
           (thread->process->runtime.ops || thread->process->context->now < thread->copies.retaken_until);
}

static void await_those(PerfCapturer *capturer, bool (*chosen)(const WatchedThread *), int64_t patience)
{
    VECTOR_FOR_EACH (member, &capturer->family->members)
        VECTOR_FOR_EACH (thread, &(*member)->active)
            if (chosen(*thread))
                VECTOR_PUSH(&capturer->awaited, *thread);
    await(capturer, patience);
}

void capture_perf_linger(PerfCapturer *capturer, int64_t until)
{
    int64_t left = until - clock_now();
    await_those(capturer, will_not_keep, left < LONGEST_LINGER ? left : LONGEST_LINGER);
}

void capture_perf_collect(PerfCapturer *capturer)
{
    await_those(capturer, is_owed, 0);
}

void capture_perf_settle(PerfCapturer *capturer)
{
    await_those(capturer, is_owed_soon, LAST_WAIT);
    VECTOR_FOR_EACH (member, &capturer->family->members)
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if ((*thread)->copies.owed && !collect_thread(capturer, *thread))
                abandon(*thread);
}
