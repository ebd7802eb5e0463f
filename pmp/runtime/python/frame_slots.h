/* The variables and the value stack of a frame. */
#pragma once

#include "runtime/python/code_cache.h"
#include "runtime/python/code_shape.h"

enum { INNERMOST_FRAMES = 5, MOST_BLOCKS = 20 };

typedef struct {
    RawFrame raw;
    DecodedFrame decoded;
} PythonFrame;

typedef struct {
    size_t count;
    PythonFrame frames[INNERMOST_FRAMES]; /* leaf first */
} InnermostFrames;

void innermost_frames_keep(InnermostFrames *innermost, const Walk *walk, const DecodedFrame *decoded);

/* Whether it runs a function or method of this name from the `threading` module; of any name if NULL. */
bool frame_is_threading(const PythonFrame *frame, const char *name);

uint64_t frame_globals(const Heap *heap, const PythonFrame *frame);
uint64_t frame_first_variable(const Heap *heap, const PythonFrame *frame); /* `self`, in a method */

/* What its value stack and its last variables point to, stale slots included. Returns how many. */
size_t frame_read_slots(CodeShapes *shapes, const Heap *heap, const PythonFrame *frame, uint64_t *objects,
                        size_t room);

/* What lies on top of the value stack below each block that it is in; for a `with`, that is the bound
 * __exit__, or from 3.14 the manager. None if the function may release a lock by hand. Returns how many. */
size_t frame_read_managers(CodeShapes *shapes, const Heap *heap, const PythonFrame *frame,
                           uint64_t objects[MOST_BLOCKS]);
