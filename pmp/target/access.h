/* Whether a process can be sampled; if not, the actual cause and the narrowest fix. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum { YAMA_ABSENT = -1 };

/* Everything that the diagnosis rests on, so that it can be tested on any machine. */
typedef struct {
    pid_t pid;
    char name[64];
    const char *subject, *arguments; /* for messages, where the id means nothing to the user; or NULL */
    bool zombie, kernel_thread;
    bool hides_sleepers; /* the kernel has no /proc/PID/syscall */
    pid_t tracer;        /* 0 if there is none */
    char tracer_name[64];
    bool denied; /* the kernel will not let us read it */
    bool same_user, dumpable;
    bool has_more_capabilities; /* than we do */
    char owner[64];
    int yama_scope;
    bool we_are_root, we_have_capability; /* CAP_SYS_PTRACE */
    bool we_may_read_any_file;            /* CAP_DAC_READ_SEARCH or CAP_DAC_OVERRIDE */
    bool same_user_namespace;
    bool seccomp_filtered;
} AccessFacts;

/* True if nothing is in the way. */
bool access_diagnose(const AccessFacts *facts, bool needs_ptrace, Error *error);

/* Gathers the facts and diagnoses them. `id` may be a thread's; `pid` becomes its process's. */
bool access_check(pid_t id, bool needs_ptrace, pid_t *pid, Error *error);

/* For a process whose id the user has not given: `subject` is what to call it, and `arguments` what follows
 * "pmp" to sample it. */
bool access_check_as(pid_t pid, const char *subject, const char *arguments, bool needs_ptrace, Error *error);

/* Whether Yama lets each of pmp's processes trace only its own descendants. */
bool access_is_only_to_descendants(void);

/* For a system call that is refused whatever its target. Returns false. */
bool access_explain_blocked_call(const char *call, Error *error);
