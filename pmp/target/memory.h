/* Reading another process's memory. Any live thread's id will do; that of an exited main thread will not. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    uint64_t address;
    size_t size;
    void *into;
} MemoryRange;

/* Bytes read before the first unreadable page. */
size_t memory_read_some(pid_t tid, uint64_t address, void *into, size_t size);
bool memory_read(pid_t tid, uint64_t address, void *into, size_t size);

/* Reads the ranges with few system calls. Returns how many leading ones were read whole. */
size_t memory_read_ranges(pid_t tid, const MemoryRange *ranges, size_t count);
