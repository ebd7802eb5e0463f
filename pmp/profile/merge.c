/* Adds one profile to another. */
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "profile/profile.h"
#include "profile/tables.h"

/* Keeps sums of scaled counts far from wrapping. */
#define LARGEST_COUNT 0x1p53

typedef enum { DROPPED, SIDE_BY_SIDE, CONTINUED } Timelines;

/* Rounding errors are carried from one count to the next, so that a sum of many small ones stays right. */
typedef struct {
    double factor, carry;
} Scale;

static uint64_t scale_next(Scale *scale, uint64_t count)
{
    if (scale->factor == 1 || !count)
        return count;
    double exact = fmin((double)count * scale->factor + scale->carry, LARGEST_COUNT);
    double rounded = fmax(1, round(exact));
    scale->carry = exact - rounded;
    return (uint64_t)rounded;
}

static uint64_t scaled(uint64_t count, double factor)
{
    return scale_next(&(Scale){.factor = factor}, count);
}

static void scale_process(Process *process, double factor)
{
    process->ticks = scaled(process->ticks, factor);
    process->gil.ticks = scaled(process->gil.ticks, factor);
    process->gil.held_ticks = scaled(process->gil.held_ticks, factor);
}

/* The factor covers the missed ticks too, so none are left. */
static void scale_run(RunFacts *run, double factor)
{
    run->ticks = scaled(run->ticks, factor);
    run->missed_ticks = run->skipped_ticks = 0;
}

static void scale_profile(Profile *profile, double factor)
{
    Scale scale = {.factor = factor};
    VECTOR_FOR_EACH (count, &profile->tables->counts)
        *count = scale_next(&scale, *count);
    VECTOR_FOR_EACH (clock, &profile->timeline.clocks)
        clock->weight = fmin(clock->weight * factor, HEAVIEST_SAMPLE);
    VECTOR_FOR_EACH (process, &profile->processes)
        scale_process(process, factor);
    scale_run(&profile->run, factor);
}

StringId tables_copy_string(Profile *into, const Profile *from, StringId id)
{
    return profile_add_string(into, profile_string(from, id));
}

FunctionId tables_copy_function(Profile *into, const Profile *from, FunctionId id)
{
    Function function = *profile_function(from, id);
    function.name = tables_copy_string(into, from, function.name);
    function.raw_name = tables_copy_string(into, from, function.raw_name);
    function.module = tables_copy_string(into, from, function.module);
    function.file = tables_copy_string(into, from, function.file);
    return profile_add_function(into, &function);
}

FrameId tables_copy_frame(Profile *into, const Profile *from, FrameId id)
{
    Frame frame = *profile_frame(from, id);
    frame.function = tables_copy_function(into, from, frame.function);
    frame.file = tables_copy_string(into, from, frame.file);
    return profile_add_frame(into, &frame);
}

/* The new id of each stack, for the caller to free. */
static StackId *copy_stacks(Profile *into, const Profile *from)
{
    FrameId *frames = xcalloc(profile_frame_count(from), sizeof *frames);
    for (FrameId id = 0; id < profile_frame_count(from); id++)
        frames[id] = tables_copy_frame(into, from, id);
    StackId *stacks = xcalloc(profile_stack_count(from), sizeof *stacks);
    Ids copy = {0};
    for (StackId id = 0; id < profile_stack_count(from); id++) {
        size_t depth = 0;
        const FrameId *stack = profile_stack(from, id, &depth);
        copy.count = 0;
        for (size_t i = 0; i < depth; i++)
            VECTOR_PUSH(&copy, frames[stack[i]]);
        stacks[id] = profile_add_stack(into, copy.items, depth);
    }
    VECTOR_FREE(&copy);
    free(frames);
    return stacks;
}

static uint64_t identity_of(const Profile *profile, const Process *process)
{
    return hash_number(process->birth + (uint64_t)process->pid) +
           hash_text(profile_string(profile, process->name));
}

/* A thread that stands for many goes by its name. */
static uint64_t identity_of_thread(const Profile *profile, const Thread *thread, ProcessId process)
{
    return hash_number((uint64_t)process << 1 | thread->is_task) +
           (thread->tid ? (uint64_t)thread->tid : hash_text(profile_string(profile, thread->name)));
}

static void add_process(Process *sum, const Process *more)
{
    sum->birth = more->birth;
    sum->ticks += more->ticks;
    GilFacts gil = sum->gil;
    sum->gil = (GilFacts){more->gil.kind > gil.kind ? more->gil.kind : gil.kind, gil.ticks + more->gil.ticks,
                          gil.held_ticks + more->gil.held_ticks,
                          more->gil.counts_handovers && (gil.counts_handovers || !gil.ticks),
                          gil.handovers + more->gil.handovers};
    cpu_facts_add(&sum->cpus, more->cpus.allowed || !sum->cpus.allowed
                                  ? &more->cpus
                                  : &(CpuFacts){sum->cpus.allowed, .quota = sum->cpus.quota});
}

