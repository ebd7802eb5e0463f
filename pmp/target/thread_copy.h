/* Copies a stopped thread into its slot. This is most of the time for which it is held. */
#pragma once

#include "target/stop_request.h"
#include "target/tracee.h"

typedef struct {
    uint8_t *next; /* 64-byte aligned, and `left` is a multiple of 64 */
    size_t left;
} CopyRoom;

void thread_copy(StopSlot *slot, const TraceeStop *stop, CopyRoom *room);

/* Repeats the copies of a captured slot while its thread runs, only to bring both ends into the caches. */
void thread_copy_rehearse(const StopSlot *slot);
