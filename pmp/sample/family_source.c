#include "sample/family_source.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "sample/brevity.h"
#include "sample/capture_ptrace.h"
#include "sample/exec_watch.h"
#include "sample/identity.h"
#include "sample/idle.h"
#include "sample/inspect_thread.h"
#include "sample/journal_writer.h"
#include "sample/tasks.h"

#define LAST_WAIT SECOND /* for late threads, when sampling ends */

/* Returns how many threads are still late. */
static size_t collect_late(const Family *family)
{
    size_t still_late = 0;
    VECTOR_FOR_EACH (member, &family->members) {
        VECTOR_FOR_EACH (thread, &(*member)->active) {
            if ((*thread)->pauses.late)
                capture_ptrace_collect_late(*thread);
            still_late += (*thread)->pauses.late != NULL;
        }
    }
    return still_late;
}

static bool survey(Source *source, bool tick_follows)
{
    FamilySource *self = (FamilySource *)source;
    Family *family = &self->family;
    const RecorderOptions *options = family->context->options;
    memory_take_time_waited();
    collect_late(family);
    if (self->tick.capturer)
        capture_perf_collect(self->tick.capturer);
    family_list_threads(family);
    VECTOR_FOR_EACH (member, &family->members)
        identity_refresh(*member, family->members.count);
    if (options->everyone) {
        process_scan_join(&self->scan, family);
        return true;
    }
    if (options->children)
        family_find_children(family);
    /* A child may live for less time than it takes to introduce, so its sample is asked for first. */
    for (size_t i = 0; tick_follows && i < family->births.count; i++)
        tick_arm_ahead(&self->tick, family->births.items[i].child);
    family_introduce_children(family);
    return family->members.count &&
           (!options->launch || options->outlast_command || !launch_has_exited(options->launch));
}

static uint64_t take_tick(Source *source, RunCounts *counts, int64_t *hindered)
{
    *hindered = tick_take(&((FamilySource *)source)->tick, counts);
    return 1;
}

static void repeat_tick(Source *source, uint64_t ticks)
{
    tick_repeat(&((FamilySource *)source)->tick, ticks);
}

static void linger(Source *source, int64_t until)
{
    PerfCapturer *capturer = ((FamilySource *)source)->tick.capturer;
    if (capturer)
        capture_perf_linger(capturer, until);
}

static void set_sampling(Source *source, bool sampling)
{
    FamilySource *self = (FamilySource *)source;
    if (self->tick.capturer && !sampling)
        capture_perf_settle(self->tick.capturer);
    VECTOR_FOR_EACH (member, &self->family.members) {
        Runtime runtime = (*member)->runtime;
        if (sampling)
            brevity_restart_audit(*member);
        if (runtime.ops)
            runtime.ops->forget_handovers(runtime.self);
    }
}

static void flush(Source *source)
{
    FamilySource *self = (FamilySource *)source;
    children_hint_consider(&self->children_hint, &self->family, false);
    VECTOR_FOR_EACH (member, &self->family.members) {
        write_process_so_far(*member);
        tasks_flush(*member);
        idle_sort_threads(*member);
        brevity_audit(*member);
        space_drop_unmapped((*member)->space, (*member)->live_tid);
    }
}

static void forget_stacks(Source *source)
{
    VECTOR_FOR_EACH (member, &((FamilySource *)source)->family.members) {
        exec_watch_forget_stacks(*member);
        tasks_forget_stacks(*member);
    }
}

static void finish(Source *source)
{
    FamilySource *self = (FamilySource *)source;
    const SamplerContext *context = self->family.context;
    for (int64_t limit = clock_now() + LAST_WAIT; collect_late(&self->family) && clock_now() < limit;)
        usleep(MILLISECOND / MICROSECOND);
    VECTOR_FOR_EACH (member, &self->family.members)
        VECTOR_FOR_EACH (thread, &(*member)->active)
            if ((*thread)->entry.awaited)
                inspect_give_up(&(*thread)->pauses.late_wanted);
    harm_collect(&self->tick.harm, self->tick.stopper, &self->family);
    if (context->starved)
        journal_typed_note(context->journal, NOTE_INACCURACY,
                           "pmp ran out of descriptors: %" PRIu64 " looks at a thread or process failed, so "
                           "stacks are unknown or missing. Raise the hard limit on open files (ulimit -Hn).",
                           context->starved);
    tasks_finish(&self->family);
    harm_sum_up(&self->tick.harm, context->journal);
    children_hint_consider(&self->children_hint, &self->family, true);
}

static void destroy(Source *source)
{
    FamilySource *self = (FamilySource *)source;
    family_deinit(&self->family);
    process_scan_deinit(&self->scan);
    tick_deinit(&self->tick);
    free(self);
}

FamilySource *family_source_create(SamplerContext *context, Error *error)
{
    FamilySource *self = xcalloc(1, sizeof *self);
    self->source =
        (Source){survey, take_tick, set_sampling, flush, destroy, repeat_tick, linger, forget_stacks, finish};
    family_init(&self->family, context);
    if (tick_init(&self->tick, &self->family, error))
        return self;
    destroy(&self->source);
    return NULL;
}
