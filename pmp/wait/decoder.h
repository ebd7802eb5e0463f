/* Decodes a sleeper's wait, once, from its call and frames. Nothing here wakes it. For the tick thread. */
#pragma once

#include "wait/wait.h"

typedef struct WaitDecoder WaitDecoder;

/* Unless other processes are sampled too, no holder is sought among them. */
WaitDecoder *wait_decoder_create(bool has_others);
void wait_decoder_destroy(WaitDecoder *decoder);
void wait_decoder_forget_module(WaitDecoder *decoder, const Module *module);

typedef struct {
    ThreadProbe *probe; /* NULL for one that is dead */
    unsigned word_size;
    Runtime runtime;
    const RuntimeSample *sample; /* with a call, and just read by the runtime */
    GilRole gil;
    const AwaitedDescriptor *descriptor;
} Sleeper;

void wait_decode(WaitDecoder *decoder, const Sleeper *sleeper, Wait *wait, WaitLabel label);

/* Whether a provisional wait would now be decoded further. */
bool wait_decoder_is_ready(const WaitDecoder *decoder);
