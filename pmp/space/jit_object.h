/* Makes a module of an object file that a JIT compiler has loaded. Such a file has no segments, its symbols
 * count from their sections, and its own copy of the code and the unwind tables is not relocated. */
#pragma once

#include "space/module_cache.h"
#include "target/memory.h"

#define JIT_MODULE_PATH "[jit]"

/* The file lies at `address`. In the module, file addresses are runtime addresses. NULL if it makes no sense.
 */
Module *jit_object_read(ModuleCache *cache, Memory memory, uint64_t address, uint64_t size);
