/* The terminal: taking it over, reading keys from it, and handing it back on every way out. A process has one
 * terminal and one set of signal handlers, so this state is global. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A key is a Unicode character, or one of these. */
enum {
    PRESS_TAB = '\t',
    PRESS_ENTER = '\n',
    PRESS_ESCAPE = 0x1b,
    PRESS_UP = 0x110000,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
    PRESS_BACK_TAB,
    PRESS_BACKSPACE,
    PRESS_DELETE,
    PRESS_F1,
    PRESS_CLICK,
    PRESS_DRAG, /* the mouse moved with its button down */
    PRESS_RELEASE,
    PRESS_WHEEL_UP,
    PRESS_WHEEL_DOWN,
};

#define PRESS_CONTROL(letter) ((letter)&0x1f)

typedef struct {
    uint32_t key;
    int y, x; /* of the mouse */
} Input;

bool terminal_is_usable(Error *why);
bool terminal_open(Error *error);
void terminal_close(void);

/* Waits for input, a resize, or `timeout` nanoseconds (-1 is for ever). Ctrl-Z and fg happen in here.
 * Returns false after a hang-up or when `quit_fd` is readable; `nudge_fd` only ends the wait, and may be -1.
 */
bool terminal_wait(int64_t timeout, int quit_fd, int nudge_fd);

/* False while pmp is a background job, which must neither draw nor read. */
bool terminal_is_ours(void);

/* Never blocks. */
bool terminal_read(Input *input);

/* Sends what was drawn. This can block, so hold no lock. */
void terminal_flush(void);

/* Makes the next flush send every cell. */
void terminal_invalidate(void);
