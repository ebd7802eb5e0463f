/* The records of .eh_frame and .debug_frame: an FDE for each function, and CIEs for what FDEs share. */
#pragma once

#include "symbols/elf_file.h"

typedef struct {
    Cursor bytes; /* .debug_frame, or any bytes that hold .eh_frame */
    bool is_eh_frame;
    unsigned word_size;
} CfiSection;

typedef struct {
    bool is_cie;
    uint64_t cie_offset, next_offset;
    Cursor body; /* after the length and the id */
} CfiRecord;

typedef struct {
    uint64_t code_unit, data_unit, return_column;
    unsigned encoding; /* of the pointers in its FDEs */
    bool is_augmented;
    Cursor program;
} Cie;

/* Its offsets are the file's, since .eh_frame may have no section header. */
static inline CfiSection cfi_eh_frame_of(const ElfFile *file)
{
    return (CfiSection){cursor_over(file->bytes, file->size), true, file->word_size};
}

bool cfi_read_record(const CfiSection *section, uint64_t offset, CfiRecord *record);
bool cfi_read_fde(const CfiSection *section, uint64_t offset, CfiRecord *fde, Cie *cie);

/* The number alone, without the base that `encoding` names. A format that no toolchain writes overruns. */
uint64_t cfi_take_pointer(Cursor *cursor, unsigned encoding, unsigned word_size);

int64_t cfi_signed_varint(Cursor *cursor);
Cursor cfi_take_block(Cursor *cursor, uint64_t size);
