/* Compressed parts of ELF files. Each function returns malloc'd bytes followed by a zero, or NULL for data
 * that is damaged or expands beyond belief. */
#pragma once

#include "base/cursor.h"

/* A section marked SHF_COMPRESSED, and the older kind that is named .zdebug_*. */
void *decompress_section(Cursor contents, unsigned word_size, size_t *size);
void *decompress_zdebug(Cursor contents, size_t *size);

/* An xz stream, as in .gnu_debugdata. */
void *decompress_xz(Cursor contents, size_t *size);
