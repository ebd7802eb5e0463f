#include "symbols/python_methods.h"

#include <stdio.h>

#include "base/alloc.h"
#include "symbols/elf_symbols.h"

enum {
    WORD = 8,
    LARGEST_DATA = 64 << 20,
    LONGEST_NAME = 80,
    MOST_METHODS = 1024, /* in one table */
    MOST_NAMES = 1 << 17,
    MOST_SLOTS = 128,
    METHOD_FLAGS = 0x7ff,
    SLOT_OF_METHODS = 64, /* Py_tp_methods */
    LARGEST_INSTANCE = 1 << 20,
    /* From the field that has the name to the one that leads to the methods. */
    IN_MODULE = 24,
    IN_TYPE = 208,
    IN_SPECIFICATION = 24,
};

/* A file's writable data, as it is once the loader has relocated it to the address 0. */
typedef struct {
    const ElfFile *file;
    uint64_t start, size;
    uint8_t *bytes;
    PythonMethods *methods;
    size_t budget;
} Data;

static void load_data(Data *data)
{
    const ElfFile *file = data->file;
    uint64_t end = 0;
    data->start = UINT64_MAX;
    VECTOR_FOR_EACH (segment, &file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        data->start = segment->p_vaddr < data->start ? segment->p_vaddr & ~(uint64_t)(WORD - 1) : data->start;
        end = segment->p_vaddr + segment->p_filesz > end ? segment->p_vaddr + segment->p_filesz : end;
    }
    data->size = end > data->start && end - data->start < LARGEST_DATA ? end - data->start : 0;
    data->bytes = xcalloc(data->size + 1, 1);
    VECTOR_FOR_EACH (segment, &file->segments) {
        Cursor own = elf_file_range(file, segment->p_offset, segment->p_filesz);
        uint64_t offset = segment->p_vaddr - data->start;
        if (segment->p_type == PT_LOAD && own.left && offset < data->size && own.left <= data->size - offset)
            memcpy(data->bytes + offset, own.next, own.left);
    }
    /* A relocation without a symbol is relative. */
    Cursor table = elf_file_at(file, elf_dynamic_address(file, DT_RELA));
    for (uint64_t left = elf_dynamic_value(file, DT_RELASZ) / sizeof(Elf64_Rela); left && table.left;
         left--) {
        uint64_t offset = cursor_unsigned(&table, WORD) - data->start, info = cursor_unsigned(&table, WORD);
        uint64_t addend = cursor_unsigned(&table, WORD);
        if (!ELF64_R_SYM(info) && offset < data->size && data->size - offset >= WORD)
            memcpy(data->bytes + offset, &addend, WORD);
    }
}

/* A program that is not relocated may keep its constant tables with its constants. */
static uint64_t word_at(const Data *data, uint64_t address)
{
    uint64_t offset = address - data->start;
    Cursor bytes = offset < data->size ? cursor_over(data->bytes + offset, data->size - offset)
                                       : elf_file_at(data->file, address);
    return cursor_unsigned(&bytes, WORD);
}

static const char *name_at(const Data *data, uint64_t address)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
    Cursor bytes = address ? elf_file_at(data->file, address) : (Cursor){0};
    const char *text = (const char *)bytes.next;
    size_t length = bytes.left ? strnlen(text, LONGEST_NAME) : 0;
    return length && length < LONGEST_NAME && strspn(text, allowed) == length ? text : NULL;
}

/* A function that another file defines is 0 here. */
static bool is_method(const Data *data, uint64_t entry)
{
    uint64_t function = word_at(data, entry + WORD);
    const GElf_Phdr *segment = elf_file_segment_holding(data->file, function);
    return name_at(data, word_at(data, entry)) && (!function || (segment && segment->p_flags & PF_X)) &&
           !(word_at(data, entry + 2 * (uint64_t)WORD) & ~(uint64_t)METHOD_FLAGS);
}

/* An array of PyMethodDef counts only if all of it makes sense, up to its empty last entry. */
static void add_table(Data *data, const char *owner, uint64_t table)
{
    enum { ENTRY = 4 * WORD };
    uint64_t end = table;
    while (table && data->budget && end - table < (uint64_t)MOST_METHODS * ENTRY && is_method(data, end)) {
        end += ENTRY;
        data->budget--;
    }
    if (word_at(data, end) || word_at(data, end + WORD))
        return;
    for (uint64_t entry = table; entry < end; entry += ENTRY) {
        char name[2 * LONGEST_NAME];
        snprintf(name, sizeof name, "%s.%s", owner, name_at(data, word_at(data, entry)));
        uint64_t id = 1 + (uint64_t)interner_add(&data->methods->names, name, strlen(name));
        uint64_t *known = map_insert(&data->methods->by_address, word_at(data, entry + WORD));
        *known = !*known || *known == id ? id : UINT64_MAX;
    }
}

static uint64_t methods_among_slots(const Data *data, uint64_t slots)
{
    for (size_t i = 0; slots && i < MOST_SLOTS; i++, slots += 2 * (uint64_t)WORD) {
        uint64_t slot = word_at(data, slots);
        if (!slot || slot >= MOST_SLOTS)
            break;
        if (slot == SLOT_OF_METHODS)
            return word_at(data, slots + WORD);
    }
    return 0;
}

/* `at` holds a name, and may lie in a PyModuleDef, a PyTypeObject or a PyType_Spec. */
static void try_owner(Data *data, uint64_t at, const char *name)
{
    uint64_t first = word_at(data, at + WORD), second = word_at(data, at + 2 * (uint64_t)WORD);
    bool follows_zero = !word_at(data, at - WORD);
    if (follows_zero && !word_at(data, at - 2 * (uint64_t)WORD) && !word_at(data, at - 3 * (uint64_t)WORD) &&
        second + 1 < LARGEST_INSTANCE)
        add_table(data, name, word_at(data, at + IN_MODULE));
    /* A type has a size of its instances, and no size of its own. Its methods follow its iternext and precede
     * its members, so whatever else lay there would not parse as them. */
    if (follows_zero && first >= 2 * (uint64_t)WORD && first < LARGEST_INSTANCE &&
        second <= 2 * (uint64_t)WORD)
        add_table(data, name, word_at(data, at + IN_TYPE));
    if ((uint32_t)first < LARGEST_INSTANCE && first >> 32 <= 2 * (uint64_t)WORD && second <= UINT32_MAX &&
        strchr(name, '.'))
        add_table(data, name, methods_among_slots(data, word_at(data, at + IN_SPECIFICATION)));
}

void python_methods_read(PythonMethods *methods, const ElfFile *file)
{
    if (file->word_size != WORD)
        return;
    Data data = {.file = file, .methods = methods, .budget = MOST_NAMES};
    load_data(&data);
    for (uint64_t at = data.start; at - data.start < data.size; at += WORD) {
        uint64_t word = word_at(&data, at);
        const char *name = word ? name_at(&data, word) : NULL;
        if (name)
            try_owner(&data, at, name);
    }
    free(data.bytes);
}

void python_methods_deinit(PythonMethods *methods)
{
    map_deinit(&methods->by_address);
    interner_deinit(&methods->names);
}

const char *python_methods_find(const PythonMethods *methods, uint64_t file_address)
{
    const uint64_t *id = file_address ? map_find(&methods->by_address, file_address) : NULL;
    return id && *id != UINT64_MAX ? interner_bytes(&methods->names, (uint32_t)(*id - 1)) : NULL;
}
