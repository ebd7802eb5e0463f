#include "symbols/elf_file.h"

#include <stdio.h>

#include "base/alloc.h"

enum { MAX_SEGMENTS = 1024, MAX_NOTES = 1024 };

Cursor elf_file_range(const ElfFile *file, uint64_t offset, uint64_t size)
{
    if (offset > file->size)
        return (Cursor){0};
    return cursor_over(file->bytes + offset, size < file->size - offset ? size : file->size - offset);
}

const GElf_Phdr *elf_file_segment_holding(const ElfFile *file, uint64_t file_address)
{
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->p_type == PT_LOAD && file_address - segment->p_vaddr < segment->p_filesz)
            return segment;
    return NULL;
}

bool elf_file_offset_of(const ElfFile *file, uint64_t file_address, uint64_t *file_offset)
{
    const GElf_Phdr *segment = elf_file_segment_holding(file, file_address);
    if (segment)
        *file_offset = segment->p_offset + (file_address - segment->p_vaddr);
    return segment != NULL;
}

Cursor elf_file_at(const ElfFile *file, uint64_t file_address)
{
    const GElf_Phdr *segment = elf_file_segment_holding(file, file_address);
    if (!segment)
        return (Cursor){0};
    uint64_t skipped = file_address - segment->p_vaddr;
    return elf_file_range(file, segment->p_offset + skipped, segment->p_filesz - skipped);
}

Cursor elf_file_contents(const ElfFile *file, const GElf_Shdr *section)
{
    if (!section || section->sh_type == SHT_NOBITS)
        return (Cursor){0};
    return elf_file_range(file, section->sh_offset, section->sh_size);
}

const GElf_Phdr *elf_file_segment(const ElfFile *file, uint32_t type)
{
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->p_type == type)
            return segment;
    return NULL;
}

const GElf_Shdr *elf_file_section(const ElfFile *file, const char *name)
{
    VECTOR_FOR_EACH (section, &file->sections)
        if (section->sh_type != SHT_NOBITS &&
            !strcmp(elf_string(file->section_names, section->sh_name), name))
            return section;
    return NULL;
}

const GElf_Shdr *elf_file_section_of_type(const ElfFile *file, uint32_t type)
{
    VECTOR_FOR_EACH (section, &file->sections)
        if (section->sh_type == type)
            return section;
    return NULL;
}

static GElf_Phdr read_segment(Cursor *table, unsigned word_size)
{
    GElf_Phdr segment = {.p_type = (uint32_t)cursor_unsigned(table, 4)};
    if (word_size == 8)
        segment.p_flags = (uint32_t)cursor_unsigned(table, 4);
    segment.p_offset = cursor_unsigned(table, word_size);
    segment.p_vaddr = cursor_unsigned(table, word_size);
    segment.p_paddr = cursor_unsigned(table, word_size);
    segment.p_filesz = cursor_unsigned(table, word_size);
    segment.p_memsz = cursor_unsigned(table, word_size);
    if (word_size == 4)
        segment.p_flags = (uint32_t)cursor_unsigned(table, 4);
    segment.p_align = cursor_unsigned(table, word_size);
    return segment;
}

static GElf_Shdr read_section(Cursor *table, unsigned word_size)
{
    GElf_Shdr section = {.sh_name = (uint32_t)cursor_unsigned(table, 4)};
    section.sh_type = (uint32_t)cursor_unsigned(table, 4);
    section.sh_flags = cursor_unsigned(table, word_size);
    section.sh_addr = cursor_unsigned(table, word_size);
    section.sh_offset = cursor_unsigned(table, word_size);
    section.sh_size = cursor_unsigned(table, word_size);
    section.sh_link = (uint32_t)cursor_unsigned(table, 4);
    section.sh_info = (uint32_t)cursor_unsigned(table, 4);
    section.sh_addralign = cursor_unsigned(table, word_size);
    section.sh_entsize = cursor_unsigned(table, word_size);
    return section;
}

static void read_segments(ElfFile *file, uint64_t offset, size_t count)
{
    Cursor table = elf_file_range(file, offset, UINT64_MAX);
    for (size_t i = 0; i < count && i < MAX_SEGMENTS; i++) {
        GElf_Phdr segment = read_segment(&table, file->word_size);
        if (table.overrun)
            return;
        VECTOR_PUSH(&file->segments, segment);
    }
}

