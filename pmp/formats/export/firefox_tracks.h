/* The threads that a Firefox profile has: their order, their numbers and names, and which are shown first. */
#pragma once

#include <jansson.h>

#include "formats/export/firefox_rows.h"
#include "query/stalls.h"

typedef struct {
    const Track *track;
    VECTOR(const StallRow *) stalls; /* the selected ones, earliest first */
    int64_t start;                   /* of its first run */
    uint64_t busy;                   /* selected samples on a CPU */
    uint32_t pid, tid;               /* no other process, and no other thread, has it */
    bool is_main;
    char *name, *process_name;
} ViewerTrack;

typedef struct {
    VECTOR(ViewerTrack) shown; /* those with a selected sample or stall */
    Tracks all;
    StallRows stalls;
} ViewerTracks;

/* The query is the plan's. */
ViewerTracks viewer_tracks_list(Query *query, const RowPlan *plan);
void viewer_tracks_deinit(ViewerTracks *tracks);

/* The positions of up to `most` tracks: those with stalls, then the busiest. */
json_t *viewer_tracks_foremost(const ViewerTracks *tracks, size_t most);
