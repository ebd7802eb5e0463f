/* What /proc says that a process is. Strings are for the caller to free. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Empty if it is unknown. `tid` is a live thread: a zombie has no command line. */
char *identity_read_command(pid_t tid);

/* Tells it from any other process of its id, on any machine, and lasts through an exec; 0 if it is gone. */
uint64_t identity_read_birth(pid_t pid);

/* A number that an exec changes; 0 during one, or if the thread is gone. */
uint64_t identity_read_program(pid_t tid);
