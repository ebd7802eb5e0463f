#include "count/release.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/thread.h"
#include "count/uprobes.h"
#include "target/child.h"

static void *close_descriptor(void *fd)
{
    close((int)(intptr_t)fd);
    return NULL;
}

/* Only the last close of a descriptor is slow, so this one exits once pmp has closed its own. */
static void outlast(void *context, int requests, int answers)
{
    (void)answers;
    DescriptorList *kept = context;
    VECTOR_PUSH(kept, requests);
    child_go_independent_with("pmp-release", kept->items, kept->count);
    while (read(requests, &(char){0}, 1) > 0)
        continue;
}

static void reap(PidList *releasers)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (pid, releasers)
        if (waitpid(*pid, NULL, WNOHANG) == 0)
            releasers->items[kept++] = *pid;
    releasers->count = kept;
}

void release_probes(DescriptorList *probes, bool are_slow, PidList *releasers)
{
    reap(releasers);
    Child releaser = {0};
    bool handed_over =
        are_slow && probes->count > MOST_SINGLE_PROBES && child_start(&releaser, outlast, probes);
    VECTOR_FOR_EACH (probe, probes) {
        pthread_t thread;
        void *fd = (void *)(intptr_t)*probe;
        if (!handed_over && thread_start(&thread, "pmp-close", close_descriptor, fd, &(Error){0}))
            pthread_detach(thread);
        else
            close_descriptor(fd);
    }
    if (handed_over) {
        close(releaser.requests);
        close(releaser.answers);
        VECTOR_PUSH(releasers, releaser.pid);
    }
    VECTOR_FREE(probes);
}
