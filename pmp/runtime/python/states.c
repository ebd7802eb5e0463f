#include "runtime/python/states.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/hash.h"

enum {
    MOST_INTERPRETERS = 4096,
    MOST_SCANNED = 1 << 17,
    PTHREAD_SIZE = 1024, /* of a thread's descriptor, as far as its robust list */
    LARGEST_TID = 1 << 22,
};

void states_deinit(States *states)
{
    VECTOR_FREE(&states->interpreters);
    VECTOR_FREE(&states->entries);
}

static bool is_first_visit(Map *seen, uint64_t address)
{
    return address && !(*map_insert(seen, address))++;
}

void states_list_interpreters(States *states, const Heap *heap, uint64_t first)
{
    Map seen = {0};
    states->interpreters.count = 0;
    for (uint64_t next = first; seen.count < MOST_INTERPRETERS && is_first_visit(&seen, next);
         next = heap_word(heap, next, heap->layout->interpreter.next))
        VECTOR_PUSH(&states->interpreters, next);
    map_deinit(&seen);
}

uint64_t states_main_interpreter(const States *states)
{
    return states->interpreters.count ? states->interpreters.items[states->interpreters.count - 1] : 0;
}

static int by_thread_id(const void *left, const void *right)
{
    const ThreadStateEntry *a = left, *b = right;
    if (a->thread_id != b->thread_id)
        return a->thread_id < b->thread_id ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

void states_scan(States *states, const Heap *heap)
{
    const Layout *layout = heap->layout;
    Map seen = {0};
    states->entries.count = 0;
    VECTOR_FOR_EACH (interpreter, &states->interpreters) {
        uint8_t bytes[LARGEST_HEAD];
        for (uint64_t next = heap_word(heap, *interpreter, layout->interpreter.threads);
             seen.count < MOST_SCANNED && is_first_visit(&seen, next) &&
             memory_read(heap->memory, next, bytes, layout_thread_size(layout));
             next = field_64(bytes, layout->thread.next)) {
            ThreadStateEntry entry = {next, field_64(bytes, layout->thread.thread_id), 0,
                                      (uint32_t)seen.count};
            if (layout->thread.native_id)
                entry.native_id = (pid_t)field_32(bytes, layout->thread.native_id);
            VECTOR_PUSH(&states->entries, entry);
        }
    }
    map_deinit(&seen);
    if (states->entries.count)
        qsort(states->entries.items, states->entries.count, sizeof(ThreadStateEntry), by_thread_id);
}

StateList states_find(const States *states, Span thread_ids)
{
    const ThreadStateEntry *entries = states->entries.items;
    size_t low = 0, high = states->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entries[middle].thread_id < thread_ids.address)
            low = middle + 1;
        else
            high = middle;
    }
    /* If there are too many, the oldest, which is the thread's own, takes the last place. */
    StateList found = {0};
    for (; low < states->entries.count && span_contains(thread_ids, entries[low].thread_id); low++) {
        found.count += found.count < MOST_STATES;
        found.addresses[found.count - 1] = entries[low].address;
    }
    return found;
}

/* A pthread_t is the address of the thread's descriptor, and glibc registers a list inside that with the
 * kernel. This holds in any PID namespace and after fork, and needs none of the library's offsets. */
Span states_ask_thread_ids(pid_t tid)
{
    uintptr_t list = 0;
    size_t size = 0;
    if (syscall(SYS_get_robust_list, tid, &list, &size) || list < PTHREAD_SIZE)
        return (Span){0};
    return (Span){list - PTHREAD_SIZE, PTHREAD_SIZE};
}

/* musl registers no such list. Its descriptor starts with pointers and a canary, and then has the id. */
static pid_t id_in_descriptor(const Heap *heap, uint64_t descriptor)
{
    uint8_t bytes[64];
    if (!memory_read(heap->memory, descriptor, bytes, sizeof bytes) || field_64(bytes, 0) != descriptor)
        return -1;
    for (size_t offset = 8; offset < sizeof bytes; offset += 8) {
        uint32_t id = field_32(bytes, offset), error_number = field_32(bytes, offset + 4);
        if (id && id <= LARGEST_TID && error_number < 256)
            return (pid_t)id;
    }
    return -1;
}

uint64_t states_match_thread_id(States *states, const Heap *heap, pid_t inner_tid)
{
    VECTOR_FOR_EACH (entry, &states->entries) {
        if (!entry->native_id)
            entry->native_id = id_in_descriptor(heap, entry->thread_id);
        if (entry->native_id == inner_tid)
            return entry->thread_id;
    }
    return 0;
}
