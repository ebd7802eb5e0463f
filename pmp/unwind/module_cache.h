/* Finds the file behind a mapping, and makes one module of it however many processes map it. */
#pragma once

#include "target/maps.h"
#include "unwind/space.h"

/* The module that the target has at `mapping` now. Its `module` is NULL if the mapping is no ELF file, is
 * gone, or can be read neither as a file nor from memory. */
LoadedModule module_cache_open(ModuleCache *cache, pid_t tid, const Mapping *mapping);

/* Where `module` lies, given one of its mappings. Its `module` is NULL if the two do not fit. */
LoadedModule module_placed_at(Module *module, const Mapping *mapping);

/* The path of the kernel's link to a mapping's file. */
enum { MAPPING_LINK_SIZE = 64 };
void mapping_link(pid_t tid, const Mapping *mapping, char link[MAPPING_LINK_SIZE]);
