#include "record/sampler.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "count/call_counter.h"
#include "sample/brevity.h"
#include "sample/capture_perf.h"
#include "sample/capture_ptrace.h"
#include "sample/exec_watch.h"
#include "sample/idle.h"
#include "sample/journal_writer.h"
#include "sample/process_scan.h"
#include "sample/system/whole_system.h"
#include "sample/tick.h"
#include "sample/trace_builder.h"
#include "target/access.h"
#include "target/descriptors.h"

#define LAST_WAIT SECOND /* for late threads, when sampling ends */

struct Sampler {
    SamplerContext context;
    Family family;
    WholeSystem *system; /* if so, it does the tick's work */
    ProcessScan everyone;
    CallCounter *counter; /* or NULL */
    bool counting;
    Tick tick;
};

/* A child may live for less time than it takes to introduce, so its sample is asked for first. */
static void add_children(Sampler *sampler, bool tick_follows)
{
    family_find_children(&sampler->family);
    for (size_t i = 0; tick_follows && i < sampler->family.births.count; i++)
        tick_arm_ahead(&sampler->tick, sampler->family.births.items[i].child);
    family_introduce_children(&sampler->family);
}

static bool start_counting(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    if (!options->counted_count)
        return true;
    sampler->counter = call_counter_create(options, error);
    sampler->counting = !options->paused;
    if (!sampler->counter)
        return false;
    if (options->launch)
        return call_counter_start_command(sampler->counter, options->launch, error);
    if (options->children)
        add_children(sampler, false);
    VECTOR_FOR_EACH (member, &sampler->family.members)
        if (!call_counter_add(sampler->counter, (*member)->pid, error))
            return false;
    return call_counter_check(sampler->counter, error);
}

static bool add_targets(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    for (size_t i = 0; i < options->pid_count; i++) {
        pid_t pid = 0;
        if (options->pids[i] == getpid())
            return error_set(error, "cannot sample %d: that is pmp itself", options->pids[i]);
        if (!access_check(options->pids[i], options->stop != STOP_NEVER, &pid, error))
            return false;
        if (pid != options->pids[i])
            journal_note(sampler->context.journal,
                         "%d is a thread of process %d; --thread=%d shows it alone.", options->pids[i], pid,
                         options->pids[i]);
        if (!family_add(&sampler->family, pid))
            return error_set(error, "cannot sample %d: it has just exited", pid);
    }
    return start_counting(sampler, error);
}

static bool start_command(Sampler *sampler, Launch *launch, Error *error)
{
    pid_t pid = 0;
    if (!launch_meet(launch, error) ||
        !access_check(launch_pid(launch), sampler->tick.stopper, &pid, error) ||
        !(sampler->context.options->counted_count ? start_counting(sampler, error)
                                                  : launch_release(launch, error)))
        return false;
    family_add(&sampler->family, pid);
    if (sampler->context.options->children)
        family_set_adopter(&sampler->family, launch_waiter_pid(launch));
    return true;
}

/* With no tracer, a command descends from pmp itself. */
static bool prepare_perf_events(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    if (options->everyone && options->only_running && options->max_ticks != 1) {
        descriptors_claim();
        sampler->system = whole_system_create(&sampler->context, error);
        return sampler->system != NULL;
    }
    sampler->tick.capturer = perf_capturer_create(&sampler->family, error);
    if (sampler->tick.capturer && options->launch)
        launch_fork(options->launch);
    return sampler->tick.capturer != NULL;
}

static bool prepare_stops(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    Tick *tick = &sampler->tick;
    bool is_auto = options->stop == STOP_AUTO;
    tick->stopper = stopper_create(python_copy_frames, is_auto, options->launch, error);
    if (tick->stopper && is_auto)
        tick->capturer = perf_capturer_create(&sampler->family, &tick->harm.refusal);
    if (tick->capturer)
        perf_capturer_allow_retakes(tick->capturer, tick->stopper, &tick->harm);
    else if (options->kernel)
        journal_note(sampler->context.journal, "Only sleeping threads have kernel frames: running ones need "
                                               "perf events, and --stop=auto or never.");
    return tick->stopper != NULL;
}

static bool attach(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->context.options;
    if (options->everyone && !process_scan_check(&sampler->context, error))
        return false;
    if (!(stop_mode_pauses_for_samples(options->stop) ? prepare_stops(sampler, error)
                                                      : prepare_perf_events(sampler, error)))
        return false;
    descriptors_claim();
    return options->launch ? start_command(sampler, options->launch, error) : add_targets(sampler, error);
}

Sampler *sampler_create(const RecorderOptions *options, Journal *journal, Error *error)
{
    Sampler *sampler = xcalloc(1, sizeof *sampler);
    SamplerContext *context = &sampler->context;
    context->options = options;
    context->journal = journal;
    context->modules = module_cache_create();
    context->unwinder = unwinder_create(options->unwind, &options->search);
    context->python_names = python_names_create();
    context->now = clock_now();
    family_init(&sampler->family, context);
    sampler->tick.family = &sampler->family;
    if (!attach(sampler, error)) {
        sampler_destroy(sampler);
        return NULL;
    }
    return sampler;
}

