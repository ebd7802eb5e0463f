#include "record/collector.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "naming/namer.h"
#include "profile/excerpt.h"
#include "profile/origin.h"
#include "stall/watch.h"

/* Samples that were surely queueing can get this far ahead of their share. */
#define MOST_QUEUED_AHEAD 20.0

/* Each pair of a waiter's sample and a holder's stack is stored. They must not crowd out the stacks
 * themselves. */
enum { MOST_WHOLE_PAIRS = 50000, MOST_PAIRS = 200000 };

/* How often stalls are looked for. A piece can be cut after any batch, so then they are in each. */
#define SEARCH_PERIOD (2500 * MILLISECOND)
#define PROMPT_SEARCH_PERIOD (400 * MILLISECOND)

/* Where a thread is now. */
typedef struct {
    SampleKey key;
    pid_t holder;
    bool is_woken;
    double queued_share; /* negative if unknown */
    double queued_due;   /* samples, by that share, less those that were counted as queueing */
} Whereabouts;

typedef struct {
    Profile *profile;
    pthread_mutex_t *profile_lock;
    const RecorderOptions *options;
    Namer *namer;
    Namer *line_namer; /* for one batch's deadlocks; or NULL */
    Map processes;     /* key to ProcessId */
    Map threads;       /* key to its Whereabouts, on the heap */
    Map deadlocks;     /* a set, by the hash of their threads' keys */
    StallWatch *stalls;
    int64_t stalls_due; /* a value of `run.duration` */
    TraitCache traits;
    VECTOR(FrameId) blame;
    Map call_places; /* FunctionId to its index in the profile's calls, + 1 */
} Collector;

static ProcessId process_of(const Collector *collector, uint64_t key)
{
    return (ProcessId)*map_find(&collector->processes, key);
}

static Whereabouts *thread_of(const Collector *collector, uint64_t key)
{
    return map_find_pointer(&collector->threads, key);
}

/* Its lines are wanted even where no others are. */
static void name_deadlock(Collector *collector, Event *event)
{
    DeadlockedThread *members = event->deadlock.members;
    uint64_t hash = 0;
    for (size_t i = 0; i < event->deadlock.count; i++)
        hash = hash_number(hash + members[i].thread);
    if ((*map_insert(&collector->deadlocks, hash))++) {
        event->deadlock.count = 0;
        return;
    }
    const RecorderOptions *options = collector->options;
    if (!options->wants_lines && !collector->line_namer)
        collector->line_namer =
            namer_create(collector->profile, collector->profile_lock, &options->search, true);
    for (size_t i = 0; i < event->deadlock.count; i++)
        members[i].named = namer_name(options->wants_lines ? collector->namer : collector->line_namer,
                                      members[i].frames, members[i].depth);
}

static void drop_line_namer(Collector *collector)
{
    namer_destroy(collector->line_namer);
    collector->line_namer = NULL;
}

/* The slow part, done without the lock. */
static void name_stacks(Collector *collector, Batch *batch)
{
    StackId last_stack = 0;
    VECTOR_FOR_EACH (event, &batch->events) {
        if (event->kind == EVENT_MODULE_GONE)
            drop_line_namer(collector);
        if (event->kind == EVENT_STACK)
            last_stack = event->stack.named =
                namer_name(collector->namer, event->stack.frames, event->stack.depth);
        else if (event->kind == EVENT_OBJECT)
            event->object.named = namer_name_object(collector->namer, event->object.traced, last_stack);
        else if (event->kind == EVENT_DEADLOCK)
            name_deadlock(collector, event);
        else if (event->kind == EVENT_JIT_SOURCE)
            namer_add_jit_source(collector->namer, event->key, event->jit);
        else if (event->kind == EVENT_PROCESS_GONE)
            namer_forget_jit_source(collector->namer, event->key);
        else if (event->kind == EVENT_MODULE_GONE)
            namer_release_module(collector->namer, event->module);
    }
    drop_line_namer(collector);
}

static void add_ticks(Process *process, uint64_t ticks, const GilFacts *gil)
{
    process->ticks += ticks;
    if (gil->kind > process->gil.kind)
        process->gil.kind = gil->kind;
    process->gil.ticks += gil->ticks;
    process->gil.held_ticks += gil->held_ticks;
    process->gil.counts_handovers |= gil->counts_handovers;
    process->gil.handovers += gil->handovers;
}

static void add_run_counts(Collector *collector, const RunCounts *counts)
{
    RunFacts *run = &collector->profile->run;
    run->ticks += counts->ticks;
    run->missed_ticks += counts->missed_ticks;
    run->skipped_ticks += counts->skipped_ticks;
    run->lost_records += counts->lost_records;
    run->duration += counts->duration;
    run->suspended += counts->suspended;
    collector->profile->timeline.clocks.items[0].end += counts->ticks;
}

