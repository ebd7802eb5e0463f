/* The names that the `threading` module has for its threads: threading._active[pthread_t]._name. */
#pragma once

#include "runtime/python/dict.h"
#include "runtime/python/text_objects.h"

/* All zeros is a process in which the module has not been found. */
typedef struct {
    uint64_t active;       /* the dictionary */
    uint64_t module_count; /* when sys.modules was last searched in vain */
    uint64_t read_at;      /* the tick of `threads` */
    DictItems threads;
} Threading;

void threading_deinit(Threading *threading);

/* Each item's value is a Thread, and its hash the pthread_t, as an int of that size is its own hash. Reads
 * the dictionary once for each `tick`, which is never 0. */
const DictItems *threading_list_threads(Threading *threading, const Heap *heap, uint64_t interpreter,
                                        uint64_t tick);

/* The Thread object, or 0. */
uint64_t threading_find_thread(Threading *threading, const Heap *heap, uint64_t interpreter,
                               uint64_t thread_id, uint64_t tick);

/* All zeros is a thread without a name. Its owner frees `text`. */
typedef struct {
    uint64_t object; /* the Thread */
    char *text;
    uint64_t slot, string;
    ContentHash content_hash;
    unsigned quick_checks;
} ThreadName;

/* Brings `text` up to date; with one system call, as a rule, if the thread has been `idle`. */
void thread_name_update(ThreadName *name, const Heap *heap, bool idle);
