#include "target/memory.h"

#include <string.h>
#include <sys/uio.h>

enum { RANGES_PER_CALL = 128 };

static _Thread_local int64_t time_waited;

static ssize_t read_vectors(pid_t tid, const struct iovec *local, const struct iovec *remote, size_t count)
{
    int64_t start = clock_now();
    ssize_t got = process_vm_readv(tid, local, count, remote, count, 0);
    int64_t taken = clock_now() - start;
    if (taken > SLOWEST_UNHINDERED_READ)
        time_waited += taken;
    return got;
}

int64_t memory_take_time_waited(void)
{
    int64_t time = time_waited;
    time_waited = 0;
    return time;
}

static struct iovec remote_range(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

size_t memory_read_some(pid_t tid, uint64_t address, void *into, size_t size)
{
    struct iovec local = {into, size}, remote = remote_range(address, size);
    ssize_t got = read_vectors(tid, &local, &remote, 1);
    return got < 0 ? 0 : (size_t)got;
}

bool memory_read(pid_t tid, uint64_t address, void *into, size_t size)
{
    return memory_read_some(tid, address, into, size) == size;
}

bool memory_matches(pid_t tid, const MemoryMatch *match)
{
    uint8_t bytes[sizeof match->bytes];
    return !match->size || (memory_read(tid, match->address, bytes, match->size) &&
                            !memcmp(bytes, match->bytes, match->size));
}

size_t memory_read_ranges(pid_t tid, const MemoryRange *ranges, size_t count)
{
    size_t whole = 0;
    while (whole < count) {
        struct iovec local[RANGES_PER_CALL], remote[RANGES_PER_CALL];
        size_t batch = count - whole < RANGES_PER_CALL ? count - whole : RANGES_PER_CALL;
        for (size_t i = 0; i < batch; i++) {
            local[i] = (struct iovec){ranges[whole + i].into, ranges[whole + i].size};
            remote[i] = remote_range(ranges[whole + i].address, ranges[whole + i].size);
        }
        ssize_t got = read_vectors(tid, local, remote, batch);
        for (size_t i = 0; i < batch; i++, whole++) {
            if (got < (ssize_t)local[i].iov_len)
                return whole;
            got -= (ssize_t)local[i].iov_len;
        }
    }
    return whole;
}
