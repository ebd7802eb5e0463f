#include "record/glimpse.h"

#include <errno.h>
#include <poll.h>

#include "arch/perf_registers.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "record/brevity.h"
#include "record/idle.h"
#include "record/image.h"
#include "record/pause.h"
#include "record/pause_policy.h"
#include "record/perf_tracing.h"
#include "record/tell.h"
#include "record/tracing.h"
#include "target/descriptors.h"
#include "target/perf_ring.h"

#define LONGEST_WAIT (500 * MICROSECOND)
#define LONGEST_LINGER (20 * MILLISECOND) /* the controls go unheard meanwhile */
#define LAST_WAIT (250 * MILLISECOND)
#define FRESH_COPY (300 * MICROSECOND) /* an older one says too little of where a pause would land */
#define RETAKING_TIME (10 * SECOND)

/* Each trigger locks up to 68 KiB. Past this many, or the user's share, those not in use are given back. */
enum { MOST_SPARE_TRIGGERS = 256 };

enum { MOST_RETAKES = 8 };

struct Glimpser {
    Family *family;
    KernelSight sight;
    Stopper *stopper; /* or NULL */
    HarmLog *harm;
    int64_t held;
    ThreadList awaited;
    VECTOR(struct pollfd) polls;
    size_t created; /* triggers, since spare ones were last given back */
    uint64_t lost;
    bool shortage_noted;
    uint8_t scratch[LARGEST_PERF_RECORD];
};

Glimpser *glimpser_create(Family *family, Error *error)
{
    KernelSight sight;
    if (!perf_tracing_choose_sight(family->bench, &sight, error))
        return NULL;
    Glimpser *glimpser = xcalloc(1, sizeof *glimpser);
    glimpser->family = family;
    glimpser->sight = sight;
    return glimpser;
}

void glimpser_allow_retakes(Glimpser *glimpser, Stopper *stopper, HarmLog *harm)
{
    glimpser->stopper = stopper;
    glimpser->harm = harm;
}

void glimpser_destroy(Glimpser *glimpser)
{
    if (!glimpser)
        return;
    VECTOR_FREE(&glimpser->awaited);
    VECTOR_FREE(&glimpser->polls);
    free(glimpser);
}

static void drop_trigger(WatchedThread *thread)
{
    perf_trigger_destroy(thread->trigger);
    thread->trigger = NULL;
}

static void drop_spare_triggers(Glimpser *glimpser)
{
    glimpser->created = 0;
    VECTOR_FOR_EACH (member, &glimpser->family->members)
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if (!(*thread)->owed && !(*thread)->armed_ahead)
                drop_trigger(*thread);
}

/* Watches only save time, so they give way. */
static void drop_watches(Glimpser *glimpser)
{
    enum { WATCHES_FOR_SOME_TRIGGERS = 32 };
    size_t dropped = 0;
    VECTOR_FOR_EACH (member, &glimpser->family->members) {
        (*member)->watches_due = INT64_MAX;
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if ((*thread)->watch.control && dropped++ < WATCHES_FOR_SOME_TRIGGERS)
                switch_watch_stop(&(*thread)->watch);
    }
}

static bool is_shortage(int cause)
{
    return cause == ENOMEM || descriptors_ran_out(cause);
}

static bool give_trigger(Glimpser *glimpser, WatchedThread *thread)
{
    thread->has_large_trigger = thread->process->has_deep_stacks || thread->process->python;
    if (glimpser->created == MOST_SPARE_TRIGGERS)
        drop_spare_triggers(glimpser);
    thread->trigger = perf_trigger_create(thread->probe.tid, glimpser->sight, thread->has_large_trigger);
    if (!thread->trigger && is_shortage(errno)) {
        drop_spare_triggers(glimpser);
        thread->trigger = perf_trigger_create(thread->probe.tid, glimpser->sight, thread->has_large_trigger);
    }
    if (!thread->trigger && errno == ENOMEM) {
        drop_watches(glimpser);
        thread->trigger = perf_trigger_create(thread->probe.tid, glimpser->sight, thread->has_large_trigger);
    }
    if (!thread->trigger && is_shortage(errno) && !glimpser->stopper)
        journal_note_once(thread->process->bench->journal, &glimpser->shortage_noted,
                          "Some running stacks are unknown: so many threads ran at once that pmp ran out of "
                          "locked memory (ulimit -l) or open files (ulimit -n).");
    glimpser->created += thread->trigger != NULL;
    return thread->trigger != NULL;
}

/* Counts the owed samples in the workbench's trace. Whether they hold the GIL is as their ticks found it,
 * unless the trace is of a wait for it. */
