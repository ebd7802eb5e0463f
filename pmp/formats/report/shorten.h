/* Fits a stack into a width by leaving out the frames that say least. "[+12]" stands for 12 of them. */
#pragma once

#include <stdio.h>

#include "base/hash.h"
#include "query/query.h"

/* All zeros but for `query`. */
typedef struct {
    const Query *query;
    bool was_needed; /* for some stack */
    Map origins;     /* a set of Trait by function, filled when first needed */
} Shortener;

void shortener_deinit(Shortener *shortener);

/* Writes the path's labels, leaf first and joined by ":", in at most `width` columns. False, with nothing
 * written, if they fit as they are. */
bool shortener_write(Shortener *shortener, const Path *path, size_t width, FILE *out);
