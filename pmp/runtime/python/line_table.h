/* From an instruction's offset in its code object, in bytes, to its source line. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

typedef struct {
    uint32_t start, line;
} LineRun;

typedef VECTOR(LineRun) LineTable;

/* Appends what `bytes`, a co_lnotab or co_linetable, says. Bad bytes give bad lines and no worse. */
void line_table_decode(LineTable *table, uint32_t version, uint32_t first_line, const uint8_t *bytes,
                       size_t size);

/* 0 for an instruction that belongs to no line. */
uint32_t line_table_find(const LineTable *table, uint32_t offset);
