/* The one tick of a process that holds still. */
#pragma once

#include "sample/watched.h"

/* Puts it in the journal. It takes the space. */
void still_tick_take(SamplerContext *context, const Still *still, AddressSpace *space);
