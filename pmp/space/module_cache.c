#include "space/module_cache.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/text.h"
#include "space/fingerprint.h"

enum { MAPPING_LINK_SIZE = 64, HEADERS_SIZE = 4096, LARGEST_IMAGE = 512 << 20, ALL_IMAGES = 1 << 30 };

#define SWEEP_PERIOD (SECOND / 2)

/* The next short-lived process will want the same libraries, and their symbols are slow to read. */
#define IDLE_LIFE (30 * SECOND)
enum { MOST_IDLE = 256 };

/* A file that was rewritten in place keeps its inode, so the key also has what a write changes. */
typedef struct {
    uint64_t device, inode, size, content;
} ModuleKey;

typedef struct {
    Module *module;     /* NULL for a file that is not ELF */
    size_t image_bytes; /* if it was rebuilt from memory */
    bool asked_for;     /* since the last sweep */
    int64_t used_at;
} Entry;

struct ModuleCache {
    Interner keys;
    VECTOR(Entry) entries; /* by the key's id */
    size_t image_bytes;
    uint64_t sweeps;
    int64_t sweep_due;
};

typedef enum { BY_ADDRESS, BY_NAME, BY_GUESS } Route; /* to a mapping's file */

/* One attempt to open a mapping. */
typedef struct {
    ModuleCache *cache;
    pid_t tid;
    Memory memory;
    const Mapping *mapping;
    MappingOrigin origin;
    int root;
} Request;

ModuleCache *module_cache_create(void)
{
    return xcalloc(1, sizeof(ModuleCache));
}

void module_cache_destroy(ModuleCache *cache)
{
    if (!cache)
        return;
    VECTOR_FOR_EACH (entry, &cache->entries)
        module_destroy(entry->module);
    VECTOR_FREE(&cache->entries);
    interner_deinit(&cache->keys);
    free(cache);
}

static bool is_idle(const Entry *entry)
{
    return !entry->asked_for && !(entry->module && module_is_held(entry->module));
}

static bool is_spent(const Entry *entry, int64_t now, int64_t idle_life)
{
    return is_idle(entry) && (!entry->module || entry->image_bytes || module_is_deleted(entry->module) ||
                              now - entry->used_at >= idle_life);
}

static void remove_spent(ModuleCache *cache, int64_t now, int64_t idle_life, ModuleList *released)
{
    Interner keys = {0};
    size_t kept = 0;
    for (uint32_t id = 0; id < cache->entries.count; id++) {
        Entry entry = cache->entries.items[id];
        if (!is_spent(&entry, now, idle_life)) {
            interner_add(&keys, interner_bytes(&cache->keys, id), sizeof(ModuleKey));
            cache->entries.items[kept++] = entry;
        } else {
            cache->image_bytes -= entry.image_bytes;
            if (entry.module)
                VECTOR_PUSH(released, entry.module);
        }
    }
    cache->entries.count = kept;
    interner_deinit(&cache->keys);
    cache->keys = keys;
}

ModuleList module_cache_sweep(ModuleCache *cache, int64_t now, SweepScope scope)
{
    ModuleList released = {0};
    if (now < cache->sweep_due)
        return released;
    cache->sweep_due = now + SWEEP_PERIOD;
    cache->sweeps++;
    size_t idle = 0;
    VECTOR_FOR_EACH (entry, &cache->entries) {
        if (entry->module)
            module_check_deletion(entry->module);
        if (is_idle(entry))
            idle++;
        else
            entry->used_at = now;
    }
    if (idle)
        remove_spent(cache, now,
                     scope == SWEEP_DELETED ? INT64_MAX
                     : idle > MOST_IDLE     ? IDLE_LIFE / 10
                                            : IDLE_LIFE,
                     &released);
    VECTOR_FOR_EACH (entry, &cache->entries)
        entry->asked_for = false;
    return released;
}

uint64_t module_cache_sweeps(const ModuleCache *cache)
{
    return cache->sweeps;
}

static bool recall(ModuleCache *cache, const ModuleKey *key, Module **module)
{
    uint32_t id = 0;
    if (!interner_find(&cache->keys, key, sizeof *key, &id))
        return false;
    cache->entries.items[id].asked_for = true;
    *module = cache->entries.items[id].module;
    return true;
}

static Module *remember(ModuleCache *cache, const ModuleKey *key, Module *module, size_t image_bytes)
{
    interner_add(&cache->keys, key, sizeof *key);
    VECTOR_PUSH(&cache->entries, (Entry){.module = module, .image_bytes = image_bytes, .asked_for = true});
    cache->image_bytes += image_bytes;
    return module;
}

