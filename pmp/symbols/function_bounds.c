#include "symbols/function_bounds.h"

#include <dwarf.h>

#include "symbols/cfi_record.h"

enum { BASE_MASK = 0x70, TABLE_ENTRY_SIZE = 8 };

static bool read_fde(const ElfFile *file, uint64_t address, Range *function)
{
    CfiSection section = cfi_eh_frame_of(file);
    uint64_t offset = 0;
    CfiRecord fde;
    Cie cie;
    if (!elf_file_offset_of(file, address, &offset) || !cfi_read_fde(&section, offset, &fde, &cie))
        return false;
    uint64_t body_address = address + (fde.next_offset - fde.body.left - offset);
    uint64_t base = (cie.encoding & BASE_MASK) == DW_EH_PE_pcrel ? body_address : 0;
    function->value = address;
    function->start = base + cfi_take_pointer(&fde.body, cie.encoding, file->word_size);
    function->end = function->start + cfi_take_pointer(&fde.body, cie.encoding, file->word_size);
    return !fde.body.overrun;
}

/* The pairs of function and FDE in .eh_frame_hdr, both relative to `*base`; empty if there are none. */
static Cursor search_table(const ElfFile *file, uint64_t *base)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
    if (!segment)
        return (Cursor){0};
    *base = segment->p_vaddr;
    Cursor header = elf_file_at(file, *base);
    const uint8_t *encodings = cursor_take(&header, 4);
    if (!encodings || encodings[3] != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return (Cursor){0};
    cfi_take_pointer(&header, encodings[1], file->word_size);
    uint64_t count = cfi_take_pointer(&header, encodings[2], file->word_size);
    if (header.overrun || count > header.left / TABLE_ENTRY_SIZE)
        return (Cursor){0};
    return cursor_over(header.next, count * TABLE_ENTRY_SIZE);
}

static uint64_t table_word(Cursor table, uint64_t base, size_t index)
{
    cursor_take(&table, 4 * index);
    return base + (uint64_t)cursor_signed(&table, 4);
}

static void scan(FunctionBounds *bounds)
{
    const GElf_Shdr *section = elf_file_section(bounds->file, ".eh_frame");
    Cursor records = elf_file_contents(bounds->file, section);
    for (size_t size = records.left; records.left;) {
        uint64_t address = section->sh_addr + (size - records.left), length = cursor_unsigned(&records, 4);
        if (!length || !cursor_take(&records, length))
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

static void narrow(Range *gap, const Range *function, uint64_t file_address)
{
    if (function->end <= file_address && function->end > gap->start)
        gap->start = function->end;
    if (function->start > file_address && function->start < gap->end)
        gap->end = function->start;
}

Range function_bounds_gap(FunctionBounds *bounds, uint64_t file_address)
{
    const GElf_Phdr *segment = elf_file_segment_holding(bounds->file, file_address);
    Range gap = {segment ? segment->p_vaddr : 0, segment ? segment->p_vaddr + segment->p_filesz : 0, 0, 0};
    VECTOR_FOR_EACH (section, &bounds->file->sections)
        if (section->sh_flags & SHF_EXECINSTR && file_address - section->sh_addr < section->sh_size)
            gap = (Range){section->sh_addr, section->sh_addr + section->sh_size, 0, 0};
    if (!bounds->scanned)
        scan(bounds);
    size_t rank = range_table_rank(&bounds->ranges, file_address);
    for (size_t i = rank ? rank - 1 : 0; i <= rank && i < bounds->ranges.count; i++)
        narrow(&gap, &bounds->ranges.items[i], file_address);
    return gap;
}

void function_bounds_deinit(FunctionBounds *bounds)
{
    VECTOR_FREE(&bounds->ranges);
}
