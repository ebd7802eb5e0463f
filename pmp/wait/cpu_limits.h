/* What limits a process's CPU time: the CPUs that it may use, and its cgroup's quota. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint32_t allowed;            /* CPUs; 0 if unknown */
    double quota;                /* CPUs' worth; 0 if there is none, or it cannot be read */
    uint64_t periods, throttled; /* the cgroup's counts, since it was made */
    uint64_t time, idle_time;    /* of the allowed CPUs together since boot, in clock ticks */
} CpuLimits;

/* The quota is the tightest of those of the cgroup and its ancestors, in either version of cgroups. */
CpuLimits cpu_limits_read(pid_t pid);
