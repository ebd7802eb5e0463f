#include "unwind/stack_reader.h"

enum { FIRST_CHUNK = 8 << 10, PAGE = 4096, FRAME_HEAD = 128 };

void stack_reader_start(StackReader *reader, const Capture *capture, uint64_t likely_depth)
{
    reader->capture = capture;
    reader->chunk = (StackWindow){0};
    reader->next_chunk_size = FIRST_CHUNK;
    /* A chunk is counted from the start of its first page. */
    while (reader->next_chunk_size < LARGEST_CHUNK && reader->next_chunk_size - PAGE < likely_depth)
        reader->next_chunk_size *= 2;
    reader->missed = 0;
    memset(reader->used_up_to, 0, sizeof reader->used_up_to);
}

const uint8_t *stack_reader_fetch(StackReader *reader, uint64_t address, size_t size)
{
    reader->missed = address;
    if (!reader->capture->asleep)
        return NULL;
    /* A frame's return address is read before the registers that are saved just below it. */
    uint64_t start = address - (address % PAGE < FRAME_HEAD ? address % PAGE : FRAME_HEAD);
    size_t got = memory_read_some(reader->capture->memory, start, reader->buffer,
                                  reader->next_chunk_size - start % PAGE);
    if (got)
        reader->chunk = (StackWindow){start, reader->buffer, got};
    if (reader->next_chunk_size < LARGEST_CHUNK)
        reader->next_chunk_size *= 2;
    return window_bytes(&reader->chunk, address, size);
}
