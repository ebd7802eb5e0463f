/* What the footer asks the user to type or to confirm. */
#pragma once

#include "tui/explorer.h"

struct Question {
    void (*draw)(const Explorer *explorer, Pen *pen);

    /* Called for Enter, or for `y`. The question is over by then, unless this asks it again. */
    void (*answered)(Explorer *explorer);
    bool yes_or_no;

    /* These may be NULL. */
    void (*edited)(Explorer *explorer);
    void (*cancelled)(Explorer *explorer);
    void (*tabbed)(Explorer *explorer);
};

void question_ask_search(Explorer *explorer);
void question_ask_focus(Explorer *explorer);
void question_ask_ignore(Explorer *explorer);
void question_ask_reset(Explorer *explorer);
void question_ask_tasks(Explorer *explorer);
void question_ask_save(Explorer *explorer);

/* Returns false for a key that is meant for the view. */
bool question_press(Explorer *explorer, uint32_t key);
