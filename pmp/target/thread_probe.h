/* Looks at a thread through /proc, without waking it.
 *
 * Files that are read again stay open while descriptors last: that makes a read a microsecond, and ties it to
 * this thread even if its id is reused. Used by one thread at a time. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "arch/syscalls.h"
#include "target/proc.h"

enum { THREAD_NAME_SIZE = 64, THREAD_PROBE_FILES = 6 };

/* A process's /proc/PID/task, which never leads to another process that gets its id. */
typedef struct {
    pid_t pid;
    int fd;         /* -1 if none could be spared */
    uint64_t start; /* then, what tells the process from a later one */
} TaskDirectory;

/* Both are false if the process is gone. */
bool task_directory_open(TaskDirectory *directory, pid_t pid);
bool task_directory_stat(TaskDirectory *directory, struct stat *status);
void task_directory_close(TaskDirectory *directory);

typedef struct {
    const TaskDirectory *directory;
    pid_t tid;
    bool is_starved;   /* the last read failed for want of a descriptor, so the thread may well be there */
    uint8_t were_read; /* a bit for each file */
    int files[THREAD_PROBE_FILES];
} ThreadProbe;

/* If two readings are equal, the thread did not run in between. */
typedef struct {
    int64_t run_time;    /* nanoseconds; -1 on a kernel that does not say */
    int64_t queued_time; /* spent waiting for a CPU, up to when it last got one */
    uint64_t switches;
} Progress;

typedef struct {
    char state;   /* as ps shows it */
    bool is_fork; /* it has not called exec since its birth */
    char name[THREAD_NAME_SIZE];
} ThreadStatus;

/* In hundredths of a second. Most kernels share the time out by where their own ticks find the thread. */
typedef struct {
    uint64_t user, kernel;
} CpuTimes;

/* Of calls that have returned. The kernel leaves out send, recv and their like. */
typedef struct {
    uint64_t reads, writes, bytes_written;
} IoCounts;

typedef enum { FOUND_RUNNABLE, FOUND_ASLEEP, FOUND_GONE, FOUND_DENIED } Found;

void thread_probe_init(ThreadProbe *probe, const TaskDirectory *directory, pid_t tid);
void thread_probe_deinit(ThreadProbe *probe);

Found thread_probe_call(ThreadProbe *probe, Syscall *call);

/* These are false once the thread is gone. */
bool thread_probe_progress(ThreadProbe *probe, Progress *progress);
bool thread_probe_status(ThreadProbe *probe, ThreadStatus *status);
bool thread_probe_living_status(ThreadProbe *probe, ThreadStatus *status); /* false for a zombie too */

/* These are false where the kernel does not say. The channel is the kernel function that it sleeps in. */
bool thread_probe_cpu_times(ThreadProbe *probe, CpuTimes *times);
bool thread_probe_io(ThreadProbe *probe, IoCounts *counts);
bool thread_probe_wait_channel(ThreadProbe *probe, char *name, size_t size);

/* Appends the processes that this thread is the parent of. */
void thread_probe_children(ThreadProbe *probe, PidList *children);

/* The kernel functions that a sleeper is in, leaf first, as pointers into `buffer`. -1 if not allowed. */
int thread_probe_kernel_stack(ThreadProbe *probe, char *buffer, size_t size, const char **names, int most);

static inline bool thread_status_is_dead(const ThreadStatus *status)
{
    return proc_state_is_dead(status->state);
}

static inline bool progress_equal(Progress a, Progress b)
{
    return a.run_time == b.run_time && a.switches == b.switches;
}
