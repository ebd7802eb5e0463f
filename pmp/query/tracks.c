#include "query/tracks.h"

#include "query/shape.h"
#include "query/threads.h"

static int64_t start_of(const Profile *profile, ThreadId id)
{
    RunCursor cursor = timeline_runs(&profile->timeline, id, (TickSpan){0, UINT64_MAX});
    Run run;
    return run_cursor_next(&cursor, &run) ? clock_time_of_run(cursor.clock, run).start : 0;
}

static void join(const Profile *profile, Track *track, const ThreadRow *row)
{
    size_t at = track->ids.count;
    VECTOR_PUSH(&track->ids, row->id);
    for (; at && start_of(profile, track->ids.items[at - 1]) > start_of(profile, row->id); at--)
        track->ids.items[at] = track->ids.items[at - 1];
    track->ids.items[at] = row->id;
    if (at + 1 == track->ids.count) {
        track->thread = row->thread;
        track->process = row->process;
    }
    track->samples += row->tally.count;
    track->idle += row->idle;
}

Tracks tracks_list(const Query *query)
{
    ThreadRows rows = {0};
    threads_list(query, &rows);
    Tracks tracks = {0};
    Map places = {0};
    VECTOR_FOR_EACH (row, &rows) {
        Key identity =
            row->thread.tid && row->process.birth
                ? key_extend(key_extend(row->process.birth, (Key)row->process.pid), (Key)row->thread.tid)
                : key_extend(0, row->thread.serial);
        uint64_t *place = map_insert(&places, identity);
        if (!*place || *place > tracks.count) {
            VECTOR_PUSH(&tracks, (Track){0});
            *place = tracks.count;
        }
        join(query->profile, &tracks.items[*place - 1], row);
    }
    map_deinit(&places);
    VECTOR_FREE(&rows);
    return tracks;
}

void tracks_deinit(Tracks *tracks)
{
    VECTOR_FOR_EACH (track, tracks)
        VECTOR_FREE(&track->ids);
    VECTOR_FREE(tracks);
}

bool tracks_sample_is_idle(const Query *query, SampleId id)
{
    return shape_wait_class(&query->cache->sides[PROFILE_SIDE], id) == WAIT_IDLE;
}
