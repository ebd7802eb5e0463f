/* A stack as a debugger or perf prints it, made to read as pmp's own do: with clean names, and with the C
 * library's insides and the start-up code hidden. */
#pragma once

#include "formats/load/text_profile.h"

/* Any of the strings may be empty. */
typedef struct {
    const char *name, *module, *file;
    uint32_t line;
    bool is_inlined;
} PrintedFrame;

typedef struct {
    Frame frame;
    StringId public_name; /* of one in the C library */
    bool starts_up;
} KeptFrame;

/* All zeros is an empty one. */
typedef struct {
    VECTOR(KeptFrame) frames; /* leaf first */
    Interner seen;
    VECTOR(KeptFrame) of_seen;
    /* What the names in the C library at the leaf of the last stack showed. */
    bool waits, awaits_lock;
} PrintedStack;

void printed_stack_add(PrintedStack *stack, TextProfile *text, const PrintedFrame *frame);

/* Stores it, and starts a new one. */
StackId printed_stack_end(PrintedStack *stack, TextProfile *text);
void printed_stack_deinit(PrintedStack *stack);

/* The length of the function's name that `text` starts with: up to a " (" outside any brackets. */
size_t printed_name_length(const char *text);
