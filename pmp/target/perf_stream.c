#include "target/perf_stream.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "target/cpus.h"
#include "target/perf_ring.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU

/* The golden section: the ratio that stays furthest from any beat. */
#define OUT_OF_STEP 0.6180339887

/* Each new thread's timer starts afresh, so only a short period gives a short-lived one a stack. */
#define SHORT_PERIOD (OUT_OF_STEP * MILLISECOND)

enum {
    MOST_SAMPLES_A_TICK = 10, /* before OUT_OF_STEP */
    STACK_SIZE = 32 << 10,
    LARGEST_RING = 4 << 20,
    SMALLEST_RING = 128 << 10,
    ALL_RINGS = 128 << 20,
};

typedef struct {
    int number;
    int owner; /* an event that only holds the ring, for the others to write to */
    PerfRing ring;
    PerfRecord next;
    bool was_full;
    uint8_t *scratch;
} Cpu;

struct PerfStream {
    struct perf_event_attr attributes;
    bool watches_cpus;
    VECTOR(Cpu) cpus;
    VECTOR(Cpu *) unread;
    VECTOR(struct pollfd) events;
    size_t most_events;
};

/* Root without CAP_PERFMON, as in a container that shares the host's PIDs, is refused like any user. */
static bool may_watch_cpus(KernelSight sight)
{
    struct stat space;
    return geteuid() == 0 && sight != KERNEL_HIDDEN && !stat("/proc/self/ns/pid", &space) &&
           space.st_ino == FIRST_PID_NAMESPACE && perf_clock_may_open(sight, PERF_ANY_THREAD, sched_getcpu());
}

static void describe_events(PerfStream *stream, int64_t tick, KernelSight sight)
{
    double period = OUT_OF_STEP * (double)tick;
    if (!stream->watches_cpus && period > SHORT_PERIOD)
        period = period / MOST_SAMPLES_A_TICK > SHORT_PERIOD ? period / MOST_SAMPLES_A_TICK : SHORT_PERIOD;
    struct perf_event_attr *attributes = &stream->attributes;
    *attributes = perf_clock_attributes((int64_t)period, STACK_SIZE, sight);
    attributes->mmap = attributes->mmap2 = attributes->comm = attributes->comm_exec = attributes->task = 1;
    attributes->exclude_idle = stream->watches_cpus;
    attributes->inherit = attributes->context_switch = !stream->watches_cpus;
}

static bool open_owners(PerfStream *stream, Error *error)
{
    struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                         .config = PERF_COUNT_SW_DUMMY,
                                         .disabled = 1,
                                         .exclude_kernel = 1,
                                         .use_clockid = 1,
                                         .clockid = stream->attributes.clockid};
    CpuList present = cpus_present();
    bool opened = true;
    for (size_t i = 0; opened && i < present.count; i++) {
        int number = present.items[i];
        /* One of our own thread opens on an offline CPU too. */
        if (stream->watches_cpus && !perf_clock_may_open(KERNEL_HIDDEN, PERF_ANY_THREAD, number) &&
            errno == ENODEV)
            continue;
        int fd = perf_event_open(&attributes, PERF_OWN_THREAD, number);
        if (fd >= 0)
            VECTOR_PUSH(&stream->cpus,
                        (Cpu){.number = number, .owner = fd, .scratch = xmalloc(LARGEST_PERF_RECORD)});
        else
            opened = errno == ENODEV || perf_event_explain(errno, "sample every process", error);
    }
    VECTOR_FREE(&present);
    return opened;
}

static bool map_rings_of(PerfStream *stream, size_t size)
{
    VECTOR_FOR_EACH (cpu, &stream->cpus)
        perf_ring_unmap(&cpu->ring);
    VECTOR_FOR_EACH (cpu, &stream->cpus)
        if (!perf_ring_map(&cpu->ring, cpu->owner, size))
            return false;
    return true;
}

static bool map_rings(PerfStream *stream, Error *error)
{
    for (size_t size = LARGEST_RING; size >= SMALLEST_RING; size /= 2)
        if ((size * stream->cpus.count <= ALL_RINGS || size == SMALLEST_RING) && map_rings_of(stream, size))
            return true;
    error_set(error, "cannot sample every process: no locked memory is left for perf events");
    return error_advise(error, "Raise ulimit -l or kernel.perf_event_mlock_kb, or end another profiler.");
}