/* The new id of each process, for the caller to free. With `continues`, those that `into` has are not new. */
static ProcessId *copy_processes(Profile *into, const Profile *from, double factor, bool continues)
{
    ProcessId *ids = xcalloc(from->processes.count, sizeof *ids);
    Map known = {0};
    for (ProcessId id = 0; continues && id < into->processes.count; id++)
        *map_insert(&known, identity_of(into, &into->processes.items[id])) = id;
    for (ProcessId id = 0; id < from->processes.count; id++) {
        Process process = from->processes.items[id];
        if (!process.serial)
            continue;
        const uint64_t *same = map_find(&known, identity_of(from, &process));
        ids[id] = same ? (ProcessId)*same : profile_add_process(into, process.pid, "", "");
        profile_rename_process(into, ids[id], profile_string(from, process.name),
                               profile_string(from, process.command));
        scale_process(&process, factor);
        add_process(&into->processes.items[ids[id]], &process);
    }
    map_deinit(&known);
    return ids;
}

static void copy_locals(Profile *into, Thread *copy, const Profile *from, const Thread *thread)
{
    copy->first_local = (uint32_t)into->locals.count;
    copy->local_count = thread->local_count;
    for (uint32_t i = 0; i < thread->local_count; i++) {
        const Local *local = &from->locals.items[thread->first_local + i];
        VECTOR_PUSH(&into->locals, (Local){local->frame, tables_copy_string(into, from, local->function),
                                           tables_copy_string(into, from, local->file),
                                           tables_copy_string(into, from, local->text)});
    }
}

/* The new id of each thread, as for processes. */
static ThreadId *copy_threads(Profile *into, const Profile *from, double factor, bool continues)
{
    ProcessId *processes = copy_processes(into, from, factor, continues);
    ThreadId *ids = xcalloc(from->threads.count, sizeof *ids);
    Map known = {0};
    for (ThreadId id = 0; continues && id < into->threads.count; id++)
        *map_insert(&known,
                    identity_of_thread(into, &into->threads.items[id], into->threads.items[id].process)) = id;
    for (ThreadId id = 0; id < from->threads.count; id++) {
        const Thread *thread = &from->threads.items[id];
        if (!thread->serial)
            continue;
        const uint64_t *same = map_find(&known, identity_of_thread(from, thread, processes[thread->process]));
        ids[id] =
            same ? (ThreadId)*same : profile_add_thread(into, processes[thread->process], thread->tid, "");
        profile_rename_thread(into, ids[id], profile_string(from, thread->name));
        into->threads.items[ids[id]].exited = thread->exited;
        into->threads.items[ids[id]].is_task = thread->is_task;
        into->threads.items[ids[id]].holder = thread->holder;
        into->threads.items[ids[id]].fault = thread->fault;
        copy_locals(into, &into->threads.items[ids[id]], from, thread);
    }
    map_deinit(&known);
    free(processes);
    return ids;
}

static void copy_deadlocks(Profile *into, const Profile *from, const StackId *stacks, bool continues)
{
    Map known = {0};
    for (size_t i = 0; continues && i < into->deadlocked.count; i++)
        map_insert(&known, (uint64_t)into->deadlocked.items[i].tid);
    for (size_t i = 0; i < from->deadlocked.count; i += from->deadlocked.items[i].length) {
        const DeadlockMember *cycle = &from->deadlocked.items[i];
        for (size_t j = 0; j < cycle->length && !map_find(&known, (uint64_t)cycle->tid); j++) {
            DeadlockMember copy = cycle[j];
            copy.name = tables_copy_string(into, from, copy.name);
            copy.object = tables_copy_string(into, from, copy.object);
            copy.stack = stacks[copy.stack];
            VECTOR_PUSH(&into->deadlocked, copy);
        }
    }
    map_deinit(&known);
}

static SampleKey copy_key(Profile *into, const Profile *from, SampleKey key, const StackId *stacks,
                          const ThreadId *threads)
{
    key.stack = stacks[key.stack];
    key.blame = key.blame ? 1 + stacks[key.blame - 1] : 0;
    key.thread = threads[key.thread];
    key.wait = tables_copy_string(into, from, key.wait);
    key.object = tables_copy_string(into, from, key.object);
    return key;
}

