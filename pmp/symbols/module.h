/* A module is one ELF file, wherever and however often it is mapped. A file address is one as the file's
 * own headers give it; a runtime address is that plus the mapping's bias.
 *
 * A module's contents do not change, so any thread may call these. */
#pragma once

#include "symbols/elf_file.h"

typedef struct Module Module;

typedef struct {
    Module *module;
    uint64_t bias;
} LoadedModule;

/* `path` is the name in the target's own file system, and `root` that file system's directory or -1, for
 * finding debug files. The descriptors stay the caller's. NULL if this is no ELF file. */
Module *module_create_from_file(int fd, const char *path, int root);

/* For the vdso, or a file that can only be read from the target's memory: `image` is laid out as the file
 * was, maybe without its section headers. Takes the malloc'd `image`, also when it returns NULL. */
Module *module_create_from_image(void *image, size_t size, const char *path, int root);

void module_destroy(Module *module);

/* These five are only for the thread that uses the module's cache, which keeps a module while it is held.
 * Holding and dropping NULL does nothing. */
void module_hold(Module *module);
void module_drop(Module *module);
bool module_is_held(const Module *module);
void module_check_deletion(Module *module);
bool module_is_deleted(const Module *module); /* its file, as of the last check */

const char *module_path(const Module *module);
const ElfFile *module_file(const Module *module);
int module_root(const Module *module); /* for file_open_regular; -1 if it is pmp's own */
unsigned module_word_size(const Module *module);

/* The file address at which the executable mapping that starts at `file_offset` belongs. */
bool module_address_of_offset(const Module *module, uint64_t file_offset, uint64_t *file_address);

/* A defined symbol of the file itself, by linker name. Never looks for debug files. `size` may be NULL. */
bool module_find_named(const Module *module, const char *name, uint64_t *file_address, uint64_t *size);
bool module_exports(const Module *module, const char *name);
