/* The conventions of stack frames, and the few pieces of system code that break them. */
#pragma once

#include "arch/frame_rule.h"

/* Instructions to read: `bytes` hold the addresses from `start` up to `end`. */
typedef struct {
    const uint8_t *bytes;
    uint64_t start, end;
    unsigned word_size;
} Code;

/* The registers that a call leaves as they were, the stack pointer aside; a bit for each. */
uint32_t arch_preserved_registers(unsigned word_size);

/* The size of a call that leaves its return address in a link register; 0 where calls push it. With a link
 * register, the frame pointer may lie anywhere in its frame, so it gives only a lower bound for the CFA. */
unsigned arch_link_call_size(void);

/* The DWARF number of the link register, or REGISTER_COUNT if there is none. */
unsigned arch_link_register(void);

/* Removes the signature that pointer authentication has put in a saved return address. */
uint64_t arch_unsigned_address(uint64_t return_address);

/* For a function that has set up its frame pointer. */
FrameRule arch_frame_pointer_rule(unsigned word_size);

/* If `pc` is in the code that a signal handler returns to, gives the rule for the interrupted frame. */
bool arch_signal_rule(const Code *code, uint64_t pc, FrameRule *rule);

/* In a signal's ucontext, how far the interrupted stack pointer lies after the start of uc_stack. */
unsigned arch_context_sp_offset(unsigned word_size);

/* Corrects a table's rule for what a linker stub pushed and the table leaves out. True if it did. */
bool arch_mend_table_rule(FrameRule *rule);

/* Makes the rule of a function that Go's signal handler has injected lead to the interrupted one. */
void arch_mend_go_interruption(const Code *code, uint64_t entry, uint64_t pc, FrameRule *rule);

/* Whether `pc` is in the code that a new thread starts in, judging by the instructions alone. */
bool arch_is_thread_start(const Code *code, uint64_t pc);

/* Whether `pc` follows the clone system call, where a new thread has a result of 0 and no caller yet. */
bool arch_is_clone_return(const Code *code, uint64_t pc);
unsigned arch_result_register(void);

/* Whether `pc` is the address that makecontext or Boost.Context leaves for a fiber's function to return to.
 */
bool arch_is_context_start(const Code *code, uint64_t pc);

/* Whether this build's libunwind can walk such a program. It numbers the general registers as DWARF does. */
bool arch_libunwind_walks(unsigned word_size);
unsigned arch_libunwind_pc_register(void);
