#include "target/thread_probe.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "target/descriptors.h"

typedef enum { SCHEDSTAT, SYSCALL, STAT, CHILDREN, STATUS, IO, STACK, WCHAN } ProbeFile;

static const char *const file_names[] = {"schedstat", "syscall", "stat",  "children",
                                         "status",    "io",      "stack", "wchan"};

static uint64_t read_start(pid_t pid)
{
    enum { START_FIELD = 22 };
    return proc_stat_number(pid, START_FIELD);
}

bool task_directory_open(TaskDirectory *directory, pid_t pid)
{
    *directory = (TaskDirectory){.pid = pid, .fd = -1};
    if (!descriptors_take(DESCRIPTOR_FOR_PROC))
        return (directory->start = read_start(pid));
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    directory->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory->fd < 0)
        descriptors_give_back(DESCRIPTOR_FOR_PROC);
    return directory->fd >= 0;
}

void task_directory_close(TaskDirectory *directory)
{
    if (directory->fd >= 0) {
        close(directory->fd);
        descriptors_give_back(DESCRIPTOR_FOR_PROC);
    }
    *directory = (TaskDirectory){.fd = -1};
}

bool task_directory_stat(TaskDirectory *directory, struct stat *status)
{
    if (directory->fd >= 0)
        return !fstat(directory->fd, status);
    errno = 0;
    if (read_start(directory->pid) != directory->start && !descriptors_ran_out(errno))
        directory->pid = 0; /* no path leads there */
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", directory->pid);
    return !stat(path, status);
}

void thread_probe_init(ThreadProbe *probe, const TaskDirectory *directory, pid_t tid)
{
    *probe = (ThreadProbe){.directory = directory, .tid = tid};
    for (size_t i = 0; i < COUNT_OF(probe->files); i++)
        probe->files[i] = -1;
}

void thread_probe_deinit(ThreadProbe *probe)
{
    for (size_t i = 0; i < COUNT_OF(probe->files); i++) {
        if (probe->files[i] >= 0) {
            close(probe->files[i]);
            descriptors_give_back(DESCRIPTOR_FOR_PROC);
        }
        probe->files[i] = -1;
    }
}

static int open_file(const ThreadProbe *probe, ProbeFile file)
{
    char path[64];
    if (probe->directory->fd >= 0)
        snprintf(path, sizeof path, "%d/%s", probe->tid, file_names[file]);
    else
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", probe->directory->pid, probe->tid,
                 file_names[file]);
    return openat(probe->directory->fd, path, O_RDONLY | O_CLOEXEC);
}

/* Reads from `offset` and adds a NUL. The length, or -1 and errno. */
static ssize_t read_at(ThreadProbe *probe, ProbeFile file, off_t offset, char *text, size_t size)
{
    bool keepable = file < COUNT_OF(probe->files), kept = keepable && probe->files[file] >= 0;
    int fd = kept ? probe->files[file] : open_file(probe, file);
    probe->is_starved = fd < 0 && descriptors_ran_out(errno);
    if (fd < 0)
        return -1;
    ssize_t length = pread(fd, text, size - 1, offset);
    int cause = errno;
    text[length > 0 ? length : 0] = '\0';
    /* Most of a large pool is read once and sleeps on, and an open file takes a page of the kernel's. */
    bool is_in_use = file == SCHEDSTAT || probe->were_read >> file & 1;
    probe->were_read |= (uint8_t)(1U << file);
    if (!kept && keepable && is_in_use && descriptors_take(DESCRIPTOR_FOR_PROC))
        probe->files[file] = fd;
    else if (!kept)
        close(fd);
    errno = cause;
    return length;
}

