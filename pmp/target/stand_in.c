#include "target/stand_in.h"

#include <errno.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "target/access.h"
#include "target/child.h"

typedef struct {
    pid_t pid;
    const char *subject, *arguments;
} Question;

static void wait_to_be_tried(void *unused, int requests, int answers)
{
    (void)unused;
    child_go_independent("pmp-stand-in", requests, answers);
    prctl(PR_SET_DUMPABLE, 1); /* a pmp with file capabilities is not */
    if (write(answers, "", 1) == 1)
        while (read(requests, &(char){0}, 1) > 0)
            continue;
}

static void try_sibling(void *context, int requests, int answers)
{
    (void)requests;
    const Question *question = context;
    Error error = {0};
    access_check_as(question->pid, question->subject, question->arguments, false, &error);
    _exit(write(answers, &error, sizeof error) < 0);
}

/* An orphan would not do for a stranger: pmp may be the process that adopts it. */
static bool ask_sibling(Question *question, Error *error)
{
    Child sibling;
    if (!child_start(&sibling, try_sibling, question) || !child_receive(&sibling, error, sizeof *error))
        access_explain_blocked_call("process_vm_readv", error);
    child_end(&sibling, false);
    return !error->message[0];
}

bool stand_in_check(StandIn kind, const char *subject, const char *arguments, Error *error)
{
    Child stand_in;
    if (!child_start(&stand_in, wait_to_be_tried, NULL))
        return error_set(error, "cannot make a process: %s", strerror(errno));
    child_receive(&stand_in, &(char){0}, 1);
    bool allowed = kind == STAND_IN_DESCENDANT
                       ? access_check_as(stand_in.pid, subject, arguments, false, error)
                       : ask_sibling(&(Question){stand_in.pid, subject, arguments}, error);
    child_end(&stand_in, false);
    return allowed;
}
