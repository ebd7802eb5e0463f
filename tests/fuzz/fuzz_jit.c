/* The input is a process's memory, which starts with a JIT descriptor and ends with an object file. */
#include "space/jit_registry.h"
#include "symbols/function_starts.h"
#include "symbols/symbol_table.h"

enum { BASE = 0x10000, HEADER_WORDS = 7 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    uint64_t header[HEADER_WORDS]; /* a descriptor and one entry, at the address 8 */
    Cursor input;                  /* at BASE */
} Process;

static ssize_t read_process(uintptr_t self, const MemoryRange *ranges, size_t count)
{
    const Process *process = (const Process *)self;
    size_t done = 0;
    for (const MemoryRange *range = ranges; range < ranges + count; done += range++->size) {
        Cursor bytes =
            range->address < BASE ? cursor_over(process->header, sizeof process->header) : process->input;
        cursor_take(&bytes, range->address - (range->address < BASE ? 8 : BASE));
        const uint8_t *found = cursor_take(&bytes, range->size);
        if (!found)
            break;
        memcpy(range->into, found, range->size);
    }
    return (ssize_t)done;
}

static void name_address(const Module *module, uint64_t address)
{
    SymbolTable symbols;
    FunctionStarts starts = {0};
    symbol_table_init(&symbols, module_file(module), NULL);
    symbol_table_find(&symbols, address);
    function_starts_find(&starts, module_file(module), function_bounds_gap(&symbols.bounds, address),
                         address);
    function_starts_deinit(&starts);
    symbol_table_deinit(&symbols);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The entry leads on to itself, or to whatever the file's padding says. */
    Cursor padding = cursor_over(data, size);
    cursor_take(&padding, 8);
    uint64_t next = cursor_unsigned(&padding, 8);
    Process process = {{1, 0, 32, next ? next : 32, 0, BASE, size}, cursor_over(data, size)};
    ModuleCache *cache = module_cache_create();
    JitRegistry registry = {0};
    VECTOR_PUSH(&registry.descriptors, (JitDescriptor){.address = 8});
    for (uint64_t address = BASE, round = 1; address < BASE + size && round < 64; address += 16, round++) {
        Module *module =
            jit_registry_find(&registry, cache, (Memory){read_process, (uintptr_t)&process}, round, address);
        if (module)
            name_address(module, address);
    }
    jit_registry_deinit(&registry);
    module_cache_destroy(cache);
    return 0;
}
