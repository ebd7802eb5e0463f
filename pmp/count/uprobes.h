/* Counting calls with uprobes, which the kernel removes when their descriptor closes.
 *
 * A uprobe's own perf event counts one thread, and must never be inherited: the kernel would look for the
 * file's name in the target's memory, and fail its pthread_create. But a BPF program on that event runs in
 * every thread of the process, so a few instructions of BPF do the counting. */
#pragma once

#include <sys/resource.h>

#include "target/perf_event.h"

enum { UPROBE_TALLIES = 1 << 15 };

/* Closing a perf event takes the kernel 0.1 to 0.3 s, one at a time. A batch, from Linux 6.6, closes as one.
 * So would an event of tracefs with many probes, but removing one that is in use crashes Linux 5.10. */
enum { MOST_SINGLE_PROBES = 4 };

typedef struct {
    int tallies;       /* a BPF map */
    int event_type;    /* of the uprobe source */
    int batch_program; /* -1 where the kernel has no batches that count every thread */
    size_t single_probes;
    bool raised_limit;
    struct rlimit locked_memory; /* as it was */
} Uprobes;

typedef struct {
    pid_t pid, tid;   /* a process, and its thread that the probes last as long as */
    const char *path; /* of the file, as pmp can open it */
    const uint64_t *offsets, *tallies;
    size_t count;
} UprobeSites;

/* False, with errno, where uprobes or BPF are missing or not allowed. */
bool uprobes_init(Uprobes *uprobes);
void uprobes_deinit(Uprobes *uprobes);

/* Sets `refused[i]` for each site that the kernel will not probe. */
void uprobes_attach(Uprobes *uprobes, const UprobeSites *sites, bool *refused, DescriptorList *probes);

void uprobes_read(const Uprobes *uprobes, uint64_t tallies[UPROBE_TALLIES]);
