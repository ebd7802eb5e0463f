/* The headers of a little-endian ELF file, copied and checked once. Unlike a libelf handle, an ElfFile never
 * changes, so threads share it; and it keeps its segments when its section headers are damaged or gone. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/cursor.h"
#include "base/vector.h"
#include "symbols/mapped_file.h"

typedef struct {
    const uint8_t *bytes; /* followed by a zero */
    size_t size;
    unsigned word_size;
    uint16_t machine;
    uint64_t entry;
    VECTOR(GElf_Phdr) segments;
    VECTOR(GElf_Shdr) sections;
    Cursor section_names, build_id;
    MappedFile *mapping; /* NULL if `bytes` are malloc'd */
} ElfFile;

/* NULL if this is no ELF file. The descriptor stays the caller's; the malloc'd `image` never does. */
ElfFile *elf_file_map(int fd);
ElfFile *elf_file_adopt(void *image, size_t size);
void elf_file_destroy(ElfFile *file);

/* Each of these gives an empty cursor for what is not in the file. */
Cursor elf_file_range(const ElfFile *file, uint64_t offset, uint64_t size);
Cursor elf_file_at(const ElfFile *file, uint64_t file_address);          /* up to the end of the segment */
Cursor elf_file_contents(const ElfFile *file, const GElf_Shdr *section); /* which may be NULL */

/* The first of a kind, or NULL. Sections without contents, as debug files have, are passed over. */
const GElf_Phdr *elf_file_segment(const ElfFile *file, uint32_t type);
const GElf_Shdr *elf_file_section(const ElfFile *file, const char *name);
const GElf_Shdr *elf_file_section_of_type(const ElfFile *file, uint32_t type);

/* The loaded segment whose bytes in the file hold the address, or NULL. */
const GElf_Phdr *elf_file_segment_holding(const ElfFile *file, uint64_t file_address);
bool elf_file_offset_of(const ElfFile *file, uint64_t file_address, uint64_t *file_offset);

/* The string at `offset` in a string table of an ElfFile; "" if there is none. */
static inline const char *elf_string(Cursor table, uint64_t offset)
{
    return offset < table.left ? (const char *)table.next + offset : "";
}

enum { MAX_BUILD_ID_SIZE = 64, BUILD_ID_TEXT_SIZE = 2 * MAX_BUILD_ID_SIZE + 1 };

/* In hexadecimal. False if `id` is too short or too long to be one. */
bool build_id_text(Cursor id, char text[BUILD_ID_TEXT_SIZE]);

static inline bool elf_file_has_build_id(const ElfFile *file, Cursor id)
{
    return id.left && id.left == file->build_id.left && !memcmp(id.next, file->build_id.next, id.left);
}
