#include "unwind/tables.h"

#include <dwarf.h>

#include "arch/frames.h"
#include "unwind/cfi.h"

static const char *const debug_sections[] = {".debug_frame", NULL};

/* libunwind would loop on a branch, and trap on a division. */
static bool is_harmless(Cursor expression)
{
    while (expression.left) {
        uint64_t op = cursor_unsigned(&expression, 1);
        if ((op >= DW_OP_breg0 && op <= DW_OP_breg31) || op == DW_OP_plus_uconst || op == DW_OP_constu ||
            op == DW_OP_consts)
            cursor_varint(&expression);
        else if (op >= DW_OP_const1u && op <= DW_OP_const8s)
            cursor_take(&expression, 1U << (op - DW_OP_const1u) / 2);
        else if (op == DW_OP_div || op == DW_OP_mod ||
                 !(op == DW_OP_deref || op == DW_OP_dup || op == DW_OP_drop || op == DW_OP_swap ||
                   (op >= DW_OP_abs && op <= DW_OP_xor) || (op >= DW_OP_eq && op <= DW_OP_ne) ||
                   (op >= DW_OP_lit0 && op <= DW_OP_lit31)))
            return false;
    }
    return !expression.overrun;
}

static bool skip_op(Cursor *expression, uint8_t op)
{
    return expression->left && *expression->next == op && cursor_take(expression, 1);
}

/* An expression fits if it is a register plus an offset, then at most a load, then with `addend` a sum. */
static bool compact_expression(Column *column, uint64_t *addend)
{
    Cursor *expression = &column->expression;
    column->number = cursor_unsigned(expression, 1) - DW_OP_breg0;
    column->offset = cfi_signed_varint(expression);
    if (column->kind == COLUMN_IS_EXPRESSION && skip_op(expression, DW_OP_deref))
        column->kind = COLUMN_AT_EXPRESSION;
    if (addend && skip_op(expression, DW_OP_plus_uconst))
        *addend = cursor_varint(expression);
    return !expression->left && !expression->overrun;
}

static bool compact_column(Column column, unsigned number, SavedRegister *saved, uint64_t *addend)
{
    if (column.kind == COLUMN_UNDEFINED) {
        *saved = saved_nowhere(number);
        return true;
    }
    if (column.kind == COLUMN_SAME)
        column.number = number;
    if (column.kind >= COLUMN_AT_EXPRESSION && !compact_expression(&column, addend))
        return false;
    bool from_cfa = column.kind == COLUMN_AT_OFFSET || column.kind == COLUMN_IS_OFFSET;
    bool loads = column.kind == COLUMN_AT_OFFSET || column.kind == COLUMN_AT_EXPRESSION;
    *saved = (loads ? saved_at : saved_as)(number, from_cfa ? BASE_CFA : (unsigned)column.number,
                                           (int32_t)column.offset);
    return column.offset == saved->offset && column.number < REGISTER_COUNT;
}

static RowKind compact_row(const CfiRow *row, unsigned word_size, FrameRule *rule)
{
    *rule = (FrameRule){0};
    Column return_address = row->columns[row->return_column];
    if (return_address.kind == COLUMN_UNDEFINED)
        return ROW_ROOT;
    if (row->cfa.kind == COLUMN_SAME)
        return ROW_NONE;
    uint64_t addend = 0;
    if (!compact_column(row->cfa, 0, &rule->cfa, &addend) || addend > INT32_MAX ||
        !compact_column(return_address, row->return_column, &rule->return_address, NULL))
        return ROW_EXPRESSION;
    rule->cfa_addend = (int32_t)addend;
    for (uint32_t left = arch_preserved_registers(word_size) | 1U << arch_sp_register(word_size); left;
         left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        if (row->columns[number].kind != COLUMN_SAME &&
            !compact_column(row->columns[number], number, &rule->saved[rule->saved_count++], NULL))
            return ROW_EXPRESSION;
    }
    return ROW_COMPACT;
}

static RowKind row_in(const CfiSection *section, uint64_t offset, uint64_t distance, FrameRule *rule)
{
    CfiRow row;
    if (!cfi_row(section, offset, distance, &row) || !is_harmless(row.cfa.expression))
        return ROW_NONE;
    for (size_t i = 0; i < CFI_COLUMNS; i++)
        if (!is_harmless(row.columns[i].expression))
            return ROW_NONE;
    return compact_row(&row, section->word_size, rule);
}

RowKind eh_frame_row(FunctionBounds *bounds, uint64_t file_address, FrameRule *rule)
{
    const ElfFile *file = bounds->file;
    Range function;
    uint64_t offset = 0;
    if (!function_bounds_find(bounds, file_address, &function) ||
        !elf_file_offset_of(file, function.value, &offset))
        return ROW_NONE;
    CfiSection whole_file = cfi_eh_frame_of(file);
    return row_in(&whole_file, offset, file_address - function.start, rule);
}

static CfiSection debug_section(const DebugFrame *table, const Module *module)
{
    return (CfiSection){dwarf_view_section(table->view, debug_sections[0]), false, module_word_size(module)};
}

static void open_debug_frame(DebugFrame *table, const Module *module, const DebugSearch *search)
{
    table->tried = true;
    const ElfFile *file = module_file(module);
    if (!dwarf_view_can_show(file, debug_sections[0]))
        file = table->debug_file = debug_file_open(module, search);
    table->view = file ? dwarf_view_open(file, debug_sections) : NULL;
    if (table->view) {
        CfiSection section = debug_section(table, module);
        cfi_index(&section, &table->functions);
    }
}

RowKind debug_frame_row(DebugFrame *table, const Module *module, const DebugSearch *search,
                        uint64_t file_address, FrameRule *rule)
{
    if (!table->tried)
        open_debug_frame(table, module, search);
    const Range *function = range_table_find(&table->functions, file_address);
    if (!function)
        return ROW_NONE;
    CfiSection section = debug_section(table, module);
    return row_in(&section, function->value, file_address - function->start, rule);
}

void debug_frame_deinit(DebugFrame *table)
{
    VECTOR_FREE(&table->functions);
    dwarf_view_close(table->view);
    if (table->debug_file)
        elf_file_destroy(table->debug_file);
}