static void pay(WatchedThread *thread, bool waits_for_gil)
{
    uint64_t with_gil = waits_for_gil ? 0 : thread->owed_with_gil;
    if (with_gil)
        tell_running_samples(thread, GIL_HELD, with_gil);
    if (thread->owed > with_gil)
        tell_running_samples(thread, waits_for_gil ? GIL_WAITING : GIL_UNRELATED, thread->owed - with_gil);
    thread->owed = thread->owed_with_gil = thread->retakes = 0;
    /* It may have gone to sleep meanwhile, and that stack has just been replaced. */
    thread->settled = thread->is_queued = false;
    idle_activate(thread);
}

static bool has_unknown_python(const PythonStack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].function == &python_unknown_function)
            return true;
    return false;
}

static bool may_retake(const Glimpser *glimpser, WatchedThread *thread, bool in_call)
{
    return !in_call && glimpser->stopper && thread->retakes < MOST_RETAKES &&
           pause_policy_allows_retake(thread);
}

static bool retake_by_pause(Glimpser *glimpser, WatchedThread *thread, GilRole *role)
{
    bool traced = pause_for_trace(glimpser->stopper, thread, role, &glimpser->held);
    harm_collect(glimpser->harm, glimpser->stopper, glimpser->family);
    return traced;
}

static bool enlarge_trigger(Glimpser *glimpser, WatchedThread *thread)
{
    PerfTrigger *large = perf_trigger_create(thread->probe.tid, glimpser->sight, true);
    thread->process->has_deep_stacks = true;
    if (!large)
        return false;
    perf_trigger_destroy(thread->trigger);
    thread->trigger = large;
    return thread->has_large_trigger = true;
}

/* Makes the workbench's trace. False if the thread is to be copied again.
 *
 * Once a thread has outgrown a copy, all its samples of user code are retaken for a while. Retaking only
 * those that fall short would replace them with whatever else it does. */
static bool trace_sample(Glimpser *glimpser, WatchedThread *thread, const PerfSample *sample, GilRole *role)
{
    WatchedProcess *process = thread->process;
    Workbench *bench = process->bench;
    bool in_call =
        sample->in_kernel && (!sample->has_user_side || arch_may_be_in_syscall(&sample->capture.registers));
    bench->caught_in_kernel |= sample->in_kernel;
    process->space_checked = false;
    /* This thread may have exited since. */
    if (!image_check(process, thread->is_newborn ? process->live_tid : thread->probe.tid))
        return false;
    if (bench->now < thread->retaken_until && clock_now() - sample->time < FRESH_COPY &&
        may_retake(glimpser, thread, in_call) && retake_by_pause(glimpser, thread, role)) {
        pause_policy_note_sample(thread, false, false);
        return true;
    }
    *role = perf_tracing_from_sample(thread, sample, false);
    bool is_cut = sample->has_user_side && bench->native.end == UNWIND_OUT_OF_COPY;
    if (is_cut && !thread->has_large_trigger && enlarge_trigger(glimpser, thread))
        return false;
    bool lacks_python = sample->has_user_side && has_unknown_python(&bench->python);
    if ((is_cut || (lacks_python && process->last_gil.kind == GIL_FREE_THREADED)) &&
        may_retake(glimpser, thread, in_call)) {
        thread->retaken_until = bench->now + RETAKING_TIME;
        thread->retakes++;
        return false;
    }
    pause_policy_note_sample(thread, is_cut || lacks_python, in_call);
    return true;
}