static void add_thread(Collector *collector, const Event *event)
{
    Whereabouts *place = xcalloc(1, sizeof *place);
    place->queued_share = -1;
    place->key.thread = profile_add_thread(collector->profile, process_of(collector, event->thread.process),
                                           event->thread.tid, event->thread.name);
    collector->profile->threads.items[place->key.thread].is_task = event->thread.is_task;
    *map_insert(&collector->threads, event->key) = (uintptr_t)place;
}

static void move_thread(Collector *collector, const Event *event)
{
    Whereabouts *place = thread_of(collector, event->key);
    if (event->stack.named == place->key.stack && event->stack.state != STATE_RUNNING)
        stall_watch_note_wakeup(collector->stalls, place->key.thread);
    place->key = (SampleKey){.stack = event->stack.named,
                             .thread = place->key.thread,
                             .wait = profile_add_string(collector->profile, event->stack.wait),
                             .state = (uint16_t)event->stack.state,
                             .gil = (uint16_t)event->stack.gil};
    place->holder = 0;
    place->is_woken = false;
    collector->profile->threads.items[place->key.thread].local_count = 0;
}

static void add_locals(Profile *profile, Thread *thread, const Event *event)
{
    if (!thread->local_count)
        thread->first_local = (uint32_t)profile->locals.count;
    Local local = {thread->local_count, profile_add_string(profile, event->locals.function->name),
                   profile_add_string(profile, event->locals.function->file), 0};
    for (char *rest = event->locals.lines, *line; (line = strsep(&rest, "\n")); thread->local_count++) {
        local.text = profile_add_string(profile, line);
        VECTOR_PUSH(&profile->locals, local);
    }
}

static void wake_thread(Whereabouts *place)
{
    place->key = (SampleKey){.stack = place->key.stack,
                             .thread = place->key.thread,
                             .state = STATE_RUNNING,
                             .gil = place->key.gil};
    place->holder = 0;
    place->is_woken = true;
}

/* Deadlocks and holders go by the ids of threads, so a task has neither. */
static void host_task(Whereabouts *task, const Whereabouts *host)
{
    SampleKey key = host->key;
    key.stack = task->key.stack;
    key.thread = task->key.thread;
    key.deadlock = DEADLOCK_NONE;
    task->key = key;
    task->is_woken = host->is_woken;
    task->queued_share = host->queued_share;
}

static void push_holder_stack(Collector *collector, uint64_t key, bool is_brief)
{
    Profile *profile = collector->profile;
    size_t depth = 0;
    const FrameId *frames = key ? profile_stack(profile, thread_of(collector, key)->key.stack, &depth) : NULL;
    size_t own = is_brief ? origin_find_own(&collector->traits, profile, frames, depth, false) : depth;
    if (own < depth) {
        const Frame *frame = profile_frame(profile, frames[own]);
        VECTOR_PUSH(&collector->blame, profile_add_frame(profile, &(Frame){.function = frame->function,
                                                                           .readings = frame->readings}));
    }
    for (size_t i = 0; !is_brief && i < depth; i++)
        VECTOR_PUSH(&collector->blame, frames[i]);
    if (!key || is_brief)
        VECTOR_PUSH(&collector->blame, profile_add_marker(profile, "[truncated]"));
}

static void blame_thread(Collector *collector, Whereabouts *place, const Blame *blame)
{
    Profile *profile = collector->profile;
    size_t pairs = profile_blamed_count(profile), links = pairs < MOST_PAIRS ? blame->count : 0;
    if (pairs >= MOST_WHOLE_PAIRS)
        profile_add_note(
            profile,
            pairs < MOST_PAIRS
                ? "Waiters and holders came in too many combinations: later holders have one frame only."
                : "Waiters and holders came in too many combinations: later holders are unknown.");
    collector->blame.count = 0;
    for (size_t i = links; i-- > 0;) {
        push_holder_stack(collector, blame->links[i].thread, pairs >= MOST_WHOLE_PAIRS);
        VECTOR_PUSH(&collector->blame, profile_add_link(profile, blame->links[i].kind));
    }
    place->key.blame =
        links ? 1 + profile_add_stack(profile, collector->blame.items, collector->blame.count) : 0;
    place->key.holds_up = blame->holds_up;
    place->key.deadlock = (uint8_t)blame->role;
    place->holder = blame->holder;
}

