/* What the readers of asyncio's tasks and of greenlets need of an interpreter. */
#pragma once

#include "runtime/python/containers.h"
#include "runtime/python/process.h"

typedef VECTOR(RawFrame) RawFrames;

/* NULL unless the host runs a Python that pmp can read, and that has started. */
Python *parked_host(const TaskHost *host);

/* sys.modules of the main interpreter. */
uint64_t parked_modules(const Python *python);

/* Appends the frames, which are leaf first; one without code is unknown. False if some code is unreadable. */
bool parked_decode(Python *python, const RawFrame *frames, size_t count, Trace *trace);

/* Whether a frame of a trace runs a function or method of this name, or of any if NULL, from a file whose
 * path ends so. */
bool parked_frame_is(const TraceFrame *frame, const char *path_end, const char *name);
