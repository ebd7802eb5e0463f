#include "base/thread.h"

#include <signal.h>
#include <string.h>

#include "base/alloc.h"

/* The frames of one deep stack take a megabyte, which is more than some systems give a thread. */
enum { STACK_SIZE = 8 << 20 };

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, Error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int cause = pthread_create(thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause)
        return error_set(error, "cannot start a thread: %s", strerror(cause));
    pthread_setname_np(*thread, name);
    return true;
}
