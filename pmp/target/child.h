/* A fork of pmp that takes requests over a pipe. All that holds threads is one: it has a session of its own,
 * so whatever stops or kills pmp's job leaves it to finish and let go. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

typedef struct {
    pid_t pid; /* 0 while there is none */
    int requests, answers;
} Child;

/* The child exits when `serve` returns. False, with errno, on failure. */
bool child_start(Child *child, void (*serve)(void *context, int requests, int answers), void *context);

/* False if the child is dead, or silent for seconds. */
bool child_send(const Child *child, const void *request, size_t size);
bool child_receive(const Child *child, void *answer, size_t size);

/* `gently` lets it finish first. */
void child_end(Child *child, bool gently);

/* For the child. Blocks every signal, and closes every other descriptor. */
void child_go_independent(const char *name, int requests, int answers);
bool child_timer_create(int signal, timer_t *timer);
void child_timer_set(timer_t timer, int64_t delay); /* 0 stops it */
