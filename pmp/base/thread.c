#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/alloc.h"

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, Error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int cause = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause)
        return error_set(error, "cannot start a thread: %s", strerror(cause));
    pthread_setname_np(*thread, name);
    return true;
}
