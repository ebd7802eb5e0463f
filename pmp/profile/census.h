/* How many processes and threads a profile is of, for every heading.
 *
 * One process has an entry for each program that it ran, and for each merged profile that it is in, while two
 * processes can have had one id. So entries are told apart by id and birth. */
#pragma once

#include "profile/profile.h"

typedef struct {
    const Process *first; /* the one to name, as its most sampled program; NULL if none has a name or a pid */
    const char *name;     /* of that, and never empty */
    bool one_name;        /* all have it */
    size_t processes;     /* those that have samples; all, while none has */
    bool maybe_more;      /* the profile cannot tell all of them apart */
    size_t threads;       /* those that have samples and an id */
    bool more_threads;    /* others have samples and no id */
} Census;

/* Its threads are the tasks, if `of_tasks`. */
Census census_take(const Profile *profile, bool of_tasks);

/* By ProcessId: the latest entry of the same process, which is that of its last program. The caller frees it.
 */
ProcessId *census_last_entries(const Profile *profile);

/* Of the processes that `counted` marks by ProcessId, with no threads. */
Census census_of(const Profile *profile, const bool *counted);
