/* Some programs copy their code to huge pages, in place. The mapping then shows no file, but the bytes are
 * the file's. */
#pragma once

#include "space/module_cache.h"
#include "target/memory.h"

bool moved_code_is_there(LoadedModule loaded, const Mapping *mapping, Memory memory);

/* The program that starts at `entry`, if the mapping holds its code; otherwise all zeros. */
LoadedModule moved_code_of_program(ModuleCache *cache, pid_t tid, uint64_t entry, const Mapping *mapping);
