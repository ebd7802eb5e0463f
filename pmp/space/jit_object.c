#include "space/jit_object.h"

#include "base/alloc.h"

enum { LARGEST_OBJECT = 64 << 20, MOST_SECTIONS = 4096 };

typedef VECTOR(uint8_t) Image;

/* Returns their offset. */
static size_t append(Image *image, const void *bytes, size_t size)
{
    size_t offset = (image->count + 15) & ~(size_t)15;
    VECTOR_RESERVE(image, offset + size + 1);
    memset(image->items + image->count, 0, offset + size - image->count);
    if (bytes)
        memcpy(image->items + offset, bytes, size);
    image->count = offset + size;
    return offset;
}

static void place_symbols(const ElfFile *file, Image *image)
{
    const GElf_Shdr *table = elf_file_section_of_type(file, SHT_SYMTAB);
    size_t size = elf_file_contents(file, table).left;
    for (size_t offset = 0; offset + sizeof(Elf64_Sym) <= size; offset += sizeof(Elf64_Sym)) {
        Elf64_Sym symbol;
        memcpy(&symbol, image->items + table->sh_offset + offset, sizeof symbol);
        if (symbol.st_shndx < file->sections.count)
            symbol.st_value += file->sections.items[symbol.st_shndx].sh_addr;
        memcpy(image->items + table->sh_offset + offset, &symbol, sizeof symbol);
    }
}

/* Gives the code and the unwind table a segment each, with the bytes that the target has. DWARF would need
 * relocating, and is dropped. */
static bool load_sections(ElfFile *file, Memory memory, Image *image, Elf64_Ehdr *header)
{
    VECTOR(Elf64_Phdr) segments = {0};
    bool is_readable = true;
    VECTOR_FOR_EACH (section, &file->sections) {
        const char *name = elf_string(file->section_names, section->sh_name);
        bool is_code = section->sh_flags & SHF_EXECINSTR;
        if ((!is_code && strcmp(name, ".eh_frame") != 0) || !section->sh_addr || !section->sh_size) {
            if (section->sh_type != SHT_SYMTAB && section->sh_type != SHT_STRTAB)
                *section = (GElf_Shdr){0};
            continue;
        }
        is_readable &= section->sh_size < LARGEST_OBJECT && image->count < 2 * (size_t)LARGEST_OBJECT;
        if (!is_readable)
            break;
        section->sh_type = SHT_PROGBITS;
        section->sh_offset = append(image, NULL, section->sh_size);
        is_readable =
            memory_read(memory, section->sh_addr, image->items + section->sh_offset, section->sh_size);
        VECTOR_PUSH(&segments, (Elf64_Phdr){PT_LOAD, PF_R | (is_code ? PF_X : 0), section->sh_offset,
                                            section->sh_addr, 0, section->sh_size, section->sh_size, 1});
    }
    header->e_phoff = append(image, segments.items, segments.count * sizeof *segments.items);
    header->e_phnum = (uint16_t)segments.count;
    header->e_phentsize = sizeof(Elf64_Phdr);
    header->e_shoff = append(image, file->sections.items, file->sections.count * sizeof(Elf64_Shdr));
    header->e_entry = 0;
    VECTOR_FREE(&segments);
    return is_readable && header->e_phnum;
}

Module *jit_object_read(ModuleCache *cache, Memory memory, uint64_t address, uint64_t size)
{
    Elf64_Ehdr header;
    if (size < sizeof header || size > LARGEST_OBJECT ||
        !memory_read(memory, address, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    uint8_t *bytes = xcalloc(size, 1);
    ElfFile *file = elf_file_adopt(bytes, memory_read_some(memory, address, bytes, size));
    Image image = {0};
    bool makes_sense =
        file && file->size == size && file->word_size == 8 && file->sections.count <= MOST_SECTIONS;
    if (makes_sense) {
        append(&image, file->bytes, size);
        if (header.e_type == ET_REL)
            place_symbols(file, &image);
        makes_sense = load_sections(file, memory, &image, &header);
        memcpy(image.items, &header, sizeof header);
    }
    elf_file_destroy(file);
    if (makes_sense)
        return module_cache_image(cache, image.items, image.count, JIT_MODULE_PATH);
    VECTOR_FREE(&image);
    return NULL;
}
