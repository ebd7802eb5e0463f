#include "runtime/go/layout.h"

#include <stdio.h>

#include "base/alloc.h"
#include "symbols/code.h"
#include "symbols/symbol_table.h"

enum { MOST_REFERENCES = 128, MOST_FIELDS = 128, KIND_MASK = 31, KIND_STRUCT = 25 };

/* abi.StructType and abi.StructField, from Go 1.19. */
typedef struct {
    uint64_t size, pointer_bytes;
    uint32_t hash;
    uint8_t flags, alignment, field_alignment, kind;
    uint64_t equal, pointer_map, names, package, fields, field_count;
} StructType;

typedef struct {
    uint64_t name, type, offset;
} StructField;

typedef struct {
    size_t count;
    uint64_t addresses[MOST_REFERENCES]; /* runtime ones */
} References;

static References references_of(LoadedModule module, const RangeTable *functions, const char *name)
{
    References found = {0};
    VECTOR_FOR_EACH (function, functions) {
        if (strcmp(symbol_range_name(function), name) != 0)
            continue;
        Code code = code_in_file(module_file(module.module), function->start);
        found.count = arch_list_data_references(&code, function->start, function->end, found.addresses,
                                                MOST_REFERENCES);
        break;
    }
    for (size_t i = 0; i < found.count; i++)
        found.addresses[i] += module.bias;
    return found;
}

/* A name is a byte of flags, its length and its letters. */
static bool find_field(Memory memory, uint64_t type_address, const char *name, StructField *field)
{
    StructType type;
    size_t length = strlen(name);
    if (!memory_read(memory, type_address, &type, sizeof type) || (type.kind & KIND_MASK) != KIND_STRUCT ||
        type.field_count > MOST_FIELDS)
        return false;
    for (size_t i = 0; i < type.field_count; i++) {
        uint8_t own[2 + LONGEST_WORDS];
        if (memory_read(memory, type.fields + i * sizeof *field, field, sizeof *field) &&
            memory_read(memory, field->name, own, 2 + length) && own[1] == length &&
            !memcmp(own + 2, name, length))
            return field->offset < type.size && type.size <= LARGEST_GOROUTINE;
    }
    return false;
}

static bool read_fields(GoLayout *layout, Memory memory, uint64_t type)
{
    const struct {
        const char *name, *part;
        uint32_t *offset;
    } wanted[] = {
        {"stack", "lo", &layout->fields.stack},
        {"stktopsp", NULL, &layout->fields.top_sp},
        {"atomicstatus", NULL, &layout->fields.status},
        {"goid", NULL, &layout->fields.id},
        {"waitreason", NULL, &layout->fields.wait_reason},
        {"startpc", NULL, &layout->fields.start_pc},
        {"sched", "sp", &layout->fields.sp},
        {"sched", "pc", &layout->fields.pc},
        {"sched", "bp", &layout->fields.frame_pointer},
        {"sched", "lr", &layout->fields.link},
        {"syscallsp", NULL, &layout->fields.call_sp},
        {"syscallpc", NULL, &layout->fields.call_pc},
    };
    layout->size = 0;
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        StructField field, part = {0};
        if (!find_field(memory, type, wanted[i].name, &field) ||
            (wanted[i].part && !find_field(memory, field.type, wanted[i].part, &part)))
            return false;
        uint32_t offset = *wanted[i].offset = (uint32_t)(field.offset + part.offset);
        layout->size = offset + 16 > layout->size ? offset + 16 : layout->size;
    }
    /* Up to Go 1.18 the offsets are stored doubled, which puts this one past the end. */
    return layout->size <= LARGEST_GOROUTINE;
}

static bool read_string(Memory memory, uint64_t address, GoWords text)
{
    struct {
        uint64_t bytes, length;
    } string;
    memset(text, 0, LONGEST_WORDS);
    return memory_read(memory, address, &string, sizeof string) && string.length < LONGEST_WORDS &&
           (!string.length || memory_read(memory, string.bytes, text, string.length));
}

/* The array of strings whose second is this one. Its end is not marked, but no index lies past that. */
static bool read_words(Memory memory, const References *references, const char *second, GoWords *words,
                       size_t room)
{
    for (size_t i = 0; i < references->count; i++) {
        uint64_t array = references->addresses[i];
        if (!read_string(memory, array + 16, words[1]) || strcmp(words[1], second) != 0)
            continue;
        for (size_t index = 0; index < room; index++)
            read_string(memory, array + 16 * index, words[index]);
        return true;
    }
    return false;
}

/* The one slice there whose start and length are both loaded. */
static uint64_t find_slice(const References *references)
{
    for (size_t i = 0; i < references->count; i++)
        for (size_t j = 0; j < references->count; j++)
            if (references->addresses[j] == references->addresses[i] + 8)
                return references->addresses[i];
    return 0;
}

bool go_layout_read(GoLayout *layout, LoadedModule module, const RangeTable *functions, Memory memory)
{
    References maker = references_of(module, functions, "runtime.malg");
    References lister = references_of(module, functions, "runtime.forEachG");
    References printer = references_of(module, functions, "runtime.goroutineheader");
    bool has_fields = false;
    for (size_t i = 0; i < maker.count && !has_fields; i++)
        has_fields = read_fields(layout, memory, maker.addresses[i]);
    layout->all_goroutines = find_slice(&lister);
    return has_fields && layout->all_goroutines &&
           read_words(memory, &printer, "runnable", layout->statuses, MOST_STATUSES) &&
           read_words(memory, &printer, "GC assist marking", layout->wait_reasons, MOST_WAIT_REASONS);
}

/* From Go 1.18 the version follows a header of 32 bytes, as a flag there says. */
void go_read_version(const ElfFile *file, GoWords version)
{
    enum { FLAGS = 15, HEADER = 32, INLINE_STRINGS = 2 };
    Cursor info = elf_file_contents(file, elf_file_section(file, ".go.buildinfo"));
    const uint8_t *header = cursor_take(&info, HEADER);
    uint64_t length = cursor_varint(&info);
    const uint8_t *text = header && header[FLAGS] & INLINE_STRINGS ? cursor_take(&info, length) : NULL;
    snprintf(version, LONGEST_WORDS, "%.*s", text ? (int)length : 2, text ? (const char *)text : "Go");
}
