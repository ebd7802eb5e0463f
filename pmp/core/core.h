/* The process in a core file, as sampling needs it: its threads, its memory and its address space. */
#pragma once

#include "core/core_modules.h"
#include "journal/journal.h"
#include "sample/still.h"
#include "space/space.h"

typedef struct Core Core;

/* Takes the descriptor. What is wrong with the core or its files goes to the journal. NULL on failure. */
Core *core_open(int fd, const CoreSearch *search, ModuleCache *cache, Journal *journal, Error *error);
void core_close(Core *core);

const Still *core_still(const Core *core);
AddressSpace *core_create_space(Core *core);