/* False while the thread is still owed samples. */
static bool collect_thread(Glimpser *glimpser, WatchedThread *thread)
{
    Workbench *bench = thread->process->bench;
    PerfSample sample;
    GilRole role = GIL_UNRELATED;
    switch (perf_trigger_collect(thread->trigger, glimpser->scratch, &sample)) {
    case TRIGGER_WAITING:
        return false;
    case TRIGGER_IN_KERNEL:
        perf_tracing_hidden_kernel(bench);
        pause_policy_note_sample(thread, true, true);
        bench->caught_in_kernel = true;
        break;
    case TRIGGER_LOST:
        glimpser->lost++;
        tracing_unknown(bench);
        break;
    case TRIGGER_SAMPLED:
        if (!trace_sample(glimpser, thread, &sample, &role)) {
            perf_trigger_arm(thread->trigger, false);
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
    tracing_unknown(thread->process->bench);
    pay(thread, false);
}

/* Collects the awaited threads that answer by `deadline`, and keeps the rest in the list. */
static void poll_awaited(Glimpser *glimpser, int64_t deadline)
{
    glimpser->polls.count = 0;
    VECTOR_FOR_EACH (thread, &glimpser->awaited)
        VECTOR_PUSH(&glimpser->polls, (struct pollfd){perf_trigger_fd((*thread)->trigger), POLLIN, 0});
    int64_t left = deadline - clock_now();
    struct timespec timeout = clock_timespec(left > 0 ? left : 0);
    bool is_last = ppoll(glimpser->polls.items, glimpser->polls.count, &timeout, NULL) == 0 || left <= 0;
    size_t kept = 0;
    for (size_t i = 0; i < glimpser->awaited.count; i++) {
        WatchedThread *thread = glimpser->awaited.items[i];
        short events = glimpser->polls.items[i].revents;
        if ((events || is_last) && collect_thread(glimpser, thread))
            continue;
        if (events & POLLHUP)
            abandon(thread);
        else if (!is_last)
            glimpser->awaited.items[kept++] = thread;
    }
    glimpser->awaited.count = kept;
}

static void await(Glimpser *glimpser, int64_t patience)
{
    for (int64_t deadline = clock_now() + patience; glimpser->awaited.count;)
        poll_awaited(glimpser, deadline);
}

bool glimpse_arm(Glimpser *glimpser, WatchedThread *thread)
{
    if (thread->process->has_deep_stacks && !thread->has_large_trigger && !thread->owed &&
        !thread->armed_ahead)
        drop_trigger(thread);
    if (!thread->trigger && !give_trigger(glimpser, thread))
        return false;
    perf_trigger_arm(thread->trigger,
                     !thread->copied_on_tick || thread->copied_on_tick != thread->process->ticks);
    return true;
}

void glimpse_expect(Glimpser *glimpser, const Wanted *wanted)
{
    WatchedThread *thread = wanted->thread;
    tell_no_stack(thread);
    thread->owed++;
    thread->owed_with_gil += thread->held_gil = wanted->holds_gil;
    thread->copied_on_tick = thread->process->ticks + 1;
    VECTOR_PUSH(&glimpser->awaited, thread);
}

void glimpse_cancel(WatchedThread *thread)
{
    if (!thread->owed)
        perf_trigger_cancel(thread->trigger);
}

void glimpse_await(Glimpser *glimpser, RunCounts *counts)
{
    int64_t quarter_period = (int64_t)(SECOND / 4 / glimpser->family->bench->options->frequency);
    await(glimpser, quarter_period < LONGEST_WAIT ? quarter_period : LONGEST_WAIT);
    counts->lost_records += glimpser->lost;
    counts->suspended += glimpser->held;
    glimpser->lost = glimpser->held = 0;
}

void glimpse_repeat(WatchedThread *thread, uint64_t ticks)
{
    if (thread->copied_on_tick + ticks != thread->process->ticks || !thread->copied_on_tick)
        return;
    if (!thread->owed) {
        tell_more_samples(thread, ticks);
        return;
    }
    thread->owed += ticks;
    thread->owed_with_gil += thread->held_gil ? ticks : 0;
}

static bool is_owed(const WatchedThread *thread)
{
    return thread->owed;
}

static bool is_owed_soon(const WatchedThread *thread)
{
    return thread->owed && thread->was_runnable;
}

/* Python frames can be vouched for, and a pause is safe, only right after the sample. */
static bool will_not_keep(const WatchedThread *thread)
{
    return is_owed_soon(thread) &&
           (thread->process->python || thread->process->bench->now < thread->retaken_until);
}

static void await_those(Glimpser *glimpser, bool (*chosen)(const WatchedThread *), int64_t patience)
{
    VECTOR_FOR_EACH (member, &glimpser->family->members)
        VECTOR_FOR_EACH (thread, &(*member)->active)
            if (chosen(*thread))
                VECTOR_PUSH(&glimpser->awaited, *thread);
    await(glimpser, patience);
}

void glimpse_linger(Glimpser *glimpser, int64_t until)
{
    int64_t left = until - clock_now();
    await_those(glimpser, will_not_keep, left < LONGEST_LINGER ? left : LONGEST_LINGER);
}

void glimpse_collect(Glimpser *glimpser)
{
    await_those(glimpser, is_owed, 0);
}

void glimpse_settle(Glimpser *glimpser)
{
    await_those(glimpser, is_owed_soon, LAST_WAIT);
    VECTOR_FOR_EACH (member, &glimpser->family->members)
        VECTOR_FOR_EACH (thread, &(*member)->threads)
            if ((*thread)->owed && !collect_thread(glimpser, *thread))
                abandon(*thread);
}
