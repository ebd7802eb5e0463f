/* Reading the target's memory, wherever that is kept. */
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

/* A small value that owns nothing. All zeros has nothing to read. */
typedef struct {
    /* Fills the ranges in order, up to the first byte that cannot be read. Returns how many bytes it read, or
     * -1 as readv does. Only for memory.c to call. */
    ssize_t (*read)(uintptr_t self, const MemoryRange *ranges, size_t count);
    uintptr_t self;
} Memory;

/* Any live thread's id will do; that of an exited main thread will not. The result also works in the tracer,
 * which is a fork. A failed read sets errno. */
Memory memory_of_thread(pid_t tid);

/* Bytes that are expected at an address. */
typedef struct {
    uint64_t address;
    size_t size; /* 0 always matches */
    uint8_t bytes[16];
} MemoryMatch;

bool memory_matches(Memory memory, const MemoryMatch *match);

/* A read waits while the target changes its mappings, as in a large fork. The nanoseconds that the calling
 * thread's reads have waited since it last asked. */
int64_t memory_take_time_waited(void);

/* Bytes read before the first unreadable page. */
size_t memory_read_some(Memory memory, uint64_t address, void *into, size_t size);
bool memory_read(Memory memory, uint64_t address, void *into, size_t size);

/* Reads the ranges with few system calls. Returns how many leading ones were read whole. */
size_t memory_read_ranges(Memory memory, const MemoryRange *ranges, size_t count);
