/* An address space: which module lies where in one process. Used by the tick thread alone. */
#pragma once

#include "space/module_cache.h"
#include "target/memory.h"

typedef struct AddressSpace AddressSpace;

typedef enum {
    SPACE_SAME,
    SPACE_CHANGED,  /* modules came or went */
    SPACE_REPLACED, /* the process called exec: all that is known about its memory is void */
} SpaceChange;

/* Where a space gets its mappings, and their modules. `tid` is the thread that the space was last given. */
typedef struct {
    void *self;
    /* The source of space_create lists all mappings each time. Any other lists those that are new since the
     * last time, the program's first, and each replaces what it overlaps. */
    Maps (*list)(void *self, pid_t tid);
    /* The module at a listed mapping; all zeros if there is none. */
    LoadedModule (*open)(void *self, pid_t tid, const Mapping *mapping);
    /* Told of each mapping that space_drop_unmapped drops. May be NULL. */
    void (*forget)(void *self, const Mapping *mapping);
} MappingSource;

/* A live process, whose source is /proc. `tid` is any live thread of it, here and below. With 0 for both, the
 * space reads no process, and holds only what space_add_mapping puts in it. */
AddressSpace *space_create(ModuleCache *cache, pid_t pid, pid_t tid);

/* A space that believes its source, and never compares a module with the target's memory. It needs
 * space_update in place of space_prepare and space_check. */
AddressSpace *space_create_from(ModuleCache *cache, MappingSource source);

/* For such a space: where to read the code that a JIT has registered. */
void space_set_memory(AddressSpace *space, Memory memory);

/* Takes in the source's new mappings, and says whether there were any. It opens their modules at once, since
 * the process may soon be gone, as `tid` may be already. */
bool space_update(AddressSpace *space, pid_t tid);

void space_destroy(AddressSpace *space);

/* For a fork that has not called exec: once it has exited, its parent shows what it had mapped. */
void space_inherit(AddressSpace *space, const AddressSpace *parent);

/* Replaces whatever the mapping overlaps. `module` outlives the space or is the cache's; NULL for code
 * in no file. */
void space_add_mapping(AddressSpace *space, const Mapping *mapping, Module *module);

/* Call just before a tick's captures are taken, so that a swap of libraries during the tick is noticed. It
 * costs nothing until the process has unloaded one. Leave it out while a capture of an earlier tick has yet
 * to be walked, since that capture would then be trusted wrongly. If a read `may_block`, it makes one only
 * while libraries come and go. */
void space_prepare(AddressSpace *space, pid_t tid, bool may_block);

/* Call once a tick, after the captures are taken and before they are unwound. Notices exec, and makes sure
 * that no stale mapping names an address. Also reports what unwinding has found since the last call. */
SpaceChange space_check(AddressSpace *space, pid_t tid);

/* For a caller who knows of no exec since space_verified_at, this does the same with no system call, as long
 * as walks keep to the program and the libraries that it needs. False if space_check is due. */
bool space_check_lightly(AddressSpace *space, pid_t tid);
int64_t space_verified_at(const AddressSpace *space);

/* Lets go of the modules that the process has unmapped, which no walk would otherwise notice, and says
 * whether there were any. It looks once after each sweep of the cache, so it is cheap to call often. */
bool space_drop_unmapped(AddressSpace *space, pid_t tid);

unsigned space_word_size(const AddressSpace *space);

/* The main program, then each library whose base name starts with `prefix`. Returns how many. */
size_t space_find_modules(AddressSpace *space, const char *prefix, LoadedModule *modules, size_t most);

/* The modules that export a symbol. It opens them all. Returns how many. */
size_t space_find_exporters(AddressSpace *space, const char *symbol, LoadedModule *modules, size_t most);

/* Each place at which the module is mapped. Returns how many. */
size_t space_find_placements(AddressSpace *space, const Module *module, LoadedModule *placements,
                             size_t most);

/* The module that has `address` among its variables; all zeros if there is none. */
LoadedModule space_find_data(AddressSpace *space, uint64_t address);

typedef struct {
    uint64_t start, end;
    LoadedModule loaded; /* all zeros for code in no file */
} CodeRange;

typedef enum {
    ADDRESS_OF_MOVING, /* from a thread that has run on since its capture */
    ADDRESS_OF_ASLEEP, /* from one that is still there, so its code is too */
    ADDRESS_GUESSED,   /* never shown, and most likely no code: not worth a new listing */
} AddressSource;

/* The executable mapping that held `address` when the tick's captures were taken. False if there was none, or
 * if that cannot be known. */
bool space_locate(AddressSpace *space, uint64_t address, AddressSource source, CodeRange *range);