static void add_deadlock(Collector *collector, const Event *event)
{
    Profile *profile = collector->profile;
    DeadlockMember *members = xcalloc(event->deadlock.count, sizeof *members);
    for (size_t i = 0; i < event->deadlock.count; i++) {
        const SampleKey *key = &thread_of(collector, event->deadlock.members[i].thread)->key;
        const Thread *thread = &profile->threads.items[key->thread];
        members[i] =
            (DeadlockMember){.pid = profile->processes.items[thread->process].pid,
                             .tid = thread->tid,
                             .name = profile_add_string(profile, profile_string(profile, thread->name)),
                             .object = key->object,
                             .stack = event->deadlock.members[i].named};
    }
    profile_add_deadlock(profile, members, event->deadlock.count);
    free(members);
}

/* A running thread's samples are split by its share of queueing. One that is only woken is surely queueing.
 */
static void add_samples(Profile *profile, Whereabouts *place, uint64_t tick, uint64_t count)
{
    SampleKey key = place->key;
    profile->threads.items[key.thread].holder = place->holder;
    if (key.state == STATE_RUNNING && (place->is_woken || place->queued_share >= 0)) {
        place->queued_due += fmax(place->queued_share, 0) * (double)count;
        uint64_t queued =
            place->is_woken ? count : (uint64_t)fmin(fmax(round(place->queued_due), 0), (double)count);
        place->queued_due = fmax(place->queued_due - (double)queued, -MOST_QUEUED_AHEAD);
        key.cpu = CPU_QUEUED;
        if (queued)
            profile_add_run(profile, &key, tick, queued);
        key.cpu = CPU_HAD;
        tick += queued;
        count -= queued;
    }
    if (count)
        profile_add_run(profile, &key, tick, count);
}

static void remove_thread(Collector *collector, uint64_t key)
{
    Whereabouts *place = thread_of(collector, key);
    profile_retire_thread(collector->profile, place->key.thread);
    map_remove(&collector->threads, key);
    free(place);
}

static void add_calls(Collector *collector, const Event *event)
{
    Profile *profile = collector->profile;
    Function function = {
        .name = profile_add_string(profile, event->calls.name),
        .raw_name = strcmp(event->calls.name, event->calls.linker_name)
                        ? profile_add_string(profile, event->calls.linker_name)
                        : 0,
        .module = profile_add_string(profile, event->calls.module),
        .language = event->calls.language,
    };
    FunctionId id = profile_add_function(profile, &function);
    uint64_t *place = map_insert(&collector->call_places, id);
    if (!*place) {
        VECTOR_PUSH(&profile->calls, (CallCount){.function = id});
        *place = profile->calls.count;
    }
    profile->calls.items[*place - 1].calls += event->calls.count;
}

static bool has_reset(const Batch *batch)
{
    VECTOR_FOR_EACH (event, &batch->events)
        if (event->kind == EVENT_RESET)
            return true;
    return false;
}

static void restart_stall_watch(Collector *collector)
{
    stall_watch_destroy(collector->stalls);
    collector->stalls = stall_watch_create(collector->profile, collector->options->shortest_stall);
    collector->stalls_due = 0;
}

/* Stalls are found while the order of their samples is still known. */
static void tend_timeline(Collector *collector)
{
    Profile *profile = collector->profile;
    const RecorderOptions *options = collector->options;
    if (profile->run.duration >= collector->stalls_due || options->saves_pieces) {
        stall_watch_update(collector->stalls);
        collector->stalls_due =
            profile->run.duration + (options->watched ? PROMPT_SEARCH_PERIOD : SEARCH_PERIOD);
    }
    if (timeline_bound(&profile->timeline, options->saves_pieces ? SPARE_TIMELINE : LARGEST_TIMELINE,
                       LARGEST_TIMELINE))
        profile_add_note(profile, COARSE_NOTE);
}

/* It voids ids, so it comes before any of the batch's stacks is named. */
static void start_over(Collector *collector)
{
    Profile *profile = collector->profile;
    VECTOR(SampleKey *) places = {0};
    for (size_t i = 0; i < collector->threads.capacity; i++)
        if (collector->threads.slots[i].used)
            VECTOR_PUSH(&places, &thread_of(collector, collector->threads.slots[i].key)->key);
    pthread_mutex_lock(collector->profile_lock);
    namer_forget_profile(collector->namer);
    map_deinit(&collector->deadlocks);
    collector->traits.count = 0;
    profile_start_over(profile, places.items, places.count);
    restart_stall_watch(collector);
    map_deinit(&collector->call_places);
    for (size_t i = 0; i < profile->calls.count; i++)
        *map_insert(&collector->call_places, profile->calls.items[i].function) = i + 1;
    pthread_mutex_unlock(collector->profile_lock);
    VECTOR_FREE(&places);
}

