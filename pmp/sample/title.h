/* Follows a process that rewrites its name or its command line, as servers do. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct WatchedProcess WatchedProcess;

typedef struct {
    uint64_t program; /* that the title is of, as identity_read_program gives it */
    int64_t since, read_at;
} Title;

/* Call it just before reading the name and command line of a new process or program. */
void title_start(WatchedProcess *process);

/* Reads them again if that is due, and if the ration allows, which `crowd` processes share. */
void title_refresh(WatchedProcess *process, size_t crowd);

/* For a new name that is known without asking /proc. */
void title_set_name(WatchedProcess *process, const char *name);
