/* The clock event that pmp samples with, and the records that it writes. */
#pragma once

#include "base/cursor.h"
#include "target/capture.h"
#include "target/maps.h"
#include "target/perf_event.h"

/* What the kernel lets us see of itself, or what we ask to. */
typedef enum {
    KERNEL_HIDDEN, /* a thread that is in the kernel gives no sample */
    KERNEL_SEEN,   /* it gives the user stack that it entered with */
    KERNEL_TRACED, /* and its kernel frames */
} KernelSight;

/* Tries it, and samples nothing. False and errno if it is refused. */
bool perf_clock_may_open(KernelSight sight, pid_t tid, int cpu);

/* Lowers `sight` to what is allowed. False if no perf event is. */
bool perf_clock_check(KernelSight *sight, Error *error);

/* An event that samples after each `period` nanoseconds on a CPU. Records are timed by clock_now. */
struct perf_event_attr perf_clock_attributes(int64_t period, uint32_t stack_size, KernelSight sight);

typedef enum {
    RECORD_OTHER, /* of no use, or malformed */
    RECORD_SAMPLE,
    RECORD_SWITCH_IN,
    RECORD_SWITCH_OUT,
    RECORD_MAPPING,
    RECORD_NAME,
    RECORD_EXEC,
    RECORD_FORK, /* of a process or a thread */
    RECORD_EXIT,
    RECORD_LOST,
    RECORD_THROTTLE, /* the kernel withholds samples until its next tick */
} PerfRecordKind;

typedef struct {
    int64_t time;
    bool in_kernel;
    bool has_user_side; /* false for the kernel's own threads */
    uint64_t count;     /* of the event, if PERF_SAMPLE_READ was added */
    Cursor callchain;
    Capture capture;
} PerfSample;

typedef struct {
    PerfRecordKind kind;
    pid_t pid, tid;
    int64_t time;
    union {
        PerfSample sample;
        Mapping mapping;
        const char *name; /* RECORD_NAME and RECORD_EXEC */
        struct {
            pid_t pid, tid;
        } parent;
        uint64_t lost;
    };
} PerfRecord;

/* The record points into `bytes`, which start with its header. */
void perf_record_parse(Cursor bytes, bool has_count, PerfRecord *record);

/* Takes the next kernel address, leaf first, from a copy of a sample's `callchain`. */
bool perf_callchain_next(Cursor *callchain, uint64_t *address);
