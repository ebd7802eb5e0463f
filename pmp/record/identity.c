#include "record/identity.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/alloc.h"
#include "target/proc.h"

enum { LONGEST_COMMAND = 4096 };

char *identity_read_command(pid_t tid)
{
    size_t size = 0;
    char *words = proc_read(&size, "/proc/%d/cmdline", tid);
    while (size && !words[size - 1])
        size--;
    for (size_t i = 0; i < size; i++)
        if (!words[i])
            words[i] = ' ';
    char *command = xstrndup(words ? words : "", LONGEST_COMMAND);
    free(words);
    return command;
}

int identity_open_tasks(pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}
