/* Learns a frame's layout from the function's instructions. A result can be wrong where the code is unusual,
 * so callers check the return address that it leads to.
 *
 * `is_return` says that `pc` follows a call that is still in progress. */
#pragma once

#include "arch/frames.h"

typedef struct {
    uint64_t start, end;
} AddressRange;

/* How far the frame pointer lies above the stack pointer. The bounds differ after alloca or alignment. */
typedef struct {
    uint32_t least, most;
} FrameSpan;

#define ANY_FRAME_SPAN ((FrameSpan){0, UINT32_MAX})

/* By following the function from its entry to `pc`. */
bool arch_rule_from_entry(const Code *code, AddressRange function, uint64_t pc, bool is_return,
                          FrameRule *rule);
FrameSpan arch_frame_span(const Code *code, AddressRange function, uint64_t pc, bool is_return);

/* By following it from `pc` to a return. */
bool arch_rule_from_exit(const Code *code, uint64_t pc, bool is_return, FrameRule *rule);

/* By looking for the entry in the code before `pc`. */
enum { LIKELY_ENTRY_DISTANCE = 8192 };
bool arch_rule_from_likely_entry(const Code *code, uint64_t pc, bool is_return, FrameRule *rule);

/* If `pc` is at a linker stub, which has no frame. */
bool arch_rule_in_stub(const Code *code, uint64_t pc, FrameRule *rule);

/* For code that keeps a frame pointer, if `pc` is in the instructions that set it up. */
bool arch_rule_in_frame_setup(const Code *code, uint64_t pc, FrameRule *rule);

/* Whether the straight run of instructions from `start` comes to `pc` within a few of them. */
bool arch_runs_straight_to(const Code *code, uint64_t start, uint64_t pc, bool is_return);

/* Whether the function has a tail call to `destination`. */
bool arch_jumps_to(const Code *code, AddressRange function, uint64_t destination);
