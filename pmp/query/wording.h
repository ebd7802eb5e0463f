/* Whether what a query shows is called a thread or a task. */
#pragma once

#include "query/result.h"

bool query_is_of_tasks(const Query *query);

/* One of pmp's own phrases, with "task" for "thread" if the query is of tasks. It lives as long as the query.
 */
const char *query_words(const Query *query, const char *on_threads);
