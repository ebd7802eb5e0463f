/* Whatever the text, the mappings come out in order and without overlap. */
#include "base/alloc.h"
#include "target/maps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xstrndup(size ? (const char *)data : "", size);
    MappingList mappings = {0};
    maps_parse(text, &mappings);
    uint64_t covered = 0;
    VECTOR_FOR_EACH (mapping, &mappings) {
        if (mapping->start < covered || mapping->end <= mapping->start ||
            mapping->header_address > mapping->start || !mapping->path)
            abort();
        covered = mapping->end;
    }
    VECTOR_FREE(&mappings);
    free(text);
    return 0;
}