Module *module_cache_file(ModuleCache *cache, int fd, const struct stat *status, const char *path, int root)
{
    ModuleKey key = {status->st_dev, status->st_ino, (uint64_t)status->st_size,
                     hash_bytes(&status->st_mtim, sizeof status->st_mtim)};
    Module *module = NULL;
    return recall(cache, &key, &module) ? module
                                        : remember(cache, &key, module_create_from_file(fd, path, root), 0);
}

Module *module_cache_image(ModuleCache *cache, void *image, size_t size, const char *path)
{
    ModuleKey key = {.size = size, .content = hash_bytes(image, size)};
    Module *module = NULL;
    if (!recall(cache, &key, &module) && cache->image_bytes + size <= ALL_IMAGES)
        return remember(cache, &key, module_create_from_image(image, size, path, -1), size);
    free(image);
    return module;
}

LoadedModule module_placed_at(Module *module, const Mapping *mapping)
{
    uint64_t file_address = 0;
    if (!module || !module_address_of_offset(module, mapping->file_offset, &file_address))
        return (LoadedModule){0};
    return (LoadedModule){module, mapping->start - file_address};
}

static void mapping_link(pid_t tid, const Mapping *mapping, char link[MAPPING_LINK_SIZE])
{
    snprintf(link, MAPPING_LINK_SIZE, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
             mapping->end);
}

static bool names_another_file(const char *link, const Mapping *mapping, char name[PATH_MAX])
{
    ssize_t length = readlink(link, name, PATH_MAX - 1);
    name[length > 0 ? length : 0] = '\0';
    size_t plain = strlen(mapping->path);
    if (length <= 0 || strncmp(name, mapping->path, plain) != 0)
        return length > 0;
    return name[plain] && !text_starts_with(name + plain, " (deleted)");
}

bool mapping_is_replaced(pid_t tid, const Mapping *mapping, char name[PATH_MAX])
{
    char link[MAPPING_LINK_SIZE];
    mapping_link(tid, mapping, link);
    return names_another_file(link, mapping, name);
}

bool mapping_predates(const Mapping *mapping, int fd)
{
    struct statfs system;
    if (!mapping->generation || fstatfs(fd, &system))
        return false;
    /* These reuse inodes, and answer with the number that the kernel records. FUSE may answer anything. */
    bool is_known = system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
                    system.f_type == F2FS_SUPER_MAGIC;
    union {
        long as_declared;
        uint32_t as_written;
    } generation = {0};
    return is_known && !ioctl(fd, FS_IOC_GETVERSION, &generation) &&
           generation.as_written != mapping->generation;
}

/* The next library often gets both the address and the inode of a deleted one. A file that was found by its
 * address is asked for its own name, since it may have left that address again by now. */
static bool is_successor(const Request *request, int fd, Route route)
{
    char name[PATH_MAX];
    if (request->origin != MAPPING_LISTED)
        return mapping_predates(request->mapping, fd);
    if (route != BY_ADDRESS)
        return mapping_is_replaced(request->tid, request->mapping, name);
    return names_another_file(file_link_of(fd).path, request->mapping, name);
}

static LoadedModule if_in_memory(const Request *request, Module *module, bool needs_build_id)
{
    LoadedModule loaded = module_placed_at(module, request->mapping);
    if (!loaded.module)
        return loaded;
    Fingerprint fingerprint = fingerprint_of(loaded);
    if ((needs_build_id && !fingerprint.is_build_id) ||
        !fingerprint_is_in_memory(&fingerprint, request->memory))
        return (LoadedModule){0};
    return loaded;
}

/* Devices are not compared: btrfs and overlayfs show one in the maps and another to stat. A file with another
 * inode will do if it is found by the mapping's name and is the same build. */
static LoadedModule try_file(const Request *request, int root, const char *path, Route route)
{
    int fd = file_open_regular(root, path);
    if (fd < 0)
        return (LoadedModule){0};
    struct stat status = {0};
    Module *module = NULL;
    if (!fstat(fd, &status) && (route == BY_NAME || status.st_ino == request->mapping->inode) &&
        !is_successor(request, fd, route))
        module = module_cache_file(request->cache, fd, &status, request->mapping->path, request->root);
    close(fd);
    return if_in_memory(request, module, status.st_ino != request->mapping->inode);
}

