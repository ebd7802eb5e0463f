#include "symbols/elf_symbols.h"

#include <limits.h>

#include "base/alloc.h"

/* Far above real use: the largest browsers have about a million symbols. */
enum { MAX_SYMBOLS = 1 << 24, MAX_DYNAMIC_SIZE = 256 << 10, SMALLEST_PAGE = 4096 };

static size_t entry_size(unsigned word_size)
{
    return word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static ElfSymbols table_over(const ElfFile *file, Cursor entries, Cursor names, size_t count)
{
    size_t present = entries.left / entry_size(file->word_size);
    if (count > present)
        count = present;
    return (ElfSymbols){entries, names, count < MAX_SYMBOLS ? count : MAX_SYMBOLS, file->word_size};
}

static ElfSymbols table_in_section(const ElfFile *file, uint32_t type)
{
    const GElf_Shdr *section = elf_file_section_of_type(file, type);
    if (!section || section->sh_link >= file->sections.count)
        return (ElfSymbols){0};
    return table_over(file, elf_file_contents(file, section),
                      elf_file_contents(file, &file->sections.items[section->sh_link]), SIZE_MAX);
}

ElfSymbols elf_symbols_full(const ElfFile *file)
{
    return table_in_section(file, SHT_SYMTAB);
}

static Cursor dynamic_entries(const ElfFile *file)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
    if (!segment)
        return (Cursor){0};
    uint64_t size = segment->p_filesz < MAX_DYNAMIC_SIZE ? segment->p_filesz : MAX_DYNAMIC_SIZE;
    return elf_file_range(file, segment->p_offset, size);
}

/* The value of the next entry with this tag, or 0. */
static uint64_t next_dynamic_value(Cursor *entries, unsigned word_size, int64_t tag)
{
    for (int64_t found; (found = (int64_t)cursor_unsigned(entries, word_size)) != DT_NULL;) {
        uint64_t value = cursor_unsigned(entries, word_size);
        if (found == tag)
            return value;
    }
    return 0;
}

uint64_t elf_dynamic_value(const ElfFile *file, int64_t tag)
{
    Cursor entries = dynamic_entries(file);
    return next_dynamic_value(&entries, file->word_size, tag);
}

/* In a copy from memory, glibc has added the bias to these. Linkers put one of them in the first page. */
static uint64_t bias_of_dynamic_entries(const ElfFile *file)
{
    static const int64_t tags[] = {DT_SYMTAB, DT_GNU_HASH, DT_HASH, DT_STRTAB};
    const GElf_Phdr *first = elf_file_segment(file, PT_LOAD);
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        uint64_t address = elf_dynamic_value(file, tags[i]);
        if (address && address < lowest)
            lowest = address;
    }
    if (!first || elf_file_at(file, lowest).left)
        return 0;
    return (lowest - first->p_vaddr) & ~(uint64_t)(SMALLEST_PAGE - 1);
}

uint64_t elf_dynamic_address(const ElfFile *file, int64_t tag)
{
    uint64_t address = elf_dynamic_value(file, tag);
    return !address || elf_file_at(file, address).left ? address : address - bias_of_dynamic_entries(file);
}

static Cursor dynamic_strings(const ElfFile *file)
{
    uint64_t address = elf_dynamic_address(file, DT_STRTAB);
    return address ? elf_file_at(file, address) : (Cursor){0};
}

const char *elf_soname(const ElfFile *file)
{
    uint64_t offset = elf_dynamic_value(file, DT_SONAME);
    return offset ? elf_string(dynamic_strings(file), offset) : "";
}

bool elf_needs_library(const ElfFile *file, const ElfFile *library)
{
    const char *name = elf_soname(library);
    Cursor entries = dynamic_entries(file), strings = dynamic_strings(file);
    for (uint64_t needed; *name && (needed = next_dynamic_value(&entries, file->word_size, DT_NEEDED));)
        if (!strncmp(elf_string(strings, needed), name, PATH_MAX))
            return true;
    return false;
}

/* The table ends with the chain of the highest bucket, whose last word has its low bit set. */
static size_t count_by_gnu_hash(Cursor table, unsigned word_size)
{
    size_t bucket_count = cursor_unsigned(&table, 4), first_hashed = cursor_unsigned(&table, 4);
    size_t filter_words = cursor_unsigned(&table, 4), last = 0;
    cursor_take(&table, 4 + filter_words * word_size);
    for (size_t i = 0; i < bucket_count && i < MAX_SYMBOLS && !table.overrun; i++) {
        size_t start = cursor_unsigned(&table, 4);
        if (start > last)
            last = start;
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_take(&table, 4 * (last - first_hashed));
    while (!(cursor_unsigned(&table, 4) & 1) && !table.overrun && last < MAX_SYMBOLS)
        last++;
    return table.overrun ? 0 : last + 1;
}

static size_t count_dynamic_symbols(const ElfFile *file)
{
    uint64_t address = elf_dynamic_address(file, DT_HASH);
    if (address) {
        Cursor chain_count = elf_file_at(file, address + 4);
        return cursor_unsigned(&chain_count, 4);
    }
    address = elf_dynamic_address(file, DT_GNU_HASH);
    return address ? count_by_gnu_hash(elf_file_at(file, address), file->word_size) : 0;
}

ElfSymbols elf_symbols_dynamic(const ElfFile *file)
{
    ElfSymbols symbols = table_in_section(file, SHT_DYNSYM);
    if (symbols.count)
        return symbols;
    uint64_t entries = elf_dynamic_address(file, DT_SYMTAB);
    Cursor names = dynamic_strings(file);
    if (!entries || !names.left)
        return symbols;
    symbols = table_over(file, elf_file_at(file, entries), names, count_dynamic_symbols(file));
    ElfSymbol first = elf_symbols_get(&symbols, 0);
    bool starts_as_tables_do = !*first.name && !first.address && !first.size && !first.type;
    return starts_as_tables_do ? symbols : (ElfSymbols){0};
}

ElfSymbol elf_symbols_get(const ElfSymbols *symbols, size_t index)
{
    if (index >= symbols->count)
        return (ElfSymbol){.name = ""};
    const uint8_t *bytes = symbols->entries.next + index * entry_size(symbols->word_size);
    Elf64_Sym entry;
    if (symbols->word_size == 8) {
        memcpy(&entry, bytes, sizeof entry);
    } else {
        Elf32_Sym narrow;
        memcpy(&narrow, bytes, sizeof narrow);
        entry = (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                            narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
    return (ElfSymbol){.name = elf_string(symbols->names, entry.st_name),
                       .address = entry.st_value,
                       .size = entry.st_size,
                       .section = entry.st_shndx,
                       .type = ELF64_ST_TYPE(entry.st_info),
                       .binding = ELF64_ST_BIND(entry.st_info)};
}