PerfStream *perf_stream_create(int64_t tick, KernelSight sight, Error *error)
{
    PerfStream *stream = xcalloc(1, sizeof *stream);
    stream->watches_cpus = may_watch_cpus(sight);
    describe_events(stream, tick, sight);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    stream->most_events = files.rlim_cur / 2;
    if (open_owners(stream, error) && map_rings(stream, error))
        return stream;
    perf_stream_destroy(stream);
    return NULL;
}

void perf_stream_destroy(PerfStream *stream)
{
    perf_stream_stop(stream);
    VECTOR_FOR_EACH (cpu, &stream->cpus) {
        perf_ring_unmap(&cpu->ring);
        close(cpu->owner);
        free(cpu->scratch);
    }
    VECTOR_FREE(&stream->cpus);
    VECTOR_FREE(&stream->unread);
    VECTOR_FREE(&stream->events);
    free(stream);
}

bool perf_stream_watches_cpus(const PerfStream *stream)
{
    return stream->watches_cpus;
}

size_t perf_stream_cpu_count(const PerfStream *stream)
{
    return stream->cpus.count;
}

int64_t perf_stream_period(const PerfStream *stream)
{
    return (int64_t)stream->attributes.sample_period;
}

static void close_events_from(PerfStream *stream, size_t first)
{
    while (stream->events.count > first)
        close(stream->events.items[--stream->events.count].fd);
}

static int open_event(PerfStream *stream, pid_t tid, const Cpu *cpu)
{
    int fd = perf_event_open(&stream->attributes, tid, cpu->number);
    if (fd < 0)
        return errno == ENODEV ? 0 : errno; /* that CPU is offline */
    VECTOR_PUSH(&stream->events, (struct pollfd){.fd = fd});
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->owner) ? errno : 0;
}

int perf_stream_follow(PerfStream *stream, pid_t tid)
{
    size_t first = stream->events.count;
    if (stream->watches_cpus && first)
        return 0;
    if (first + stream->cpus.count > stream->most_events)
        return EMFILE;
    VECTOR_FOR_EACH (cpu, &stream->cpus) {
        int cause = open_event(stream, stream->watches_cpus ? PERF_ANY_THREAD : tid, cpu);
        if (cause) {
            close_events_from(stream, first);
            return cause;
        }
    }
    return 0;
}

void perf_stream_tidy(PerfStream *stream)
{
    if (poll(stream->events.items, stream->events.count, 0) <= 0)
        return;
    size_t kept = 0;
    VECTOR_FOR_EACH (event, &stream->events) {
        if (event->revents & POLLHUP)
            close(event->fd);
        else
            stream->events.items[kept++] = *event;
    }
    stream->events.count = kept;
}

void perf_stream_stop(PerfStream *stream)
{
    close_events_from(stream, 0);
}

static bool load_next(Cpu *cpu, int64_t until)
{
    Cursor bytes;
    if (!perf_ring_peek(&cpu->ring, cpu->scratch, &bytes))
        return false;
    perf_record_parse(bytes, false, &cpu->next);
    return cpu->next.time <= until;
}

void perf_stream_read(PerfStream *stream, int64_t until, PerfReader *reader, void *context)
{
    VECTOR_FOR_EACH (cpu, &stream->cpus) {
        cpu->was_full = perf_ring_unread(&cpu->ring) + LARGEST_PERF_RECORD > cpu->ring.size;
        if (load_next(cpu, until))
            VECTOR_PUSH(&stream->unread, cpu);
    }
    while (stream->unread.count) {
        Cpu **earliest = stream->unread.items;
        VECTOR_FOR_EACH (other, &stream->unread)
            if ((*other)->next.time < (*earliest)->next.time)
                earliest = other;
        Cpu *cpu = *earliest;
        size_t index = (size_t)(cpu - stream->cpus.items);
        reader(context, index, &cpu->next);
        perf_ring_pop(&cpu->ring);
        if (load_next(cpu, until))
            continue;
        if (cpu->was_full)
            reader(context, index, &(PerfRecord){.kind = RECORD_LOST, .time = until});
        *earliest = stream->unread.items[--stream->unread.count];
    }
}
