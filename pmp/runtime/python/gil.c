#include "runtime/python/gil.h"

#include <linux/futex.h>
#include <pthread.h>

/* Two condition variables with a mutex each end the structure. */
enum { LOCKS_SIZE = 2 * (sizeof(pthread_cond_t) + sizeof(pthread_mutex_t)) };

size_t gil_size(const Layout *layout)
{
    return layout->version < PYTHON(3, 7) ? sizeof(uint64_t) : layout->gil.condition;
}

GilReading gil_decode(const Layout *layout, const uint8_t *bytes)
{
    if (layout->version < PYTHON(3, 7))
        return (GilReading){.kind = GIL_PRESENT, .held = field_64(bytes, 0) != 0};
    if (layout->free_threaded && !field_32(bytes, 0)) /* it can be switched on, at start or by an import */
        return (GilReading){.kind = GIL_FREE_THREADED};
    uint32_t locked = field_32(bytes, layout->gil.locked);
    if (locked == UINT32_MAX) /* not yet made, or destroyed */
        return (GilReading){.kind = GIL_NOT_PYTHON};
    if (locked > 1)
        return (GilReading){.kind = GIL_UNREADABLE};
    return (GilReading){.kind = GIL_PRESENT,
                        .held = locked,
                        .counts_handovers = true,
                        .handovers = field_64(bytes, layout->gil.switches)};
}

uint64_t gil_holder(const Layout *layout, const uint8_t *bytes)
{
    return gil_decode(layout, bytes).held ? field_64(bytes, layout->gil.holder) : 0;
}

MemoryMatch gil_match(const Layout *layout, uint64_t gil, const uint8_t *bytes)
{
    size_t size = sizeof(uint64_t);
    if (layout->version >= PYTHON(3, 7)) /* the last holder stays after a release; the flag follows it */
        size = layout->gil.locked + sizeof(uint32_t) - layout->gil.holder;
    MemoryMatch match = {.address = gil + layout->gil.holder};
    match.size = size < sizeof match.bytes ? size : sizeof match.bytes;
    memcpy(match.bytes, bytes + layout->gil.holder, match.size);
    return match;
}

/* The word that the call sleeps on, or 0. A timed wait that was interrupted goes on as restart_syscall. */
static uint64_t awaited_futex(const Syscall *call)
{
    const char *name = call ? arch_syscall_name(call->number, 8) : NULL;
    if (!name || (strcmp(name, "futex") != 0 && strcmp(name, "restart_syscall") != 0))
        return 0;
    int operation = (int)call->arguments[1] & FUTEX_CMD_MASK;
    return operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ? call->arguments[0] : 0;
}

static bool is_in(const Binary *binary, const NativeStack *native, size_t index, Span function)
{
    return index < native->count && native->frames[index].module == binary->module &&
           span_contains(function, native->frames[index].address - native->frames[index].is_return);
}

static bool takes_gil(const Binary *binary, const NativeStack *native, size_t index)
{
    for (size_t i = 0; i < GIL_TAKER_COUNT; i++)
        if (is_in(binary, native, index, binary->gil_takers[i]))
            return true;
    return false;
}

/* Before 3.7 no exported symbol leads to the GIL's lock, so a waiter is known by who called the C library. */
static bool is_old_wait(const Binary *binary, const NativeStack *native, size_t index, uint64_t futex)
{
    if (!index || native->frames[index - 1].module != native->frames[0].module)
        return false;
    if (binary->version < PYTHON(3, 0))
        return takes_gil(binary, native, index + is_in(binary, native, index, binary->acquire_lock));
    return span_contains(binary->variables, futex) &&
           (takes_gil(binary, native, index) || takes_gil(binary, native, index + 1));
}

static size_t innermost_frame(const Binary *binary, const NativeStack *native)
{
    size_t index = 0;
    while (index < native->count && native->frames[index].module != binary->module)
        index++;
    return index;
}

GilWait gil_find_wait(GilWatcher *watcher, uint64_t gil, const RuntimeSample *sample)
{
    const Binary *binary = watcher->binary;
    const NativeStack *native = sample->native;
    GilWait wait = {.native_index = innermost_frame(binary, native)};
    const NativeFrame *caller = wait.native_index < native->count ? &native->frames[wait.native_index] : NULL;
    uint64_t futex = awaited_futex(sample->call);
    if (!futex) { /* on its way into the wait, or out */
        wait.waits = wait.in_take_gil = caller && caller->is_return && caller->address == watcher->wait_site;
        return wait;
    }
    if (binary->version < PYTHON(3, 7))
        wait.waits = is_old_wait(binary, native, wait.native_index, futex - watcher->bias);
    else
        wait.waits = gil && span_contains((Span){gil + binary->layout.gil.condition, LOCKS_SIZE}, futex);
    /* Of the waits on these locks, only that of take_gil has a timeout. */
    wait.in_take_gil = wait.waits && caller && binary->version >= PYTHON(3, 0) && sample->call->arguments[3];
    if (wait.in_take_gil)
        watcher->wait_site = caller->address;
    return wait;
}
