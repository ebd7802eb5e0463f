/* Names come from the target, so they are arbitrary bytes until they pass through here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Length of the valid UTF-8 character at `text`, or 0 at a NUL or an invalid byte. */
size_t text_decode(const char *text, uint32_t *character);

/* A copy, for the caller to free, that is valid UTF-8 and safe on a terminal: each byte of a control
 * character, a direction override or an invalid sequence becomes \xNN. Applying it again changes nothing. */
char *text_printable(const char *text);

bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
const char *text_base_name(const char *path);

/* "worker-12" gives "worker-*", cut to fit `size` bytes with its NUL. */
void text_without_numbers(const char *text, char *stem, size_t size);

/* The fewest insertions, deletions and replacements that turn one into the other, for suggestions. Only the
 * first 127 bytes count. */
size_t text_distance(const char *a, const char *b);

/* How many terminal columns UTF-8 text takes, whatever the locale. */
size_t text_width(const char *text);

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