Found thread_probe_call(ThreadProbe *probe, Syscall *call)
{
    char text[256];
    if (read_at(probe, SYSCALL, 0, text, sizeof text) <= 0)
        return errno == EPERM || errno == EACCES ? FOUND_DENIED : FOUND_GONE;
    if (text[0] == 'r')
        return FOUND_RUNNABLE;
    char *next = text;
    *call = (Syscall){.number = strtol(text, &next, 10)};
    if (call->number < 0)
        call->number = SYSCALL_NONE;
    for (size_t i = 0; call->number != SYSCALL_NONE && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(next, &next, 16);
    call->sp = strtoull(next, &next, 16);
    call->pc = strtoull(next, &next, 16);
    return FOUND_ASLEEP;
}

/* Without scheduler statistics. These counts move when a run ends, so the state stands in for its start. */
static bool progress_from_status(ThreadProbe *probe, Progress *progress)
{
    char text[16384];
    if (read_at(probe, STATUS, 0, text, sizeof text) <= 0)
        return false;
    const char *state = proc_field(text, "State");
    const char *voluntary = proc_field(text, "voluntary_ctxt_switches");
    const char *forced = proc_field(text, "nonvoluntary_ctxt_switches");
    if (!state || !voluntary || !forced)
        return false;
    uint64_t switches = strtoull(voluntary, NULL, 10) + strtoull(forced, NULL, 10);
    *progress = (Progress){.run_time = -1, .switches = 2 * switches + (*state == 'R')};
    return true;
}

bool thread_probe_progress(ThreadProbe *probe, Progress *progress)
{
    char text[96], *next = text;
    if (read_at(probe, SCHEDSTAT, 0, text, sizeof text) <= 0)
        return errno == ENOENT && progress_from_status(probe, progress);
    progress->run_time = strtoll(next, &next, 10);
    progress->queued_time = strtoll(next, &next, 10);
    progress->switches = strtoull(next, NULL, 10);
    /* All zeros: the statistics are switched off, or the thread has yet to run. */
    return progress->switches || progress_from_status(probe, progress);
}

bool thread_probe_status(ThreadProbe *probe, ThreadStatus *status)
{
    enum { STAT_FLAGS = 9, FORKED_WITHOUT_EXEC = 0x40 };
    char text[160];
    if (read_at(probe, STAT, 0, text, sizeof text) <= 0)
        return false;
    const char *name = strchr(text, '('), *name_end = strrchr(text, ')');
    if (!name || !name_end || !name_end[1])
        return false;
    snprintf(status->name, sizeof status->name, "%.*s", (int)(name_end - name - 1), name + 1);
    status->state = name_end[2];
    status->is_fork = proc_stat_field(text, STAT_FLAGS) & FORKED_WITHOUT_EXEC;
    return true;
}

bool thread_probe_living_status(ThreadProbe *probe, ThreadStatus *status)
{
    return thread_probe_status(probe, status) && !thread_status_is_dead(status);
}

bool thread_probe_cpu_times(ThreadProbe *probe, CpuTimes *times)
{
    enum { STAT_USER_TIME = 14, STAT_KERNEL_TIME = 15 };
    char text[320];
    if (read_at(probe, STAT, 0, text, sizeof text) <= 0)
        return false;
    *times = (CpuTimes){proc_stat_field(text, STAT_USER_TIME), proc_stat_field(text, STAT_KERNEL_TIME)};
    return true;
}

bool thread_probe_io(ThreadProbe *probe, IoCounts *counts)
{
    char text[256];
    if (read_at(probe, IO, 0, text, sizeof text) <= 0)
        return false;
    *counts = (IoCounts){.reads = proc_number(text, "syscr", 10),
                         .writes = proc_number(text, "syscw", 10),
                         .bytes_written = proc_number(text, "wchar", 10)};
    return true;
}

bool thread_probe_wait_channel(ThreadProbe *probe, char *name, size_t size)
{
    return read_at(probe, WCHAN, 0, name, size) > 0 && strcmp(name, "0") != 0;
}

void thread_probe_children(ThreadProbe *probe, PidList *children)
{
    char text[4096];
    pid_t child = 0;
    ssize_t length = 0;
    for (off_t offset = 0; (length = read_at(probe, CHILDREN, offset, text, sizeof text)) > 0;
         offset += length) {
        for (const char *next = text; *next; next++) {
            if (*next != ' ') {
                child = 10 * child + (*next - '0');
            } else {
                VECTOR_PUSH(children, child);
                child = 0;
            }
        }
        if (length < (ssize_t)sizeof text / 2)
            break;
    }
}

int thread_probe_kernel_stack(ThreadProbe *probe, char *buffer, size_t size, const char **names, int most)
{
    if (read_at(probe, STACK, 0, buffer, size) < 0)
        return -1;
    int count = 0;
    char *rest = NULL;
    /* Each line reads "[<0>] futex_wait+0x79/0x120". */
    for (char *line = strtok_r(buffer, "\n", &rest); line && count < most;
         line = strtok_r(NULL, "\n", &rest)) {
        char *name = strchr(line, ' '), *offset = strchr(line, '+');
        if (name && offset > name) {
            *offset = '\0';
            names[count++] = name + 1;
        }
    }
    return count;
}
