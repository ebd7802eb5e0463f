#include "record/sampler.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "record/brevity.h"
#include "record/call_counter.h"
#include "record/everyone.h"
#include "record/glimpse.h"
#include "record/idle.h"
#include "record/image.h"
#include "record/pause.h"
#include "record/tell.h"
#include "record/tick.h"
#include "record/tracing.h"
#include "record/whole_system.h"
#include "target/access.h"
#include "target/descriptors.h"

#define LAST_WAIT SECOND /* for late threads, when sampling ends */

struct Sampler {
    Workbench bench;
    Family family;
    WholeSystem *system; /* if so, it does the tick's work */
    Everyone everyone;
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
    const RecorderOptions *options = sampler->bench.options;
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
    const RecorderOptions *options = sampler->bench.options;
    for (size_t i = 0; i < options->pid_count; i++) {
        pid_t pid = 0;
        if (options->pids[i] == getpid())
            return error_set(error, "cannot sample %d: that is pmp itself", options->pids[i]);
        if (!access_check(options->pids[i], options->stop != STOP_NEVER, &pid, error))
            return false;
        if (pid != options->pids[i])
            journal_note(sampler->bench.journal, "%d is a thread of process %d; --thread=%d shows it alone.",
                         options->pids[i], pid, options->pids[i]);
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
        !(sampler->bench.options->counted_count ? start_counting(sampler, error)
                                                : launch_release(launch, error)))
        return false;
    family_add(&sampler->family, pid);
    if (sampler->bench.options->children)
        family_set_adopter(&sampler->family, launch_waiter_pid(launch));
    return true;
}

/* With no tracer, a command descends from pmp itself. */
static bool prepare_perf_events(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->bench.options;
    if (options->everyone && options->only_running && options->max_ticks != 1) {
        descriptors_claim();
        sampler->system = whole_system_create(&sampler->bench, error);
        return sampler->system != NULL;
    }
    sampler->tick.glimpser = glimpser_create(&sampler->family, error);
    if (sampler->tick.glimpser && options->launch)
        launch_fork(options->launch);
    return sampler->tick.glimpser != NULL;
}

static bool prepare_stops(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->bench.options;
    Tick *tick = &sampler->tick;
    bool is_auto = options->stop == STOP_AUTO;
    tick->stopper = stopper_create(python_copy_frames, is_auto, options->launch, error);
    if (tick->stopper && is_auto)
        tick->glimpser = glimpser_create(&sampler->family, &tick->harm.refusal);
    if (tick->glimpser)
        glimpser_allow_retakes(tick->glimpser, tick->stopper, &tick->harm);
    else if (options->kernel)
        journal_note(sampler->bench.journal, "Only sleeping threads have kernel frames: running ones need "
                                             "perf events, and --stop=auto or never.");
    return tick->stopper != NULL;
}

static bool attach(Sampler *sampler, Error *error)
{
    const RecorderOptions *options = sampler->bench.options;
    if (options->everyone && !everyone_check(&sampler->bench, error))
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
    Workbench *bench = &sampler->bench;
    bench->options = options;
    bench->journal = journal;
    bench->modules = module_cache_create();
    bench->unwinder = unwinder_create(options->unwind, &options->search);
    bench->python_names = python_names_create();
    bench->now = clock_now();
    family_init(&sampler->family, bench);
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
    family_init(&sampler->family, &sampler->bench);
    stopper_destroy(sampler->tick.stopper);
    sampler->tick.stopper = NULL;
}

void sampler_destroy(Sampler *sampler)
{
    sampler_detach(sampler);
    Workbench *bench = &sampler->bench;
    call_counter_destroy(sampler->counter);
    unwinder_destroy(bench->unwinder);
    whole_system_destroy(sampler->system);
    glimpser_destroy(sampler->tick.glimpser);
    everyone_deinit(&sampler->everyone);
    python_names_destroy(bench->python_names);
    module_cache_destroy(bench->modules);
    interner_deinit(&bench->kernel_names);
    VECTOR_FREE(&bench->trace);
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
                pause_collect_late(*thread);
            still_late += (*thread)->late != NULL;
        }
    }
    return still_late;
}

void sampler_linger(Sampler *sampler, int64_t until)
{
    if (sampler->tick.glimpser)
        glimpse_linger(sampler->tick.glimpser, until);
}

void sampler_set_sampling(Sampler *sampler, bool sampling)
{
    if (sampler->counter)
        call_counter_tell(sampler->counter, sampler->bench.journal, sampler->counting,
                          sampling == sampler->counting);
    sampler->counting = sampling;
    if (sampler->system)
        whole_system_set_sampling(sampler->system, sampling);
    if (sampler->tick.glimpser && !sampling)
        glimpse_settle(sampler->tick.glimpser);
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
        call_counter_finish(sampler->counter, sampler->bench.journal, sampler->counting, duration);
    sampler_set_sampling(sampler, false);
    for (int64_t limit = clock_now() + LAST_WAIT; collect_late(sampler) && clock_now() < limit;)
        usleep(MILLISECOND / MICROSECOND);
    VECTOR_FOR_EACH (member, &sampler->family.members)
        VECTOR_FOR_EACH (thread, &(*member)->active)
            if ((*thread)->awaited)
                look_give_up(&(*thread)->late_wanted);
    harm_collect(&sampler->tick.harm, sampler->tick.stopper, &sampler->family);
    if (sampler->bench.starved)
        journal_typed_note(sampler->bench.journal, NOTE_INACCURACY,
                           "pmp ran out of descriptors: %" PRIu64
                           " looks at a thread or process failed, so stacks "
                           "are unknown or missing. Raise the hard limit on open files (ulimit -Hn).",
                           sampler->bench.starved);
    harm_sum_up(&sampler->tick.harm, sampler->bench.journal);
}

bool sampler_survey(Sampler *sampler, bool tick_follows)
{
    const RecorderOptions *options = sampler->bench.options;
    sampler->bench.now = clock_now();
    memory_take_time_waited();
    collect_late(sampler);
    if (sampler->system) {
        whole_system_survey(sampler->system);
        return true;
    }
    if (sampler->tick.glimpser)
        glimpse_collect(sampler->tick.glimpser);
    family_list_threads(&sampler->family);
    VECTOR_FOR_EACH (member, &sampler->family.members)
        title_refresh(*member, sampler->family.members.count);
    if (options->everyone) {
        everyone_join(&sampler->everyone, &sampler->family);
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
        call_counter_tell(sampler->counter, sampler->bench.journal, sampler->counting, true);
    if (sampler->system)
        whole_system_tell(sampler->system);
    VECTOR_FOR_EACH (member, &sampler->family.members) {
        tell_process_so_far(*member);
        idle_sort_threads(*member);
        brevity_audit(*member);
        space_drop_unmapped((*member)->space, (*member)->live_tid);
    }
    tracing_release_modules(&sampler->bench);
}
