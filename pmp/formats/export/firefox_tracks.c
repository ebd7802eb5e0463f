#include "formats/export/firefox_tracks.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "query/order.h"

/* Linux's ids end at 2^22. */
enum { FIRST_SPARE_ID = 10000000 };

/* The viewer loses a process that shares its pid, and Perfetto merges threads that share a tid. So an id that
 * was reused, and the 0 of those that were merged, give way to a spare one. */
typedef struct {
    Map taken;
    uint32_t spares;
} IdPool;

static uint32_t take_id(IdPool *pool, int32_t wanted)
{
    if (wanted <= 0 || wanted >= FIRST_SPARE_ID || map_find(&pool->taken, (uint64_t)wanted))
        return FIRST_SPARE_ID + pool->spares++;
    map_insert(&pool->taken, (uint64_t)wanted);
    return (uint32_t)wanted;
}

/* It says what a spare id stands for. */
static char *name_with_id(const char *name, const char *kind, int32_t real, uint32_t given)
{
    name = *name ? name : "[unnamed]";
    if (!real)
        return xasprintf("%s (exited, merged)", name);
    return (uint32_t)real == given ? xstrdup(name) : xasprintf("%s (%s %" PRId32 ")", name, kind, real);
}

/* Equal for the entries that one process has in several merged pieces, or after an exec. */
static uint64_t identity_of(const Profile *profile, const Process *process)
{
    if (!process->pid)
        return hash_text(profile_string(profile, process->name));
    return hash_number(hash_number(process->birth ? process->birth : process->serial) +
                       (uint32_t)process->pid);
}

static void name_tracks(const Profile *profile, ViewerTracks *tracks)
{
    IdPool pids = {0}, tids = {0};
    Map processes = {0}, has_main = {0};
    VECTOR_FOR_EACH (shown, &tracks->shown) {
        const Process *process = &shown->track->process;
        const Thread *thread = &shown->track->thread;
        uint64_t *pid = map_insert(&processes, identity_of(profile, process));
        if (!*pid)
            *pid = take_id(&pids, process->pid);
        shown->pid = (uint32_t)*pid;
        shown->tid = take_id(&tids, thread->tid);
        shown->is_main = thread->tid && thread->tid == process->pid && !thread->is_task &&
                         !map_find(&has_main, shown->pid);
        if (shown->is_main)
            map_insert(&has_main, shown->pid);
        const char *name = profile_string(profile, thread->name);
        shown->name = thread->is_task && (thread->tid || !thread->exited)
                          ? xstrdup(name)
                          : name_with_id(name, "tid", thread->tid, shown->tid);
        shown->process_name =
            name_with_id(profile_string(profile, process->name), "pid", process->pid, shown->pid);
    }
    map_deinit(&pids.taken);
    map_deinit(&tids.taken);
    map_deinit(&processes);
    map_deinit(&has_main);
}

/* Unlike the order of tracks_list, this one is the same however merged files were listed. */
static int compare_tracks(const void *left_track, const void *right_track, void *profile)
{
    const ViewerTrack *mine = left_track, *theirs = right_track;
    const Track *left = mine->track, *right = theirs->track;
    const int orders[] = {
        ORDER_OF((uint32_t)left->process.pid - 1, (uint32_t)right->process.pid - 1),
        ORDER_OF((uint32_t)left->thread.tid - 1, (uint32_t)right->thread.tid - 1),
        strcmp(profile_string(profile, left->process.name), profile_string(profile, right->process.name)),
        strcmp(profile_string(profile, left->thread.name), profile_string(profile, right->thread.name)),
        ORDER_OF(mine->start, theirs->start),
        ORDER_OF(left->samples, right->samples),
        ORDER_OF(left->process.birth, right->process.birth),
    };
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return ORDER_OF(left, right);
}

static int64_t start_of(const Query *query, const Track *track)
{
    RunCursor cursor = timeline_runs_in(&query->profile->timeline, track->ids.items[0], &query->window);
    Run run;
    return run_cursor_next(&cursor, &run) ? clock_time_of_run(cursor.clock, run).start : 0;
}

ViewerTracks viewer_tracks_list(Query *query, const RowPlan *plan)
{
    const Profile *profile = query->profile;
    ViewerTracks tracks = {.all = tracks_list(query)};
    tracks.stalls = stalls_list(query);
    ViewerTrack *each = xcalloc(tracks.all.count, sizeof *each);
    ViewerTrack **by_thread = (ViewerTrack **)xcalloc(profile->threads.count, sizeof(ViewerTrack *));
    for (size_t i = 0; i < tracks.all.count; i++) {
        each[i] =
            (ViewerTrack){.track = &tracks.all.items[i], .start = start_of(query, &tracks.all.items[i])};
        VECTOR_FOR_EACH (thread, &each[i].track->ids)
            by_thread[*thread] = &each[i];
    }
    VECTOR_FOR_EACH (row, &tracks.stalls)
        if (row->is_selected && by_thread[row->stall.key.thread])
            VECTOR_PUSH(&by_thread[row->stall.key.thread]->stalls, row);
    for (SampleId id = 0; id < profile_sample_count(profile); id++) {
        const SampleKey *key = profile_sample(profile, id, NULL);
        if (key_uses_cpu(key) && by_thread[key->thread])
            by_thread[key->thread]->busy += plan->samples[id].count;
    }
    for (size_t i = 0; i < tracks.all.count; i++)
        if (tracks.all.items[i].samples || each[i].stalls.count)
            VECTOR_PUSH(&tracks.shown, each[i]);
    free((void *)by_thread);
    free(each);
    if (tracks.shown.count)
        qsort_r(tracks.shown.items, tracks.shown.count, sizeof(ViewerTrack), compare_tracks, (void *)profile);
    name_tracks(profile, &tracks);
    return tracks;
}

void viewer_tracks_deinit(ViewerTracks *tracks)
{
    VECTOR_FOR_EACH (shown, &tracks->shown) {
        free((void *)shown->stalls.items);
        free(shown->name);
        free(shown->process_name);
    }
    VECTOR_FREE(&tracks->shown);
    tracks_deinit(&tracks->all);
    VECTOR_FREE(&tracks->stalls);
}

json_t *viewer_tracks_foremost(const ViewerTracks *tracks, size_t most)
{
    Ranks ranks = {0};
    for (uint32_t i = 0; i < tracks->shown.count; i++) {
        const ViewerTrack *shown = &tracks->shown.items[i];
        uint64_t first = shown->busy + (shown->stalls.count ? UINT64_C(1) << 63 : 0);
        VECTOR_PUSH(&ranks, (Rank){first, shown->track->samples - shown->track->idle, i, i});
    }
    order_ranks(&ranks);
    json_t *positions = json_array();
    for (size_t i = 0; i < ranks.count && i < most; i++)
        json_array_append_new(positions, json_integer(ranks.items[i].row));
    VECTOR_FREE(&ranks);
    return positions;
}
