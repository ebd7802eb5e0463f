/* The object files that JIT compilers register for debuggers, through GDB's JIT interface. */
#pragma once

#include "space/module_cache.h"
#include "symbols/range_table.h"
#include "target/memory.h"

typedef struct JitObject JitObject;

typedef struct {
    uint64_t address;
    uint64_t state[3]; /* its bytes, when its list was last read */
} JitDescriptor;

/* All zeros is empty. */
typedef struct {
    VECTOR(JitDescriptor) descriptors;
    VECTOR(JitObject) objects;
    RangeTable code; /* values are indexes of objects */
    uint64_t read_round, searched_round;
    int64_t read_again_at;
} JitRegistry;

/* Notes the module's __jit_debug_descriptor, if it has one. */
void jit_registry_add_module(JitRegistry *registry, LoadedModule loaded);

/* The object whose code is at the address now, or NULL. Its bias is 0. Whatever is read of the target holds
 * for one `round`. */
Module *jit_registry_find(JitRegistry *registry, ModuleCache *cache, Memory memory, uint64_t round,
                          uint64_t address);

void jit_registry_deinit(JitRegistry *registry); /* leaves it empty and usable */
