/* Which of some processes have a pipe, socket or file open. Listing that is costly, so it is kept, and each
 * answer is checked. A file is known by the hash of its link in /proc/PID/fd. */
#pragma once

#include "target/proc.h"
#include "wait/budget.h"

typedef struct {
    uint64_t link;
    pid_t pid;
    int fd;
} OpenFile;

/* All zeros is an empty one. */
typedef struct {
    VECTOR(OpenFile) all; /* by link */
    Budget budget;
    int64_t listed_at;
} OpenFiles;

/* Lists them afresh if the budget allows, and says whether it did. */
bool open_files_list(OpenFiles *files, const PidList *pids);

/* The entries of one link, as last listed. Returns how many. */
size_t open_files_find(const OpenFiles *files, uint64_t link, const OpenFile **first);

/* Whether it is still open there, and for that access: S_IRUSR, S_IWUSR, or 0 for any. */
bool open_file_is_there(const OpenFile *file, unsigned access);

void open_files_deinit(OpenFiles *files);