static const Process *process_of(const Profile *profile, const Stall *stall)
{
    return &profile->processes.items[profile->threads.items[stall->key.thread].process];
}

/* A stall that reaches across two pieces of one recording is in both. */
static void merge_stall(Profile *into, size_t old_count, Stall stall)
{
    for (size_t i = 0; i < old_count && i < into->stalls.count; i++) {
        Stall *old = &into->stalls.items[i];
        if (old->tid != stall.tid || old->time.start >= stall.time.end || stall.time.start >= old->time.end ||
            process_of(into, old)->birth != process_of(into, &stall)->birth)
            continue;
        int64_t start = old->time.start < stall.time.start ? old->time.start : stall.time.start;
        if (stall.time.end > old->time.end)
            *old = stall;
        old->time.start = start;
        return;
    }
    profile_add_stall(into, &stall);
}

/* `later` is by how much `from` starts after `into`. */
static void copy_timeline(Profile *into, const Profile *from, int64_t later, double factor,
                          const ThreadId *threads, const SampleId *samples)
{
    size_t first = into->timeline.clocks.count;
    Window all = timeline_window(&from->timeline, (TimeRange){0});
    tables_copy_timeline(&into->timeline, &from->timeline, &all, threads, samples);
    window_deinit(&all);
    for (size_t i = first; i < into->timeline.clocks.count; i++) {
        TickClock *clock = &into->timeline.clocks.items[i];
        clock->weight = fmin(clock->weight * factor, HEAVIEST_SAMPLE);
        VECTOR_FOR_EACH (mark, &clock->marks)
            mark->time += later;
    }
}

/* Puts the ticks of a later piece after those of an earlier one, on its clock. */
static void continue_timeline(Timeline *into, const Timeline *from, int64_t later, const ThreadId *threads,
                              const SampleId *samples)
{
    const TickClock *clock = from->clocks.items;
    const TickMark *first = clock->marks.items;
    uint64_t shift = into->clocks.items[0].end - first->tick;
    VECTOR_FOR_EACH (mark, &clock->marks)
        timeline_mark(into, clock->period, mark->tick + shift, mark->time + later + into->time_base,
                      mark == first ? 0 : mark->missed - mark[-1].missed);
    into->clocks.items[0].end = clock->end + shift;
    for (ThreadId id = 0; id < from->lanes.count; id++)
        VECTOR_FOR_EACH (run, &from->lanes.items[id].runs)
            timeline_add(into, threads[id], run->tick + shift, run->count, samples[run->sample]);
}

static void copy_stalls(Profile *into, const Profile *from, int64_t later, const StackId *stacks,
                        const ThreadId *threads)
{
    size_t old_count = into->stalls.count;
    VECTOR_FOR_EACH (stall, &from->stalls) {
        Stall copy = *stall;
        copy.time = (TimeSpan){stall->time.start + later, stall->time.end + later};
        copy.key = copy_key(into, from, stall->key, stacks, threads);
        copy.function = stall->function == NO_ID ? NO_ID : tables_copy_function(into, from, stall->function);
        merge_stall(into, old_count, copy);
    }
}

static void copy_samples(Profile *into, const Profile *from, double factor, Timelines timelines)
{
    SampleId *samples = xcalloc(profile_sample_count(from), sizeof *samples);
    StackId *stacks = copy_stacks(into, from);
    ThreadId *threads = copy_threads(into, from, factor, timelines == CONTINUED);
    Scale scale = {.factor = factor};
    for (SampleId id = 0; id < profile_sample_count(from); id++) {
        uint64_t count = 0;
        const SampleKey *key = profile_sample(from, id, &count);
        SampleKey copy = copy_key(into, from, *key, stacks, threads);
        SampleId added = samples[id] = tables_add_key(into->tables, &copy);
        into->tables->counts.items[added] += scale_next(&scale, count);
        if (from->threads.items[key->thread].latest == id)
            into->threads.items[copy.thread].latest = added;
    }
    copy_deadlocks(into, from, stacks, timelines == CONTINUED);
    if (timelines != DROPPED) {
        int64_t later = from->run.start_time - into->run.start_time;
        if (timelines == CONTINUED)
            continue_timeline(&into->timeline, &from->timeline, later, threads, samples);
        else
            copy_timeline(into, from, later, factor, threads, samples);
        copy_stalls(into, from, later, stacks, threads);
    }
    free(samples);
    free(threads);
    free(stacks);
}

