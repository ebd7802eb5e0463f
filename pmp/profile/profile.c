#include "profile/profile.h"

#include <string.h>

#include "base/alloc.h"
#include "profile/tables.h"

#define OVERFLOW_NAME "[overflow]"

Store *store_create(void)
{
    Store *store = xcalloc(1, sizeof *store);
    store->users = 1;
    strings_add(&store->strings, "");
    return store;
}

void store_release(Store *store)
{
    if (--store->users)
        return;
    strings_deinit(&store->strings);
    interner_deinit(&store->functions);
    interner_deinit(&store->frames);
    interner_deinit(&store->stacks);
    free(store);
}

Profile *profile_create(void)
{
    Profile *profile = xcalloc(1, sizeof *profile);
    profile->tables = xcalloc(1, sizeof *profile->tables);
    profile->tables->store = store_create();
    return profile;
}

static void turnover_deinit(Turnover *turnover)
{
    VECTOR_FREE(&turnover->retired);
    VECTOR_FREE(&turnover->vacant);
    map_deinit(&turnover->groups);
}

static void release_store(Profile *profile)
{
    Store *store = profile->tables->store;
    VECTOR_FOR_EACH (process, &profile->processes) {
        strings_release(&store->strings, process->name);
        strings_release(&store->strings, process->command);
    }
    VECTOR_FOR_EACH (thread, &profile->threads)
        strings_release(&store->strings, thread->name);
    store_release(store);
}

void profile_destroy(Profile *profile)
{
    if (!profile)
        return;
    ProfileTables *tables = profile->tables;
    release_store(profile);
    interner_deinit(&tables->sample_keys);
    VECTOR_FREE(&tables->counts);
    turnover_deinit(&tables->threads);
    turnover_deinit(&tables->processes);
    map_deinit(&tables->listed_notes);
    free(tables);
    VECTOR_FREE(&profile->processes);
    VECTOR_FREE(&profile->threads);
    VECTOR_FREE(&profile->calls);
    VECTOR_FREE(&profile->deadlocked);
    VECTOR_FREE(&profile->locals);
    VECTOR_FREE(&profile->stalls);
    timeline_deinit(&profile->timeline);
    VECTOR_FREE(&profile->notes);
    free(profile);
}

static bool is_full(const ProfileTables *tables)
{
    return tables->memory_limit &&
           tables->store->strings.memory + interner_memory(&tables->store->functions) +
                   interner_memory(&tables->store->frames) + interner_memory(&tables->store->stacks) +
                   interner_memory(&tables->sample_keys) + tables->counts.capacity * sizeof(uint64_t) >
               tables->memory_limit;
}

void profile_limit_memory(Profile *profile, size_t bytes)
{
    ProfileTables *tables = profile->tables;
    tables->memory_limit = 0;
    tables->overflow_name = profile_add_string(profile, OVERFLOW_NAME);
    tables->overflow_function = profile_add_function(
        profile, &(Function){.name = tables->overflow_name, .language = LANGUAGE_MARKER});
    tables->overflow_frame =
        profile_add_frame(profile, &(Frame){.function = tables->overflow_function, .readings = READING_ALL});
    tables->memory_limit = bytes;
}

static StackId overflow_stack(ProfileTables *tables)
{
    return interner_add(&tables->store->stacks, &tables->overflow_frame, sizeof tables->overflow_frame);
}

/* NO_ID for new bytes once the profile is full. */
static uint32_t add_if_room(ProfileTables *tables, Interner *interner, const void *bytes, size_t size)
{
    if (!is_full(tables))
        return interner_add(interner, bytes, size);
    uint32_t id = NO_ID;
    return interner_find(interner, bytes, size, &id) ? id : NO_ID;
}

StringId profile_add_string(Profile *profile, const char *text)
{
    ProfileTables *tables = profile->tables;
    if (!text)
        return 0;
    if (is_full(tables) && strings_find(&tables->store->strings, text) == NO_ID)
        return tables->overflow_name;
    return strings_add(&tables->store->strings, text);
}

FunctionId profile_add_function(Profile *profile, const Function *function)
{
    ProfileTables *tables = profile->tables;
    FunctionId id = add_if_room(tables, &tables->store->functions, function, sizeof *function);
    return id == NO_ID ? tables->overflow_function : id;
}

FrameId profile_add_frame(Profile *profile, const Frame *frame)
{
    ProfileTables *tables = profile->tables;
    FrameId id = add_if_room(tables, &tables->store->frames, frame, sizeof *frame);
    return id == NO_ID ? tables->overflow_frame : id;
}

StackId profile_add_stack(Profile *profile, const FrameId *frames, size_t depth)
{
    ProfileTables *tables = profile->tables;
    StackId id = add_if_room(tables, &tables->store->stacks, frames, depth * sizeof *frames);
    return id == NO_ID ? overflow_stack(tables) : id;
}

static const char *const link_names[] = {[LINK_BLOCKED_BY] = "[blocked by]", [LINK_WOKEN_BY] = "[woken by]"};

