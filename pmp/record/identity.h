/* What /proc says that a process is. Strings are for the caller to free. */
#pragma once

#include <sys/types.h>

/* Empty if it is unknown. `tid` is a live thread: a zombie has no command line. */
char *identity_read_command(pid_t tid);

/* Its task directory, which stays this process's even if its id is reused; or -1. */
int identity_open_tasks(pid_t pid);
