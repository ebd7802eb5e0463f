/* The arguments and local variables of a thread's frames, for --locals. Python 3.6 and later. */
#pragma once

#include "runtime/python/walk.h"

enum { LOCALS_ROOM = 32 << 10 };

/* Writes a string for each of the walk's frames, from the leaf until the room is used up, with a line "NAME =
 * VALUE" for each variable that is bound. Returns the bytes used. Other threads may be running, so a value is
 * "?" unless two readings agree. */
size_t locals_read(const Heap *heap, const Walk *walk, char text[LOCALS_ROOM]);
