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

typedef void ChildMain(void *context, int requests, int answers);

/* The child exits when `serve` returns. False, with errno, on failure. */
bool child_start(Child *child, ChildMain *serve, void *context);

/* Yama may let a process trace only its descendants. So standbys are made before a command, in a line above
 * it, to become children that are needed later. The first call is for pmp, and the last for pmp once the line
 * is made. The second is for a fork of it: that becomes the first standby, and the call returns in a child of
 * the last. */
void child_plan_standbys(void);
void child_make_standbys(void);
void child_meet_standbys(void);

/* As child_start, but takes a standby while there is one. That knows pmp's memory as it was when the command
 * was made, so `context` must be shared memory from before then. */
bool child_start_above_command(Child *child, ChildMain *serve, void *context);

/* False if the child is dead, or silent for seconds. */
bool child_send(const Child *child, const void *request, size_t size);
bool child_receive(const Child *child, void *answer, size_t size);

/* `gently` lets it finish first. */
void child_end(Child *child, bool gently);

/* For the child. Blocks every signal, and closes every other descriptor. */
void child_go_independent(const char *name, int requests, int answers);
void child_go_independent_with(const char *name, int *descriptors, size_t count);

bool child_timer_create(int signal, timer_t *timer);
void child_timer_set(timer_t timer, int64_t delay); /* 0 stops it */
