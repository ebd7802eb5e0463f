#include "core/core.h"

#include <inttypes.h>

#include "base/alloc.h"

enum { MOST_MODULES = 10000, MOST_NAMED = 10, PAGE = 4096 };

struct Core {
    CoreFile file;
    ModuleCache *cache;
    LoadedModule *modules; /* for each of the file's mappings */
    Module *vdso;
    Still still;
};

/* What the process never changed is not in the core, but in its files. */
static size_t read_unchanged(const Core *core, uint64_t address, void *into, size_t size)
{
    const Mapping *mapping = core_dumped(&core->file, address) ? NULL : core_mapping_at(&core->file, address);
    const Module *module = mapping ? core->modules[mapping - core->file.files.items].module : NULL;
    if (!module)
        return 0;
    size_t in_page = PAGE - address % PAGE;
    Cursor bytes = elf_file_range(module_file(module), mapping->file_offset + (address - mapping->start),
                                  size < in_page ? size : in_page);
    if (bytes.left)
        memcpy(into, bytes.next, bytes.left);
    return bytes.left;
}

static ssize_t read_memory(uintptr_t self, const MemoryRange *ranges, size_t count)
{
    const Core *core = (const Core *)self;
    size_t total = 0;
    for (const MemoryRange *range = ranges; range < ranges + count; range++) {
        for (size_t done = 0, got = 0; done < range->size; done += got, total += got) {
            char *into = (char *)range->into + done;
            got = core_read(&core->file, range->address + done, into, range->size - done);
            if (!got && !(got = read_unchanged(core, range->address + done, into, range->size - done)))
                return (ssize_t)total;
        }
    }
    return (ssize_t)total;
}

static void note_file(Journal *journal, const Mapping *mapping, FileStanding standing, size_t *named)
{
    static const char *const troubles[] = {[FILE_MISSING] = "is missing",
                                           [FILE_CHANGED] = "is another build than the one that ran",
                                           [FILE_UNPROVEN] =
                                               "cannot be shown to be the build that ran, and is not used"};
    if (++*named <= MOST_NAMED)
        journal_typed_note(journal, NOTE_INACCURACY,
                           "%s %s, so stacks in it may lack names or be truncated.%s", mapping->path,
                           troubles[standing],
                           *named == 1 ? " --sysroot=DIR says where the right files are." : "");
}

/* A file's first mapping has its headers, and the rest follow it. */
static void find_modules(Core *core, const CoreSearch *search, Journal *journal)
{
    const MappingList *files = &core->file.files;
    core->modules = xcalloc(files->count + 1, sizeof *core->modules);
    Map latest = {0}; /* by the hash of a path: 1 + the index of its last mapping with a module */
    size_t sought = 0, named = 0;
    for (size_t i = 0; i < files->count; i++) {
        const Mapping *mapping = &files->items[i];
        uint64_t *last = map_insert(&latest, hash_text(mapping->path));
        /* A small file's segments can all start in its first page. */
        if (*last && (mapping->file_offset || !files->items[*last - 1].file_offset)) {
            core->modules[i] = core->modules[*last - 1];
        } else if (!mapping->file_offset && sought++ < MOST_MODULES) {
            CoreModule found = core_module_find(&core->file, mapping, search, core->cache);
            core->modules[i] = found.loaded;
            if (found.standing != FILE_FOUND)
                note_file(journal, mapping, found.standing, &named);
        }
        *last = core->modules[i].module ? i + 1 : 0;
    }
    map_deinit(&latest);
    if (named > MOST_NAMED)
        journal_typed_note(journal, NOTE_INACCURACY, "%zu more files are missing or changed.",
                           named - MOST_NAMED);
}

static void find_vdso(Core *core)
{
    enum { LARGEST_VDSO = 1 << 20 };
    const CoreSegment *segment = core_segment_at(&core->file, core->file.vdso);
    if (!segment || segment->dumped > LARGEST_VDSO)
        return;
    void *image = xmalloc(segment->dumped + 1);
    core->vdso = module_cache_image(core->cache, image,
                                    core_read(&core->file, segment->start, image, segment->dumped), "[vdso]");
}

