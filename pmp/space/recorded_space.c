#include "space/recorded_space.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"

struct RecordedFiles {
    ModuleCache *cache;
    Interner paths;
    /* As last read from a process; by whether it lay above 4 GiB, as only a 64-bit one does. */
    Module *vdso[2];
};

RecordedFiles *recorded_files_create(ModuleCache *cache)
{
    RecordedFiles *files = xcalloc(1, sizeof *files);
    files->cache = cache;
    return files;
}

void recorded_files_destroy(RecordedFiles *files)
{
    module_drop(files->vdso[0]);
    module_drop(files->vdso[1]);
    interner_deinit(&files->paths);
    free(files);
}

/* A change of protection reports part of a mapping again. */
static bool is_part_of(const Mapping *part, const Mapping *whole)
{
    return whole->start <= part->start && part->end <= whole->end &&
           part->end - part->start < whole->end - whole->start && part->inode == whole->inode &&
           part->device == whole->device && (!whole->generation || part->generation == whole->generation) &&
           (!part->inode || part->start - part->file_offset == whole->start - whole->file_offset);
}

static void append(RecordedSpace *recorded, RecordedFiles *files, Mapping mapping)
{
    static const char deleted[] = " (deleted)";
    size_t length = strlen(mapping.path) - (text_ends_with(mapping.path, deleted) ? strlen(deleted) : 0);
    mapping.path = interner_bytes(&files->paths, interner_add(&files->paths, mapping.path, length));
    VECTOR_PUSH(&recorded->mappings, mapping);
}

void recorded_space_add(RecordedSpace *recorded, RecordedFiles *files, const Mapping *mapping)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (old, &recorded->mappings) {
        if (is_part_of(mapping, old))
            return;
        if (old->end <= mapping->start || mapping->end <= old->start)
            recorded->mappings.items[kept++] = *old;
        else if (kept < recorded->filled)
            recorded->filled--;
    }
    recorded->mappings.count = kept;
    append(recorded, files, *mapping);
}

void recorded_space_read(RecordedSpace *recorded, RecordedFiles *files, pid_t tid)
{
    recorded_space_deinit(recorded);
    Maps maps = maps_read(tid);
    VECTOR_FOR_EACH (mapping, &maps.mappings)
        append(recorded, files, *mapping);
    maps_deinit(&maps);
}

void recorded_space_copy(RecordedSpace *recorded, const RecordedSpace *parent)
{
    recorded_space_deinit(recorded);
    VECTOR_FOR_EACH (mapping, &parent->mappings)
        VECTOR_PUSH(&recorded->mappings, *mapping);
}

void recorded_space_deinit(RecordedSpace *recorded)
{
    VECTOR_FREE(&recorded->mappings);
    recorded->filled = 0;
}

/* btrfs and overlayfs show one device in a mapping and another to stat; `loosely` allows for that. */
static bool is_mapped_file(const struct stat *status, const Mapping *mapping, bool loosely)
{
    return status->st_ino == mapping->inode &&
           (status->st_dev == mapping->device ||
            (loosely && (!major(status->st_dev) || !major(mapping->device))));
}

static Module *open_by_path(RecordedFiles *files, const Mapping *mapping, bool loosely)
{
    int fd = file_open_regular(-1, mapping->path);
    if (fd < 0)
        return NULL;
    struct stat status;
    Module *module = NULL;
    if (!fstat(fd, &status) && is_mapped_file(&status, mapping, loosely) && !mapping_predates(mapping, fd))
        module = module_cache_file(files->cache, fd, &status, mapping->path, -1);
    close(fd);
    return module;
}

static Module *open_vdso(RecordedFiles *files, pid_t tid, const Mapping *mapping)
{
    Module **known = &files->vdso[mapping->start > UINT32_MAX];
    if (!*known) {
        *known = module_cache_open(files->cache, tid, mapping, MAPPING_RECORDED).module;
        module_hold(*known);
    }
    return *known;
}

static Module *open_module(RecordedFiles *files, pid_t tid, const Mapping *mapping)
{
    if (!mapping->inode)
        return strcmp(mapping->path, "[vdso]") == 0 ? open_vdso(files, tid, mapping) : NULL;
    Module *module = open_by_path(files, mapping, false);
    if (!module) /* deleted, or in a container: only the process can lead to it */
        module = module_cache_open(files->cache, tid, mapping, MAPPING_RECORDED).module;
    return module ? module : open_by_path(files, mapping, true);
}

static LoadedModule open_recorded(void *self, pid_t tid, const Mapping *mapping)
{
    const RecordedSpace *recorded = self;
    return module_placed_at(open_module(recorded->files, tid, mapping), mapping);
}

static Maps list_new(void *self, pid_t tid)
{
    (void)tid;
    RecordedSpace *recorded = self;
    Maps maps = {0};
    for (; recorded->filled < recorded->mappings.count; recorded->filled++)
        VECTOR_PUSH(&maps.mappings, recorded->mappings.items[recorded->filled]);
    return maps;
}

/* No record tells of an unmapping. The inode is about to be free, and a new file that gets it must not pass
 * for part of this one. */
static void forget(void *self, const Mapping *unmapped)
{
    RecordedSpace *recorded = self;
    size_t kept = 0;
    VECTOR_FOR_EACH (mapping, &recorded->mappings) {
        if (kept >= recorded->filled || mapping->start != unmapped->start)
            recorded->mappings.items[kept++] = *mapping;
        else
            recorded->filled--;
    }
    recorded->mappings.count = kept;
}

MappingSource recorded_space_source(RecordedSpace *recorded, RecordedFiles *files)
{
    recorded->files = files;
    return (MappingSource){recorded, list_new, open_recorded, forget};
}
