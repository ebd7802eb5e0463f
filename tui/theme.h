/* How things look on this terminal: its colours, and the characters that it can show.
 *
 * The background is left as it is, and text colours are mid-tones, so one theme suits dark and light. Colour
 * only ever repeats what a word, a mark or an attribute says. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/kinds.h"

typedef enum {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_ACCENT,
    STYLE_SELECTED,
    STYLE_MATCH,
    STYLE_ALERT,
    STYLE_RUNNING,
    STYLE_QUEUED,
    STYLE_WAITING,
    STYLE_DISK,
    STYLE_GIL,
    STYLE_GREW,
    STYLE_SHRANK,
    STYLE_SCRIPT, /* Python and Cython names */
    STYLE_KERNEL,
    /* The flame graph's boxes. Each is followed by a second shade, to tell neighbours apart. */
    STYLE_BOX_NATIVE,
    STYLE_BOX_SCRIPT = STYLE_BOX_NATIVE + 2,
    STYLE_BOX_KERNEL = STYLE_BOX_SCRIPT + 2,
    STYLE_BOX_WAITING = STYLE_BOX_KERNEL + 2,
    STYLE_BOX_NEUTRAL = STYLE_BOX_WAITING + 2,
    STYLE_BOX_GREW = STYLE_BOX_NEUTRAL + 2,
    STYLE_BOX_SHRANK = STYLE_BOX_GREW + 2,
    STYLE_BOX_MATCH = STYLE_BOX_SHRANK + 2,
    STYLE_COUNT
} Style;

typedef enum {
    GLYPH_CURSOR,
    GLYPH_IDLE_CURSOR,
    GLYPH_ELLIPSIS,
    GLYPH_CALLED_BY,
    GLYPH_RULE,
    GLYPH_DIVIDER,
    GLYPH_THUMB,
    GLYPH_FOLDED,
    GLYPH_UNFOLDED,
    GLYPH_SORTED,
    GLYPH_BOX_EDGE,
    GLYPH_RUNNING,
    GLYPH_HOLDS_GIL,
    GLYPH_WANTS_GIL,
    GLYPH_DISK,
    GLYPH_WAITING,
    GLYPH_PARTLY_RUNNING,
    GLYPH_QUEUED,
    GLYPH_BLOCKED,
    GLYPH_UNKNOWN,
    GLYPH_LEFT_OUT,
    GLYPH_STALL,
    GLYPH_NOTCH,
    GLYPH_POINTER,
    GLYPH_RANGE,
    GLYPH_COARSE,
    GLYPH_TIMES,
    GLYPH_COUNT
} Glyph;

enum { BAR_STEPS = 8 };

void theme_init(void); /* after terminal_open */
bool theme_has_colour(void);
void theme_use(Style style);
Style theme_language_style(Language language);
const char *theme_glyph(Glyph glyph);
const char *theme_bar_cell(int steps); /* a cell filled by 0 to BAR_STEPS */
