#include "core/core_modules.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

enum { FIRST_PAGE = 4096, LARGEST_IMAGE = 512 << 20, LARGEST_GAPS = 8 << 20 };

typedef struct {
    const CoreSearch *search;
    ModuleCache *cache;
    char *path;
    ElfFile *headers; /* the first page, from the core; NULL if that lacks it */
    int root;
    Module *module;
    FileStanding standing;
} Request;

/* Without a build id, equal headers prove little, so a file must also be older than the core or be named by
 * the user. */
static FileStanding judge(const Request *request, const ElfFile *file, bool is_vouched_for)
{
    const ElfFile *headers = request->headers;
    if (headers && headers->build_id.left)
        return elf_file_has_build_id(file, headers->build_id) ? FILE_FOUND : FILE_CHANGED;
    if (headers &&
        memcmp(headers->bytes, file->bytes, file->size < FIRST_PAGE ? file->size : FIRST_PAGE) != 0)
        return FILE_CHANGED;
    return is_vouched_for ? FILE_FOUND : FILE_UNPROVEN;
}

/* A package manager gives a new file an old time of modification. */
static bool is_older(const struct stat *file, time_t than)
{
    return file->st_mtime <= than && file->st_ctime <= than;
}

static void try_file(Request *request, int root, const char *path, bool is_users)
{
    int fd = request->module ? -1 : file_open_regular(root, path);
    if (fd < 0)
        return;
    struct stat status;
    Module *module = fstat(fd, &status)
                         ? NULL
                         : module_cache_file(request->cache, fd, &status, request->path, request->root);
    close(fd);
    const ElfFile *file = module ? module_file(module) : NULL;
    /* A debug file has the build id too, but no code. */
    if (!file || (!elf_file_section(file, ".text") && elf_file_section(file, ".debug_info")))
        return;
    request->standing =
        judge(request, file, is_users || (request->headers && is_older(&status, request->search->dumped_at)));
    request->module = request->standing == FILE_FOUND ? module : NULL;
}

static void try_folder(Request *request, const char *folder, bool is_users)
{
    char id[BUILD_ID_TEXT_SIZE];
    char *path = xasprintf("%s/%s", folder, text_base_name(request->path));
    try_file(request, -1, path, is_users);
    free(path);
    if (!request->headers || !build_id_text(request->headers->build_id, id))
        return;
    path = xasprintf("%s/.build-id/%.2s/%s", folder, id, id + 2);
    try_file(request, -1, path, is_users);
    free(path);
}

static void find_file(Request *request)
{
    const CoreSearch *search = request->search;
    if (request->root >= 0) {
        try_file(request, request->root, request->path, true);
        try_folder(request, search->sysroot, true);
    }
    try_file(request, -1, request->path, false);
    for (size_t i = 0; i < search->debug->debug_dir_count; i++)
        try_folder(request, search->debug->debug_dirs[i], false);
    if (search->folder)
        try_folder(request, search->folder, false);
}

/* A core may have all of a file's segments, as gcore's has of a deleted one. Otherwise the headers must do,
 * which at least give each frame its module and offset. */
static Module *make_from_core(const Request *request, const CoreFile *core, uint64_t start)
{
    const ElfFile *headers = request->headers;
    const GElf_Phdr *first = elf_file_segment(headers, PT_LOAD);
    uint64_t bias = first ? start - (first->p_vaddr - first->p_offset) : 0, size = FIRST_PAGE, total = 0;
    bool is_whole = first;
    VECTOR_FOR_EACH (segment, &headers->segments) {
        if (segment->p_type != PT_LOAD || !segment->p_filesz)
            continue;
        total += segment->p_filesz;
        is_whole &= segment->p_offset < LARGEST_IMAGE && segment->p_filesz < LARGEST_IMAGE &&
                    total < core->size && core_dumped(core, bias + segment->p_vaddr + segment->p_filesz - 1);
        size = segment->p_offset + segment->p_filesz > size ? segment->p_offset + segment->p_filesz : size;
    }
    is_whole &= size <= total + LARGEST_GAPS;
    size = is_whole ? size : FIRST_PAGE;
    uint8_t *image = xcalloc(size, 1);
    memcpy(image, headers->bytes, FIRST_PAGE);
    VECTOR_FOR_EACH (segment, &headers->segments)
        if (is_whole && segment->p_type == PT_LOAD && segment->p_filesz)
            is_whole = core_read(core, bias + segment->p_vaddr, image + segment->p_offset,
                                 segment->p_filesz) == segment->p_filesz;
    return module_cache_image(request->cache, image, is_whole ? size : FIRST_PAGE, request->path);
}

CoreModule core_module_find(const CoreFile *core, const Mapping *header, const CoreSearch *search,
                            ModuleCache *cache)
{
    static const char deleted[] = " (deleted)";
    void *page = xcalloc(FIRST_PAGE, 1);
    bool has_page = core_read(core, header->start, page, FIRST_PAGE) == FIRST_PAGE;
    ElfFile *headers = elf_file_adopt(page, FIRST_PAGE);
    if (has_page && !headers)
        return (CoreModule){0};
    Request request = {
        search,
        cache,
        xstrndup(header->path,
                 strlen(header->path) - (text_ends_with(header->path, deleted) ? strlen(deleted) : 0)),
        headers,
        search->sysroot ? open(search->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1,
        .standing = headers ? FILE_MISSING : FILE_FOUND};
    find_file(&request);
    if (!request.module && headers)
        request.module = make_from_core(&request, core, header->start);
    const GElf_Phdr *first = request.module ? elf_file_segment(module_file(request.module), PT_LOAD) : NULL;
    CoreModule found = {.standing = request.standing};
    if (first)
        found.loaded = (LoadedModule){request.module, header->start - (first->p_vaddr - first->p_offset)};
    if (request.root >= 0)
        close(request.root);
    elf_file_destroy(headers);
    free(request.path);
    return found;
}
