#include "symbols/function_starts.h"

#include "arch/instruction.h"
#include "base/hash.h"
#include "symbols/code.h"

enum { LARGEST_GAP = 16 << 20, FUNCTION_ALIGNMENT = 16 };

static Map find_call_targets(const Code *code, Range gap)
{
    Map targets = {0};
    for (uint64_t at = gap.start; at < gap.end;) {
        Instruction it = instruction_at(code, at);
        if (it.operation == OP_CALL)
            map_insert(&targets, it.destination);
        at = it.next;
    }
    return targets;
}

/* A function goes on for as long as something in it leads further: the instruction before, a branch, or a
 * jump through a table. A jump to an aligned address that nothing else spans is taken for a tail call. */
static void sweep(FunctionStarts *starts, const Code *code, Range gap)
{
    Map targets = find_call_targets(code, gap);
    uint64_t start = gap.start, reach = gap.start;
    bool has_table = false, is_open = false;
    for (uint64_t at = gap.start; at < gap.end;) {
        Instruction it = instruction_at(code, at);
        bool is_padding = !is_open && (it.operation == OP_NOP || it.operation == OP_TRAP);
        bool may_start =
            !is_open && !is_padding && at > reach && (!has_table || at % FUNCTION_ALIGNMENT == 0);
        if (may_start || map_find(&targets, at)) {
            range_table_add(&starts->functions, start, at, 0);
            start = reach = at;
            has_table = false;
        }
        bool stays =
            it.operation == OP_BRANCH || (it.operation == OP_JUMP && it.destination % FUNCTION_ALIGNMENT);
        if (stays && it.destination > reach && it.destination < gap.end &&
            !map_find(&targets, it.destination))
            reach = it.destination;
        has_table |= it.operation == OP_JUMP_COMPUTED;
        is_open = !is_padding && falls_through(&it);
        at = it.next;
    }
    range_table_add(&starts->functions, start, gap.end, 0);
    range_table_sort(&starts->functions);
    map_deinit(&targets);
}

uint64_t function_starts_find(FunctionStarts *starts, const ElfFile *file, Range gap, uint64_t file_address)
{
    if (!range_table_find(&starts->swept, file_address) && gap.end - gap.start <= LARGEST_GAP) {
        Code code = code_in_file(file, file_address);
        sweep(starts, &code, gap);
        range_table_add(&starts->swept, gap.start, gap.end, 0);
        range_table_sort(&starts->swept);
    }
    const Range *function = range_table_find(&starts->functions, file_address);
    return function ? function->start : file_address;
}

void function_starts_deinit(FunctionStarts *starts)
{
    VECTOR_FREE(&starts->swept);
    VECTOR_FREE(&starts->functions);
}
