#include "symbols/code.h"

#include "symbols/elf_symbols.h"

Code code_in_file(const ElfFile *file, uint64_t file_address)
{
    const GElf_Phdr *segment = elf_file_segment_holding(file, file_address);
    Cursor bytes = segment ? elf_file_range(file, segment->p_offset, segment->p_filesz) : (Cursor){0};
    if (!segment || bytes.left > UINT64_MAX - segment->p_vaddr)
        return (Code){.word_size = file->word_size};
    return (Code){bytes.next, segment->p_vaddr, segment->p_vaddr + bytes.left, file->word_size};
}

Call call_before(const Code *code, uint64_t return_address)
{
    if (return_address <= code->start || return_address > code->end)
        return (Call){CALL_NONE, 0};
    size_t offset = return_address - code->start, size = offset < CALL_LOOKBEHIND ? offset : CALL_LOOKBEHIND;
    return arch_call_before(code->bytes + offset - size, size, return_address, code->word_size);
}

Call stub_in_file(const ElfFile *file, uint64_t file_address)
{
    Cursor code = elf_file_at(file, file_address);
    return arch_stub_at(code.next, code.left, file_address, elf_dynamic_address(file, DT_PLTGOT),
                        file->word_size);
}