static void make_still(Core *core)
{
    const CoreFile *file = &core->file;
    Still *still = &core->still;
    *still = (Still){file->pid, xstrdup(file->name), xstrdup(file->command),
                     .memory = {read_memory, (uintptr_t)core}};
    VECTOR_FOR_EACH (kept, &file->threads) {
        StillThread *thread = still_add_thread(still, kept->tid, kept->regset.next, kept->regset.left);
        if (!thread)
            continue;
        thread->thread_pointer |= kept->thread_pointer;
        if (kept == file->threads.items)
            thread->fault = fault_from(kept->signal, kept->code, kept->address);
        if (kept->tid == file->pid) /* a core has no other thread's name */
            memcpy(thread->name, file->name, sizeof file->name);
    }
    still_check_ids(still);
}

Core *core_open(int fd, const CoreSearch *search, ModuleCache *cache, Journal *journal, Error *error)
{
    Core *core = xcalloc(1, sizeof *core);
    core->cache = cache;
    if (!core_file_open(&core->file, fd, error)) {
        core_close(core);
        return NULL;
    }
    if (core->file.size < core->file.meant_size)
        journal_typed_note(journal, NOTE_INACCURACY,
                           "The core is cut short: it has %" PRIu64 " of %" PRIu64
                           " bytes. Stacks in the rest are "
                           "truncated. Look at ulimit -c, the disk, or systemd-coredump's ProcessSizeMax.",
                           core->file.size, core->file.meant_size);
    find_modules(core, search, journal);
    find_vdso(core);
    make_still(core);
    if (core->still.threads.count)
        return core;
    error_set(error, "its registers are not those of this kind of CPU");
    core_close(core);
    return NULL;
}

void core_close(Core *core)
{
    still_deinit(&core->still);
    core_file_close(&core->file);
    free(core->modules);
    free(core);
}

const Still *core_still(const Core *core)
{
    return &core->still;
}

/* gcore leaves a file's unchanged mappings out, and then only the file tells which are code. */
static bool is_code(const Core *core, const Mapping *mapping, LoadedModule loaded)
{
    const CoreSegment *segment = core_segment_at(&core->file, mapping->start);
    if (!loaded.module) /* generated code, if the core has it; otherwise that of a file which is not used */
        return segment && segment->is_code && segment->dumped == segment->end - segment->start;
    if (segment)
        return segment->is_code;
    VECTOR_FOR_EACH (part, &module_file(loaded.module)->segments)
        if (part->p_type == PT_LOAD && part->p_flags & PF_X && loaded.bias + part->p_vaddr < mapping->end &&
            mapping->start < loaded.bias + part->p_vaddr + part->p_memsz)
            return true;
    return false;
}

static Maps list_code(void *self, pid_t tid)
{
    (void)tid;
    const Core *core = self;
    const CoreFile *file = &core->file;
    Maps maps = {0};
    for (int is_program = 1; is_program >= 0; is_program--) {
        for (size_t i = 0; i < file->files.count; i++) {
            Mapping mapping = file->files.items[i];
            mapping.inode = 1; /* unknown, but it has one */
            if ((file->entry - mapping.start < mapping.end - mapping.start) == is_program &&
                is_code(core, &mapping, core->modules[i]))
                VECTOR_PUSH(&maps.mappings, mapping);
        }
    }
    VECTOR_FOR_EACH (segment, &file->segments)
        if (segment->is_code && !core_mapping_at(file, segment->start))
            VECTOR_PUSH(&maps.mappings, (Mapping){segment->start, segment->end, .path = ""});
    return maps;
}

static LoadedModule open_module(void *self, pid_t tid, const Mapping *mapping)
{
    (void)tid;
    const Core *core = self;
    const Mapping *file = core_mapping_at(&core->file, mapping->start);
    return file ? core->modules[file - core->file.files.items]
                : (LoadedModule){mapping->start == core->file.vdso ? core->vdso : NULL, 0};
}

AddressSpace *core_create_space(Core *core)
{
    AddressSpace *space = space_create_from(core->cache, (MappingSource){core, list_code, open_module, NULL});
    space_set_memory(space, core->still.memory);
    space_update(space, 0);
    return space;
}
