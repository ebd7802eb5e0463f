/* Ties each waiter to the thread that holds it up on the same tick, through chains of locks. */
#pragma once

#include "sample/family.h"

/* Before and after a tick's stacks are read. */
void blame_begin_tick(Family *family);
void blame_end_tick(Family *family);