static void apply(Collector *collector, const Event *event)
{
    Profile *profile = collector->profile;
    switch (event->kind) {
    case EVENT_PROCESS:
        *map_insert(&collector->processes, event->key) =
            profile_add_process(profile, event->process.pid, event->process.name, event->process.command);
        profile->processes.items[process_of(collector, event->key)].birth = event->process.birth;
        break;
    case EVENT_PROCESS_TITLE:
        profile_rename_process(profile, process_of(collector, event->key), event->process.name,
                               event->process.command);
        break;
    case EVENT_PROCESS_TICKS:
        add_ticks(&profile->processes.items[process_of(collector, event->key)], event->ticks.count,
                  &event->ticks.gil);
        break;
    case EVENT_PROCESS_GONE:
        profile_retire_process(profile, process_of(collector, event->key));
        map_remove(&collector->processes, event->key);
        break;
    case EVENT_JIT_SOURCE:
    case EVENT_MODULE_GONE:
        break;
    case EVENT_THREAD:
        add_thread(collector, event);
        break;
    case EVENT_THREAD_NAME:
        profile_rename_thread(profile, thread_of(collector, event->key)->key.thread, event->text);
        break;
    case EVENT_THREAD_GONE:
        remove_thread(collector, event->key);
        break;
    case EVENT_STACK:
        move_thread(collector, event);
        break;
    case EVENT_WOKEN:
        wake_thread(thread_of(collector, event->key));
        break;
    case EVENT_OBJECT:
        thread_of(collector, event->key)->key.object = event->object.named;
        thread_of(collector, event->key)->key.object_kind = (uint8_t)event->object.traced->kind;
        break;
    case EVENT_LOCALS:
        add_locals(profile, &profile->threads.items[thread_of(collector, event->key)->key.thread], event);
        break;
    case EVENT_FAULT:
        profile->threads.items[thread_of(collector, event->key)->key.thread].fault = event->fault;
        break;
    case EVENT_BLAME:
        blame_thread(collector, thread_of(collector, event->key), &event->blame);
        break;
    case EVENT_HOSTED:
        host_task(thread_of(collector, event->key), thread_of(collector, event->host));
        break;
    case EVENT_DEADLOCK:
        add_deadlock(collector, event);
        break;
    case EVENT_QUEUED_SHARE:
        thread_of(collector, event->key)->queued_share = event->share;
        break;
    case EVENT_CPU_LIMITS:
        cpu_facts_add(&profile->processes.items[process_of(collector, event->key)].cpus, &event->cpus);
        break;
    case EVENT_SAMPLES:
        add_samples(profile, thread_of(collector, event->key), event->samples.tick, event->samples.count);
        break;
    case EVENT_START:
        profile->run.start_time = event->start_time;
        break;
    case EVENT_TICK_TIME:
        timeline_mark(&profile->timeline, SECOND / collector->options->frequency, event->tick_time.tick,
                      event->tick_time.time, event->tick_time.missed);
        break;
    case EVENT_RUN:
        add_run_counts(collector, &event->run);
        break;
    case EVENT_CALLS:
        add_calls(collector, event);
        break;
    case EVENT_NOTE:
        profile_add_typed_note(profile, event->note.kind, event->note.text);
        break;
    case EVENT_RESET:
        profile_reset(profile);
        restart_stall_watch(collector);
        break;
    }
}

void collector_run(Journal *journal, Profile *profile, pthread_mutex_t *profile_lock,
                   const RecorderOptions *options)
{
    Collector collector = {.profile = profile,
                           .stalls = stall_watch_create(profile, options->shortest_stall),
                           .profile_lock = profile_lock,
                           .options = options,
                           .namer =
                               namer_create(profile, profile_lock, &options->search, options->wants_lines)};
    for (Batch *batch; (batch = journal_receive(journal)); journal_finish_batch(journal, batch)) {
        if (has_reset(batch))
            start_over(&collector);
        name_stacks(&collector, batch);
        /* A batch holds whole ticks, so under one lock the counts always agree with each other. */
        pthread_mutex_lock(profile_lock);
        VECTOR_FOR_EACH (event, &batch->events)
            apply(&collector, event);
        tend_timeline(&collector);
        pthread_mutex_unlock(profile_lock);
        if (options->watched)
            namer_refresh_notes(collector.namer);
    }
    pthread_mutex_lock(profile_lock);
    stall_watch_update(collector.stalls);
    pthread_mutex_unlock(profile_lock);
    stall_watch_destroy(collector.stalls);
    namer_add_notes(collector.namer);
    namer_destroy(collector.namer);
    for (size_t i = 0; i < collector.threads.capacity; i++)
        if (collector.threads.slots[i].used)
            free(thread_of(&collector, collector.threads.slots[i].key));
    map_deinit(&collector.threads);
    map_deinit(&collector.deadlocks);
    VECTOR_FREE(&collector.blame);
    VECTOR_FREE(&collector.traits);
    map_deinit(&collector.call_places);
    map_deinit(&collector.processes);
}
