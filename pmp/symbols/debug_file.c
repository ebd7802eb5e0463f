#include "symbols/debug_file.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "symbols/decompress.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define MAX_CHECKSUMMED_SIZE (UINT64_C(4) << 30)

/* A search in progress. Once `found` is set, further tries do nothing. */
typedef struct {
    Cursor build_id;
    bool has_checksum;
    uint32_t checksum;
    ElfFile *found;
} Wanted;

/* Build ids settle it without reading the whole file. */
static bool matches(const Wanted *wanted, const ElfFile *file)
{
    if (!elf_file_section_of_type(file, SHT_SYMTAB) && !elf_file_section(file, ".debug_info") &&
        !elf_file_section(file, ".zdebug_info") && !elf_file_section(file, ".debug_str"))
        return false;
    if (wanted->build_id.left && file->build_id.left)
        return elf_file_has_build_id(file, wanted->build_id);
    return wanted->has_checksum && file->size <= MAX_CHECKSUMMED_SIZE &&
           crc32_z(0, file->bytes, file->size) == wanted->checksum;
}

__attribute__((format(printf, 3, 4))) static void try_path(Wanted *wanted, int root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = wanted->found || length >= PATH_MAX ? -1 : file_open_regular(root, path);
    if (fd < 0)
        return;
    ElfFile *file = elf_file_map(fd);
    close(fd);
    if (file && matches(wanted, file))
        wanted->found = file;
    else
        elf_file_destroy(file);
}

static void try_build_id(Wanted *wanted, const Module *module, const DebugSearch *search)
{
    char id[BUILD_ID_TEXT_SIZE];
    if (!build_id_text(wanted->build_id, id))
        return;
    for (size_t i = 0; i < search->debug_dir_count; i++)
        try_path(wanted, -1, "%s/.build-id/%.2s/%s.debug", search->debug_dirs[i], id, id + 2);
    if (module_root(module) >= 0)
        try_path(wanted, module_root(module), SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug", id, id + 2);
    try_path(wanted, -1, SYSTEM_DEBUG_DIR "/.build-id/%.2s/%s.debug", id, id + 2);
}

static char *directory_of(const char *path)
{
    return xstrndup(path, (size_t)(text_base_name(path) - path));
}

static void try_name(Wanted *wanted, const Module *module, const DebugSearch *search, const char *name)
{
    char *directory = directory_of(module_path(module));
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        try_path(wanted, -1, "%s/%s", search->debug_dirs[i], name);
        try_path(wanted, -1, "%s%s%s", search->debug_dirs[i], directory, name);
    }
    int root = module_root(module);
    if (*directory) {
        try_path(wanted, root, "%s%s", directory, name);
        try_path(wanted, root, "%s.debug/%s", directory, name);
        try_path(wanted, root, SYSTEM_DEBUG_DIR "%s%s", directory, name);
    }
    /* Packages still install under /lib what the kernel reports under /usr/lib. */
    if (text_starts_with(directory, "/usr/"))
        try_path(wanted, root, SYSTEM_DEBUG_DIR "%s%s", directory + strlen("/usr"), name);
    free(directory);
}

/* Takes the name at the start of a section, and its NUL. */
static const char *take_name(Cursor *contents)
{
    size_t length = contents->left ? strnlen((const char *)contents->next, contents->left) : 0;
    return (const char *)cursor_take(contents, length + 1);
}

static void try_debuglink(Wanted *wanted, const Module *module, const DebugSearch *search)
{
    const ElfFile *file = module_file(module);
    Cursor link = elf_file_contents(file, elf_file_section(file, ".gnu_debuglink"));
    const char *name = take_name(&link);
    if (!name)
        return;
    cursor_take(&link, -(strlen(name) + 1) % 4);
    wanted->checksum = (uint32_t)cursor_unsigned(&link, 4);
    wanted->has_checksum = !link.overrun;
    try_name(wanted, module, search, text_base_name(name));
}

ElfFile *debug_file_open(const Module *module, const DebugSearch *search)
{
    Wanted wanted = {.build_id = module_file(module)->build_id};
    try_build_id(&wanted, module, search);
    try_debuglink(&wanted, module, search);
    /* An unstripped copy, or a debug file that nothing links to. */
    const char *name = text_base_name(module_path(module));
    for (size_t i = 0; i < search->debug_dir_count; i++) {
        try_path(&wanted, -1, "%s/%s.debug", search->debug_dirs[i], name);
        try_path(&wanted, -1, "%s/%s", search->debug_dirs[i], name);
    }
    return wanted.found;
}

/* A path, then a build id. */
static Cursor shared_link(const ElfFile *debug_file)
{
    return elf_file_contents(debug_file, elf_file_section(debug_file, ".gnu_debugaltlink"));
}

ElfFile *debug_file_open_shared(const Module *module, const ElfFile *debug_file, const DebugSearch *search)
{
    Cursor link = shared_link(debug_file);
    const char *path = take_name(&link);
    if (!path)
        return NULL;
    Wanted wanted = {.build_id = link};
    try_build_id(&wanted, module, search);
    if (*path == '/') {
        try_path(&wanted, module_root(module), "%s", path);
        try_path(&wanted, -1, "%s", path);
    }
    /* A relative path starts at the debug file, and leads to a .dwz directory at the top of the tree. */
    const char *in_tree = strstr(path, ".dwz/");
    if (in_tree) {
        try_path(&wanted, module_root(module), SYSTEM_DEBUG_DIR "/%s", in_tree);
        for (size_t i = 0; i < search->debug_dir_count; i++)
            try_path(&wanted, -1, "%s/%s", search->debug_dirs[i], in_tree);
    }
    try_name(&wanted, module, search, *path == '/' ? text_base_name(path) : path);
    return wanted.found;
}

Cursor debug_file_shared_id(const ElfFile *debug_file)
{
    Cursor link = shared_link(debug_file);
    take_name(&link);
    return link;
}

ElfFile *debug_file_open_embedded(const Module *module)
{
    const ElfFile *file = module_file(module);
    Cursor compressed = elf_file_contents(file, elf_file_section(file, ".gnu_debugdata"));
    size_t size = 0;
    void *image = compressed.left ? decompress_xz(compressed, &size) : NULL;
    return image ? elf_file_adopt(image, size) : NULL;
}
