/* The two searches behind analysis.h, which run a Machine along the branches of a function: from its entry to
 * a pc, and from a pc to a return. Each CPU's analysis.c says what the instructions on a path mean. */
#pragma once

#include "arch/analysis.h"
#include "arch/machine.h"
#include "base/hash.h"
#include "base/vector.h"

/* In instructions: for a function whose bounds are known, and for all the guesses at an entry together. */
enum { FUNCTION_BUDGET = 100000, GUESS_BUDGET = 20000 };

typedef struct {
    uint64_t address;
    Machine machine;

    /* Kept by x86 only, on the way to a return, to notice a call that never returns. */
    Value sp_at_call;    /* at the last call, until the frame shrinks; else unknown */
    uint32_t saved_late; /* a bit for each register that was saved while `sp_at_call` held */
    bool call_may_end;   /* a function could start after that call */
} Path;

typedef struct {
    const Code *code;
    AddressRange function;
    uint64_t pc;
    bool is_return;
    bool is_thorough; /* goes on after reaching pc, to learn whether other paths give it another sp */
    size_t budget;    /* what is left of it */

    Machine at_pc;
    /* Noted by path_visit. */
    bool unbalanced;            /* a path took more off the stack than it had put there */
    bool sp_varies, sp_differs; /* by an unknown amount; between two paths */
} EntrySearch;

/* True, with `at_pc` set, if a path from the function's start reaches `pc` within the budget. */
bool search_from_entry(EntrySearch *search);

uint64_t after_padding(const Code *code, uint64_t address);

/* What each CPU supplies to the search from the entry. */

typedef struct {
    /* Follows the code after calls last: if one never returns, that code has another frame, or none. */
    bool defers_calls;
    bool counts_whole_paths; /* against the budget: also past `pc`, and the jump or return at the end */
    bool skips_padding;      /* before a case of a jump table */
} SearchStyle;

extern const SearchStyle search_style;

/* Whether the path brings news to its address, and so should go on. `seen` is 0 until a visit sets it. */
bool path_visit(EntrySearch *search, Path *path, uint64_t *seen);
bool machine_stack_has_grown(const Machine *machine);
bool machine_rule_since_entry(const Machine *machine, bool is_return, FrameRule *rule);

/* What each CPU supplies to the search for a return. */

/* Whether `it` is a return or a tail call. */
bool path_leaves_function(const Code *code, const Path *path, const Instruction *it, Operation previous);
void path_run(const Code *code, Path *path, const Instruction *it);
bool path_rule_at_return(const Path *path, FrameRule *rule);