static void copy_calls(Profile *into, const Profile *from)
{
    Map places = {0}; /* from function to index + 1 */
    for (size_t i = 0; i < into->calls.count; i++)
        *map_insert(&places, into->calls.items[i].function) = i + 1;
    VECTOR_FOR_EACH (call, &from->calls) {
        FunctionId function = tables_copy_function(into, from, call->function);
        uint64_t *place = map_insert(&places, function);
        if (!*place) {
            VECTOR_PUSH(&into->calls, (CallCount){.function = function});
            *place = into->calls.count;
        }
        into->calls.items[*place - 1].calls += call->calls;
    }
    map_deinit(&places);
}

static int64_t add_times(int64_t left, int64_t right)
{
    int64_t sum = 0;
    return __builtin_add_overflow(left, right, &sum) ? INT64_MAX : sum;
}

static void add_run(RunFacts *sum, const RunFacts *run)
{
    if (sum->recording != run->recording)
        sum->recording = 0;
    if (sum->host != run->host)
        sum->host = 0;
    if (sum->command != run->command)
        sum->command = 0;
    if (!sum->start_time || (run->start_time && run->start_time < sum->start_time))
        sum->start_time = run->start_time;
    sum->duration = sum->duration && run->duration ? add_times(sum->duration, run->duration) : 0;
    sum->suspended =
        sum->suspended < 0 || run->suspended < 0 ? -1 : add_times(sum->suspended, run->suspended);
    sum->ticks += run->ticks;
    sum->missed_ticks += run->missed_ticks;
    sum->skipped_ticks += run->skipped_ticks;
    sum->lost_records += run->lost_records;
}

/* Brings `into` and `run` to one rate, and returns the factor for the samples of `from`. */
static double equalize_rates(Profile *into, const Profile *from, RunFacts *run)
{
    if (into->run.frequency == run->frequency)
        return 1;
    if (into->run.frequency <= 0 || run->frequency <= 0) {
        profile_add_typed_note(
            into, NOTE_INACCURACY,
            "not all merged profiles say their rate, so their counts were added as they are");
        into->run.frequency = 0;
        return 1;
    }
    profile_add_note(into, "the merged profiles differ in rate, so their counts were weighted by time");
    double rate = fmax(into->run.frequency, run->frequency), factor = rate * profile_sample_seconds(from);
    scale_profile(into, rate * profile_sample_seconds(into));
    into->run.frequency = rate;
    scale_run(run, factor);
    return factor;
}

/* Returns whether the result can have a timeline. If so, it starts when the earlier of the two does. */
static bool line_up(Profile *into, const Profile *from)
{
    int64_t own = into->run.start_time, other = from->run.start_time;
    if (timeline_exists(&into->timeline) && timeline_exists(&from->timeline) && own > 0 && other > 0 &&
        timeline_extent(&into->timeline).end < LONGEST_TIMELINE - (own - other > 0 ? own - other : 0) &&
        timeline_extent(&from->timeline).end < LONGEST_TIMELINE - (other - own > 0 ? other - own : 0)) {
        profile_move_start(into, other < own ? other - own : 0);
        return true;
    }
    if (into->stalls.count || from->stalls.count)
        profile_add_note(into, "not all merged profiles have a timeline, so their stalls are left out");
    timeline_deinit(&into->timeline);
    into->stalls.count = 0;
    return false;
}

/* Only the start of a clock can be coarse. */
static bool is_continued_by(const Profile *into, const Profile *from)
{
    const TickClock *own = into->timeline.clocks.items, *other = from->timeline.clocks.items;
    return into->run.recording && into->run.recording == from->run.recording &&
           into->run.frequency == from->run.frequency && into->timeline.clocks.count == 1 &&
           from->timeline.clocks.count == 1 && own->period == other->period && own->weight == 1 &&
           other->weight == 1 && !other->buckets && own->end + other->end < TICK_LIMIT / 2 &&
           (double)(from->run.start_time - into->run.start_time + other->marks.items[0].time) + own->period >
               (double)timeline_extent(&into->timeline).end;
}

void profile_merge(Profile *into, const Profile *from)
{
    RunFacts run = from->run;
    run.host = tables_copy_string(into, from, run.host);
    run.command = tables_copy_string(into, from, run.command);
    double factor = 1;
    Timelines timelines = SIDE_BY_SIDE;
    if (!into->processes.count && !into->run.ticks) {
        into->run = run;
        timeline_deinit(&into->timeline);
    } else {
        timelines = !line_up(into, from) ? DROPPED : is_continued_by(into, from) ? CONTINUED : SIDE_BY_SIDE;
        factor = equalize_rates(into, from, &run);
        add_run(&into->run, &run);
    }
    copy_samples(into, from, factor, timelines);
    copy_calls(into, from);
    VECTOR_FOR_EACH (note, &from->notes)
        profile_add_typed_note(into, note->kind, profile_string(from, note->text));
}
