/* What the headings of reports and exports have in common. */
#pragma once

#include "profile/profile.h"

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* The processes that have a name or a pid. */
typedef struct {
    const Process *first; /* NULL if there is none */
    const char *name;     /* of the first, and never empty */
    size_t count;
    bool with_pid, without_pid; /* one without, beside real ones, stands for many that have exited */
    bool one_name;
} KnownProcesses;

KnownProcesses known_processes(const Profile *profile);
