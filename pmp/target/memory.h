/* Reading another process's memory. Any live thread's id will do; that of an exited main thread will not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/clock.h"

#define SLOWEST_UNHINDERED_READ MILLISECOND

typedef struct {
    uint64_t address;
    size_t size;
    void *into;
} MemoryRange;

/* Bytes that are expected at an address. */
typedef struct {
    uint64_t address;
    size_t size; /* 0 always matches */
    uint8_t bytes[16];
} MemoryMatch;

bool memory_matches(pid_t tid, const MemoryMatch *match);

/* A read waits while the target changes its mappings, as in a large fork. The nanoseconds that the calling
 * thread's reads have waited since it last asked. */
int64_t memory_take_time_waited(void);

/* Bytes read before the first unreadable page. */
size_t memory_read_some(pid_t tid, uint64_t address, void *into, size_t size);
bool memory_read(pid_t tid, uint64_t address, void *into, size_t size);

/* Reads the ranges with few system calls. Returns how many leading ones were read whole. */
size_t memory_read_ranges(pid_t tid, const MemoryRange *ranges, size_t count);
