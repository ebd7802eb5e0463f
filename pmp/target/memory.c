#include "target/memory.h"

#include <sys/uio.h>

enum { RANGES_PER_CALL = 128 };

static struct iovec remote_range(uint64_t address, size_t size)
{
    return (struct iovec){(void *)(uintptr_t)address, size};
}

size_t memory_read_some(pid_t tid, uint64_t address, void *into, size_t size)
{
    struct iovec local = {into, size}, remote = remote_range(address, size);
    ssize_t got = process_vm_readv(tid, &local, 1, &remote, 1, 0);
    return got < 0 ? 0 : (size_t)got;
}

bool memory_read(pid_t tid, uint64_t address, void *into, size_t size)
{
    return memory_read_some(tid, address, into, size) == size;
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
        ssize_t got = process_vm_readv(tid, local, batch, remote, batch, 0);
        for (size_t i = 0; i < batch; i++, whole++) {
            if (got < (ssize_t)local[i].iov_len)
                return whole;
            got -= (ssize_t)local[i].iov_len;
        }
    }
    return whole;
}
