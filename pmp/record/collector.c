#include "record/collector.h"

#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "naming/namer.h"

typedef struct {
    Profile *profile;
    const RecorderOptions *options;
    Namer *namer;
    Map processes;   /* key to ProcessId */
    Map threads;     /* key to the SampleKey, on the heap, of where it is now */
    Map call_places; /* FunctionId to its index in the profile's calls, + 1 */
} Collector;

static ProcessId process_of(const Collector *collector, uint64_t key)
{
    return (ProcessId)*map_find(&collector->processes, key);
}

static SampleKey *thread_of(const Collector *collector, uint64_t key)
{
    return map_find_pointer(&collector->threads, key);
}

/* The slow part, done without the lock. */
static void name_stacks(Collector *collector, Batch *batch)
{
    VECTOR_FOR_EACH (event, &batch->events) {
        if (event->kind == EVENT_STACK)
            event->stack.named = namer_name(collector->namer, event->stack.frames, event->stack.depth);
        else if (event->kind == EVENT_JIT_SOURCE)
            namer_add_jit_source(collector->namer, event->key, event->jit);
        else if (event->kind == EVENT_PROCESS_GONE)
            namer_forget_jit_source(collector->namer, event->key);
        else if (event->kind == EVENT_MODULE_GONE)
            namer_release_module(collector->namer, event->module);
    }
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
    if (collector->options->watched)
        profile_mark_time(collector->profile);
}

static void add_thread(Collector *collector, const Event *event)
{
    SampleKey *place = xcalloc(1, sizeof *place);
    place->thread = profile_add_thread(collector->profile, process_of(collector, event->thread.process),
                                       event->thread.tid, event->thread.name);
    *map_insert(&collector->threads, event->key) = (uintptr_t)place;
}

static void move_thread(Collector *collector, const Event *event)
{
    SampleKey *place = thread_of(collector, event->key);
    place->stack = event->stack.named;
    place->wait = profile_add_string(collector->profile, event->stack.wait);
    place->state = (uint16_t)event->stack.state;
    place->gil = (uint16_t)event->stack.gil;
}

static void remove_thread(Collector *collector, uint64_t key)
{
    SampleKey *place = thread_of(collector, key);
    profile_retire_thread(collector->profile, place->thread);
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

/* It voids ids, so it comes before any of the batch's stacks is named. */
static void start_over(Collector *collector, pthread_mutex_t *profile_lock)
{
    Profile *profile = collector->profile;
    VECTOR(SampleKey *) places = {0};
    for (size_t i = 0; i < collector->threads.capacity; i++)
        if (collector->threads.slots[i].used)
            VECTOR_PUSH(&places, thread_of(collector, collector->threads.slots[i].key));
    pthread_mutex_lock(profile_lock);
    namer_forget_profile(collector->namer);
    profile_start_over(profile, places.items, places.count);
    map_deinit(&collector->call_places);
    for (size_t i = 0; i < profile->calls.count; i++)
        *map_insert(&collector->call_places, profile->calls.items[i].function) = i + 1;
    pthread_mutex_unlock(profile_lock);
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
        profile_rename_thread(profile, thread_of(collector, event->key)->thread, event->text);
        break;
    case EVENT_THREAD_GONE:
        remove_thread(collector, event->key);
        break;
    case EVENT_STACK:
        move_thread(collector, event);
        break;
    case EVENT_WOKEN:
        thread_of(collector, event->key)->state = STATE_RUNNING;
        thread_of(collector, event->key)->wait = 0;
        break;
    case EVENT_SAMPLES:
        profile_add_samples(profile, thread_of(collector, event->key), event->samples);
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
        break;
    }
}

void collector_run(Journal *journal, Profile *profile, pthread_mutex_t *profile_lock,
                   const RecorderOptions *options)
{
    Collector collector = {.profile = profile,
                           .options = options,
                           .namer =
                               namer_create(profile, profile_lock, &options->search, options->wants_lines)};
    for (Batch *batch; (batch = journal_receive(journal)); journal_finish_batch(journal, batch)) {
        if (has_reset(batch))
            start_over(&collector, profile_lock);
        name_stacks(&collector, batch);
        /* A batch holds whole ticks, so under one lock the counts always agree with each other. */
        pthread_mutex_lock(profile_lock);
        VECTOR_FOR_EACH (event, &batch->events)
            apply(&collector, event);
        pthread_mutex_unlock(profile_lock);
        if (options->watched)
            namer_refresh_notes(collector.namer);
    }
    namer_add_notes(collector.namer);
    namer_destroy(collector.namer);
    for (size_t i = 0; i < collector.threads.capacity; i++)
        if (collector.threads.slots[i].used)
            free(thread_of(&collector, collector.threads.slots[i].key));
    map_deinit(&collector.threads);
    map_deinit(&collector.call_places);
    map_deinit(&collector.processes);
}
