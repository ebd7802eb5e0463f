/* Whatever a ring holds, reading it ends, and each record points only at its own bytes. */
#include "base/alloc.h"
#include "target/perf_record.h"
#include "target/perf_ring.h"

enum { RING_SIZE = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_inside(Cursor whole, const void *part, size_t size)
{
    size_t offset = (uintptr_t)part - (uintptr_t)whole.next;
    if (size && (offset > whole.left || size > whole.left - offset))
        abort();
}

static void check_record(Cursor bytes, bool has_count)
{
    PerfRecord record;
    perf_record_parse(bytes, has_count, &record);
    if (record.kind == RECORD_SAMPLE) {
        check_inside(bytes, record.sample.callchain.next, record.sample.callchain.left);
        check_inside(bytes, record.sample.capture.windows[0].bytes, record.sample.capture.windows[0].size);
    } else if (record.kind == RECORD_MAPPING) {
        check_inside(bytes, record.mapping.path, strlen(record.mapping.path) + 1);
        if (record.mapping.end <= record.mapping.start)
            abort();
    } else if (record.kind == RECORD_NAME || record.kind == RECORD_EXEC) {
        check_inside(bytes, record.name, strlen(record.name) + 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint8_t scratch[LARGEST_PERF_RECORD];
    check_record(cursor_over(data, size), true);
    if (size > RING_SIZE)
        return 0;
    struct perf_event_mmap_page control = {.data_tail = RING_SIZE - 64, .data_head = RING_SIZE - 64 + size};
    uint8_t *bytes = xcalloc(RING_SIZE, 1);
    for (size_t i = 0; i < size; i++)
        bytes[(control.data_tail + i) % RING_SIZE] = data[i];
    PerfRing ring = {.control = &control, .data = bytes, .size = RING_SIZE};
    for (Cursor record; perf_ring_peek(&ring, scratch, &record); perf_ring_pop(&ring))
        check_record(record, false);
    free(bytes);
    return 0;
}
