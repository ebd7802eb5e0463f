#include "target/memory.h"

#include <string.h>
#include <sys/uio.h>

enum { RANGES_PER_CALL = 128 };

static _Thread_local int64_t time_waited;

static ssize_t read_thread(uintptr_t tid, const MemoryRange *ranges, size_t count)
{
    struct iovec local[RANGES_PER_CALL], remote[RANGES_PER_CALL];
    for (size_t i = 0; i < count; i++) {
        local[i] = (struct iovec){ranges[i].into, ranges[i].size};
        remote[i] = (struct iovec){(void *)(uintptr_t)ranges[i].address, ranges[i].size};
    }
    int64_t start = clock_now();
    ssize_t got = process_vm_readv((pid_t)tid, local, count, remote, count, 0);
    int64_t taken = clock_now() - start;
    if (taken > SLOWEST_UNHINDERED_READ)
        time_waited += taken;
    return got;
}

Memory memory_of_thread(pid_t tid)
{
    return (Memory){read_thread, (uintptr_t)tid};
}

int64_t memory_take_time_waited(void)
{
    int64_t time = time_waited;
    time_waited = 0;
    return time;
}

size_t memory_read_some(Memory memory, uint64_t address, void *into, size_t size)
{
    ssize_t got = memory.read ? memory.read(memory.self, &(MemoryRange){address, size, into}, 1) : -1;
    return got < 0 ? 0 : (size_t)got;
}

bool memory_read(Memory memory, uint64_t address, void *into, size_t size)
{
    return memory_read_some(memory, address, into, size) == size;
}

bool memory_matches(Memory memory, const MemoryMatch *match)
{
    uint8_t bytes[sizeof match->bytes];
    return !match->size || (memory_read(memory, match->address, bytes, match->size) &&
                            !memcmp(bytes, match->bytes, match->size));
}

size_t memory_read_ranges(Memory memory, const MemoryRange *ranges, size_t count)
{
    size_t whole = 0;
    while (memory.read && whole < count) {
        size_t batch = count - whole < RANGES_PER_CALL ? count - whole : RANGES_PER_CALL;
        ssize_t got = memory.read(memory.self, ranges + whole, batch);
        for (; batch; batch--, whole++) {
            if (got < (ssize_t)ranges[whole].size)
                return whole;
            got -= (ssize_t)ranges[whole].size;
        }
    }
    return whole;
}
