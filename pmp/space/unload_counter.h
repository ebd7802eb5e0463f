/* How many libraries glibc's loader has unloaded. While that stands still, none has taken another's place. */
#pragma once

#include "symbols/module.h"
#include "target/memory.h"

enum { UNLOAD_COUNTER_RANGES = 3 };

/* All zeros is one that never moves, as under any other loader. */
typedef struct {
    uint64_t present_address, loads_address;
    uint32_t present;                   /* libraries, as last read */
    uint64_t loads_before, loads_after; /* read on each side of that, since the loader runs on */
    uint64_t marked;                    /* at most the count at some time before the tick's captures */
    uint64_t next_mark;
    int64_t next_mark_at; /* when that was read, or 0 */
    int64_t moved_at;     /* when it was last seen to have moved, or 0 */
} UnloadCounter;

/* `loader` is the program's interpreter. The result is marked. */
UnloadCounter unload_counter_find(LoadedModule loader, pid_t tid);

/* Two ways to read it: by itself, or in the caller's system call. The second returns how many ranges. */
void unload_counter_read(UnloadCounter *counter, pid_t tid);
size_t unload_counter_ranges(UnloadCounter *counter, MemoryRange ranges[UNLOAD_COUNTER_RANGES]);

/* Call before the captures. Until the counter first moves, its last reading serves and this costs nothing. If
 * a read `may_block`, that goes for any time when it has not moved lately. */
void unload_counter_mark(UnloadCounter *counter, pid_t tid, bool may_block);

/* Call after a reading. A crowded process may always have a capture outstanding, and so never be marked; then
 * a reading becomes the mark once it is older than any capture is likely to be. */
void unload_counter_age(UnloadCounter *counter);

/* Between the mark and the last reading. */
bool unload_counter_may_have_moved(const UnloadCounter *counter);
