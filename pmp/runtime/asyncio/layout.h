/* Where one version of CPython keeps what pmp reads of tasks and coroutines. */
#pragma once

#include "runtime/python/heap.h"

enum { ASYNCIO_DEBUG_WORDS = 13 };

/* Byte offsets. A field that a version lacks is 0. */
typedef struct {
    struct {
        uint32_t first_callback, callbacks;
    } future;
    struct {
        uint32_t waiter, coroutine, name;
        uint32_t node; /* from 3.14, in one of the lists below */
    } task;
    struct {
        uint32_t interpreter, thread;
    } lists;
    struct {
        uint32_t frame; /* up to 3.10 a pointer; later the frame lies there */
        uint32_t state;
    } generator;
    struct {
        uint32_t state; /* in 3.10 */
        uint32_t top;   /* of the value stack: a pointer, or from 3.10 to 3.13 a count */
    } frame;
    uint32_t bytecode; /* of a code object, up to 3.10 */
    struct {
        int8_t created, executing; /* those between are suspended, and those after finished */
    } states;
    uint8_t awaited_depth; /* in the value stack, from its top */
} AsyncioLayout;

/* Only the offsets of generators and frames, which do not depend on the _asyncio module. */
AsyncioLayout asyncio_layout_of_frames(const Layout *python);

/* Adds the rest, from the sizes of _asyncio.Future and _asyncio.Task and, from 3.14, the words of the
 * module's .AsyncioDebug section. False if they are not as in any known release. */
bool asyncio_layout_add_tasks(AsyncioLayout *layout, const Layout *python, uint64_t future_size,
                              uint64_t task_size, const uint64_t *debug);
