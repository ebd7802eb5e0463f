#include "runtime/python/parked.h"

#include "base/text.h"
#include "runtime/python/python.h"

enum { DECODED_AT_ONCE = 64 };

Python *parked_host(const TaskHost *host)
{
    Python *python = host->runtime.ops == &python_runtime ? host->runtime.self : NULL;
    return python && python->binary->supported && python->states.interpreters.count ? python : NULL;
}

uint64_t parked_modules(const Python *python)
{
    return heap_word(&python->heap, states_main_interpreter(&python->states),
                     python->heap.layout->interpreter.modules);
}

bool parked_decode(Python *python, const RawFrame *frames, size_t count, Trace *trace)
{
    for (size_t first = 0; first < count; first += DECODED_AT_ONCE) {
        DecodedFrame decoded[DECODED_AT_ONCE];
        size_t batch = count - first < DECODED_AT_ONCE ? count - first : DECODED_AT_ONCE;
        code_cache_decode(&python->code, &python->heap, frames + first, batch, false, decoded);
        for (size_t i = 0; i < batch; i++) {
            if (decoded[i].function == &python_unknown_function && frames[first + i].code)
                return false;
            if (decoded[i].function)
                VECTOR_PUSH(trace, (TraceFrame){.kind = TRACE_RUNTIME,
                                                .function = decoded[i].function,
                                                .address = decoded[i].line});
        }
    }
    return true;
}

bool parked_frame_is(const TraceFrame *frame, const char *path_end, const char *name)
{
    const RuntimeFunction *function = frame->function;
    if (frame->kind != TRACE_RUNTIME || !function->file)
        return false;
    const char *dot = strrchr(function->name, '.');
    return (!name || !strcmp(dot ? dot + 1 : function->name, name)) &&
           text_ends_with(function->file, path_end);
}