static void read_sections(ElfFile *file, uint64_t offset, size_t count, size_t names_index)
{
    Cursor table = elf_file_range(file, offset, UINT64_MAX);
    for (size_t i = 0; i < count && !table.overrun; i++)
        VECTOR_PUSH(&file->sections, read_section(&table, file->word_size));
    if (table.overrun || names_index >= file->sections.count ||
        file->sections.items[names_index].sh_type != SHT_STRTAB)
        VECTOR_FREE(&file->sections);
    else
        file->section_names = elf_file_contents(file, &file->sections.items[names_index]);
}

static Cursor build_id_in(Cursor notes)
{
    for (size_t i = 0; i < MAX_NOTES && notes.left; i++) {
        size_t name_size = cursor_unsigned(&notes, 4), size = cursor_unsigned(&notes, 4);
        uint64_t type = cursor_unsigned(&notes, 4);
        const uint8_t *name = cursor_take(&notes, name_size);
        cursor_take(&notes, -name_size % 4);
        const uint8_t *id = cursor_take(&notes, size);
        if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof ELF_NOTE_GNU &&
            !memcmp(name, ELF_NOTE_GNU, name_size) && size <= MAX_BUILD_ID_SIZE)
            return cursor_over(id, size);
        cursor_take(&notes, -size % 4);
    }
    return (Cursor){0};
}

/* Sections come first, since a debug file's segments may describe the file that it was split from. */
static Cursor find_build_id(const ElfFile *file)
{
    Cursor id = build_id_in(elf_file_contents(file, elf_file_section(file, ".note.gnu.build-id")));
    VECTOR_FOR_EACH (segment, &file->segments)
        if (!id.left && segment->p_type == PT_NOTE)
            id = build_id_in(elf_file_range(file, segment->p_offset, segment->p_filesz));
    return id;
}

static bool read_headers(ElfFile *file)
{
    Cursor header = cursor_over(file->bytes, file->size);
    const uint8_t *identity = cursor_take(&header, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0 || identity[EI_DATA] != ELFDATA2LSB ||
        (identity[EI_CLASS] != ELFCLASS32 && identity[EI_CLASS] != ELFCLASS64))
        return false;
    file->word_size = identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    cursor_take(&header, 2); /* e_type */
    file->machine = (uint16_t)cursor_unsigned(&header, 2);
    cursor_take(&header, 4); /* e_version */
    file->entry = cursor_unsigned(&header, file->word_size);
    uint64_t segments_offset = cursor_unsigned(&header, file->word_size);
    uint64_t sections_offset = cursor_unsigned(&header, file->word_size);
    cursor_take(&header, 8); /* e_flags, e_ehsize, e_phentsize */
    size_t segment_count = cursor_unsigned(&header, 2);
    cursor_take(&header, 2); /* e_shentsize */
    size_t section_count = cursor_unsigned(&header, 2), names_index = cursor_unsigned(&header, 2);
    if (header.overrun)
        return false;
    read_segments(file, segments_offset, segment_count);
    read_sections(file, sections_offset, section_count, names_index);
    file->build_id = find_build_id(file);
    return true;
}

static ElfFile *create(const uint8_t *bytes, size_t size, MappedFile *mapping)
{
    ElfFile *file = xmalloc(sizeof *file);
    *file = (ElfFile){.bytes = bytes, .size = size, .mapping = mapping};
    if (read_headers(file))
        return file;
    elf_file_destroy(file);
    return NULL;
}

ElfFile *elf_file_map(int fd)
{
    MappedFile *mapping = mapped_file_create(fd);
    if (!mapping)
        return NULL;
    size_t size = 0;
    const uint8_t *bytes = mapped_file_bytes(mapping, &size);
    return create(bytes, size, mapping);
}

ElfFile *elf_file_adopt(void *image, size_t size)
{
    uint8_t *bytes = xreallocarray(image, size + 1, 1);
    bytes[size] = 0;
    return create(bytes, size, NULL);
}

void elf_file_destroy(ElfFile *file)
{
    if (!file)
        return;
    if (file->mapping)
        mapped_file_destroy(file->mapping);
    else
        free((void *)file->bytes);
    VECTOR_FREE(&file->segments);
    VECTOR_FREE(&file->sections);
    free(file);
}

bool build_id_text(Cursor id, char text[BUILD_ID_TEXT_SIZE])
{
    if (id.left < 2 || id.left > MAX_BUILD_ID_SIZE)
        return false;
    for (size_t i = 0; i < id.left; i++)
        snprintf(text + 2 * i, 3, "%02x", id.next[i]);
    return true;
}
