#include "symbols/function_bounds.h"

#include <dwarf.h>

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70,
    TABLE_ENTRY_SIZE = 8,
    MAX_AUGMENTATION = 16,
    MAX_RECORD_SIZE = 128
};

/* Bytes that know their file address, for pointers relative to it. */
typedef struct {
    Cursor bytes;
    uint64_t end_address;
    unsigned word_size;
} Reader;

static Reader reader_at(const ElfFile *file, uint64_t address, size_t most)
{
    Cursor bytes = elf_file_at(file, address);
    if (bytes.left > most)
        bytes.left = most;
    return (Reader){bytes, address + bytes.left, file->word_size};
}

static uint64_t position(const Reader *reader)
{
    return reader->end_address - reader->bytes.left;
}

static uint64_t read_pointer(Reader *reader, unsigned encoding)
{
    uint64_t base = (encoding & BASE_MASK) == DW_EH_PE_pcrel ? position(reader) : 0;
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return base + cursor_unsigned(&reader->bytes, reader->word_size);
    case DW_EH_PE_udata4:
        return base + cursor_unsigned(&reader->bytes, 4);
    case DW_EH_PE_sdata4:
        return base + (uint64_t)cursor_signed(&reader->bytes, 4);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + cursor_unsigned(&reader->bytes, 8);
    default:
        reader->bytes.overrun = true;
        return 0;
    }
}

/* How the FDEs of the CIE at `address` encode their bounds. */
static unsigned read_encoding(const ElfFile *file, uint64_t address)
{
    Reader cie = reader_at(file, address + 8, MAX_RECORD_SIZE);
    uint64_t version = cursor_unsigned(&cie.bytes, 1);
    char augmentation[MAX_AUGMENTATION] = "";
    for (size_t i = 0; i + 1 < sizeof augmentation; i++)
        if (!(augmentation[i] = (char)cursor_unsigned(&cie.bytes, 1)))
            break;
    cursor_varint(&cie.bytes); /* code alignment */
    cursor_varint(&cie.bytes); /* data alignment */
    if (version == 1)
        cursor_take(&cie.bytes, 1); /* return address column */
    else
        cursor_varint(&cie.bytes);
    unsigned encoding = DW_EH_PE_absptr;
    for (const char *letter = augmentation; *letter; letter++) {
        if (*letter == 'z')
            cursor_varint(&cie.bytes);
        else if (*letter == 'L')
            cursor_take(&cie.bytes, 1);
        else if (*letter == 'P')
            read_pointer(&cie, (unsigned)cursor_unsigned(&cie.bytes, 1));
        else if (*letter == 'R')
            encoding = (unsigned)cursor_unsigned(&cie.bytes, 1);
    }
    return cie.bytes.overrun ? DW_EH_PE_omit : encoding;
}

static bool read_fde(const ElfFile *file, uint64_t address, Range *function)
{
    Reader fde = reader_at(file, address + 4, MAX_RECORD_SIZE);
    uint64_t cie_distance = cursor_unsigned(&fde.bytes, 4);
    if (!cie_distance)
        return false;
    unsigned encoding = read_encoding(file, address + 4 - cie_distance);
    function->value = address;
    function->start = read_pointer(&fde, encoding);
    function->end = function->start + read_pointer(&fde, encoding & FORMAT_MASK);
    return !fde.bytes.overrun;
}

/* The pairs of function and FDE in .eh_frame_hdr, both relative to `*base`; empty if there are none. */
static Cursor search_table(const ElfFile *file, uint64_t *base)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return (Cursor){0};
    *base = segment->p_vaddr;
    Reader header = reader_at(file, *base, SIZE_MAX);
    const uint8_t *encodings = cursor_take(&header.bytes, 4);
    if (!encodings || encodings[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return (Cursor){0};
    read_pointer(&header, encodings[1]);
    uint64_t count = read_pointer(&header, encodings[2]);
    if (header.bytes.overrun || count > header.bytes.left / TABLE_ENTRY_SIZE)
        return (Cursor){0};
    return cursor_over(header.bytes.next, count * TABLE_ENTRY_SIZE);
}

static uint64_t table_word(Cursor table, uint64_t base, size_t index)
{
    cursor_take(&table, 4 * index);
    return base + (uint64_t)cursor_signed(&table, 4);
}

static void scan(FunctionBounds *bounds)
{
    const GElf_Shdr *section = elf_file_section(bounds->file, ".eh_frame");
    Reader records = section ? reader_at(bounds->file, section->sh_addr, section->sh_size) : (Reader){0};
    for (;;) {
        uint64_t address = position(&records), length = cursor_unsigned(&records.bytes, 4);
        if (!length || !cursor_take(&records.bytes, length))
            break;
        Range function;
        if (read_fde(bounds->file, address, &function))
            range_table_add(&bounds->ranges, function.start, function.end, address);
    }
    range_table_sort(&bounds->ranges);
    bounds->scanned = true;
}

static bool find_by_scan(FunctionBounds *bounds, uint64_t file_address, Range *function)
{
    if (!bounds->scanned)
        scan(bounds);
    const Range *found = range_table_find(&bounds->ranges, file_address);
    if (found)
        *function = *found;
    return found != NULL;
}

bool function_bounds_find(FunctionBounds *bounds, uint64_t file_address, Range *function)
{
    uint64_t base = 0;
    Cursor table = search_table(bounds->file, &base);
    if (!table.left)
        return find_by_scan(bounds, file_address, function);
    size_t low = 0, high = table.left / TABLE_ENTRY_SIZE;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (table_word(table, base, 2 * middle) <= file_address)
            low = middle;
        else
            high = middle;
    }
    return read_fde(bounds->file, table_word(table, base, 2 * low + 1), function) &&
           function->start <= file_address && file_address < function->end;
}

void function_bounds_deinit(FunctionBounds *bounds)
{
    VECTOR_FREE(&bounds->ranges);
}
