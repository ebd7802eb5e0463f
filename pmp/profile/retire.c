/* Keeps a profile's size flat while threads and processes come and go, by merging those long gone. */
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "profile/profile.h"
#include "profile/tables.h"

enum {
    KEPT_RETIRED = 1000, /* the latest stay apart; merging starts at twice as many */
    EXACT_GROUPS = 500,  /* past these, numbers in names are ignored: "Thread-*" */
    MOST_GROUPS = 1000,  /* past these, names are */
};

/* A process's threads and its tasks have groups of their own. */
static uint64_t owner_of(ProcessId process, bool is_task)
{
    return (uint64_t)process << 1 | is_task;
}

static uint64_t group_key(uint64_t owner, const char *name)
{
    return hash_text(name) + hash_number(owner);
}

/* The name of the group to join, for the caller to free. */
static char *group_name(const Map *groups, uint64_t owner, const char *name, bool is_numbered)
{
    if ((groups->count < EXACT_GROUPS && !is_numbered) || map_find(groups, group_key(owner, name)))
        return xstrdup(name);
    size_t size = strlen(name) + 1;
    char *general = xmalloc(size);
    text_without_numbers(name, general, size);
    if (groups->count < MOST_GROUPS || map_find(groups, group_key(owner, general)))
        return general;
    free(general);
    return xstrdup("[others]");
}

static ProcessId merge_process(Profile *profile, ProcessId id)
{
    Map *groups = &profile->tables->processes.groups;
    char *name = group_name(groups, 0, profile_string(profile, profile->processes.items[id].name), false);
    uint64_t *slot = map_insert(groups, group_key(0, name));
    if (!*slot)
        *slot = profile_add_process(profile, 0, name, "") + 1;
    free(name);
    Process *group = &profile->processes.items[*slot - 1];
    const Process *process = &profile->processes.items[id];
    group->ticks += process->ticks;
    if (process->cpus.time >= group->cpus.time && process->cpus.allowed)
        group->cpus = process->cpus;
    if (process->gil.kind > group->gil.kind)
        group->gil.kind = process->gil.kind;
    if (process->gil.ticks)
        group->gil.counts_handovers =
            process->gil.counts_handovers && (group->gil.counts_handovers || !group->gil.ticks);
    group->gil.ticks += process->gil.ticks;
    group->gil.held_ticks += process->gil.held_ticks;
    group->gil.handovers += process->gil.handovers;
    return (ProcessId)(*slot - 1);
}

static ThreadId merge_thread(Profile *profile, ThreadId id, ProcessId owner)
{
    Map *groups = &profile->tables->threads.groups;
    StringId own = profile->threads.items[id].name;
    bool is_task = profile->threads.items[id].is_task;
    /* Most threads have their process's name, and that is only one group for each. */
    char *name = own == profile->processes.items[owner].name
                     ? xstrdup(profile_string(profile, own))
                     : group_name(groups, owner_of(owner, is_task), profile_string(profile, own), is_task);
    uint64_t *slot = map_insert(groups, group_key(owner_of(owner, is_task), name));
    if (!*slot)
        *slot = profile_add_thread(profile, owner, 0, name) + 1;
    free(name);
    profile->threads.items[*slot - 1].exited = true;
    profile->threads.items[*slot - 1].is_task = is_task;
    return (ThreadId)(*slot - 1);
}

/* Moves each sample to its thread's heir, in a table without the old keys. */
static void move_samples(Profile *profile, const Map *heirs)
{
    ProfileTables *tables = profile->tables;
    Interner old_keys = tables->sample_keys;
    uint64_t *old_counts = tables->counts.items;
    SampleId *renumbered = xcalloc(old_keys.entries.count, sizeof *renumbered);
    tables->sample_keys = (Interner){0};
    tables->blamed = 0;
    memset(&tables->counts, 0, sizeof tables->counts);
    for (SampleId old = 0; old < old_keys.entries.count; old++) {
        SampleKey key = *(const SampleKey *)interner_bytes(&old_keys, old);
        const uint64_t *heir = map_find(heirs, key.thread);
        if (heir) {
            key.thread = (ThreadId)*heir;
            profile->threads.items[key.thread].latest = old;
        }
        SampleId id = renumbered[old] = tables_add_key(tables, &key);
        tables->counts.items[id] += old_counts[old];
    }
    VECTOR_FOR_EACH (thread, &profile->threads)
        if (thread->latest != NO_ID)
            thread->latest = renumbered[thread->latest];
    VECTOR_FOR_EACH (lane, &profile->timeline.lanes)
        VECTOR_FOR_EACH (run, &lane->runs)
            run->sample = renumbered[run->sample];
    tables->numbering++;
    free(renumbered);
    free(old_counts);
    interner_deinit(&old_keys);
}

