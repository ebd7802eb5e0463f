#include "unwind/tables.h"

#include <dwarf.h>

#include "arch/frames.h"
#include "symbols/debug_file.h"

/* The expressions that fit a rule are a base, then offsets and at most one load. */
typedef struct {
    unsigned base;
    int64_t offset, addend;
    bool loads, is_value;
} Sum;

static bool parse_base(const Dwarf_Op *op, Sum *sum)
{
    Dwarf_Word number = op->number, offset = 0;
    if (op->atom == DW_OP_call_frame_cfa) {
        sum->base = BASE_CFA;
        return true;
    }
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
        number = op->atom - DW_OP_breg0;
        offset = op->number;
    } else if (op->atom == DW_OP_bregx) {
        offset = op->number2;
    } else if (op->atom == DW_OP_regx) {
        sum->is_value = true;
    } else {
        return false;
    }
    sum->base = (unsigned)number;
    sum->offset = (int64_t)offset;
    return number < REGISTER_COUNT;
}

static bool parse_sum(const Dwarf_Op *op, size_t count, Sum *sum)
{
    const Dwarf_Op *end = op + count;
    *sum = (Sum){0};
    /* libdw puts the CFA first in every register's expression, whether or not that uses it. */
    if (count > 1 && op->atom == DW_OP_call_frame_cfa && op[1].atom >= DW_OP_breg0 &&
        op[1].atom <= DW_OP_breg31)
        op++;
    if (op == end || !parse_base(op, sum))
        return false;
    for (op++; op < end; op++) {
        int64_t *term = sum->loads ? &sum->addend : &sum->offset;
        if (op->atom == DW_OP_plus_uconst)
            *term = (int64_t)((uint64_t)*term + op->number);
        else if (op->atom == DW_OP_deref && !sum->loads)
            sum->loads = true;
        else if (op->atom == DW_OP_stack_value)
            sum->is_value = true;
        else
            return false;
    }
    return sum->offset == (int32_t)sum->offset && sum->addend == (int32_t)sum->addend;
}

static bool compact_cfa(Dwarf_Frame *row, FrameRule *rule)
{
    Dwarf_Op *ops = NULL;
    size_t count = 0;
    Sum sum;
    if (dwarf_frame_cfa(row, &ops, &count) || !count || !parse_sum(ops, count, &sum) || sum.base == BASE_CFA)
        return false;
    rule->cfa = (sum.loads ? saved_at : saved_as)(0, sum.base, (int32_t)sum.offset);
    rule->cfa_addend = (int32_t)sum.addend;
    return true;
}

typedef enum { COLUMN_UNDEFINED, COLUMN_SAME, COLUMN_SAVED, COLUMN_GENERAL } Column;

static Column compact_column(Dwarf_Frame *row, unsigned number, SavedRegister *saved)
{
    Dwarf_Op room[3], *ops = NULL;
    size_t count = 0;
    Sum sum;
    if (dwarf_frame_register(row, (int)number, room, &ops, &count))
        return COLUMN_GENERAL;
    if (!count)
        return ops ? COLUMN_UNDEFINED : COLUMN_SAME;
    if (!parse_sum(ops, count, &sum) || sum.addend || (sum.loads && !sum.is_value))
        return COLUMN_GENERAL;
    *saved = (sum.is_value && !sum.loads ? saved_as : saved_at)(number, sum.base, (int32_t)sum.offset);
    return COLUMN_SAVED;
}

static RowKind compact_row(Dwarf_Frame *row, unsigned word_size, FrameRule *rule)
{
    *rule = (FrameRule){0};
    int return_column = dwarf_frame_info(row, NULL, NULL, NULL);
    if (return_column < 0 || return_column > REGISTER_COUNT)
        return ROW_NONE;
    Column column = compact_column(row, (unsigned)return_column, &rule->return_address);
    if (column == COLUMN_UNDEFINED)
        return ROW_ROOT;
    if (column == COLUMN_SAME && return_column < REGISTER_COUNT)
        rule->return_address = saved_as(0, (unsigned)return_column, 0);
    else if (column != COLUMN_SAVED)
        return ROW_GENERAL;
    if (!compact_cfa(row, rule))
        return ROW_GENERAL;

    /* libdw calls some preserved registers undefined when a row does not mention them; they are unchanged. */
    unsigned sp = arch_sp_register(word_size);
    for (uint32_t left = arch_preserved_registers(word_size) | 1U << sp; left; left &= left - 1) {
        SavedRegister saved = {0};
        column = compact_column(row, (unsigned)__builtin_ctz(left), &saved);
        if (column == COLUMN_GENERAL)
            return ROW_GENERAL;
        bool is_implied = saved.number == sp && saved.how == SAVED_AS && saved.base == BASE_CFA;
        if (column == COLUMN_SAVED && !is_implied)
            rule->saved[rule->saved_count++] = saved;
    }
    return ROW_COMPACT;
}

static RowKind row_in(Dwarf_CFI *table, const Module *module, uint64_t file_address, FrameRule *rule)
{
    Dwarf_Frame *row = NULL;
    if (!table || dwarf_cfi_addrframe(table, file_address, &row))
        return ROW_NONE;
    RowKind kind = compact_row(row, module_word_size(module), rule);
    free(row);
    return kind;
}

RowKind tables_eh_frame_row(UnwindTables *tables, const Module *module, uint64_t file_address,
                            FrameRule *rule)
{
    if (!tables->tried_eh_frame) {
        tables->tried_eh_frame = true;
        tables->elf = module_open_elf(module);
        tables->eh_frame = tables->elf ? dwarf_getcfi_elf(tables->elf) : NULL;
    }
    return row_in(tables->eh_frame, module, file_address, rule);
}

static void open_debug_frame(UnwindTables *tables, const Module *module, const DebugSearch *search)
{
    static const char *const sections[] = {".debug_frame", NULL};
    const ElfFile *file = module_file(module);
    if (!dwarf_view_can_show(file, sections[0]))
        file = tables->debug_file = debug_file_open(module, search);
    tables->debug_view = file ? dwarf_view_open(file, sections) : NULL;
    if (tables->debug_view)
        tables->debug_frame = dwarf_getcfi(dwarf_view_handle(tables->debug_view));
}

RowKind tables_debug_frame_row(UnwindTables *tables, const Module *module, const DebugSearch *search,
                               uint64_t file_address, FrameRule *rule)
{
    if (!tables->tried_debug_frame)
        open_debug_frame(tables, module, search);
    tables->tried_debug_frame = true;
    return row_in(tables->debug_frame, module, file_address, rule);
}

void tables_deinit(UnwindTables *tables)
{
    if (tables->eh_frame)
        dwarf_cfi_end(tables->eh_frame);
    elf_end(tables->elf);
    dwarf_view_close(tables->debug_view);
    if (tables->debug_file)
        elf_file_destroy(tables->debug_file);
}
