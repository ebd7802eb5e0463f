/* Tells, at once, when a watched process maps code, forks or exits.
 *
 * There is a thread for each CPU, bound to it, which the kernel wakes there: so it preempts the thread that
 * caused the news, before that has run any of the new code. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"
#include "target/maps.h"

typedef enum { LOAD_MAPPED, LOAD_FORKED, LOAD_EXECUTED, LOAD_EXITED, LOAD_NEWS_LOST } LoadKind;

typedef struct {
    LoadKind kind;
    pid_t pid, tid; /* for a fork, the child's */
    pid_t parent;
    int64_t time;           /* by clock_now */
    const Mapping *mapping; /* NULL in other news */
} LoadNews;

typedef struct LoadWatch LoadWatch;

/* `tell` is called on the watch's threads, several at a time. */
LoadWatch *load_watch_create(void (*tell)(void *context, const LoadNews *news), void *context, Error *error);
void load_watch_destroy(LoadWatch *watch);

/* Covers all its threads and future descendants. False, with errno, if some threads are left out. */
bool load_watch_add(LoadWatch *watch, pid_t pid);
