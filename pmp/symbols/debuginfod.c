#include "symbols/debuginfod.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/alloc.h"

struct Debuginfod {
    void *client;
    int (*find)(void *client, const unsigned char *build_id, int size, char **path);
    void (*end)(void *client);
};

void *dlopen_nothing(const char *file, int mode)
{
    (void)file, (void)mode;
    return NULL;
}

Debuginfod *debuginfod_create(const char **problem)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers) {
        *problem = "--debuginfod has no server to ask: set DEBUGINFOD_URLS to your distribution's.";
        return NULL;
    }
    if (!getauxval(AT_BASE)) { /* the library would bring in a second, different C library */
        *problem =
            "--debuginfod does not work in a static pmp: fetch with debuginfod-find, and use --debug-dir.";
        return NULL;
    }
    void *library =
        dlopen("libdebuginfod.so.1", RTLD_NOW); /* never closed: libcurl registers exit handlers */
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    void *client = begin ? begin() : NULL;
    if (!client) {
        *problem =
            "--debuginfod needs libdebuginfod.so.1: install libdebuginfod1 or elfutils-debuginfod-client.";
        return NULL;
    }
    Debuginfod *debuginfod = xmalloc(sizeof *debuginfod);
    *debuginfod =
        (Debuginfod){client, dlsym(library, "debuginfod_find_debuginfo"), dlsym(library, "debuginfod_end")};
    return debuginfod;
}

void debuginfod_destroy(Debuginfod *debuginfod)
{
    if (debuginfod)
        debuginfod->end(debuginfod->client);
    free(debuginfod);
}

ElfFile *debuginfod_fetch(Debuginfod *debuginfod, Cursor build_id)
{
    if (!build_id.left || build_id.left > MAX_BUILD_ID_SIZE)
        return NULL;
    int fd = debuginfod->find(debuginfod->client, build_id.next, (int)build_id.left, NULL);
    if (fd < 0)
        return NULL;
    ElfFile *file = elf_file_map(fd);
    close(fd);
    if (file && elf_file_has_build_id(file, build_id))
        return file;
    elf_file_destroy(file);
    return NULL;
}
