#include "space/jit_registry.h"

#include "base/hash.h"
#include "space/jit_object.h"

enum { MOST_DESCRIPTORS = 16, MOST_OBJECTS = 1 << 16, COMPARED = 64, READING_ONE_IN = 20 };

/* struct jit_code_entry */
typedef struct {
    uint64_t next, previous, image, size;
} Entry;

struct JitObject {
    uint64_t address; /* of its entry */
    Entry entry;
    Module *module; /* NULL if it makes no sense */
    uint64_t checked_round;
    bool is_stale;
};

void jit_registry_add_module(JitRegistry *registry, LoadedModule loaded)
{
    uint64_t address = 0;
    if (module_word_size(loaded.module) != 8 || registry->descriptors.count == MOST_DESCRIPTORS ||
        !module_find_named(loaded.module, "__jit_debug_descriptor", &address, NULL))
        return;
    VECTOR_FOR_EACH (known, &registry->descriptors)
        if (known->address == address + loaded.bias)
            return;
    VECTOR_PUSH(&registry->descriptors, (JitDescriptor){.address = address + loaded.bias});
}

static bool has_news(JitRegistry *registry, Memory memory)
{
    bool has_changed = false;
    VECTOR_FOR_EACH (descriptor, &registry->descriptors) {
        uint64_t state[3] = {0};
        memory_read(memory, descriptor->address, state, sizeof state);
        has_changed |= memcmp(state, descriptor->state, sizeof state) != 0;
        memcpy(descriptor->state, state, sizeof state);
    }
    return has_changed;
}

static void add_code(JitRegistry *registry, const JitObject *object)
{
    VECTOR_FOR_EACH (segment, &module_file(object->module)->segments)
        if (segment->p_flags & PF_X)
            range_table_add(&registry->code, segment->p_vaddr, segment->p_vaddr + segment->p_filesz,
                            (uint64_t)(object - registry->objects.items));
}

static void read_lists(JitRegistry *registry, ModuleCache *cache, Memory memory)
{
    JitRegistry old = {.objects = registry->objects};
    Map known = {0}, seen = {0};
    VECTOR_FOR_EACH (object, &old.objects)
        if (!object->is_stale)
            *map_insert(&known, object->address) = (uintptr_t)object;
    registry->objects = (typeof(registry->objects)){0};
    registry->code.count = 0;
    VECTOR_FOR_EACH (descriptor, &registry->descriptors) {
        JitObject object = {.entry.next = descriptor->state[2]};
        while ((object.address = object.entry.next) && seen.count < MOST_OBJECTS &&
               !(*map_insert(&seen, object.address))++ &&
               memory_read(memory, object.address, &object.entry, sizeof object.entry)) {
            const JitObject *same = map_find_pointer(&known, object.address);
            object.module =
                same && same->entry.image == object.entry.image && same->entry.size == object.entry.size
                    ? same->module
                    : jit_object_read(cache, memory, object.entry.image, object.entry.size);
            module_hold(object.module);
            VECTOR_PUSH(&registry->objects, object);
        }
    }
    VECTOR_FOR_EACH (object, &registry->objects)
        if (object->module)
            add_code(registry, object);
    range_table_sort(&registry->code);
    map_deinit(&known);
    map_deinit(&seen);
    jit_registry_deinit(&old);
}

/* A list can change and look the same, where a new object takes over the memory of an old one. */
static bool is_still_there(const JitObject *object, Memory memory, uint64_t address)
{
    Entry entry;
    uint8_t bytes[COMPARED];
    Cursor own = elf_file_at(module_file(object->module), address);
    size_t size = own.left < COMPARED ? own.left : COMPARED;
    const MemoryRange ranges[] = {{object->address, sizeof entry, &entry}, {address, size, bytes}};
    return size && memory_read_ranges(memory, ranges, 2) == 2 && entry.image == object->entry.image &&
           entry.size == object->entry.size && !memcmp(bytes, own.next, size);
}

static Module *find_checked(JitRegistry *registry, Memory memory, uint64_t round, uint64_t address,
                            bool *is_stale)
{
    const Range *code = range_table_find(&registry->code, address);
    JitObject *object = code ? &registry->objects.items[code->value] : NULL;
    if (object && object->checked_round != round) {
        object->checked_round = round;
        object->is_stale |= !is_still_there(object, memory, address);
    }
    *is_stale = object && object->is_stale;
    return object && !object->is_stale ? object->module : NULL;
}

Module *jit_registry_find(JitRegistry *registry, ModuleCache *cache, Memory memory, uint64_t round,
                          uint64_t address)
{
    bool is_stale = false;
    Module *module = find_checked(registry, memory, round, address, &is_stale);
    int64_t start = module || registry->read_round == round ? 0 : clock_now();
    if (!start || start < registry->read_again_at)
        return module;
    registry->read_round = round;
    if (!has_news(registry, memory) && !is_stale)
        return NULL;
    read_lists(registry, cache, memory);
    registry->read_again_at = start + (clock_now() - start) * READING_ONE_IN;
    return find_checked(registry, memory, round, address, &is_stale);
}

void jit_registry_deinit(JitRegistry *registry)
{
    VECTOR_FOR_EACH (object, &registry->objects)
        module_drop(object->module);
    VECTOR_FREE(&registry->objects);
    VECTOR_FREE(&registry->descriptors);
    VECTOR_FREE(&registry->code);
    *registry = (JitRegistry){0};
}
