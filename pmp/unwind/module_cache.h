/* Finds the file behind a mapping, and makes one module of it however many processes map it. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "target/maps.h"
#include "unwind/space.h"

/* The module that the target has at `mapping` now. Its `module` is NULL if the mapping is no ELF file, is
 * gone, or can be read neither as a file nor from memory. */
LoadedModule module_cache_open(ModuleCache *cache, pid_t tid, const Mapping *mapping);

/* The module of an open file, whose `status` this is; the rest is as for module_create_from_file. */
Module *module_cache_file(ModuleCache *cache, int fd, const struct stat *status, const char *path, int root);

/* Where `module` lies, given one of its mappings. Its `module` is NULL if the two do not fit. */
LoadedModule module_placed_at(Module *module, const Mapping *mapping);

/* Whether a file of another name is mapped at exactly that range now. `name` is that of whichever file is
 * there, or "". */
bool mapping_is_replaced(pid_t tid, const Mapping *mapping, char name[PATH_MAX]);
