#include "target/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum { LARGEST_FILE = 256 << 20 };

char *proc_read(size_t *size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    char *text = file_read_all(fd, LARGEST_FILE, size);
    int cause = errno;
    close(fd);
    errno = cause;
    return text;
}

const char *proc_field(const char *text, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!strncmp(line, key, length) && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return NULL;
}

uint64_t proc_number(const char *text, const char *key, int base)
{
    const char *field = proc_field(text, key);
    return field ? strtoull(field, NULL, base) : 0;
}

uint64_t proc_status_number(pid_t id, const char *key, int base)
{
    char *status = proc_read(NULL, "/proc/%d/status", id);
    uint64_t number = proc_number(status, key, base);
    free(status);
    return number;
}

char proc_state(pid_t id)
{
    char *status = proc_read(NULL, "/proc/%d/status", id);
    const char *field = proc_field(status, "State");
    char state = (char)(field ? *field : '\0');
    free(status);
    return state;
}

uint64_t proc_stat_field(const char *stat, int field)
{
    enum { NAME_FIELD = 2 };
    const char *next = stat ? strrchr(stat, ')') : NULL;
    for (int i = NAME_FIELD; next && i < field; i++)
        next = strchr(next + 1, ' ');
    return next ? strtoull(next, NULL, 10) : 0;
}

uint64_t proc_stat_number(pid_t id, int field)
{
    char *stat = proc_read(NULL, "/proc/%d/stat", id);
    uint64_t number = proc_stat_field(stat, field);
    free(stat);
    return number;
}

time_t proc_started_after(pid_t pid)
{
    enum { START_FIELD = 22, MARGIN_SECONDS = 3 }; /* for rounding, and for files with coarse times */
    int64_t since_boot = (int64_t)proc_stat_number(pid, START_FIELD) / sysconf(_SC_CLK_TCK);
    int64_t boot = (clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME)) / SECOND;
    return since_boot ? boot + since_boot - MARGIN_SECONDS : 0;
}

char *proc_name(pid_t id)
{
    size_t size = 0;
    char *name = proc_read(&size, "/proc/%d/comm", id);
    if (size)
        name[size - 1] = '\0';
    return name;
}

int proc_setting(const char *path, int if_missing)
{
    char *text = proc_read(NULL, "%s", path);
    int setting = text ? (int)strtol(text, NULL, 10) : if_missing;
    free(text);
    return setting;
}

pid_t proc_inner_id(pid_t id)
{
    char *status = proc_read(NULL, "/proc/%d/status", id);
    const char *next = proc_field(status, "NSpid");
    while (next && *next >= '0' && *next <= '9') {
        char *end = NULL;
        id = (pid_t)strtol(next, &end, 10);
        next = end + strspn(end, " \t");
    }
    free(status);
    return id;
}

static bool list_numbered_entries(const char *path, PidList *ids)
{
    ids->count = 0;
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);
        if (id > 0)
            VECTOR_PUSH(ids, id);
    }
    closedir(directory);
    return ids->count > 0;
}

bool proc_list_threads(pid_t pid, PidList *threads)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return list_numbered_entries(path, threads);
}

bool proc_list_processes(PidList *processes)
{
    return list_numbered_entries("/proc", processes);
}

bool proc_has_thread_file(const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/%s", getpid(), name);
    return access(path, F_OK) == 0 || errno != ENOENT;
}

long proc_newest_id(void)
{
    char *load = proc_read(NULL, "/proc/loadavg");
    const char *field = load ? strrchr(load, ' ') : NULL;
    long id = field ? strtol(field, NULL, 10) : 0;
    free(load);
    return id;
}

size_t proc_count_own_descriptors(void)
{
    PidList numbers = {0};
    list_numbered_entries("/proc/self/fd", &numbers); /* 0 is left out, and the listing's own is not */
    size_t count = numbers.count;
    VECTOR_FREE(&numbers);
    return count;
}

static int open_load_file(void)
{
    int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    struct statfs system;
    /* Some containers mount an imitation there, which is seconds behind. */
    if (fd < 0 || (!fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC))
        return fd;
    close(fd);
    return -1;
}

int proc_runnable_count(void)
{
    static bool opened;
    static int fd;
    if (!opened)
        fd = open_load_file();
    opened = true;
    char text[128] = "";
    const char *slash = pread(fd, text, sizeof text - 1, 0) > 0 ? strchr(text, '/') : NULL;
    const char *blank = slash ? memrchr(text, ' ', (size_t)(slash - text)) : NULL;
    return blank ? (int)strtol(blank, NULL, 10) : -1;
}

static ino_t namespace_of(pid_t id, const char *kind)
{
    char path[48];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", id, kind);
    struct stat status;
    return stat(path, &status) ? 0 : status.st_ino;
}

bool proc_share_namespace(pid_t one, pid_t other, const char *kind)
{
    return namespace_of(one, kind) == namespace_of(other, kind);
}

bool proc_has_vanished(pid_t pid)
{
    if (proc_state_is_dead(proc_state(pid)) && proc_status_number(pid, "Threads", 10) <= 1)
        return true;
    return kill(pid, 0) && errno == ESRCH;
}
