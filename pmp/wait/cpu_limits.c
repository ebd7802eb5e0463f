#include "wait/cpu_limits.h"

#include <limits.h>
#include <mntent.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "target/proc.h"

static bool has_cpu_controller(const char *controllers)
{
    return hasmntopt(&(struct mntent){.mnt_opts = (char *)controllers}, "cpu");
}

/* Lines are "ID:CONTROLLERS:PATH". A version 1 hierarchy that has the controller outranks version 2's. */
static const char *find_group(char *listing, bool *is_version_1)
{
    const char *path = NULL;
    *is_version_1 = false;
    for (char *line; !*is_version_1 && (line = strsep(&listing, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        *is_version_1 = line && has_cpu_controller(controllers);
        if (*is_version_1 || (line && !*controllers))
            path = line;
    }
    return path;
}

static bool find_mount(bool is_version_1, char directory[PATH_MAX])
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool found = false;
    struct mntent mount;
    char fields[PATH_MAX];
    while (mounts && !found && getmntent_r(mounts, &mount, fields, sizeof fields)) {
        found = is_version_1 ? !strcmp(mount.mnt_type, "cgroup") && has_cpu_controller(mount.mnt_opts)
                             : !strcmp(mount.mnt_type, "cgroup2");
        snprintf(directory, PATH_MAX, "%s", mount.mnt_dir);
    }
    if (mounts)
        endmntent(mounts);
    return found;
}

/* The number after `key`, or 0. No limit is "max" or -1. */
static uint64_t read_number(const char *directory, const char *file, const char *key)
{
    char *text = proc_read(NULL, "%s/%s", directory, file);
    const char *place = text ? strstr(text, key) : NULL;
    long long number = place ? strtoll(place + strlen(key), NULL, 10) : 0;
    free(text);
    return number > 0 ? (uint64_t)number : 0;
}

static void consider_group(const char *directory, bool is_version_1, CpuLimits *limits)
{
    uint64_t time = read_number(directory, is_version_1 ? "cpu.cfs_quota_us" : "cpu.max", "");
    uint64_t period = is_version_1 ? read_number(directory, "cpu.cfs_period_us", "")
                                   : read_number(directory, "cpu.max", " ");
    double quota = period ? (double)time / (double)period : 0;
    if (quota <= 0 || (limits->quota > 0 && quota >= limits->quota))
        return;
    limits->quota = quota;
    limits->periods = read_number(directory, "cpu.stat", "nr_periods ");
    limits->throttled = read_number(directory, "cpu.stat", "nr_throttled ");
}

/* Lines are "cpuN user nice system idle iowait irq softirq steal ...". */
static void add_cpu_times(const cpu_set_t *cpus, CpuLimits *limits)
{
    enum { IDLE = 3, WAITING_FOR_IO = 4, TIMES = 8 };
    char *text = proc_read(NULL, "/proc/stat");
    for (char *next = text; next && (next = strstr(next, "\ncpu"));) {
        size_t cpu = strtoul(next + strlen("\ncpu"), &next, 10);
        for (int field = 0; field < TIMES && CPU_ISSET(cpu, cpus); field++) {
            uint64_t time = strtoull(next, &next, 10);
            limits->time += time;
            limits->idle_time += field == IDLE || field == WAITING_FOR_IO ? time : 0;
        }
    }
    free(text);
}

CpuLimits cpu_limits_read(pid_t pid)
{
    cpu_set_t cpus;
    CpuLimits limits = {0};
    if (sched_getaffinity(pid, sizeof cpus, &cpus))
        return limits;
    limits.allowed = (uint32_t)CPU_COUNT(&cpus);
    add_cpu_times(&cpus, &limits);
    char *listing = proc_read(NULL, "/proc/%d/cgroup", pid), directory[PATH_MAX];
    bool is_version_1 = false;
    const char *group = find_group(listing, &is_version_1);
    /* One outside pmp's cgroup namespace starts with "/..". */
    if (group && strncmp(group, "/..", 3) != 0 && find_mount(is_version_1, directory)) {
        size_t root = strlen(directory);
        snprintf(directory + root, sizeof directory - root, "%s/", group);
        for (char *end; (end = strrchr(directory + root, '/'));) {
            *end = '\0';
            consider_group(directory, is_version_1, &limits);
        }
    }
    free(listing);
    return limits;
}
