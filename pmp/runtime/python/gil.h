/* The GIL of the main interpreter: whether it is held, by whom, and who waits for it. */
#pragma once

#include "runtime/python/binary.h"
#include "runtime/runtime.h"

/* How much to read at the GIL's address, which before 3.7 is that of _PyThreadState_Current. At most
 * LARGEST_HEAD. */
size_t gil_size(const Layout *layout);

/* Fills in `kind` and `held`, and from 3.7 the handovers since the interpreter started. */
GilReading gil_decode(const Layout *layout, const uint8_t *bytes);

/* The thread state that holds it, or 0. */
uint64_t gil_holder(const Layout *layout, const uint8_t *bytes);

/* The part of `bytes`, read from the address `gil`, that changes when its holder lets go. */
MemoryMatch gil_match(const Layout *layout, uint64_t gil, const uint8_t *bytes);

typedef struct {
    bool waits;
    bool in_take_gil;    /* rather than in 2.7's lock, or waiting for another thread to take over */
    size_t native_index; /* the interpreter's innermost frame */
} GilWait;

typedef struct {
    const Binary *binary;
    uint64_t bias;
    uint64_t wait_site; /* where take_gil calls the C library to wait, once that has been seen */
} GilWatcher;

/* `gil` is a runtime address. */
GilWait gil_find_wait(GilWatcher *watcher, uint64_t gil, const RuntimeSample *sample);
