#include "tui/prompt.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/alloc.h"

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t before(const Prompt *prompt, size_t offset)
{
    while (offset && continues_character(prompt->text[--offset]))
        ;
    return offset;
}

static size_t after(const Prompt *prompt, size_t offset)
{
    while (prompt->text[offset] && continues_character(prompt->text[++offset]))
        ;
    return offset;
}

static size_t word_start(const Prompt *prompt)
{
    size_t offset = before(prompt, prompt->caret);
    while (offset && !strchr(" /|", prompt->text[offset - 1]))
        offset--;
    return offset;
}

static void cut(Prompt *prompt, size_t start, size_t end)
{
    memmove(prompt->text + start, prompt->text + end, strlen(prompt->text + end) + 1);
    prompt->caret = start;
}

static void insert(Prompt *prompt, uint32_t key)
{
    char bytes[MB_LEN_MAX];
    mbstate_t shift = {0};
    size_t size = iswprint(key) ? wcrtomb(bytes, (wchar_t)key, &shift) : (size_t)-1;
    if (size > sizeof bytes || strlen(prompt->text) + size >= sizeof prompt->text)
        return;
    char *place = prompt->text + prompt->caret;
    memmove(place + size, place, strlen(place) + 1);
    memcpy(place, bytes, size);
    prompt->caret += size;
}

void prompt_start(Prompt *prompt, const char *text)
{
    snprintf(prompt->text, sizeof prompt->text, "%s", text ? text : "");
    prompt->caret = strlen(prompt->text);
}

void prompt_edit(Prompt *prompt, uint32_t key)
{
    switch (key) {
    case PRESS_LEFT:
        prompt->caret = before(prompt, prompt->caret);
        break;
    case PRESS_RIGHT:
        prompt->caret = after(prompt, prompt->caret);
        break;
    case PRESS_HOME:
    case PRESS_CONTROL('A'):
        prompt->caret = 0;
        break;
    case PRESS_END:
    case PRESS_CONTROL('E'):
        prompt->caret = strlen(prompt->text);
        break;
    case PRESS_BACKSPACE:
        cut(prompt, before(prompt, prompt->caret), prompt->caret);
        break;
    case PRESS_DELETE:
        cut(prompt, prompt->caret, after(prompt, prompt->caret));
        break;
    case PRESS_CONTROL('W'):
        cut(prompt, word_start(prompt), prompt->caret);
        break;
    case PRESS_CONTROL('U'):
        cut(prompt, 0, prompt->caret);
        break;
    case PRESS_CONTROL('K'):
        prompt->text[prompt->caret] = '\0';
        break;
    default:
        insert(prompt, key);
    }
}

void prompt_draw(const Prompt *prompt, Pen *pen)
{
    enum { ROOM_FOR_CARET = 3 };
    size_t rest = after(prompt, prompt->caret);
    char *start = xstrndup(prompt->text, prompt->caret);
    char *under_caret = xstrndup(prompt->text + prompt->caret, rest - prompt->caret);
    pen_scrolled(pen, STYLE_PLAIN, start, larger(0, draw_width(start) + ROOM_FOR_CARET - pen_room(pen)));
    pen_text(pen, STYLE_SELECTED, *under_caret ? under_caret : " ");
    pen_text(pen, STYLE_PLAIN, prompt->text + rest);
    free(start);
    free(under_caret);
}
