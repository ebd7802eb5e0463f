/* A JSON object written a member or an element at a time, so that a large one is never whole in memory. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "formats/export/export_common.h"

/* Every call takes the reference to its `value`. */

/* Writes `before` and the value. */
void json_stream_put(FILE *out, const char *before, json_t *value);

/* Writes element `index` of an array, on a line of its own. */
void json_stream_element(FILE *out, size_t index, json_t *value);

/* Likewise, but all on one line, and fast enough for millions. `word` is JSON already, such as "null". */
void json_stream_word(FILE *out, size_t index, const char *word);
void json_stream_number(FILE *out, size_t index, uint64_t number);
void json_stream_thousandths(FILE *out, size_t index, int64_t thousandths);

/* The path's frames from the root, as positions in `items`. */
json_t *json_of_path(const Path *path, const ItemList *items);

/* These give null for "" and for 0, which mean unknown. */
json_t *json_known_string(const char *text);
json_t *json_known_integer(int64_t number);
