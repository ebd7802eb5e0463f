/* A line of text that is being typed. */
#pragma once

#include "tui/draw.h"
#include "tui/terminal.h"

enum { PROMPT_SIZE = 1024 };

typedef struct {
    char text[PROMPT_SIZE]; /* UTF-8 */
    size_t caret;
} Prompt;

void prompt_start(Prompt *prompt, const char *text);

/* Inserts a character, or edits with the arrows and the shell's usual keys. */
void prompt_edit(Prompt *prompt, uint32_t key);

void prompt_draw(const Prompt *prompt, Pen *pen);