FrameId profile_add_marker(Profile *profile, const char *name)
{
    Function marker = {.name = profile_add_string(profile, name), .language = LANGUAGE_MARKER};
    return profile_add_frame(
        profile, &(Frame){.function = profile_add_function(profile, &marker), .readings = READING_ALL});
}

FrameId profile_add_link(Profile *profile, LinkKind kind)
{
    return profile_add_marker(profile, link_names[kind]);
}

LinkKind profile_link_of(const Profile *profile, FrameId frame)
{
    const Function *function = profile_function(profile, profile_frame(profile, frame)->function);
    for (LinkKind kind = LINK_BLOCKED_BY; function->language == LANGUAGE_MARKER && kind <= LINK_WOKEN_BY;
         kind++)
        if (!strcmp(profile_string(profile, function->name), link_names[kind]))
            return kind;
    return LINK_NONE;
}

void profile_add_deadlock(Profile *profile, const DeadlockMember *members, size_t count)
{
    enum { MOST_DEADLOCKS = 100 };
    size_t cycles = 0;
    for (size_t i = 0; i < profile->deadlocked.count; i += profile->deadlocked.items[i].length)
        cycles++;
    for (size_t i = 0; cycles < MOST_DEADLOCKS && i < count; i++) {
        VECTOR_PUSH(&profile->deadlocked, members[i]);
        profile->deadlocked.items[profile->deadlocked.count - 1].length = (uint32_t)count;
    }
}

static uint32_t take_vacancy(Turnover *turnover, size_t otherwise)
{
    return turnover->vacant.count ? turnover->vacant.items[--turnover->vacant.count] : (uint32_t)otherwise;
}

ProcessId profile_add_process(Profile *profile, int32_t pid, const char *name, const char *command)
{
    ProcessId id = take_vacancy(&profile->tables->processes, profile->processes.count);
    if (id == profile->processes.count)
        VECTOR_PUSH(&profile->processes, (Process){0});
    profile->processes.items[id] = (Process){.pid = pid, .serial = ++profile->tables->last_serial};
    profile_rename_process(profile, id, name, command);
    return id;
}

ThreadId profile_add_thread(Profile *profile, ProcessId process, int32_t tid, const char *name)
{
    ThreadId id = take_vacancy(&profile->tables->threads, profile->threads.count);
    if (id == profile->threads.count)
        VECTOR_PUSH(&profile->threads, (Thread){0});
    profile->threads.items[id] =
        (Thread){.process = process, .tid = tid, .latest = NO_ID, .serial = ++profile->tables->last_serial};
    profile_rename_thread(profile, id, name);
    return id;
}

static void replace_name(Profile *profile, StringId *name, const char *text)
{
    StringId old = *name;
    *name = strings_acquire(&profile->tables->store->strings, text ? text : "");
    strings_release(&profile->tables->store->strings, old);
}

void profile_rename_process(Profile *profile, ProcessId id, const char *name, const char *command)
{
    replace_name(profile, &profile->processes.items[id].name, name);
    replace_name(profile, &profile->processes.items[id].command, command);
}

void profile_rename_thread(Profile *profile, ThreadId id, const char *name)
{
    replace_name(profile, &profile->threads.items[id].name, name);
}

SampleId tables_add_key(ProfileTables *tables, const SampleKey *key)
{
    SampleId id = interner_add(&tables->sample_keys, key, sizeof *key);
    tables->blamed += id == tables->counts.count && key->blame;
    if (id == tables->counts.count)
        VECTOR_PUSH(&tables->counts, 0);
    return id;
}

static SampleId sample_for(Profile *profile, const SampleKey *key)
{
    ProfileTables *tables = profile->tables;
    SampleId id = profile->threads.items[key->thread].latest;
    if (id != NO_ID && !memcmp(interner_bytes(&tables->sample_keys, id), key, sizeof *key))
        return id;
    if (!is_full(tables) || interner_find(&tables->sample_keys, key, sizeof *key, &id))
        return tables_add_key(tables, key);
    SampleKey spilled = {.stack = overflow_stack(tables),
                         .thread = key->thread,
                         .state = key->state,
                         .gil = key->gil,
                         .cpu = key->cpu};
    return tables_add_key(tables, &spilled);
}

void profile_add_samples(Profile *profile, const SampleKey *key, uint64_t count)
{
    SampleId id = sample_for(profile, key);
    profile->tables->counts.items[id] += count;
    profile->threads.items[key->thread].latest = id;
}

void profile_add_run(Profile *profile, const SampleKey *key, uint64_t tick, uint64_t count)
{
    profile_add_samples(profile, key, count);
    timeline_add(&profile->timeline, key->thread, tick, count, profile->threads.items[key->thread].latest);
}

static int compare_lengths(const void *left_stall, const void *right_stall)
{
    const TimeSpan *left = &((const Stall *)left_stall)->time, *right = &((const Stall *)right_stall)->time;
    return (left->end - left->start < right->end - right->start) -
           (left->end - left->start > right->end - right->start);
}