static LoadedModule open_file(const Request *request)
{
    /* Only root may follow map_files. The maps give paths as pmp sees them where it can, as for a chroot. */
    char link[MAPPING_LINK_SIZE];
    mapping_link(request->tid, request->mapping, link);
    LoadedModule loaded = try_file(request, -1, link, BY_ADDRESS);
    if (!loaded.module && request->root >= 0)
        loaded = try_file(request, request->root, request->mapping->path, BY_NAME);
    if (!loaded.module)
        loaded = try_file(request, -1, request->mapping->path, BY_GUESS);
    snprintf(link, sizeof link, "/proc/%d/exe", request->tid);
    return loaded.module ? loaded : try_file(request, -1, link, BY_GUESS);
}

static ElfFile *read_headers(const Request *request)
{
    void *page = xcalloc(HEADERS_SIZE, 1);
    memory_read_some(request->memory, request->mapping->header_address, page, HEADERS_SIZE);
    return elf_file_adopt(page, HEADERS_SIZE);
}

static size_t image_size(const ElfFile *headers)
{
    size_t size = 0;
    VECTOR_FOR_EACH (segment, &headers->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset > LARGEST_IMAGE || segment->p_filesz > LARGEST_IMAGE - segment->p_offset)
            return 0;
        if (segment->p_offset + segment->p_filesz > size)
            size = segment->p_offset + segment->p_filesz;
    }
    return size;
}

/* Puts the loaded segments back where they were in the file. */
static Module *rebuild_image(const Request *request, const ElfFile *headers, size_t size)
{
    const GElf_Phdr *first = elf_file_segment(headers, PT_LOAD);
    uint64_t bias = request->mapping->header_address - (first->p_vaddr - first->p_offset);
    uint8_t *image = xcalloc(size, 1);
    size_t allowance = size;
    VECTOR_FOR_EACH (segment, &headers->segments) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_filesz > allowance || !memory_read(request->memory, bias + segment->p_vaddr,
                                                          image + segment->p_offset, segment->p_filesz)) {
            free(image);
            return NULL;
        }
        allowance -= segment->p_filesz;
    }
    return module_create_from_image(image, size, request->mapping->path, request->root);
}

static LoadedModule open_image(const Request *request)
{
    /* Memory may hold another file by now, which must not get this one's path. */
    char name[PATH_MAX];
    if (mapping_is_replaced(request->tid, request->mapping, name))
        return (LoadedModule){0};
    ElfFile *headers = request->mapping->header_address ? read_headers(request) : NULL;
    if (!headers)
        return (LoadedModule){0};
    size_t size = image_size(headers);
    ModuleKey key = {request->mapping->device, request->mapping->inode, size,
                     hash_bytes(headers->bytes, HEADERS_SIZE) ^ hash_text(request->mapping->path)};
    Module *module = NULL;
    if (size && !recall(request->cache, &key, &module) && request->cache->image_bytes + size <= ALL_IMAGES &&
        (module = rebuild_image(request, headers, size)))
        remember(request->cache, &key, module, size);
    elf_file_destroy(headers);
    LoadedModule loaded = if_in_memory(request, module, false);
    return mapping_is_replaced(request->tid, request->mapping, name) ? (LoadedModule){0} : loaded;
}

/* Unlike other modules, the vdso is mapped whole, with its section headers. */
static LoadedModule open_vdso(const Request *request)
{
    enum { LARGEST_VDSO = 1 << 20 };
    size_t size = request->mapping->end - request->mapping->start;
    if (size > LARGEST_VDSO)
        return (LoadedModule){0};
    void *image = xmalloc(size);
    Module *module = NULL;
    if (memory_read(request->memory, request->mapping->start, image, size)) {
        ModuleKey key = {.size = size, .content = hash_bytes(image, size)};
        if (!recall(request->cache, &key, &module)) {
            module = module_create_from_image(image, size, request->mapping->path, -1);
            return module_placed_at(remember(request->cache, &key, module, 0), request->mapping);
        }
    }
    free(image);
    return module_placed_at(module, request->mapping);
}

LoadedModule module_cache_open(ModuleCache *cache, pid_t tid, const Mapping *mapping, MappingOrigin origin)
{
    Request request = {cache, tid, memory_of_thread(tid), mapping, origin, -1};
    if (!mapping->inode)
        return strcmp(mapping->path, "[vdso]") == 0 ? open_vdso(&request) : (LoadedModule){0};

    char root[32];
    snprintf(root, sizeof root, "/proc/%d/root", tid);
    request.root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
    LoadedModule loaded = open_file(&request);
    if (!loaded.module)
        loaded = open_image(&request);
    if (request.root >= 0)
        close(request.root);
    return loaded;
}
