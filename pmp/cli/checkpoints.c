#include "cli/checkpoints.h"

#include <semaphore.h>

#include "base/alloc.h"
#include "base/thread.h"

struct Checkpoints {
    Destinations *destinations;
    Recorder *recorder;
    sem_t stop;
    pthread_t thread;
    bool running;
};

static void *save_regularly(void *argument)
{
    Checkpoints *checkpoints = argument;
    for (;;) {
        struct timespec due = clock_timespec(clock_now() + CHECKPOINT_PERIOD);
        if (sem_clockwait(&checkpoints->stop, CLOCK_MONOTONIC, &due) == 0)
            return NULL;
        destinations_write(checkpoints->destinations, WRITE_CHECKPOINT, checkpoints->recorder);
    }
}

Checkpoints *checkpoints_start(Destinations *destinations, Recorder *recorder)
{
    Checkpoints *checkpoints = xcalloc(1, sizeof *checkpoints);
    checkpoints->destinations = destinations;
    checkpoints->recorder = recorder;
    sem_init(&checkpoints->stop, 0, 0);
    Error error;
    checkpoints->running =
        thread_start(&checkpoints->thread, "pmp-save", save_regularly, checkpoints, &error);
    return checkpoints;
}

void checkpoints_stop(Checkpoints *checkpoints)
{
    sem_post(&checkpoints->stop);
    if (checkpoints->running)
        pthread_join(checkpoints->thread, NULL);
    sem_destroy(&checkpoints->stop);
    free(checkpoints);
}
