/* The stacks, frames, functions and strings of one thread of a Firefox profile. Each is numbered when it is
 * first used, so the numbers follow the order of time and not pmp's ids. */
#pragma once

#include <stdio.h>

#include "base/hash.h"
#include "base/interner.h"
#include "formats/export/firefox_categories.h"

/* Starts as zeros, but for the first two. */
typedef struct {
    const Query *query;
    Interner *libraries; /* paths; shared by all threads */
    Interner stacks, frames, functions, resources, strings;
    Map paths; /* from a path and a category to 1 + the stack */
} ThreadTables;

void thread_tables_deinit(ThreadTables *tables);

uint32_t thread_tables_string(ThreadTables *tables, const char *text);

/* `items` are leaf first. NO_ID if there are none. */
uint32_t thread_tables_stack(ThreadTables *tables, const ItemId *items, size_t depth, Category category);
uint32_t thread_tables_path(ThreadTables *tables, const Path *path, Category category);

/* As members of the thread's object, each after a comma. */
void thread_tables_write(const ThreadTables *tables, FILE *out);

/* The elements of the profile's `libs`. */
void libraries_write(const Interner *libraries, FILE *out);
