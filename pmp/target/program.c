#include "target/program.h"

#include <elf.h>

#include "base/cursor.h"
#include "target/memory.h"
#include "target/proc.h"

/* The auxiliary vector is pairs of words, a small type and a value. Read as 64-bit words, that of a 32-bit
 * program has a value in the upper half of some type. */
static unsigned word_size_of(Cursor vector)
{
    for (uint64_t type; (type = cursor_unsigned(&vector, 8)) != AT_NULL; cursor_take(&vector, 8))
        if (type > UINT32_MAX)
            return 4;
    return 8;
}

bool program_read(pid_t tid, Program *program)
{
    size_t size = 0;
    char *bytes = proc_read(&size, "/proc/%d/auxv", tid);
    Cursor vector = cursor_over(bytes, size);
    *program = (Program){.word_size = word_size_of(vector)};
    for (uint64_t type; (type = cursor_unsigned(&vector, program->word_size)) != AT_NULL;) {
        uint64_t value = cursor_unsigned(&vector, program->word_size);
        if (type == AT_ENTRY)
            program->entry = value;
        else if (type == AT_BASE)
            program->loader_base = value;
        else if (type == AT_RANDOM)
            program->random_address = value;
    }
    free(bytes);
    return program->random_address && memory_read(memory_of_thread(tid), program->random_address,
                                                  program->random, sizeof program->random);
}

uint64_t program_page_faults(pid_t tid)
{
    enum { MINOR_FAULTS = 10, MAJOR_FAULTS = 12 };
    char *stat = proc_read(NULL, "/proc/%d/stat", tid);
    uint64_t faults = proc_stat_field(stat, MINOR_FAULTS) + proc_stat_field(stat, MAJOR_FAULTS);
    free(stat);
    return faults;
}
