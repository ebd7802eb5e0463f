/* Opening perf events, and saying why the kernel will not. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vector.h"

enum { PERF_ANY_CPU = -1, PERF_ANY_THREAD = -1, PERF_OWN_THREAD = 0 };

typedef VECTOR(int) DescriptorList;

/* Fills in the size. A descriptor that closes on exec, or -1 and errno. */
int perf_event_open(struct perf_event_attr *attributes, pid_t tid, int cpu);

/* Everything that the diagnosis rests on, so that it can be tested on any machine. */
typedef struct {
    int cause; /* an errno */
    bool in_kernel;
    int paranoia;
    bool has_perfmon, has_admin; /* CAP_PERFMON and CAP_SYS_ADMIN, outside any user namespace */
    bool seccomp_filtered;
} PerfFacts;

/* Both set "cannot WHAT: why" and the fix, and return false. */
bool perf_event_diagnose(const PerfFacts *facts, const char *what, Error *error);
bool perf_event_explain(int cause, const char *what, Error *error);
