#include "space/moved_code.h"

#include <stdio.h>
#include <unistd.h>

#include "base/file.h"

enum { COMPARED = 512, LARGEST_PROGRAM = 1 << 30 };

bool moved_code_is_there(LoadedModule loaded, const Mapping *mapping, Memory memory)
{
    const ElfFile *file = module_file(loaded.module);
    VECTOR_FOR_EACH (segment, &file->segments) {
        uint64_t start = segment->p_vaddr + loaded.bias, end = start + segment->p_filesz;
        start = start > mapping->start ? start : mapping->start;
        end = end < mapping->end ? end : mapping->end;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= end)
            continue;
        uint8_t bytes[COMPARED];
        size_t size = end - start < COMPARED ? end - start : COMPARED;
        Cursor own = elf_file_at(file, start - loaded.bias);
        return own.left >= size && memory_read(memory, start, bytes, size) && !memcmp(bytes, own.next, size);
    }
    return false;
}

LoadedModule moved_code_of_program(ModuleCache *cache, pid_t tid, uint64_t entry, const Mapping *mapping)
{
    if (mapping->start - entry + LARGEST_PROGRAM > 2 * (uint64_t)LARGEST_PROGRAM)
        return (LoadedModule){0};
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    struct stat status;
    int fd = readlink(link, path, sizeof path - 1) > 0 ? file_open_regular(-1, link) : -1;
    Module *module = fd >= 0 && !fstat(fd, &status) ? module_cache_file(cache, fd, &status, path, -1) : NULL;
    if (fd >= 0)
        close(fd);
    LoadedModule loaded = {module, module ? entry - module_file(module)->entry : 0};
    return module && moved_code_is_there(loaded, mapping, memory_of_thread(tid)) ? loaded : (LoadedModule){0};
}
