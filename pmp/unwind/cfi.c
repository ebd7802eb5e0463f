#include "unwind/cfi.h"

#include <dwarf.h>

enum { MOST_REMEMBERED = 8, LONGEST_PROGRAM = 1 << 20, OPERAND_MASK = 0x3f };

typedef struct {
    const Cie *cie;
    uint64_t location;
    CfiRow *row, initial, remembered[MOST_REMEMBERED];
    size_t depth;
    Column ignored; /* stands for the vector registers */
} Interpreter;

static Column *column(Interpreter *interpreter, uint64_t number)
{
    return number < CFI_COLUMNS ? &interpreter->row->columns[number] : &interpreter->ignored;
}

static void restore(Interpreter *interpreter, uint64_t number)
{
    if (number < CFI_COLUMNS)
        interpreter->row->columns[number] = interpreter->initial.columns[number];
}

static int64_t take_offset(const Interpreter *interpreter, Cursor *program, bool is_signed)
{
    uint64_t units = is_signed ? (uint64_t)cfi_signed_varint(program) : cursor_varint(program);
    return (int64_t)(units * interpreter->cie->data_unit);
}

/* The instructions whose first operand is a column. */
static bool set_column(Interpreter *interpreter, unsigned opcode, Cursor *program)
{
    Column *target = column(interpreter, cursor_varint(program));
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        *target = (Column){COLUMN_AT_OFFSET,
                           .offset = take_offset(interpreter, program, opcode == DW_CFA_offset_extended_sf)};
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        *target = (Column){COLUMN_IS_OFFSET,
                           .offset = take_offset(interpreter, program, opcode == DW_CFA_val_offset_sf)};
        return true;
    case DW_CFA_undefined:
    case DW_CFA_same_value:
        *target = (Column){.kind = opcode == DW_CFA_undefined ? COLUMN_UNDEFINED : COLUMN_SAME};
        return true;
    case DW_CFA_register:
        *target = (Column){COLUMN_IN_REGISTER, .number = cursor_varint(program)};
        return true;
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        *target = (Column){opcode == DW_CFA_expression ? COLUMN_AT_EXPRESSION : COLUMN_IS_EXPRESSION,
                           .expression = cfi_take_block(program, cursor_varint(program))};
        return true;
    default:
        return false;
    }
}

static bool run_extended(Interpreter *interpreter, unsigned opcode, Cursor *program)
{
    Column *cfa = &interpreter->row->cfa;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* a step removes a signature whether or not there is one */
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        interpreter->location +=
            cursor_unsigned(program, 1U << (opcode - DW_CFA_advance_loc1)) * interpreter->cie->code_unit;
        return true;
    case DW_CFA_restore_extended:
        restore(interpreter, cursor_varint(program));
        return true;
    case DW_CFA_remember_state:
        if (interpreter->depth == MOST_REMEMBERED)
            return false;
        interpreter->remembered[interpreter->depth++] = *interpreter->row;
        return true;
    case DW_CFA_restore_state:
        if (!interpreter->depth)
            return false;
        *interpreter->row = interpreter->remembered[--interpreter->depth];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
        cfa->kind = COLUMN_IN_REGISTER;
        cfa->number = cursor_varint(program);
        if (opcode == DW_CFA_def_cfa_register)
            return true;
        __attribute__((fallthrough));
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        cfa->offset = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset
                          ? (int64_t)cursor_varint(program)
                          : take_offset(interpreter, program, true);
        return true;
    case DW_CFA_def_cfa_expression:
        cfa->kind = COLUMN_IS_EXPRESSION;
        cfa->expression = cfi_take_block(program, cursor_varint(program));
        return true;
    case DW_CFA_GNU_args_size:
        cursor_varint(program);
        return true;
    default:
        return set_column(interpreter, opcode, program);
    }
}

static bool run(Interpreter *interpreter, Cursor program, uint64_t distance)
{
    while (program.left && interpreter->location <= distance) {
        unsigned opcode = (unsigned)cursor_unsigned(&program, 1), operand = opcode & OPERAND_MASK;
        if (opcode - operand == DW_CFA_advance_loc)
            interpreter->location += operand * interpreter->cie->code_unit;
        else if (opcode - operand == DW_CFA_offset)
            *column(interpreter, operand) =
                (Column){COLUMN_AT_OFFSET, .offset = take_offset(interpreter, &program, false)};
        else if (opcode - operand == DW_CFA_restore)
            restore(interpreter, operand);
        else if (!run_extended(interpreter, opcode, &program))
            return false;
    }
    return !program.overrun;
}

bool cfi_row(const CfiSection *section, uint64_t offset, uint64_t distance, CfiRow *row)
{
    CfiRecord fde;
    Cie cie;
    if (!cfi_read_fde(section, offset, &fde, &cie) || fde.body.left > LONGEST_PROGRAM ||
        cie.return_column >= CFI_COLUMNS)
        return false;
    cfi_take_pointer(&fde.body, cie.encoding, section->word_size); /* the function's start */
    cfi_take_pointer(&fde.body, cie.encoding, section->word_size); /* and size */
    cursor_take(&fde.body, cie.is_augmented ? cursor_varint(&fde.body) : 0);
    *row = (CfiRow){.return_column = (unsigned)cie.return_column};
    Interpreter interpreter = {.cie = &cie, .row = row};
    if (!run(&interpreter, cie.program, distance) || interpreter.location)
        return false;
    interpreter.initial = *row;
    return run(&interpreter, fde.body, distance);
}

void cfi_index(const CfiSection *section, RangeTable *functions)
{
    CfiRecord record;
    for (uint64_t offset = 0; cfi_read_record(section, offset, &record); offset = record.next_offset) {
        uint64_t start = cursor_unsigned(&record.body, section->word_size);
        uint64_t size = cursor_unsigned(&record.body, section->word_size);
        /* The linker leaves the entries of discarded functions in, at address 0. */
        if (!record.is_cie && start)
            range_table_add(functions, start, start + size, offset);
    }
    range_table_sort(functions);
}
