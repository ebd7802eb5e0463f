/* Takes one sample of one thread on request, without pausing it.
 *
 * Arming starts a timer that counts only while the thread is on a CPU, and fires once, some microseconds on.
 * So a thread that queues for a CPU gives its sample when it next runs, from where it was left. */
#pragma once

#include "target/perf_record.h"

typedef struct PerfTrigger PerfTrigger;

/* It copies 14 KiB of stack; or 63 KiB, the kernel's most, and then takes twice as long to create. NULL and
 * errno on failure. */
PerfTrigger *perf_trigger_create(pid_t tid, KernelSight sight, bool is_large);
void perf_trigger_destroy(PerfTrigger *trigger);

/* Does nothing if it is armed already. `hurried` is for a thread that has only just started to run, and may
 * soon be done. */
void perf_trigger_arm(PerfTrigger *trigger, bool hurried);
void perf_trigger_cancel(PerfTrigger *trigger);

/* For poll: readable when the sample is in, and hung up once the event has left its thread. */
int perf_trigger_fd(const PerfTrigger *trigger);

typedef enum {
    TRIGGER_WAITING,
    TRIGGER_SAMPLED,
    TRIGGER_IN_KERNEL, /* it fired there, under KERNEL_HIDDEN */
    TRIGGER_LOST,
} TriggerOutcome;

/* Any outcome but the first leaves it disarmed. `scratch` holds LARGEST_PERF_RECORD bytes. The sample lives
 * until that is reused. */
TriggerOutcome perf_trigger_collect(PerfTrigger *trigger, uint8_t *scratch, PerfSample *sample);
