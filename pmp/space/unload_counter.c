/* dl_iterate_phdr gives the count as all loads less the libraries present. Both are in _rtld_global:
 *
 *     struct { struct link_map *first; unsigned present; ... } namespaces[16];
 *     size_t namespaces_in_use;
 *     pthread_mutex_t locks[];    two or more, all recursive
 *     unsigned long long loads;
 *
 * The size of a namespace and the number of locks depend on the version, so the locks are searched for. A
 * load into a second namespace passes for an unload, which errs on the safe side. */
#include "space/unload_counter.h"

#include <pthread.h>

#include "base/clock.h"

#define OLDEST_CAPTURE (250 * MILLISECOND)
#define LATELY SECOND

enum { WORD = 8, NAMESPACES = 16, FEWEST_LOCKS = 2, LOCK_KIND_OFFSET = 16, LOCK_KIND_RECURSIVE = 1 };
enum { SEARCHED_BYTES = 8192 };

static uint64_t number_at(Cursor bytes, size_t offset, size_t size)
{
    cursor_take(&bytes, offset);
    return cursor_unsigned(&bytes, size);
}

/* 0 if the layout is another. */
static size_t offset_of_loads(Cursor global)
{
    for (size_t offset = (size_t)NAMESPACES * WORD; offset < global.left;
         offset += (size_t)NAMESPACES * WORD) {
        uint64_t in_use = number_at(global, offset, WORD);
        size_t end = offset + WORD, locks = 0;
        for (; number_at(global, end + LOCK_KIND_OFFSET, 4) == LOCK_KIND_RECURSIVE; locks++)
            end += sizeof(pthread_mutex_t);
        if (in_use && in_use <= NAMESPACES && locks >= FEWEST_LOCKS)
            return end;
    }
    return 0;
}

static uint64_t fewest_unloads(const UnloadCounter *counter)
{
    return counter->loads_before - counter->present;
}

UnloadCounter unload_counter_find(LoadedModule loader, pid_t tid)
{
    uint64_t file_address = 0, size = 0;
    if (!loader.module || module_word_size(loader.module) != WORD ||
        !module_find_named(loader.module, "_rtld_global", &file_address, &size))
        return (UnloadCounter){0};
    uint8_t bytes[SEARCHED_BYTES];
    uint64_t address = loader.bias + file_address;
    size_t got =
        memory_read_some(memory_of_thread(tid), address, bytes, size < sizeof bytes ? size : sizeof bytes);
    size_t offset = offset_of_loads(cursor_over(bytes, got));
    if (!offset)
        return (UnloadCounter){0};
    UnloadCounter counter = {.present_address = address + WORD, .loads_address = address + offset};
    unload_counter_read(&counter, tid);
    counter.marked = fewest_unloads(&counter);
    return counter;
}

size_t unload_counter_ranges(UnloadCounter *counter, MemoryRange ranges[UNLOAD_COUNTER_RANGES])
{
    ranges[0] = (MemoryRange){counter->loads_address, WORD, &counter->loads_before};
    ranges[1] = (MemoryRange){counter->present_address, sizeof counter->present, &counter->present};
    ranges[2] = (MemoryRange){counter->loads_address, WORD, &counter->loads_after};
    return counter->loads_address ? UNLOAD_COUNTER_RANGES : 0;
}

void unload_counter_read(UnloadCounter *counter, pid_t tid)
{
    MemoryRange ranges[UNLOAD_COUNTER_RANGES];
    memory_read_ranges(memory_of_thread(tid), ranges, unload_counter_ranges(counter, ranges));
}

static void note_movement(UnloadCounter *counter)
{
    if (unload_counter_may_have_moved(counter))
        counter->moved_at = clock_now();
}

void unload_counter_mark(UnloadCounter *counter, pid_t tid, bool may_block)
{
    note_movement(counter);
    if (counter->moved_at && (!may_block || clock_now() - counter->moved_at < LATELY)) {
        unload_counter_read(counter, tid);
        note_movement(counter);
    }
    counter->marked = fewest_unloads(counter);
    counter->next_mark_at = 0;
}

void unload_counter_age(UnloadCounter *counter)
{
    if (!unload_counter_may_have_moved(counter))
        return;
    int64_t now = clock_now();
    if (!counter->next_mark_at) {
        counter->next_mark = fewest_unloads(counter);
        counter->next_mark_at = now;
    } else if (now - counter->next_mark_at > OLDEST_CAPTURE) {
        counter->marked = counter->next_mark;
        counter->next_mark_at = 0;
    }
}

bool unload_counter_may_have_moved(const UnloadCounter *counter)
{
    return counter->loads_after - counter->present != counter->marked;
}
