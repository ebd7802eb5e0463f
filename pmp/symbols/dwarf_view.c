#include "symbols/dwarf_view.h"

#include <pthread.h>
#include <stdio.h>

#include "base/alloc.h"
#include "symbols/decompress.h"

typedef struct {
    const char *name;
    Cursor contents;
    void *allocation; /* NULL if the contents lie in the file */
} Section;

struct DwarfView {
    VECTOR(Section) sections;
    void *outline; /* the bytes of `elf` */
    Elf *elf;
    Dwarf *dwarf;
};

static const GElf_Shdr *find_zdebug(const ElfFile *file, const char *name)
{
    char old_name[64];
    snprintf(old_name, sizeof old_name, ".z%s", name + 1);
    return elf_file_section(file, old_name);
}

bool dwarf_view_can_show(const ElfFile *file, const char *name)
{
    return elf_file_section(file, name) || find_zdebug(file, name);
}

static Section load_section(const ElfFile *file, const char *name)
{
    const GElf_Shdr *header = elf_file_section(file, name);
    if (header && !(header->sh_flags & SHF_COMPRESSED))
        return (Section){name, elf_file_contents(file, header), NULL};
    size_t size = 0;
    void *bytes = header ? decompress_section(elf_file_contents(file, header), file->word_size, &size)
                         : decompress_zdebug(elf_file_contents(file, find_zdebug(file, name)), &size);
    return (Section){name, cursor_over(bytes, bytes ? size : 0), bytes};
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

/* A file of headers and names alone, in which each section has one byte. DWARF states its own word size. */
static Elf *make_outline(DwarfView *view, const ElfFile *like)
{
    size_t count = view->sections.count + 2; /* the null section comes first, and the names last */
    size_t names_at = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Shdr), size = names_at + 1;
    VECTOR_FOR_EACH (section, &view->sections)
        size += strlen(section->name) + 1;
    Elf64_Ehdr *header = view->outline = xcalloc(1, size);
    *header = (Elf64_Ehdr){.e_type = ET_DYN,
                           .e_machine = like->machine,
                           .e_version = EV_CURRENT,
                           .e_shoff = sizeof *header,
                           .e_shentsize = sizeof(Elf64_Shdr),
                           .e_shnum = (uint16_t)count,
                           .e_shstrndx = (uint16_t)(count - 1)};
    memcpy(header->e_ident, like->bytes, EI_NIDENT);
    header->e_ident[EI_CLASS] = ELFCLASS64;
    Elf64_Shdr *entry = (Elf64_Shdr *)(header + 1) + 1;
    char *names = (char *)header + names_at, *name = names + 1;
    VECTOR_FOR_EACH (section, &view->sections) {
        *entry++ = (Elf64_Shdr){.sh_name = (uint32_t)(name - names), .sh_type = SHT_PROGBITS, .sh_size = 1};
        name = mempcpy(name, section->name, strlen(section->name) + 1);
    }
    *entry = (Elf64_Shdr){.sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = size - names_at};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    return elf_memory(view->outline, size);
}

/* Older versions of libdw ask for a section's data, and newer ones for its raw data, which libelf denies to
 * any section that did not come from a file. */
static bool fill_section(Elf_Scn *section, Cursor contents)
{
    Elf_Data *forms[] = {elf_getdata(section, NULL), elf_rawdata(section, NULL)};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!forms[i])
            return false;
        forms[i]->d_buf = (void *)contents.next;
        forms[i]->d_size = contents.left;
    }
    return true;
}

static bool assemble(DwarfView *view, const ElfFile *file)
{
    view->elf = make_outline(view, file);
    for (size_t i = 0; i < view->sections.count; i++)
        if (!fill_section(elf_getscn(view->elf, i + 1), view->sections.items[i].contents))
            return false;
    return true;
}

DwarfView *dwarf_view_open(const ElfFile *file, const char *const *names)
{
    DwarfView *view = xcalloc(1, sizeof *view);
    for (; *names; names++) {
        Section section = load_section(file, *names);
        if (section.contents.left)
            VECTOR_PUSH(&view->sections, section);
        else
            free(section.allocation);
    }
    /* libdw refuses a file of strings alone, which is all that dwz may find to share. */
    if (dwarf_view_section(view, ".debug_str").left && !dwarf_view_section(view, ".debug_info").left)
        VECTOR_PUSH(&view->sections, (Section){".debug_info", cursor_over("", 1), NULL});
    if (view->sections.count && assemble(view, file))
        view->dwarf = dwarf_begin_elf(view->elf, DWARF_C_READ, NULL);
    if (view->dwarf)
        return view;
    dwarf_view_close(view);
    return NULL;
}

void dwarf_view_close(DwarfView *view)
{
    if (!view)
        return;
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    VECTOR_FOR_EACH (section, &view->sections)
        free(section->allocation);
    VECTOR_FREE(&view->sections);
    free(view->outline);
    free(view);
}

Dwarf *dwarf_view_handle(const DwarfView *view)
{
    return view->dwarf;
}

Cursor dwarf_view_section(const DwarfView *view, const char *name)
{
    VECTOR_FOR_EACH (section, &view->sections)
        if (!strcmp(section->name, name))
            return section->contents;
    return (Cursor){0};
}
