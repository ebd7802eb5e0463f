#include "naming/symbol_advice.h"

#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"

static bool is_of_distribution(const char *path)
{
    return (text_starts_with(path, "/usr/") && !text_starts_with(path, "/usr/local/")) ||
           text_starts_with(path, "/lib") || text_starts_with(path, "/bin/") ||
           text_starts_with(path, "/sbin/");
}

static bool is_in_conda_environment(const Module *module)
{
    const char *path = module_path(module);
    int fd = -1;
    for (const char *slash = strchr(path, '/'); slash && fd < 0; slash = strchr(slash + 1, '/')) {
        if (!text_starts_with(slash, "/lib") && !text_starts_with(slash, "/bin/"))
            continue;
        char *history = xasprintf("%.*s/conda-meta/history", (int)(slash - path), path);
        fd = file_open_regular(module_root(module), history);
        free(history);
    }
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool symbol_advice_is_prebuilt(const Module *module)
{
    const char *path = module_path(module);
    if (is_of_distribution(path))
        return false;
    return strstr(path, "/site-packages/") || strstr(path, "/dist-packages/") ||
           is_in_conda_environment(module);
}

const char *symbol_advice_for_module(const ModuleIndex *index)
{
    const char *path = module_path(index->module);
    const ElfFile *file = module_file(index->module);
    const DebugSearch *search = index->options->search;
    if (index->debug_file ||
        (elf_file_section(file, ".debug_info") && elf_file_section_of_type(file, SHT_SYMTAB)))
        return "Its debug information is loaded already, and does not name them either.";
    if (!strcmp(path, "[vdso]"))
        return "Its symbols come with the kernel's debug package.";
    if (symbol_advice_is_prebuilt(index->module))
        return "Packages from pip and conda have no debug files: only a build from source, not stripped, "
               "would name them.";
    if (!file->build_id.left && !elf_file_section(file, ".gnu_debuglink"))
        return "It has no build id to match a debug file by, so run a build that is not stripped.";
    if (is_of_distribution(path))
        return index->options->debuginfod
                   ? "debuginfod gave no debug file for it, so install its debug package (-dbgsym, -dbg or "
                     "-debuginfo)."
                   : "Install its debug package (-dbgsym, -dbg or -debuginfo), or use --debuginfod.";
    return search->debug_dir_count
               ? "No file under --debug-dir is its debug file, or an unstripped copy of the same build."
               : "Name the directory of its debug file or of an unstripped copy with --debug-dir.";
}

const char *symbol_advice_for_generated_code(void)
{
    return "No debug file can name it. Have the runtime write /tmp/perf-PID.map: node --perf-basic-prof, or "
           "jcmd PID Compiler.perfmap. Libraries that come and go within a tick or two look the same.";
}
