#include "target/perf_trigger.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/descriptors.h"
#include "target/perf_ring.h"

#define SHORT_DELAY (10 * MICROSECOND) /* the kernel's shortest */

/* Where it matters whether the thread is in the kernel, it must first be out of the switch that started the
 * timer. That can take 100 microseconds in a virtual machine. */
#define LONG_DELAY (200 * MICROSECOND)
#define HURRIED_DELAY (50 * MICROSECOND)

enum { LARGE_STACK = 63 << 10, SMALL_STACK = 14 << 10, SMALL_RING = 16 << 10 };

struct PerfTrigger {
    int fd;
    PerfRing ring;
    bool hidden, armed;
    bool loaded; /* the kernel still allows one sample: the last arming ended without it */
    uint64_t delay;
    uint64_t counted; /* nanoseconds, up to the last arming */
};

PerfTrigger *perf_trigger_create(pid_t tid, KernelSight sight, bool is_large)
{
    struct perf_event_attr attributes = perf_clock_attributes(sight == KERNEL_SEEN ? SHORT_DELAY : LONG_DELAY,
                                                              is_large ? LARGE_STACK : SMALL_STACK, sight);
    attributes.sample_type |= PERF_SAMPLE_READ;
    attributes.disabled = 1;
    attributes.wakeup_events = 1;
    if (!descriptors_take(DESCRIPTOR_FOR_TRIGGER)) {
        errno = EMFILE;
        return NULL;
    }
    int fd = perf_event_open(&attributes, tid, PERF_ANY_CPU);
    if (fd < 0) {
        descriptors_give_back(DESCRIPTOR_FOR_TRIGGER);
        return NULL;
    }
    PerfTrigger *trigger = xmalloc(sizeof *trigger);
    *trigger = (PerfTrigger){.fd = fd, .hidden = sight == KERNEL_HIDDEN};
    if (perf_ring_map(&trigger->ring, fd,
                      is_large || getpagesize() > SMALL_RING ? LARGEST_PERF_RECORD : SMALL_RING))
        return trigger;
    perf_trigger_destroy(trigger);
    errno = ENOMEM;
    return NULL;
}

void perf_trigger_destroy(PerfTrigger *trigger)
{
    if (!trigger)
        return;
    perf_ring_unmap(&trigger->ring);
    close(trigger->fd);
    descriptors_give_back(DESCRIPTOR_FOR_TRIGGER);
    free(trigger);
}

int perf_trigger_fd(const PerfTrigger *trigger)
{
    return trigger->fd;
}

static uint64_t read_count(const PerfTrigger *trigger)
{
    uint64_t count = 0;
    return read(trigger->fd, &count, sizeof count) == sizeof count ? count : trigger->counted;
}

void perf_trigger_arm(PerfTrigger *trigger, bool hurried)
{
    if (trigger->armed) {
        /* The kernel disables the event a moment after its sample, which may be after the next arming. */
        ioctl(trigger->fd, PERF_EVENT_IOC_ENABLE, 0);
        return;
    }
    /* An arming that came just after its sample has let the event fire again, for no tick. */
    perf_ring_discard(&trigger->ring);
    if (trigger->hidden) {
        /* The timer would go on from where it was stopped. */
        trigger->delay = hurried ? HURRIED_DELAY : LONG_DELAY;
        ioctl(trigger->fd, PERF_EVENT_IOC_PERIOD, &trigger->delay);
        trigger->counted = read_count(trigger);
    }
    if (trigger->loaded)
        ioctl(trigger->fd, PERF_EVENT_IOC_ENABLE, 0);
    else
        ioctl(trigger->fd, PERF_EVENT_IOC_REFRESH, 1);
    trigger->armed = trigger->loaded = true;
}

void perf_trigger_cancel(PerfTrigger *trigger)
{
    if (!trigger->armed)
        return;
    ioctl(trigger->fd, PERF_EVENT_IOC_DISABLE, 0);
    trigger->armed = false;
    trigger->loaded = !perf_ring_unread(&trigger->ring);
}

/* A timer that fires in a hidden kernel tries again after the same delay, and would then blame the code that
 * follows the system call. */
static bool missed_first_try(const PerfTrigger *trigger, uint64_t count)
{
    return count - trigger->counted > 2 * trigger->delay - trigger->delay / 10;
}

/* The ring has room for one sample. Once that is popped, an event that fires again for no tick writes over
 * it, maybe while it is being unwound. The parts keep their order, as they may be in the scratch already. */
static void move_out_of_ring(PerfSample *sample, uint8_t *scratch)
{
    StackWindow *stack = &sample->capture.windows[0];
    if (sample->callchain.left)
        sample->callchain.next = memmove(scratch, sample->callchain.next, sample->callchain.left);
    if (stack->size)
        stack->bytes = memmove(scratch + sample->callchain.left, stack->bytes, stack->size);
}

static TriggerOutcome read_ring(PerfTrigger *trigger, uint8_t *scratch, PerfSample *sample)
{
    TriggerOutcome outcome = TRIGGER_WAITING;
    for (Cursor bytes; outcome != TRIGGER_SAMPLED && perf_ring_peek(&trigger->ring, scratch, &bytes);
         perf_ring_pop(&trigger->ring)) {
        PerfRecord record;
        perf_record_parse(bytes, true, &record);
        if (record.kind == RECORD_SAMPLE) {
            *sample = record.sample;
            move_out_of_ring(sample, scratch);
            outcome = TRIGGER_SAMPLED;
        } else if (record.kind == RECORD_LOST) {
            outcome = TRIGGER_LOST;
        }
    }
    if (outcome != TRIGGER_WAITING)
        trigger->armed = trigger->loaded = false;
    return outcome;
}

TriggerOutcome perf_trigger_collect(PerfTrigger *trigger, uint8_t *scratch, PerfSample *sample)
{
    TriggerOutcome outcome = read_ring(trigger, scratch, sample);
    if (trigger->hidden && outcome == TRIGGER_WAITING && missed_first_try(trigger, read_count(trigger))) {
        ioctl(trigger->fd, PERF_EVENT_IOC_DISABLE, 0);
        trigger->armed = false;
        outcome = read_ring(trigger, scratch, sample);
        if (outcome == TRIGGER_WAITING)
            return TRIGGER_IN_KERNEL;
    }
    bool too_late = trigger->hidden && outcome == TRIGGER_SAMPLED && missed_first_try(trigger, sample->count);
    return too_late ? TRIGGER_IN_KERNEL : outcome;
}
