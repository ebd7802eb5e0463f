/* One-off questions to /proc. What is asked on every tick is in thread_probe.h. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vector.h"

typedef VECTOR(pid_t) PidList;

/* A whole file under /proc, for the caller to free; NULL and errno on failure. `size` may be NULL. */
char *proc_read(size_t *size, const char *path_format, ...) __attribute__((format(printf, 2, 3)));

/* The text after "KEY:" and its blanks in a file such as `status`, up to the end of the text; or NULL. */
const char *proc_field(const char *text, const char *key);

/* Such a field as a number; 0 if it is missing, or `text` is NULL. */
uint64_t proc_number(const char *text, const char *key, int base);

/* One field of a process's or thread's `status`; 0 if it is gone. */
uint64_t proc_status_number(pid_t id, const char *key, int base);
char proc_state(pid_t id); /* as ps shows it */

/* A zombie, or a thread that is being reaped. */
static inline bool proc_state_is_dead(char state)
{
    return state == 'Z' || state == 'X';
}

/* A numeric field of `stat`, by the number that proc(5) gives it, from the file's text or by id; or 0. */
uint64_t proc_stat_field(const char *stat, int field);
uint64_t proc_stat_number(pid_t id, int field);

/* A time of day a little before the process started; 0 if it is gone. */
time_t proc_started_after(pid_t pid);

/* The name of a process or thread, for the caller to free; NULL if it is gone. */
char *proc_name(pid_t id);

/* The number that a file such as a sysctl's holds. */
int proc_setting(const char *path, int if_missing);

/* A process's or thread's id as it sees it, in its own PID namespace. */
pid_t proc_inner_id(pid_t id);
bool proc_share_namespace(pid_t one, pid_t other, const char *kind); /* such as "pid" */

/* These replace the list's contents. False if the process is gone. */
bool proc_list_threads(pid_t pid, PidList *threads);
bool proc_list_processes(PidList *processes);

/* Whether threads have this file: "children" needs CONFIG_PROC_CHILDREN, and gVisor lacks several. */
bool proc_has_thread_file(const char *name);

/* The id last given to a process or thread; 0 if that is not known. */
long proc_newest_id(void);

/* Threads on the whole machine that are running or ready to, the caller among them; -1 if unknown. For one
 * thread at a time. */
int proc_runnable_count(void);

size_t proc_count_own_descriptors(void);

/* A process is still there if /proc only hides it, or if only its main thread is a zombie. */
bool proc_has_vanished(pid_t pid);
