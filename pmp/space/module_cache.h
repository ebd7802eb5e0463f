/* Finds the file behind a mapping, and makes one module of it however many processes map it. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "symbols/module.h"
#include "target/maps.h"

/* Owns every module, so that processes share them. One lives until a sweep finds it unheld. */
typedef struct ModuleCache ModuleCache;

ModuleCache *module_cache_create(void);
void module_cache_destroy(ModuleCache *cache);

/* From /proc/PID/maps, which can be asked again; or from a perf record, whose path may be out of date or be
 * from within a chroot. */
typedef enum { MAPPING_LISTED, MAPPING_RECORDED } MappingOrigin;

/* The module that the target has at `mapping` now. Its `module` is NULL if the mapping is no ELF file, is
 * gone, or can be read neither as a file nor from memory. */
LoadedModule module_cache_open(ModuleCache *cache, pid_t tid, const Mapping *mapping, MappingOrigin origin);

/* Whether the open file is known to have got the mapping's inode from one that was deleted. */
bool mapping_predates(const Mapping *mapping, int fd);

/* The module of an open file, whose `status` this is; the rest is as for module_create_from_file. */
Module *module_cache_file(ModuleCache *cache, int fd, const struct stat *status, const char *path, int root);

/* The module of these bytes, which it takes; or NULL. */
Module *module_cache_image(ModuleCache *cache, void *image, size_t size, const char *path);

typedef VECTOR(Module *) ModuleList;
typedef enum { SWEEP_DELETED, SWEEP_IDLE_TOO } SweepScope;

/* Hands over the modules that nobody holds, and whose files are deleted or have long been unwanted. The
 * caller frees the list, and destroys each module once nothing knows it by its address, which a new one may
 * get. Cheap to call often. */
ModuleList module_cache_sweep(ModuleCache *cache, int64_t now, SweepScope scope);
uint64_t module_cache_sweeps(const ModuleCache *cache); /* so far */

/* Where `module` lies, given one of its mappings. Its `module` is NULL if the two do not fit. */
LoadedModule module_placed_at(Module *module, const Mapping *mapping);

/* Whether a file of another name is mapped at exactly that range now. `name` is that of whichever file is
 * there, or "". */
bool mapping_is_replaced(pid_t tid, const Mapping *mapping, char name[PATH_MAX]);
