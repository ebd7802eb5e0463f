/* An address space: which module lies where in one process. Used by the tick thread alone. */
#pragma once

#include <sys/types.h>

#include "symbols/module.h"

/* Owns every module, so that processes share them. Modules live as long as the cache. */
typedef struct ModuleCache ModuleCache;

ModuleCache *module_cache_create(void);
void module_cache_destroy(ModuleCache *cache);

typedef struct AddressSpace AddressSpace;

typedef enum {
    SPACE_SAME,
    SPACE_CHANGED,  /* modules came or went */
    SPACE_REPLACED, /* the process called exec: all that is known about its memory is void */
} SpaceChange;

/* `tid` is any live thread of the process, here and below. */
AddressSpace *space_create(ModuleCache *cache, pid_t pid, pid_t tid);
void space_destroy(AddressSpace *space);

/* Call once a tick, after the captures are taken and before they are unwound. Notices exec, and makes sure
 * that no stale mapping names an address. Also reports what unwinding has found since the last call. */
SpaceChange space_check(AddressSpace *space, pid_t tid);

unsigned space_word_size(const AddressSpace *space);

/* The main program, then each library whose base name starts with `prefix`. Returns how many. */
size_t space_find_modules(AddressSpace *space, const char *prefix, LoadedModule *modules, size_t most);
