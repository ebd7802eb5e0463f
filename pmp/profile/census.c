#include "profile/census.h"

#include "base/alloc.h"
#include "base/hash.h"

static uint64_t identity_of(const Process *process)
{
    return hash_number(process->birth + hash_number((uint64_t)process->pid));
}

static bool is_known(const Process *process)
{
    return process->serial && (process->name || process->pid);
}

/* What the entries of one pid say. */
enum { SEEN_BORN = 1, SEEN_UNBORN = 2 };

static void count_with_pids(const Profile *profile, const bool *counted, Census *census)
{
    Map identities = {0}, pids = {0};
    size_t only_unborn = 0;
    for (ProcessId id = 0; id < profile->processes.count; id++) {
        const Process *process = &profile->processes.items[id];
        if (!counted[id] || !process->pid)
            continue;
        uint64_t *seen = map_insert(&pids, (uint64_t)process->pid);
        only_unborn -= *seen == SEEN_UNBORN;
        census->maybe_more |= *seen & SEEN_UNBORN || (*seen && !process->birth);
        *seen |= process->birth ? SEEN_BORN : SEEN_UNBORN;
        only_unborn += *seen == SEEN_UNBORN;
        if (process->birth)
            map_insert(&identities, identity_of(process));
    }
    census->processes = identities.count + only_unborn;
    map_deinit(&identities);
    map_deinit(&pids);
}

/* An entry without a pid stands for any number of its name, which may be those with one. */
static void count_without_pids(const Profile *profile, const bool *counted, Census *census)
{
    Map names = {0};
    for (ProcessId id = 0; id < profile->processes.count; id++)
        if (counted[id] && profile->processes.items[id].pid)
            map_insert(&names, profile->processes.items[id].name);
    size_t with_pids = names.count;
    for (ProcessId id = 0; id < profile->processes.count; id++) {
        const Process *process = &profile->processes.items[id];
        if (counted[id] && !process->pid && is_known(process)) {
            map_insert(&names, process->name);
            census->maybe_more = true;
        }
    }
    census->processes += names.count - with_pids;
    map_deinit(&names);
}

Census census_of(const Profile *profile, const bool *counted)
{
    Census census = {0};
    count_with_pids(profile, counted, &census);
    count_without_pids(profile, counted, &census);
    return census;
}

ProcessId *census_last_entries(const Profile *profile)
{
    const Process *all = profile->processes.items;
    ProcessId *last = xcalloc(profile->processes.count, sizeof *last);
    Map latest = {0}; /* by identity: a ProcessId + 1 */
    for (ProcessId id = 0; id < profile->processes.count; id++) {
        uint64_t *entry = map_insert(&latest, identity_of(&all[id]));
        if (!*entry || all[id].serial > all[*entry - 1].serial)
            *entry = id + 1;
    }
    for (ProcessId id = 0; id < profile->processes.count; id++)
        last[id] =
            all[id].pid && all[id].birth ? (ProcessId)*map_insert(&latest, identity_of(&all[id])) - 1 : id;
    map_deinit(&latest);
    return last;
}

/* Merging those that exited reuses their places, and then the one watched for longest is the best guess. */
static const Process *first_process(const Profile *profile, const bool *counted)
{
    const Process *first = NULL, *longest = NULL;
    bool reordered = false;
    for (ProcessId id = 0; id < profile->processes.count; id++) {
        const Process *process = &profile->processes.items[id];
        if (!counted[id])
            continue;
        first = first ? first : process;
        reordered |= !process->pid;
        if (process->pid && (!longest || process->ticks > longest->ticks))
            longest = process;
    }
    return reordered && longest ? longest : first;
}

static void choose_name(const Profile *profile, const bool *counted, const uint64_t *samples, Census *census)
{
    const Process *all = profile->processes.items, *first = first_process(profile, counted);
    if (!first)
        return;
    for (ProcessId id = 0; first->pid && id < profile->processes.count; id++)
        if (counted[id] && identity_of(&all[id]) == identity_of(first) && samples[id] >= samples[first - all])
            first = &all[id];
    census->first = first;
    census->name = first->name ? profile_string(profile, first->name) : "process";
    census->one_name = true;
    for (ProcessId id = 0; id < profile->processes.count; id++)
        census->one_name &= !counted[id] || all[id].name == first->name;
}

/* Within one entry of a process, an id that comes twice was reused. */
static void count_threads(const Profile *profile, const uint64_t *samples, Census *census)
{
    Map owners = {0}; /* by identity and tid: the first ProcessId that had it, + 1 */
    for (ThreadId id = 0; id < profile->threads.count; id++) {
        const Thread *thread = &profile->threads.items[id];
        census->more_threads |= samples[id] && !thread->tid && (thread->exited || !thread->is_task);
        if (!samples[id] || !thread->tid)
            continue;
        uint64_t *owner = map_insert(&owners, identity_of(&profile->processes.items[thread->process]) +
                                                  (uint64_t)thread->tid);
        if (!*owner)
            *owner = thread->process + 1;
        census->threads += *owner == thread->process + 1;
    }
    map_deinit(&owners);
}

Census census_take(const Profile *profile, bool of_tasks)
{
    uint64_t *by_thread = xcalloc(profile->threads.count, sizeof *by_thread);
    uint64_t *by_process = xcalloc(profile->processes.count, sizeof *by_process);
    bool any = false;
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        uint64_t count = 0;
        ThreadId thread = profile_sample(profile, id, &count)->thread;
        by_thread[thread] += profile->threads.items[thread].is_task == of_tasks ? count : 0;
        by_process[profile->threads.items[thread].process] += count;
        any |= count > 0;
    }
    bool *counted = xcalloc(profile->processes.count, sizeof *counted);
    for (ProcessId id = 0; id < profile->processes.count; id++)
        counted[id] = is_known(&profile->processes.items[id]) && (by_process[id] || !any);
    Census census = census_of(profile, counted);
    choose_name(profile, counted, by_process, &census);
    count_threads(profile, by_thread, &census);
    free(counted);
    free(by_process);
    free(by_thread);
    return census;
}
