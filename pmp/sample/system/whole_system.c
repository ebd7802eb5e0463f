#include "sample/system/whole_system.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sample/system/cpu_time.h"
#include "sample/trace_builder.h"
#include "target/perf_stream.h"

#define CENSUS_PERIOD SECOND
#define BURIAL_PERIOD (100 * MILLISECOND) /* a thread can still be sampled for a moment after its exit */

typedef struct {
    Source source;
    SamplerContext *context;
    PerfStream *stream;
    Population population;
    CpuTime time;
    pid_t own_pid;
    bool following;
    int64_t census_due, burial_due;
    PidList pids, tids;
    uint64_t lost;
    uint64_t missed; /* ticks, for good, since the journal was last told */
    bool overflowed; /* since the last tick */
    int refusal;     /* why a thread was last not followed */
    bool shortage_noted;
} WholeSystem;

static void read_record(void *context, size_t cpu, const PerfRecord *record)
{
    WholeSystem *system = context;
    if (record->kind == RECORD_LOST) {
        system->lost += record->lost;
        system->overflowed = true;
    }
    if (record->kind != RECORD_SAMPLE || record->pid != system->own_pid)
        cpu_time_read(&system->time, cpu, record);
}

static void read_records(WholeSystem *system)
{
    int64_t now = clock_now();
    perf_stream_read(system->stream, now, read_record, system);
    cpu_time_reach(&system->time, now);
}

/* False if its process's other threads would be refused too. */
static bool follow_thread(WholeSystem *system, pid_t pid, pid_t tid)
{
    if (population_find(&system->population, pid, tid))
        return true;
    int cause = perf_stream_follow(system->stream, tid);
    if (!cause)
        population_meet(&system->population, pid, tid)->resident->newly_followed = true;
    else if (cause != ESRCH)
        system->refusal = cause;
    if (cause == EMFILE || cause == ENOMEM)
        journal_typed_note_once(
            system->context->journal, NOTE_INACCURACY, &system->shortage_noted,
            "Some processes are left out: each thread needs a descriptor for each CPU. Raise the "
            "hard limit on open files (ulimit -Hn).");
    return !cause || cause == ESRCH;
}

static void follow_process(WholeSystem *system, pid_t pid)
{
    Resident *resident = population_find_process(&system->population, pid);
    if (resident && !resident->newly_followed)
        return;
    if (resident)
        resident->newly_followed = false;
    if (!follow_thread(system, pid, pid))
        return;
    proc_list_threads(pid, &system->tids);
    VECTOR_FOR_EACH (tid, &system->tids)
        follow_thread(system, pid, *tid);
}

static void end_process(WholeSystem *system, const Resident *resident, int64_t now)
{
    VECTOR_FOR_EACH (task, &resident->tasks)
        cpu_time_end_task(&system->time, *task, now);
}

/* Finds the processes that descend from none that we follow, and those whose exit was lost. */
static void take_census(WholeSystem *system)
{
    int64_t listed_at = clock_now();
    proc_list_processes(&system->pids);
    read_records(system);
    Map listed = {0};
    VECTOR_FOR_EACH (pid, &system->pids) {
        map_insert(&listed, (uint64_t)*pid);
        if (*pid != system->own_pid)
            follow_process(system, *pid);
    }
    VECTOR_FOR_EACH (resident, &system->population.residents)
        if ((*resident)->known_since < listed_at && !map_find(&listed, (uint64_t)(*resident)->pid))
            end_process(system, *resident, listed_at);
    map_deinit(&listed);
    perf_stream_tidy(system->stream);
    /* Soon after the first, for those that were born during it. */
    system->census_due = clock_now() + (system->following ? CENSUS_PERIOD : CENSUS_PERIOD / 10);
    system->following = true;
}

static void stop_following(WholeSystem *system)
{
    read_records(system);
    system->time.counts_from = INT64_MAX;
    perf_stream_stop(system->stream);
    read_records(system);
    memset(system->time.occupants, 0, system->time.cpu_count * sizeof(Occupant));
    VECTOR_FOR_EACH (resident, &system->population.residents)
        end_process(system, *resident, system->context->now);
    system->following = false;
}

static void destroy(Source *source)
{
    WholeSystem *system = (WholeSystem *)source;
    perf_stream_destroy(system->stream);
    population_deinit(&system->population);
    free(system->time.occupants);
    VECTOR_FREE(&system->pids);
    VECTOR_FREE(&system->tids);
    free(system);
}

/* While it is not sampling, it has no events on anyone. */
static void set_sampling(Source *source, bool sampling)
{
    WholeSystem *system = (WholeSystem *)source;
    if (!sampling) {
        stop_following(system);
        return;
    }
    if (!system->following) {
        population_bury(&system->population, INT64_MAX);
        take_census(system);
    }
    system->time.counts_from = clock_now();
}

static bool survey(Source *source, bool tick_follows)
{
    (void)tick_follows;
    WholeSystem *system = (WholeSystem *)source;
    int64_t now = system->context->now;
    if (!system->following)
        return true;
    if (now >= system->census_due)
        take_census(system);
    else
        read_records(system);
    population_refresh_titles(&system->population);
    if (now >= system->burial_due) {
        population_bury(&system->population, now - BURIAL_PERIOD);
        system->burial_due = now + BURIAL_PERIOD;
    }
    return true;
}

/* The kernel samples on while we are late, so this takes back the missed ticks. */
static uint64_t tick(Source *source, RunCounts *counts, int64_t *hindered)
{
    WholeSystem *system = (WholeSystem *)source;
    *hindered = 0;
    uint64_t covered = system->overflowed ? 0 : counts->missed_ticks - system->missed;
    counts->missed_ticks -= covered;
    counts->skipped_ticks = 0;
    counts->lost_records += system->lost;
    system->missed = counts->missed_ticks;
    system->lost = 0;
    system->overflowed = false;
    population_tick(&system->population, 1 + covered);
    return 1 + covered;
}

static void flush(Source *source)
{
    WholeSystem *system = (WholeSystem *)source;
    system->missed = 0;
    population_flush(&system->population);
}

Source *whole_system_create(SamplerContext *context, Error *error)
{
    KernelSight sight;
    if (!trace_choose_kernel_sight(context, &sight, error))
        return NULL;
    PerfStream *stream = perf_stream_create((int64_t)(SECOND / context->options->frequency), sight, error);
    if (!stream)
        return NULL;
    WholeSystem *system = xcalloc(1, sizeof *system);
    *system = (WholeSystem){.context = context, .stream = stream, .own_pid = getpid()};
    system->source = (Source){survey, tick, set_sampling, flush, .destroy = destroy};
    population_init(&system->population, context);
    system->time = (CpuTime){.population = &system->population,
                             .period = perf_stream_period(stream),
                             .has_switches = !perf_stream_watches_cpus(stream),
                             .kernel_hidden = sight == KERNEL_HIDDEN,
                             .counts_from = INT64_MAX,
                             .occupants = xcalloc(perf_stream_cpu_count(stream), sizeof(Occupant)),
                             .cpu_count = perf_stream_cpu_count(stream)};
    journal_note(context->journal, "Only threads on a CPU are sampled; --state=all reads the others too.");
    if (!context->options->paused)
        take_census(system);
    if (system->population.residents.count || !system->refusal || geteuid() != 0)
        return &system->source;
    perf_event_explain(system->refusal, "sample every process", error);
    destroy(&system->source);
    return NULL;
}