void profile_add_stall(Profile *profile, const Stall *stall)
{
    enum { MOST_STALLS = 10000 };
    if (profile->stalls.count >= MOST_STALLS) {
        qsort(profile->stalls.items, profile->stalls.count, sizeof *stall, compare_lengths);
        profile->stalls.count = MOST_STALLS / 2;
        profile_add_note(profile, "There were over 10000 stalls, so the shorter ones are left out.");
    }
    VECTOR_PUSH(&profile->stalls, *stall);
}

void profile_move_start(Profile *profile, int64_t time)
{
    timeline_shift(&profile->timeline, -time);
    VECTOR_FOR_EACH (stall, &profile->stalls)
        stall->time = (TimeSpan){stall->time.start - time, stall->time.end - time};
    if (__builtin_add_overflow(profile->run.start_time, profile->run.start_time ? time : 0,
                               &profile->run.start_time))
        profile->run.start_time = 0;
}

bool profile_was_sampled(const Profile *profile)
{
    VECTOR_FOR_EACH (count, &profile->tables->counts)
        if (*count)
            return true;
    return profile->forgot_samples;
}

void profile_reset(Profile *profile)
{
    profile->forgot_samples = profile_was_sampled(profile);
    VECTOR_FOR_EACH (count, &profile->tables->counts)
        *count = 0;
    profile->stalls.count = 0;
    timeline_clear(&profile->timeline);
    profile_move_start(profile, timeline_extent(&profile->timeline).start);
    VECTOR_FOR_EACH (process, &profile->processes) {
        process->ticks = process->gil.ticks = process->gil.held_ticks = process->gil.handovers = 0;
        process->cpus = (CpuFacts){.allowed = process->cpus.allowed, .quota = process->cpus.quota};
    }
    VECTOR_FOR_EACH (call, &profile->calls)
        call->calls = 0;
    RunFacts *run = &profile->run;
    run->ticks = run->missed_ticks = run->skipped_ticks = run->lost_records = 0;
    run->duration = 0;
    if (run->suspended > 0)
        run->suspended = 0;
}

double profile_sample_seconds(const Profile *profile)
{
    const RunFacts *run = &profile->run;
    if (run->frequency <= 0)
        return 0;
    return (run->ticks ? 1 + (double)run->missed_ticks / (double)run->ticks : 1) / run->frequency;
}

bool *profile_sampled_threads(const Profile *profile)
{
    bool *sampled = xcalloc(profile->threads.count, sizeof *sampled);
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        ThreadId thread = profile_sample(profile, id, &count)->thread;
        sampled[thread] |= count > 0;
    }
    return sampled;
}

bool profile_has_tasks(const Profile *profile)
{
    VECTOR_FOR_EACH (thread, &profile->threads)
        if (thread->is_task && thread->serial)
            return true;
    return false;
}

uint64_t profile_overflow(const Profile *profile)
{
    StringId name = strings_find(&profile->tables->store->strings, OVERFLOW_NAME);
    uint64_t overflow = 0;
    for (SampleId id = 0; name != NO_ID && id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        size_t depth = 0;
        const FrameId *frames = profile_stack(profile, profile_sample(profile, id, &count)->stack, &depth);
        if (depth == 1 &&
            profile_function(profile, profile_frame(profile, frames[0])->function)->name == name)
            overflow += count;
    }
    return overflow;
}

const char *profile_string(const Profile *profile, StringId id)
{
    const char *text = profile->tables->store->strings.entries.items[id].text;
    return text ? text : "";
}

const Function *profile_function(const Profile *profile, FunctionId id)
{
    return interner_bytes(&profile->tables->store->functions, id);
}

const Frame *profile_frame(const Profile *profile, FrameId id)
{
    return interner_bytes(&profile->tables->store->frames, id);
}

const FrameId *profile_stack(const Profile *profile, StackId id, size_t *depth)
{
    *depth = interner_size(&profile->tables->store->stacks, id) / sizeof(FrameId);
    return interner_bytes(&profile->tables->store->stacks, id);
}

const SampleKey *profile_sample(const Profile *profile, SampleId id, uint64_t *count)
{
    if (count)
        *count = profile->tables->counts.items[id];
    return interner_bytes(&profile->tables->sample_keys, id);
}

size_t profile_sample_count(const Profile *profile)
{
    return profile->tables->counts.count;
}

uint64_t profile_numbering(const Profile *profile)
{
    return profile->tables->numbering;
}

size_t profile_blamed_count(const Profile *profile)
{
    return profile->tables->blamed;
}

size_t profile_string_count(const Profile *profile)
{
    return profile->tables->store->strings.entries.count;
}

size_t profile_function_count(const Profile *profile)
{
    return profile->tables->store->functions.entries.count;
}

size_t profile_frame_count(const Profile *profile)
{
    return profile->tables->store->frames.entries.count;
}

size_t profile_stack_count(const Profile *profile)
{
    return profile->tables->store->stacks.entries.count;
}