/* Earliest first, so that most runs go to the end of their heir's lane. */
static void move_history(Profile *profile, const Map *heirs)
{
    VECTOR_FOR_EACH (id, &profile->tables->threads.retired)
        if (map_find(heirs, *id))
            timeline_move_lane(&profile->timeline, *id, (ThreadId)*map_find(heirs, *id));
    for (size_t i = 0; i < heirs->capacity; i++)
        if (heirs->slots[i].used)
            timeline_move_lane(&profile->timeline, (ThreadId)heirs->slots[i].key,
                               (ThreadId)heirs->slots[i].value);
    VECTOR_FOR_EACH (stall, &profile->stalls)
        if (map_find(heirs, stall->key.thread))
            stall->key.thread = (ThreadId)*map_find(heirs, stall->key.thread);
}

static void vacate_thread(Profile *profile, ThreadId id)
{
    Thread *thread = &profile->threads.items[id];
    Map *groups = &profile->tables->threads.groups;
    uint64_t key =
        group_key(owner_of(thread->process, thread->is_task), profile_string(profile, thread->name));
    const uint64_t *group = map_find(groups, key);
    if (group && *group == id + 1)
        map_remove(groups, key);
    profile_rename_thread(profile, id, "");
    *thread = (Thread){.latest = NO_ID, .exited = true};
    VECTOR_PUSH(&profile->tables->threads.vacant, id);
}

static void vacate_process(Profile *profile, ProcessId id)
{
    profile_rename_process(profile, id, "", "");
    profile->processes.items[id] = (Process){0};
    VECTOR_PUSH(&profile->tables->processes.vacant, id);
}

/* Vacates the ids that have heirs, and takes them off the list of the retired. */
static void vacate_merged(Profile *profile, Ids *retired, const Map *heirs,
                          void (*vacate)(Profile *, uint32_t))
{
    for (size_t i = 0; i < heirs->capacity; i++)
        if (heirs->slots[i].used)
            vacate(profile, (uint32_t)heirs->slots[i].key);
    size_t kept = 0;
    VECTOR_FOR_EACH (id, retired)
        if (!map_find(heirs, *id))
            retired->items[kept++] = *id;
    retired->count = kept;
}

static void merge_earliest(Profile *profile)
{
    Ids *threads = &profile->tables->threads.retired, *processes = &profile->tables->processes.retired;
    if (threads->count < 2 * KEPT_RETIRED && processes->count < 2 * KEPT_RETIRED)
        return;
    Map process_heirs = {0}, thread_heirs = {0};
    for (size_t i = 0; i + KEPT_RETIRED < processes->count; i++)
        *map_insert(&process_heirs, processes->items[i]) = merge_process(profile, processes->items[i]);
    for (ThreadId id = 0; id < profile->threads.count; id++) {
        const uint64_t *owner = map_find(&process_heirs, profile->threads.items[id].process);
        if (owner && profile->threads.items[id].serial)
            *map_insert(&thread_heirs, id) = merge_thread(profile, id, (ProcessId)*owner);
    }
    for (size_t i = 0; i + KEPT_RETIRED < threads->count; i++) {
        ThreadId id = threads->items[i];
        if (!map_find(&thread_heirs, id))
            *map_insert(&thread_heirs, id) = merge_thread(profile, id, profile->threads.items[id].process);
    }
    move_samples(profile, &thread_heirs);
    if (timeline_exists(&profile->timeline))
        move_history(profile, &thread_heirs);
    vacate_merged(profile, threads, &thread_heirs, vacate_thread);
    vacate_merged(profile, processes, &process_heirs, vacate_process);
    map_deinit(&thread_heirs);
    map_deinit(&process_heirs);
}

void profile_retire_thread(Profile *profile, ThreadId id)
{
    profile->threads.items[id].exited = true;
    VECTOR_PUSH(&profile->tables->threads.retired, id);
    merge_earliest(profile);
}

void profile_retire_process(Profile *profile, ProcessId id)
{
    VECTOR_FOR_EACH (thread, &profile->threads)
        thread->exited |= thread->process == id;
    VECTOR_PUSH(&profile->tables->processes.retired, id);
    merge_earliest(profile);
}
