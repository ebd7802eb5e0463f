#include "symbols/go_table.h"

#include "base/text.h"

/* The first word of the table, by the version that brought each layout. */
#define MAGIC_GO_1_2 0xfffffffbU
#define MAGIC_GO_1_16 0xfffffffaU
#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

enum { MAX_FUNCTIONS = 1 << 22 };

typedef struct {
    Cursor index; /* pairs of an entry point and an offset in `records`, then the end of the last function */
    Cursor records, names;
    uint64_t count, text_start;
    size_t field_size;
} Layout;

static Cursor from(Cursor table, uint64_t offset)
{
    cursor_take(&table, offset);
    return table;
}

static bool read_layout(Cursor table, Layout *layout)
{
    Cursor header = table;
    uint64_t magic = cursor_unsigned(&header, 4);
    cursor_take(&header, 3);
    size_t word_size = cursor_unsigned(&header, 1);
    if (word_size != 4 && word_size != 8)
        return false;
    *layout = (Layout){.count = cursor_unsigned(&header, word_size), .field_size = word_size};
    if (magic == MAGIC_GO_1_2) {
        layout->index = header;
        layout->records = layout->names = table;
        return true;
    }
    cursor_take(&header, word_size); /* the number of files */
    if (magic == MAGIC_GO_1_18 || magic == MAGIC_GO_1_20) {
        layout->text_start = cursor_unsigned(&header, word_size);
        layout->field_size = 4;
    } else if (magic != MAGIC_GO_1_16) {
        return false;
    }
    layout->names = from(table, cursor_unsigned(&header, word_size));
    cursor_take(&header, 3 * word_size); /* offsets of the unit, file and line tables */
    layout->index = layout->records = from(table, cursor_unsigned(&header, word_size));
    return !header.overrun;
}

static bool next_function(Layout *layout, Range *function, const char **name)
{
    if (!layout->count || layout->count-- > MAX_FUNCTIONS)
        return false;
    function->start = layout->text_start + cursor_unsigned(&layout->index, layout->field_size);
    Cursor record = from(layout->records, cursor_unsigned(&layout->index, layout->field_size));
    Cursor following = layout->index;
    function->end = layout->text_start + cursor_unsigned(&following, layout->field_size);
    cursor_take(&record, layout->field_size);
    *name = elf_string(layout->names, cursor_unsigned(&record, 4));
    return !following.overrun && !record.overrun;
}

/* The header may leave the start of Go's code to a relocation. A guess stands only if it puts the runtime's
 * start-up function at the file's entry point. */
static bool guess_text_start(const ElfFile *file, Layout *layout)
{
    const GElf_Shdr *text = elf_file_section(file, ".text");
    layout->text_start = text ? text->sh_addr : 0;
    Layout trial = *layout;
    Range function;
    const char *name = NULL;
    while (next_function(&trial, &function, &name))
        if (function.start == file->entry)
            return text_starts_with(name, "_rt0_");
    return false;
}

void go_table_read(const ElfFile *file, RangeTable *functions)
{
    const GElf_Shdr *section = elf_file_section(file, ".gopclntab");
    if (!section)
        section = elf_file_section(file, ".data.rel.ro.gopclntab");
    Layout layout;
    if (!read_layout(elf_file_contents(file, section), &layout))
        return;
    Layout first = layout;
    Range function;
    const char *name = NULL;
    if (next_function(&first, &function, &name) && !function.start && !guess_text_start(file, &layout))
        return;
    while (next_function(&layout, &function, &name))
        if (*name)
            range_table_add(functions, function.start, function.end, (uintptr_t)name);
}

bool go_table_is_go_program(const ElfFile *file)
{
    return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
           elf_file_section(file, ".note.go.buildid");
}
