/* The markers of one thread of a Firefox profile: stalls, long waits, gaps and the coarse part. */
#pragma once

#include "formats/export/firefox_tables.h"
#include "formats/export/firefox_tracks.h"

/* For `meta.markerSchema`. */
json_t *markers_describe_kinds(void);

/* As a member of the thread's object, after a comma. The query is the plan's. */
void markers_write(Query *query, const RowPlan *plan, const ViewerTrack *track, const TrackRows *rows,
                   ThreadTables *tables, FILE *out);
