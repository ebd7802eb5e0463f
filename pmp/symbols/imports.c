#include "symbols/imports.h"

#include "base/alloc.h"
#include "symbols/code.h"

enum { MAX_RELOCATIONS = 1 << 21, MAX_STUB_HOPS = 4 };

/* Returns the size of the slots that never change. Elsewhere a relocation may only set a variable's first
 * value. */
static uint64_t constant_slots(const ElfFile *file, uint64_t *start)
{
    const GElf_Phdr *segment = elf_file_segment(file, PT_GNU_RELRO);
    const GElf_Shdr *section = elf_file_section(file, ".got");
    *start = segment ? segment->p_vaddr : section ? section->sh_addr : 0;
    return segment ? segment->p_memsz : section ? section->sh_size : 0;
}

static void add_relocations(Imports *imports, Cursor table, bool has_addends, bool of_plt)
{
    unsigned word_size = imports->file->word_size;
    uint64_t constant_start = 0, constant_size = constant_slots(imports->file, &constant_start);
    for (size_t i = 0; i < MAX_RELOCATIONS && table.left; i++) {
        uint64_t slot = cursor_unsigned(&table, word_size), info = cursor_unsigned(&table, word_size);
        uint64_t symbol = word_size == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        uint64_t addend = has_addends ? cursor_unsigned(&table, word_size) : 0;
        if (table.overrun || (!of_plt && slot - constant_start >= constant_size))
            continue;
        if (symbol && !addend) {
            *map_insert(&imports->symbol_by_slot, slot) = symbol;
        } else if (!symbol) {
            Cursor in_place = elf_file_at(imports->file, slot);
            *map_insert(&imports->resolver_by_slot, slot) =
                has_addends ? addend : cursor_unsigned(&in_place, word_size);
        }
    }
}

static Cursor dynamic_table(const ElfFile *file, int64_t address_tag, int64_t size_tag)
{
    uint64_t address = elf_dynamic_address(file, address_tag), size = elf_dynamic_value(file, size_tag);
    Cursor table = address ? elf_file_at(file, address) : (Cursor){0};
    return cursor_over(table.next, size < table.left ? size : table.left);
}

static void load(Imports *imports)
{
    const ElfFile *file = imports->file;
    imports->loaded = true;
    imports->symbols = elf_symbols_dynamic(file);
    add_relocations(imports, dynamic_table(file, DT_JMPREL, DT_PLTRELSZ),
                    elf_dynamic_value(file, DT_PLTREL) == DT_RELA, true);

    /* The relative ones come first, and are most of a large program's. */
    Cursor with = dynamic_table(file, DT_RELA, DT_RELASZ), without = dynamic_table(file, DT_REL, DT_RELSZ);
    cursor_take(&with, elf_dynamic_value(file, DT_RELACOUNT) * 3 * file->word_size);
    cursor_take(&without, elf_dynamic_value(file, DT_RELCOUNT) * 2 * file->word_size);
    add_relocations(imports, with, true, false);
    add_relocations(imports, without, false, false);

    if (!elf_file_segment(file, PT_DYNAMIC)) { /* a static program has only those of its ifuncs */
        add_relocations(imports, elf_file_contents(file, elf_file_section_of_type(file, SHT_RELA)), true,
                        true);
        add_relocations(imports, elf_file_contents(file, elf_file_section_of_type(file, SHT_REL)), false,
                        true);
    }
}

static Callee callee_in_slot(Imports *imports, uint64_t slot)
{
    if (!imports->loaded)
        load(imports);
    const uint64_t *symbol = map_find(&imports->symbol_by_slot, slot);
    const uint64_t *resolver = map_find(&imports->resolver_by_slot, slot);
    const char *name = symbol ? elf_symbols_get(&imports->symbols, *symbol).name : "";
    return *name ? (Callee){.import = name} : (Callee){.address = resolver ? *resolver : 0};
}

Callee imports_called_before(Imports *imports, uint64_t return_address)
{
    Code code = code_in_file(imports->file, return_address - 1);
    Call first = call_before(&code, return_address), call = first;
    for (size_t hops = 0; call.kind == CALL_DIRECT && hops < MAX_STUB_HOPS; hops++)
        call = stub_in_file(imports->file, call.address);
    Callee callee = call.kind == CALL_VIA_SLOT ? callee_in_slot(imports, call.address) : (Callee){0};
    if (!callee.import && !callee.address && first.kind == CALL_DIRECT)
        callee.address = first.address;
    return callee;
}

Callee imports_stub_holding(Imports *imports, uint64_t file_address)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const GElf_Shdr *section = elf_file_section(imports->file, names[i]);
        if (!section || file_address - section->sh_addr >= section->sh_size)
            continue;
        uint64_t offset = file_address - section->sh_addr;
        for (uint64_t back = offset % STUB_ALIGNMENT; back <= offset && back < LONGEST_STUB;
             back += STUB_ALIGNMENT) {
            Call jump = stub_in_file(imports->file, file_address - back);
            if (jump.kind == CALL_VIA_SLOT)
                return callee_in_slot(imports, jump.address);
        }
    }
    return (Callee){0};
}

void imports_deinit(Imports *imports)
{
    map_deinit(&imports->symbol_by_slot);
    map_deinit(&imports->resolver_by_slot);
}
