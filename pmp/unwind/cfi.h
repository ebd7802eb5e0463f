/* Runs the call frame instructions of one FDE, in bounded time and with no allocation. libdw would allocate
 * gigabytes for a few damaged bytes. */
#pragma once

#include "arch/registers.h"
#include "symbols/cfi_record.h"
#include "symbols/range_table.h"

enum { CFI_COLUMNS = REGISTER_COUNT + 1 };

typedef enum {
    COLUMN_SAME,
    COLUMN_UNDEFINED,
    COLUMN_AT_OFFSET, /* from the CFA */
    COLUMN_IS_OFFSET,
    COLUMN_IN_REGISTER, /* for the CFA, plus the offset */
    COLUMN_AT_EXPRESSION,
    COLUMN_IS_EXPRESSION,
} ColumnKind;

typedef struct {
    ColumnKind kind;
    uint64_t number;
    int64_t offset;
    Cursor expression;
} Column;

typedef struct {
    Column cfa, columns[CFI_COLUMNS];
    unsigned return_column;
} CfiRow;

/* The row that holds `distance` bytes into the function of the FDE at `offset`. */
bool cfi_row(const CfiSection *section, uint64_t offset, uint64_t distance, CfiRow *row);

/* Adds the range of each FDE in .debug_frame, with its offset as the value, and sorts them. */
void cfi_index(const CfiSection *section, RangeTable *functions);
