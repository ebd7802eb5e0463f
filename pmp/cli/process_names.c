#include "cli/process_names.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/glob.h"
#include "base/text.h"

/* The kernel cuts a name to 15 bytes, so the first word of the command line counts too. A kernel thread has
 * none. */
static bool has_name(pid_t pid, const char *glob)
{
    size_t size = 0;
    char *name = proc_name(pid), *command = proc_read(&size, "/proc/%d/cmdline", pid);
    bool matches = name && size && (glob_matches(glob, name) || glob_matches(glob, text_base_name(command)));
    free(name);
    free(command);
    return matches;
}

bool process_names_find(const char *glob, PidList *pids, Error *error)
{
    PidList all = {0};
    bool found = false;
    proc_list_processes(&all);
    VECTOR_FOR_EACH (pid, &all) {
        if (*pid == getpid() || !has_name(*pid, glob))
            continue;
        found = true;
        bool is_listed = false;
        VECTOR_FOR_EACH (other, pids)
            is_listed |= *other == *pid;
        if (!is_listed)
            VECTOR_PUSH(pids, *pid);
    }
    VECTOR_FREE(&all);
    if (found)
        return true;
    error_set(error, "no process is called %s", glob);
    return error_advise(error, "To go by any part of the command line: pmp $(pgrep -f '%s')", glob);
}
