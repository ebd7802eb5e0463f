/* Runs the command of `pmp -- COMMAND`.
 *
 * Its parent is a small process, the waiter, which reports its exit and adopts its orphans, so that the whole
 * family stays below one known process. Both are in pmp's process group: the terminal treats them as one job.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

typedef struct Launch Launch;

/* Call before pmp changes how it takes signals: the command gets them as pmp did. With an `output`
 * descriptor the command writes there and reads nothing; with -1 it shares pmp's streams. */
Launch *launch_create(char *const *command, int output, Error *error);
void launch_destroy(Launch *launch);

/* Makes the waiter a child of the caller, which is pmp or a fork of it. The command waits before its exec. */
void launch_fork(Launch *launch);

/* In pmp, after launch_fork: learns the ids. */
bool launch_meet(Launch *launch, Error *error);
const char *launch_name(const Launch *launch);
pid_t launch_pid(const Launch *launch);
pid_t launch_waiter_pid(const Launch *launch);

/* Has launch_release call this first, and fail if it does. */
void launch_set_preparation(Launch *launch, bool (*prepare)(void *context, pid_t pid, Error *error),
                            void *context);

/* Lets the command exec, and returns once it has. */
bool launch_release(Launch *launch, Error *error);

/* Sends the command a signal that pmp got, unless it went to the whole job, as one from the terminal does. */
void launch_pass_signal(const Launch *launch, int number);

bool launch_has_exited(const Launch *launch);
int launch_exit_fd(const Launch *launch); /* readable once it has */

/* Waits for the exit, and returns its status as a shell would. 1 if the command was never released. */
int launch_wait(Launch *launch);
