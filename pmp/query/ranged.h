/* What a profile keeps for its whole run, worked out anew for a query's range. The figures are those of an
 * excerpt, without the cost of copying one. These read the profile, which must not have changed since the
 * query's update. */
#pragma once

#include "query/threads.h"

/* Whether the query has a range that ends before the profile does. */
bool ranged_ends_early(const Query *query);

/* As gil_summarize. The handovers are unknown. */
GilSummary ranged_gil(const Query *query, uint64_t only_process);

/* Those that were sampled in it. Sets `maybe_more` if one entry stands for several. */
size_t ranged_thread_count(const Query *query, bool *maybe_more);

/* The thread's last stack in it, leaf first. False if it has none. It can add items, which moves
 * `query->items`. */
bool ranged_last_stack(Query *query, ThreadId thread, ItemIds *stack);
