#include "symbols/module.h"

#include <unistd.h>

#include "base/alloc.h"
#include "symbols/elf_symbols.h"
#include "symbols/shared_root.h"

struct Module {
    ElfFile *file;
    char *path;
    int root;
    size_t holds;
    bool is_deleted;
};

static Module *create(ElfFile *file, const char *path, int root)
{
    if (!file)
        return NULL;
    Module *module = xmalloc(sizeof *module);
    *module = (Module){.file = file, .path = xstrdup(path), .root = shared_root_acquire(root)};
    return module;
}

Module *module_create_from_file(int fd, const char *path, int root)
{
    return create(elf_file_map(fd), path, root);
}

Module *module_create_from_image(void *image, size_t size, const char *path, int root)
{
    return create(elf_file_adopt(image, size), path, root);
}

void module_destroy(Module *module)
{
    if (!module)
        return;
    shared_root_release(module->root);
    elf_file_destroy(module->file);
    free(module->path);
    free(module);
}

void module_hold(Module *module)
{
    if (module)
        module->holds++;
}

void module_drop(Module *module)
{
    if (module)
        module->holds--;
}

bool module_is_held(const Module *module)
{
    return module->holds > 0;
}

void module_check_deletion(Module *module)
{
    if (!module->is_deleted && module->file->mapping)
        module->is_deleted = mapped_file_is_deleted(module->file->mapping);
}

bool module_is_deleted(const Module *module)
{
    return module->is_deleted;
}

const char *module_path(const Module *module)
{
    return module->path;
}

const ElfFile *module_file(const Module *module)
{
    return module->file;
}

int module_root(const Module *module)
{
    return module->root;
}

unsigned module_word_size(const Module *module)
{
    return module->file->word_size;
}

/* lld packs segments into the same pages of the file, so an executable one wins over one that is not. */
bool module_address_of_offset(const Module *module, uint64_t file_offset, uint64_t *file_address)
{
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    const GElf_Phdr *best = NULL;
    VECTOR_FOR_EACH (segment, &module->file->segments) {
        uint64_t slack = segment->p_offset % page_size;
        if (segment->p_type == PT_LOAD &&
            file_offset - (segment->p_offset - slack) < slack + segment->p_filesz &&
            (!best || (segment->p_flags & PF_X) > (best->p_flags & PF_X)))
            best = segment;
    }
    if (best)
        *file_address = best->p_vaddr + (file_offset - best->p_offset);
    return best != NULL;
}

static bool find_in(ElfSymbols symbols, const char *name, ElfSymbol *found)
{
    for (size_t i = 0; i < symbols.count; i++) {
        *found = elf_symbols_get(&symbols, i);
        if (found->section != SHN_UNDEF && !strcmp(found->name, name))
            return true;
    }
    return false;
}

bool module_find_named(const Module *module, const char *name, uint64_t *file_address, uint64_t *size)
{
    ElfSymbol symbol;
    if (!find_in(elf_symbols_dynamic(module->file), name, &symbol) &&
        !find_in(elf_symbols_full(module->file), name, &symbol))
        return false;
    *file_address = symbol.address;
    if (size)
        *size = symbol.size;
    return true;
}

bool module_exports(const Module *module, const char *name)
{
    ElfSymbol symbol;
    return find_in(elf_symbols_dynamic(module->file), name, &symbol);
}
