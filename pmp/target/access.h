/* Whether a process can be sampled; if not, the actual cause and the narrowest fix. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

enum { YAMA_ABSENT = -1 };

/* Everything that the diagnosis rests on, so that it can be tested on any machine. */
typedef struct {
    pid_t pid;
    char name[64];
    bool zombie, kernel_thread;
    pid_t tracer; /* 0 if there is none */
    char tracer_name[64];
    bool denied; /* the kernel will not let us read it */
    bool same_user, dumpable;
    bool has_more_capabilities; /* than we do */
    char owner[64];
    int yama_scope;
    bool we_are_root, we_have_capability; /* CAP_SYS_PTRACE */
    bool same_user_namespace;
    bool seccomp_filtered;
} AccessFacts;

/* True if nothing is in the way. */
bool access_diagnose(const AccessFacts *facts, bool needs_ptrace, Error *error);

/* Gathers the facts and diagnoses them. `id` may be a thread's; `pid` becomes its process's. */
bool access_check(pid_t id, bool needs_ptrace, pid_t *pid, Error *error);

/* For a system call that is refused whatever its target. Returns false. */
bool access_explain_blocked_call(const char *call, Error *error);
