#include "tui/theme.h"

#include <curses.h>
#include <langinfo.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT = -1, INK = 16 };

typedef struct {
    short text, background;
} Colours;

typedef struct {
    Colours of_256, of_8;
    attr_t always, without_colour;
} Look;

#define TEXT(of_256, of_8)                                                                                   \
    {of_256, DEFAULT},                                                                                       \
    {                                                                                                        \
        of_8, DEFAULT                                                                                        \
    }
#define BOX(of_256, of_8)                                                                                    \
    {INK, of_256},                                                                                           \
    {                                                                                                        \
        COLOR_BLACK, of_8                                                                                    \
    }

/* Of the basic eight, yellow text is unreadable on white and blue on black. */
static const Look looks[STYLE_COUNT] = {
    [STYLE_PLAIN] = {TEXT(DEFAULT, DEFAULT), A_NORMAL, A_NORMAL},
    [STYLE_STRONG] = {TEXT(DEFAULT, DEFAULT), A_BOLD, A_NORMAL},
    [STYLE_FAINT] = {TEXT(244, DEFAULT), A_NORMAL, A_NORMAL},
    [STYLE_ACCENT] = {TEXT(32, COLOR_CYAN), A_BOLD, A_NORMAL},
    [STYLE_SELECTED] = {{231, 25}, {COLOR_BLACK, COLOR_CYAN}, A_NORMAL, A_REVERSE},
    [STYLE_MATCH] = {BOX(220, COLOR_YELLOW), A_UNDERLINE, A_BOLD},
    [STYLE_ALERT] = {TEXT(166, COLOR_RED), A_BOLD, A_NORMAL},
    [STYLE_RUNNING] = {TEXT(64, COLOR_GREEN), A_NORMAL, A_NORMAL},
    [STYLE_QUEUED] = {TEXT(136, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_WAITING] = {TEXT(67, COLOR_CYAN), A_NORMAL, A_NORMAL},
    [STYLE_DISK] = {TEXT(167, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_GIL] = {TEXT(134, COLOR_MAGENTA), A_NORMAL, A_NORMAL},
    [STYLE_GREW] = {TEXT(167, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_SHRANK] = {TEXT(32, COLOR_CYAN), A_NORMAL, A_NORMAL},
    [STYLE_SCRIPT] = {TEXT(30, COLOR_GREEN), A_NORMAL, A_NORMAL},
    [STYLE_KERNEL] = {TEXT(130, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_BOX_NATIVE] = {BOX(215, COLOR_YELLOW), A_NORMAL, A_NORMAL},
    [STYLE_BOX_NATIVE + 1] = {BOX(222, COLOR_YELLOW), A_NORMAL, A_NORMAL},
    [STYLE_BOX_SCRIPT] = {BOX(114, COLOR_GREEN), A_NORMAL, A_NORMAL},
    [STYLE_BOX_SCRIPT + 1] = {BOX(150, COLOR_GREEN), A_NORMAL, A_NORMAL},
    [STYLE_BOX_KERNEL] = {BOX(174, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_BOX_KERNEL + 1] = {BOX(181, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_BOX_WAITING] = {BOX(110, COLOR_CYAN), A_NORMAL, A_NORMAL},
    [STYLE_BOX_WAITING + 1] = {BOX(153, COLOR_CYAN), A_NORMAL, A_NORMAL},
    [STYLE_BOX_NEUTRAL] = {BOX(249, COLOR_WHITE), A_NORMAL, A_NORMAL},
    [STYLE_BOX_NEUTRAL + 1] = {BOX(252, COLOR_WHITE), A_NORMAL, A_NORMAL},
    [STYLE_BOX_GREW] = {BOX(210, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_BOX_GREW + 1] = {BOX(217, COLOR_RED), A_NORMAL, A_NORMAL},
    [STYLE_BOX_SHRANK] = {BOX(111, COLOR_CYAN), A_NORMAL, A_NORMAL},
    [STYLE_BOX_SHRANK + 1] = {BOX(153, COLOR_CYAN), A_NORMAL, A_NORMAL},
    [STYLE_BOX_MATCH] = {BOX(213, COLOR_MAGENTA), A_UNDERLINE, A_BOLD},
};

static const struct {
    const char *unicode, *ascii;
} glyphs[GLYPH_COUNT] = {
    [GLYPH_CURSOR] = {"▶", ">"},        [GLYPH_IDLE_CURSOR] = {"▷", ":"},    [GLYPH_ELLIPSIS] = {"…", "~"},
    [GLYPH_CALLED_BY] = {" ← ", " < "}, [GLYPH_RULE] = {"─", "-"},           [GLYPH_DIVIDER] = {"│", "|"},
    [GLYPH_THUMB] = {"┃", "#"},         [GLYPH_FOLDED] = {"▸", "+"},         [GLYPH_UNFOLDED] = {"▾", "-"},
    [GLYPH_SORTED] = {"▾", "v"},        [GLYPH_BOX_EDGE] = {"▏", "|"},       [GLYPH_RUNNING] = {"▆", "#"},
    [GLYPH_HOLDS_GIL] = {"■", "G"},     [GLYPH_WANTS_GIL] = {"□", "g"},      [GLYPH_DISK] = {"D", "D"},
    [GLYPH_WAITING] = {"·", "."},       [GLYPH_PARTLY_RUNNING] = {"▂", ":"}, [GLYPH_QUEUED] = {"q", "q"},
    [GLYPH_BLOCKED] = {"░", "="},       [GLYPH_UNKNOWN] = {"?", "?"},        [GLYPH_LEFT_OUT] = {"-", "-"},
    [GLYPH_STALL] = {"!", "!"},         [GLYPH_NOTCH] = {"┴", "+"},          [GLYPH_POINTER] = {"▼", "v"},
    [GLYPH_RANGE] = {"═", "*"},         [GLYPH_COARSE] = {"≈", "~"},         [GLYPH_TIMES] = {"×", "x"},
};

static struct {
    bool unicode, colour;
} theme;

void theme_init(void)
{
    const char *no_colour = getenv("NO_COLOR");
    theme.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8");
    theme.colour = !(no_colour && *no_colour) && has_colors() && start_color() == OK &&
                   use_default_colors() == OK && COLORS >= 8 && COLOR_PAIRS > STYLE_COUNT;
    for (int style = 0; theme.colour && style < STYLE_COUNT; style++) {
        /* Terminals with more than 256 take these numbers for RGB values. */
        Colours colours = COLORS == 256 ? looks[style].of_256 : looks[style].of_8;
        init_pair((short)(style + 1), colours.text, colours.background);
    }
}

bool theme_has_colour(void)
{
    return theme.colour;
}

void theme_use(Style style)
{
    const Look *look = &looks[style];
    if (theme.colour)
        attr_set(look->always, (short)(style + 1), NULL);
    else
        attr_set(look->always | look->without_colour, 0, NULL);
}

Style theme_language_style(Language language)
{
    switch (language) {
    case LANGUAGE_PYTHON:
    case LANGUAGE_CYTHON:
        return STYLE_SCRIPT;
    case LANGUAGE_KERNEL:
        return STYLE_KERNEL;
    case LANGUAGE_MARKER:
        return STYLE_FAINT;
    default:
        return STYLE_PLAIN;
    }
}

const char *theme_glyph(Glyph glyph)
{
    return theme.unicode ? glyphs[glyph].unicode : glyphs[glyph].ascii;
}

const char *theme_bar_cell(int steps)
{
    static const char *const unicode[BAR_STEPS + 1] = {" ", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    if (theme.unicode)
        return unicode[steps];
    return steps >= BAR_STEPS / 2 ? "#" : " ";
}
