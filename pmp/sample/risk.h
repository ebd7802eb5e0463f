/* What is known of a thread and its process that bears on pausing them. See pause_policy.h. */
#pragma once

#include "target/thread_probe.h"

typedef struct {
    bool was_cut;
    int64_t wary_until;       /* it has made a large transfer, and may make another */
    int64_t backed_off_until; /* a read that was started again needs this long */
    int64_t back_off;
    uint64_t in_transfer_until; /* a tick of its process */
    IoCounts io;
    bool knows_io, was_in_kernel;
} ThreadRisk;

typedef struct {
    int64_t wary_until;
    enum { LEAK_CHECKER_UNKNOWN, LEAK_CHECKER_ABSENT, LEAK_CHECKER_PRESENT } leak_checker;
    int64_t may_exec_until; /* it is a fresh fork */
    bool needs_pauses;      /* the kernel's copies of it often fall short */
    int64_t judged_at;
    unsigned samples, poor_samples; /* since then */
} ProcessRisk;
