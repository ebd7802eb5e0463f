/* What --all means: every process in pmp's own PID namespace that it may read, but for pmp. */
#pragma once

#include "record/family.h"

/* Makes sure that /proc lists that namespace, and notes whom the profile leaves out. */
bool everyone_check(Workbench *bench, Error *error);

/* Keeps a family complete, for ticks that look at each thread. All zeros is a start. */
typedef struct {
    PidList listed;
    Map refused;
    long newest_id; /* at the last listing */
} Everyone;

void everyone_join(Everyone *everyone, Family *family);
void everyone_deinit(Everyone *everyone);
