/* What --all means: every process in pmp's own PID namespace that it may read, but for pmp. */
#pragma once

#include "sample/family.h"

/* Makes sure that /proc lists that namespace, and notes whom the profile leaves out. */
bool process_scan_check(SamplerContext *context, Error *error);

/* Keeps a family complete, for ticks that look at each thread. All zeros is a start. */
typedef struct {
    PidList listed;
    Map refused;
    long newest_id; /* at the last listing */
} ProcessScan;

void process_scan_join(ProcessScan *everyone, Family *family);
void process_scan_deinit(ProcessScan *everyone);
