/* What a code object says about the variables and the value stack of its frames. */
#pragma once

#include "base/hash.h"
#include "base/vector.h"
#include "runtime/python/heap.h"

/* An entry of the exception table. Offsets are in code units. */
typedef struct {
    uint32_t start, size, target;
    uint32_t depth; /* of the value stack that the handler keeps */
    bool cleans_up; /* it is that of a `with`, or ends an `except` or a `finally` */
} Handler;

typedef struct {
    uint32_t local_count; /* from 3.11 */
    uint32_t stack_size;
    bool may_release;         /* it uses the name `release` */
    VECTOR(Handler) handlers; /* from 3.11 */
} CodeShape;

/* All zeros is an empty cache. */
typedef struct {
    Map indexes;
    VECTOR(CodeShape) shapes;
    size_t memory;
} CodeShapes;

void code_shapes_clear(CodeShapes *cache); /* frees all that it holds */

/* Valid until the next call. All zeros if the code makes no sense. */
const CodeShape *code_shapes_find(CodeShapes *cache, const Heap *heap, uint64_t code, uint32_t fingerprint);

void code_shape_decode_handlers(CodeShape *shape, const uint8_t *table, size_t size);

/* The depths kept by the handlers that would clean up after an exception at `offset`, innermost first. */
size_t code_shape_cleanup_depths(const CodeShape *shape, uint64_t offset, uint32_t *depths, size_t room);