void sampler_detach(Sampler *sampler)
{
    family_deinit(&sampler->family);
    family_init(&sampler->family, &sampler->context);
    stopper_destroy(sampler->tick.stopper);
    sampler->tick.stopper = NULL;
}

void sampler_destroy(Sampler *sampler)
{
    sampler_detach(sampler);
    SamplerContext *context = &sampler->context;
    call_counter_destroy(sampler->counter);
    unwinder_destroy(context->unwinder);
    whole_system_destroy(sampler->system);
    perf_capturer_destroy(sampler->tick.capturer);
    process_scan_deinit(&sampler->everyone);
    python_names_destroy(context->python_names);
    module_cache_destroy(context->modules);
    interner_deinit(&context->kernel_names);
    VECTOR_FREE(&context->trace);
    tick_deinit(&sampler->tick);
    free(sampler);
}

/* Returns how many threads are still late. */
static size_t collect_late(Sampler *sampler)
{
    size_t still_late = 0;
    VECTOR_FOR_EACH (member, &sampler->family.members) {
        VECTOR_FOR_EACH (thread, &(*member)->active) {
            if ((*thread)->late)
                capture_ptrace_collect_late(*thread);
            still_late += (*thread)->late != NULL;
        }
    }
    return still_late;
}

void sampler_linger(Sampler *sampler, int64_t until)
{
    if (sampler->tick.capturer)
        capture_perf_linger(sampler->tick.capturer, until);
}

void sampler_set_sampling(Sampler *sampler, bool sampling)
{
    if (sampler->counter)
        call_counter_tell(sampler->counter, sampler->context.journal, sampler->counting,
                          sampling == sampler->counting);
    sampler->counting = sampling;
    if (sampler->system)
        whole_system_set_sampling(sampler->system, sampling);
    if (sampler->tick.capturer && !sampling)
        capture_perf_settle(sampler->tick.capturer);
    VECTOR_FOR_EACH (member, &sampler->family.members) {
        if (sampling)
            (*member)->audit.since = 0;
        if ((*member)->python)
            python_forget_handovers((*member)->python);
    }
}

void sampler_forget_stacks(Sampler *sampler)
{
    VECTOR_FOR_EACH (member, &sampler->family.members)
        image_forget_stacks(*member);
}

bool sampler_succeeded(Sampler *sampler, Error *error)
{
    return !sampler->counter || call_counter_check(sampler->counter, error);
}

void sampler_finish(Sampler *sampler, int64_t duration)
{
    if (sampler->counter)
        call_counter_finish(sampler->counter, sampler->context.journal, sampler->counting, duration);
    sampler_set_sampling(sampler, false);
    for (int64_t limit = clock_now() + LAST_WAIT; collect_late(sampler) && clock_now() < limit;)
        usleep(MILLISECOND / MICROSECOND);
    VECTOR_FOR_EACH (member, &sampler->family.members)
        VECTOR_FOR_EACH (thread, &(*member)->active)
            if ((*thread)->awaited)
                inspect_give_up(&(*thread)->late_wanted);
    harm_collect(&sampler->tick.harm, sampler->tick.stopper, &sampler->family);
    if (sampler->context.starved)
        journal_typed_note(sampler->context.journal, NOTE_INACCURACY,
                           "pmp ran out of descriptors: %" PRIu64
                           " looks at a thread or process failed, so stacks "
                           "are unknown or missing. Raise the hard limit on open files (ulimit -Hn).",
                           sampler->context.starved);
    harm_sum_up(&sampler->tick.harm, sampler->context.journal);
}

bool sampler_survey(Sampler *sampler, bool tick_follows)
{
    const RecorderOptions *options = sampler->context.options;
    sampler->context.now = clock_now();
    memory_take_time_waited();
    collect_late(sampler);
    if (sampler->system) {
        whole_system_survey(sampler->system);
        return true;
    }
    if (sampler->tick.capturer)
        capture_perf_collect(sampler->tick.capturer);
    family_list_threads(&sampler->family);
    VECTOR_FOR_EACH (member, &sampler->family.members)
        title_refresh(*member, sampler->family.members.count);
    if (options->everyone) {
        process_scan_join(&sampler->everyone, &sampler->family);
        return true;
    }
    if (options->children)
        add_children(sampler, tick_follows);
    return sampler->family.members.count &&
           (!options->launch || options->outlast_command || !launch_has_exited(options->launch));
}

uint64_t sampler_tick(Sampler *sampler, RunCounts *counts)
{
    if (sampler->system)
        return whole_system_tick(sampler->system, counts);
    tick_take(&sampler->tick, counts);
    return 1;
}

int64_t sampler_time_hindered(const Sampler *sampler)
{
    return sampler->tick.hindered;
}

void sampler_repeat_tick(Sampler *sampler, uint64_t ticks)
{
    tick_repeat(&sampler->tick, ticks);
}

void sampler_tell(Sampler *sampler)
{
    if (sampler->counter)
        call_counter_tell(sampler->counter, sampler->context.journal, sampler->counting, true);
    if (sampler->system)
        whole_system_tell(sampler->system);
    VECTOR_FOR_EACH (member, &sampler->family.members) {
        write_process_so_far(*member);
        idle_sort_threads(*member);
        brevity_audit(*member);
        space_drop_unmapped((*member)->space, (*member)->live_tid);
    }
    trace_release_modules(&sampler->context);
}
