#include "count/load_watch.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/thread.h"
#include "target/cpus.h"
#include "target/perf_record.h"
#include "target/perf_ring.h"
#include "target/priority.h"
#include "target/proc.h"

enum { RING_SIZE = 64 << 10, MOST_EVENTS = 1 << 14 };

typedef struct {
    LoadWatch *watch;
    int cpu;
    int owner; /* an event that never fires; the ring is its, so it outlives every watched thread */
    PerfRing ring;
    pthread_t thread;
    bool running;
} Listener;

struct LoadWatch {
    void (*tell)(void *context, const LoadNews *news);
    void *context;
    Listener *listeners;
    size_t listener_count;
    DescriptorList events;
    int stop;
    sem_t listening;
};

static struct perf_event_attr attributes_for(bool watching)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .exclude_kernel = 1,
        .inherit = watching,
        .mmap = watching,
        .mmap2 = watching,
        .task = watching,
        .comm = watching,
        .comm_exec = watching,
        .watermark = 1,
        .wakeup_watermark = 1,
    };
}

static void pass_on(const LoadWatch *watch, const PerfRecord *record)
{
    LoadNews news = {.pid = record->pid, .tid = record->tid, .time = record->time};
    if (record->kind == RECORD_MAPPING) {
        news.kind = LOAD_MAPPED;
        news.mapping = &record->mapping;
    } else if (record->kind == RECORD_FORK && record->pid != record->parent.pid) {
        news.kind = LOAD_FORKED;
        news.parent = record->parent.pid;
    } else if (record->kind == RECORD_EXEC) {
        news.kind = LOAD_EXECUTED;
    } else if (record->kind == RECORD_EXIT && record->pid == record->tid) {
        news.kind = LOAD_EXITED;
    } else if (record->kind == RECORD_LOST) {
        news.kind = LOAD_NEWS_LOST;
    } else {
        return;
    }
    watch->tell(watch->context, &news);
}

static void *listen_on_cpu(void *argument)
{
    Listener *listener = argument;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)listener->cpu, &here);
    sched_setaffinity(0, sizeof here, &here);
    priority_run_through();
    uint8_t *scratch = xmalloc(LARGEST_PERF_RECORD);
    sem_post(&listener->watch->listening);
    struct pollfd watched[] = {{listener->owner, POLLIN, 0}, {listener->watch->stop, POLLIN, 0}};
    while (!watched[1].revents && poll(watched, COUNT_OF(watched), -1) >= 0) {
        for (Cursor bytes; perf_ring_peek(&listener->ring, scratch, &bytes); perf_ring_pop(&listener->ring)) {
            PerfRecord record;
            perf_record_parse(bytes, false, &record);
            pass_on(listener->watch, &record);
        }
    }
    free(scratch);
    return NULL;
}

static bool start_listener(LoadWatch *watch, int cpu, Error *error)
{
    struct perf_event_attr attributes = attributes_for(false);
    int owner = perf_event_open(&attributes, getpid(), cpu);
    if (owner < 0)
        return errno == ENODEV || perf_event_explain(errno, "count calls", error); /* the CPU is offline */
    Listener *listener = &watch->listeners[watch->listener_count++];
    *listener = (Listener){.watch = watch, .cpu = cpu, .owner = owner};
    if (!perf_ring_map(&listener->ring, owner, RING_SIZE))
        return error_set(error, "cannot count calls: kernel.perf_event_mlock_kb leaves no room for a buffer");
    listener->running = thread_start(&listener->thread, "pmp-loads", listen_on_cpu, listener, error);
    while (listener->running && sem_wait(&watch->listening))
        continue;
    return listener->running;
}

LoadWatch *load_watch_create(void (*tell)(void *context, const LoadNews *news), void *context, Error *error)
{
    CpuList cpus = cpus_present();
    LoadWatch *watch = xmalloc(sizeof *watch);
    *watch = (LoadWatch){.tell = tell,
                         .context = context,
                         .listeners = xcalloc(cpus.count, sizeof(Listener)),
                         .stop = eventfd(0, EFD_CLOEXEC)};
    sem_init(&watch->listening, 0, 0);
    bool started = watch->stop >= 0 || perf_event_explain(errno, "count calls", error);
    for (size_t i = 0; started && i < cpus.count; i++)
        started = start_listener(watch, cpus.items[i], error);
    VECTOR_FREE(&cpus);
    if (started)
        return watch;
    load_watch_destroy(watch);
    return NULL;
}

void load_watch_destroy(LoadWatch *watch)
{
    if (!watch)
        return;
    eventfd_write(watch->stop, 1);
    VECTOR_FOR_EACH (event, &watch->events)
        close(*event);
    for (Listener *listener = watch->listeners; listener < watch->listeners + watch->listener_count;
         listener++) {
        if (listener->running)
            pthread_join(listener->thread, NULL);
        perf_ring_unmap(&listener->ring);
        close(listener->owner);
    }
    if (watch->stop >= 0)
        close(watch->stop);
    sem_destroy(&watch->listening);
    VECTOR_FREE(&watch->events);
    free(watch->listeners);
    free(watch);
}

static bool watch_thread(LoadWatch *watch, pid_t tid)
{
    for (size_t i = 0; i < watch->listener_count; i++) {
        struct perf_event_attr attributes = attributes_for(true);
        errno = EMFILE;
        int event = watch->events.count < MOST_EVENTS
                        ? perf_event_open(&attributes, tid, watch->listeners[i].cpu)
                        : -1;
        if (event < 0)
            return errno == ESRCH;
        VECTOR_PUSH(&watch->events, event);
        if (ioctl(event, PERF_EVENT_IOC_SET_OUTPUT, watch->listeners[i].owner))
            return false;
    }
    return true;
}

bool load_watch_add(LoadWatch *watch, pid_t pid)
{
    PidList threads = {0};
    proc_list_threads(pid, &threads);
    bool all = true;
    for (size_t i = 0; all && i < threads.count; i++)
        all = watch_thread(watch, threads.items[i]);
    VECTOR_FREE(&threads);
    return all;
}
