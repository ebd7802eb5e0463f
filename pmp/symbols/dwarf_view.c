#include "symbols/dwarf_view.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "symbols/decompress.h"

typedef struct {
    const char *name;
    Cursor contents;
    void *allocation; /* NULL if the contents lie in the file */
} Section;

struct DwarfView {
    VECTOR(Section) sections;
    VECTOR(char) names;
    Elf *elf; /* made in memory, and never written out */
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

static bool add_section(Elf *elf, uint32_t type, size_t name_offset, Cursor contents)
{
    Elf_Scn *section = elf_newscn(elf);
    Elf_Data *data = section ? elf_newdata(section) : NULL;
    if (!data)
        return false;
    data->d_buf = (void *)contents.next;
    data->d_size = contents.left;
    GElf_Shdr header = {.sh_name = (uint32_t)name_offset, .sh_type = type, .sh_size = contents.left};
    return gelf_update_shdr(section, &header);
}

static void start_libelf(void)
{
    elf_version(EV_CURRENT);
}

static Elf *begin_elf(const ElfFile *like, size_t names_index)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    int fd = open("/", O_PATH | O_CLOEXEC); /* libelf wants a descriptor, though it will not use it */
    Elf *elf = elf_begin(fd, ELF_C_WRITE, NULL);
    if (fd >= 0)
        close(fd);
    GElf_Ehdr header = {.e_type = ET_DYN,
                        .e_machine = like->machine,
                        .e_version = EV_CURRENT,
                        .e_shstrndx = (uint16_t)names_index};
    memcpy(header.e_ident, like->bytes, EI_NIDENT);
    if (elf && gelf_newehdr(elf, like->word_size == 8 ? ELFCLASS64 : ELFCLASS32) &&
        gelf_update_ehdr(elf, &header))
        return elf;
    elf_end(elf);
    return NULL;
}

static bool assemble(DwarfView *view, const ElfFile *file)
{
    view->elf = begin_elf(file, view->sections.count + 1);
    if (!view->elf)
        return false;
    VECTOR_PUSH(&view->names, '\0');
    VECTOR_FOR_EACH (section, &view->sections) {
        if (!add_section(view->elf, SHT_PROGBITS, view->names.count, section->contents))
            return false;
        for (size_t i = 0; i <= strlen(section->name); i++)
            VECTOR_PUSH(&view->names, section->name[i]);
    }
    return add_section(view->elf, SHT_STRTAB, 0, cursor_over(view->names.items, view->names.count));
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
    VECTOR_FREE(&view->names);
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
