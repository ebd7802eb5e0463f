/* A process's name and command line: at its start, after an exec, and when it rewrites them, as servers do.
 */
#pragma once

#include "sample/watched.h"

/* For a process that is new to us, and perhaps gone already: `name` and `command` stand in for what /proc no
 * longer has. A `name` that is known to be right outranks the one there. */
void identity_introduce(WatchedProcess *process, const char *name, const char *command, bool knows_name);

/* After an exec. Under another name, it is a new process in the profile. */
void identity_read_anew(WatchedProcess *process);

/* Reads them again if that is due, within a rate limit that `crowd` processes share. */
void identity_refresh(WatchedProcess *process, size_t crowd);

/* For a new name that is known without asking /proc. */
void identity_set_name(WatchedProcess *process, const char *name);

/* For the caller to free; empty if it is unknown. `tid` is a live thread: a zombie has no command line. */
char *identity_read_command(pid_t tid);
