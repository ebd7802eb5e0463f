/* Any bytes either open as a core, packed or not, or are refused. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "core/unpack.h"
#include "record/post_mortem.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *file = fdopen(memfd_create("core", 0), "w+b");
    if (!file || fwrite(data, 1, size, file) != size || fseek(file, 0, SEEK_SET))
        abort();
    if (core_is_in(file))
        profile_destroy(
            post_mortem_of_core(file, "/nowhere/core", &(RecorderOptions){.locals = true}, &(Error){0}));
    fclose(file);
    return 0;
}
