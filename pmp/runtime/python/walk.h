/* Following one thread's chain of Python frames. This is all that happens while the thread is paused, so it
 * allocates nothing and decodes nothing. */
#pragma once

#include "runtime/python/prefetch.h"
#include "runtime/runtime.h"

enum {
    MOST_STATES = 4,   /* a thread has a state in each interpreter that it has entered */
    MOST_SEARCHED = 8, /* interpreters */
    MOST_SUSPECTS = 8,
    FAMILIAR_BITS = 8192,
};

typedef struct {
    size_t count;
    uint64_t addresses[MOST_STATES];
} StateList;

/* Which code objects need no fingerprint. Any other may be freed, and its address taken, before the frames
 * are decoded, and nothing would show it. */
typedef struct {
    uint64_t suspects[MOST_SUSPECTS];      /* addresses at which code has lately come and gone */
    uint64_t familiar[FAMILIAR_BITS / 64]; /* a bit for the hash of each address that is in the cache */
} CodeTrust;

void code_trust_add(CodeTrust *trust, uint64_t address);

typedef struct {
    Layout layout;
    Span thread_ids;  /* the thread's pthread_t is one of these */
    StateList states; /* where its states were last time */
    uint64_t adopted; /* one that it runs, though another thread made it; or 0 */
    uint64_t stop_at; /* a frame from which on the chain is known; or 0 */
    uint64_t gil;     /* its address, or 0; see gil_size */
    /* New states come first in their interpreter's list. The lists of subinterpreters are always searched;
     * the last, which is the main interpreter's, only if no frames have been found. */
    uint64_t lists[MOST_SEARCHED];
    size_t list_count, search_depth;
    bool wants_locals;
    CodeTrust trust;
    SpanList predicted;
} WalkPlan;

#define NO_INSTRUCTION (UINT64_C(1) << 63) /* of a frame whose line is unknown */

typedef struct {
    uint64_t address, code;
    uint64_t instruction; /* up to 3.10 an offset in bytes, or negative; later an address */
    uint64_t anchor;      /* from 3.11: an address in the native frame that runs it; 0 if unknown */
    uint16_t copy_index;  /* which copy of the bytecode a free-threaded build runs */
    uint16_t state;       /* its index in the walk's `states` */
    uint32_t fingerprint; /* of a code object that is not trusted; otherwise 0 */
} RawFrame;

RawFrame raw_frame(const Layout *layout, uint64_t address, const uint8_t *bytes);

/* From 3.12 each call of the eval loop pushes one, on the C stack. */
static inline bool frame_is_shim(const Layout *layout, const uint8_t *bytes)
{
    enum { FIRST_SHIM_OWNER = 3 };
    return layout->version >= PYTHON(3, 12) && bytes[layout->frame.entry] >= FIRST_SHIM_OWNER;
}

/* Neither when the frame was walked nor now has its code been new, or lately replaced. */
bool code_is_trusted(const CodeTrust *trust, const RawFrame *frame);

typedef struct {
    uint64_t thread_id; /* 0 if no state was found */
    StateList states;
    uint64_t gil_holder; /* a state */
    uint64_t stopped_at; /* the plan's `stop_at`, if the chain led there */
    size_t gap;          /* frames were left out before this index; or 0 */
    bool holds_gil, truncated;
    bool torn; /* the chain made no sense, so there are no frames */
    SpanList reads;
    size_t count;
    RawFrame frames[MAX_RUNTIME_FRAMES]; /* leaf first, one state after another */
} Walk;

static inline bool states_have(const StateList *states, uint64_t address)
{
    for (size_t i = 0; i < states->count; i++)
        if (states->addresses[i] == address)
            return true;
    return false;
}

/* Returns how many leading bytes of `walk` are in use. */
size_t walk_thread(Memory memory, const WalkPlan *plan, Walk *walk);
