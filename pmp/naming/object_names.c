#include "naming/object_names.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/alloc.h"

enum {
    MOST_ADDRESSES = 1000, /* a server may have a lock for each row; the rest go by their caller alone */
    MOST_REMEMBERED = 100000,
    LARGEST_PRIMITIVE = 64, /* a variable up to this size is the lock itself, and no structure around one */
};

typedef struct {
    uint64_t process, address, kind;
} ObjectKey;

static ObjectKey key_of(const TraceObject *object)
{
    return (ObjectKey){object->process, object->address, object->kind};
}

static bool find_variable(const ElfFile *file, bool is_dynamic, uint64_t address, ElfSymbol *found)
{
    ElfSymbols symbols = !file        ? (ElfSymbols){0}
                         : is_dynamic ? elf_symbols_dynamic(file)
                                      : elf_symbols_full(file);
    for (size_t i = 0; i < symbols.count; i++) {
        *found = elf_symbols_get(&symbols, i);
        if (found->type == STT_OBJECT && found->section != SHN_UNDEF && *found->name &&
            address - found->address < found->size)
            return true;
    }
    return false;
}

char *object_names_find_symbol(ObjectNames *names, Symbolizer *symbolizer, const TraceObject *object)
{
    ObjectKey key = key_of(object);
    if (!object->module || interner_find(&names->objects, &key, sizeof key, &(uint32_t){0}))
        return NULL;
    const ModuleIndex *index = symbolizer_index(symbolizer, object->module);
    const ElfFile *file = module_file(object->module);
    ElfSymbol symbol;
    if (!find_variable(index->debug_file, false, object->file_address, &symbol) &&
        !find_variable(file, false, object->file_address, &symbol) &&
        !find_variable(file, true, object->file_address, &symbol))
        return NULL;
    char *name = clean_name(symbol.name, LANGUAGE_COUNT, &index->context).text;
    uint64_t offset = object->file_address - symbol.address;
    if (!offset || (object->kind == OBJECT_CONDITION && symbol.size <= LARGEST_PRIMITIVE))
        return name;
    char *member = xasprintf("%s+0x%" PRIx64, name, offset);
    free(name);
    return member;
}

static StringId name_by_caller(ObjectNames *names, Profile *profile, const TraceObject *object,
                               bool with_address, StackId stack)
{
    size_t depth = 0;
    const FrameId *frames = profile_stack(profile, stack, &depth);
    size_t own = origin_find_own(&names->traits, profile, frames, depth, true);
    const char *caller =
        own < depth
            ? profile_string(profile,
                             profile_function(profile, profile_frame(profile, frames[own])->function)->name)
            : "";
    char address[24] = "";
    if (with_address)
        snprintf(address, sizeof address, " 0x%" PRIx64, object->address);
    char *text =
        xasprintf("%s%s%s%s%s", object->label, address, *caller ? " (" : "", caller, *caller ? ")" : "");
    StringId name = profile_add_string(profile, text);
    free(text);
    return name;
}

StringId object_names_add(ObjectNames *names, Profile *profile, const TraceObject *object, const char *symbol,
                          StackId stack)
{
    if (!object->address)
        return profile_add_string(profile, object->label);
    ObjectKey key = key_of(object);
    uint32_t id = 0;
    bool is_known = interner_find(&names->objects, &key, sizeof key, &id);
    if (is_known && names->names.items[id])
        return names->names.items[id];
    /* Many a condition is made for one wait, so its address says nothing. */
    bool shows_address =
        !is_known && !symbol && object->kind == OBJECT_LOCK && names->addresses_shown < MOST_ADDRESSES;
    names->addresses_shown += shows_address;
    StringId name = symbol ? profile_add_string(profile, symbol)
                           : name_by_caller(names, profile, object, shows_address, stack);
    if (!is_known && (object->module || shows_address)) {
        if (names->names.count == MOST_REMEMBERED)
            object_names_deinit(names);
        interner_add(&names->objects, &key, sizeof key);
        VECTOR_PUSH(&names->names, symbol || shows_address ? name : 0);
    }
    return name;
}

void object_names_deinit(ObjectNames *names)
{
    interner_deinit(&names->objects);
    VECTOR_FREE(&names->names);
    VECTOR_FREE(&names->traits);
}
