/* Names what is displayed: functions, lines, modules, markers and the roots that splits add. For this folder
 * only. */
#pragma once

#include "query/cache.h"

ItemId items_for_function(Query *query, Side *side, FunctionId id);
ItemId items_for_frame(Query *query, Side *side, const Frame *frame);
ItemId items_for_marker(Query *query, const char *label);
ItemId items_for_process(Query *query, Side *side, ThreadId thread);
ItemId items_for_group(Query *query, Side *side, const SampleKey *key); /* NO_ID without splits */
void items_forget(Query *query);
bool *items_inside(const Query *query, Key key); /* item_is_in by ItemId, for the caller to free */
