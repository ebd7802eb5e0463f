/* The recent past, as the gains of each sample between marks of time. */
#include <string.h>

#include "base/alloc.h"
#include "profile/profile.h"
#include "profile/tables.h"

/* Bounds the number of slices however often time is marked. */
#define SHORTEST_SLICE (100 * MILLISECOND)

static void drop_old_slices(ProfileTables *tables, int64_t now)
{
    size_t old = 0;
    while (tables->slices.items[old].end <= now - LONGEST_WINDOW)
        free(tables->slices.items[old++].gains.items);
    tables->slices.count -= old;
    memmove(tables->slices.items, tables->slices.items + old, tables->slices.count * sizeof(Slice));
}

void profile_mark_time(Profile *profile)
{
    ProfileTables *tables = profile->tables;
    Slice slice = {.end = profile->run.duration};
    if (tables->slices.count) {
        slice.start = tables->slices.items[tables->slices.count - 1].end;
        if (slice.end - slice.start < SHORTEST_SLICE)
            return;
    } else {
        for (SampleId id = 0; id < tables->counts.count; id++)
            VECTOR_PUSH(&tables->unmarked, id);
    }
    VECTOR_RESERVE(&slice.gains, tables->unmarked.count);
    VECTOR_FOR_EACH (id, &tables->unmarked) {
        SampleCount *sample = &tables->counts.items[*id];
        if (sample->count > sample->marked)
            VECTOR_PUSH(&slice.gains, (Gain){*id, (uint32_t)(sample->count - sample->marked)});
        sample->marked = sample->count;
    }
    tables->unmarked.count = 0;
    VECTOR_PUSH(&tables->slices, slice);
    drop_old_slices(tables, slice.end);
}

void tables_drop_slices(ProfileTables *tables)
{
    VECTOR_FOR_EACH (slice, &tables->slices)
        VECTOR_FREE(&slice->gains);
    VECTOR_FREE(&tables->slices);
    VECTOR_FREE(&tables->unmarked);
}

static bool is_recent(const ProfileTables *tables, const Slice *slice, int64_t window)
{
    return slice->start + (slice->end - slice->start) / 2 >=
           tables->slices.items[tables->slices.count - 1].end - window;
}

int64_t tables_recent_time(const ProfileTables *tables, int64_t window)
{
    int64_t time = 0;
    VECTOR_FOR_EACH (slice, &tables->slices)
        time += is_recent(tables, slice, window) ? slice->end - slice->start : 0;
    return time;
}

uint64_t *tables_recent_counts(const ProfileTables *tables, int64_t window)
{
    uint64_t *counts = xcalloc(tables->counts.count, sizeof *counts);
    VECTOR_FOR_EACH (slice, &tables->slices)
        if (is_recent(tables, slice, window))
            VECTOR_FOR_EACH (gain, &slice->gains)
                counts[gain->sample] += gain->count;
    return counts;
}
