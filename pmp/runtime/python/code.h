/* Reading one code object. Nothing here allocates, so the tracer can do it. */
#pragma once

#include "runtime/python/text_objects.h"

/* The fields that never change in a code object's life. It has no padding, and compares as bytes. */
typedef struct {
    uint64_t type, name, file, line_table;
    uint64_t bytecode_size; /* from 3.11 */
    uint32_t first_line;
    uint32_t serial; /* from 3.12; tells apart code objects that follow each other at one address */
} CodeHead;

CodeHead code_head(const Layout *layout, const uint8_t *bytes);

typedef struct {
    CodeHead head;
    char name[1024], file[LONGEST_TEXT];
    ContentHash name_hash, file_hash;
    Span line_table;
    bool is_coroutine;
} CodeText;

/* False if it is unreadable. It may have changed meanwhile: compare fingerprints from before and after. */
bool code_read(const Heap *heap, uint64_t address, CodeText *code);

enum { MOST_FINGERPRINTS = 6 };

/* Hashes that tell apart code objects which follow each other at one address; 0 for one that is unreadable or
 * has been freed. Two system calls in all, and one from 3.12. */
void code_fingerprint(const Heap *heap, const uint64_t *addresses, size_t count, uint32_t *fingerprints);
