/* An ELF core file: its notes, and the memory in it, which is read on demand. All of it is untrusted. */
#pragma once

#include <libelf.h>

#include "base/cursor.h"
#include "base/error.h"
#include "target/maps.h"

typedef struct {
    uint64_t start, end;
    uint64_t offset, dumped; /* where its first bytes are in the file, and how many were meant to be there */
    bool is_code;
} CoreSegment;

typedef struct {
    pid_t tid;
    int signal, code; /* that it was handling; 0 if none */
    uint64_t address;
    Cursor regset;
    uint64_t thread_pointer; /* if a note of its own has it */
} CoreThread;

/* Its cursors and paths live as long as it does. */
typedef struct {
    int fd;
    Elf *elf;
    unsigned word_size;
    uint64_t size, meant_size;
    VECTOR(CoreSegment) segments; /* in order */
    VECTOR(CoreThread) threads;   /* the one that got the signal first */
    MappingList files;            /* all mappings of files, in order, with only places, offsets and paths */
    pid_t pid;
    char name[17], command[81]; /* the kernel cuts both */
    uint64_t entry, vdso;
} CoreFile;

/* Takes the descriptor. Close it even after a failure. */
bool core_file_open(CoreFile *core, int fd, Error *error);
void core_file_close(CoreFile *core);

/* These give NULL if there is none. */
const CoreSegment *core_segment_at(const CoreFile *core, uint64_t address);
const Mapping *core_mapping_at(const CoreFile *core, uint64_t address);

/* Whether the byte was meant to be in the file. If not, it was as in the mapped file, if any. */
bool core_dumped(const CoreFile *core, uint64_t address);

/* Bytes read, up to the first that the file lacks. */
size_t core_read(const CoreFile *core, uint64_t address, void *into, size_t size);
