/* Pauses threads and copies them, by way of the tracer process, which it replaces if that dies. */
#pragma once

#include "base/error.h"
#include "target/launch.h"
#include "target/stop_request.h"

typedef struct Stopper Stopper;

/* With a `launch`, the command is made a descendant of the tracer, as Yama's default requires. */
Stopper *stopper_create(bool repeats_reads, Launch *launch, Error *error);
void stopper_destroy(Stopper *stopper);

/* Starts a new list of threads. The slots and copies of the last one are void. */
void stopper_clear(Stopper *stopper);

/* A slot for the caller to complete; NULL if the list is full. */
StopSlot *stopper_add(Stopper *stopper, pid_t tid);

/* Pauses the listed threads together and fills their slots, waiting about `patience` at most. Returns the
 * nanoseconds for which any thread was held since the last call. */
int64_t stopper_run(Stopper *stopper, int64_t patience);

/* Shortens the next pause, if the last one copied much: most of that time goes on caches that have gone cold,
 * so the copies are made once beforehand, with nobody held. Clears the list. */
void stopper_rehearse(Stopper *stopper);

/* The next transfer that a stop has cut short. False if there is none. */
bool stopper_take_cut(Stopper *stopper, Cut *cut);
