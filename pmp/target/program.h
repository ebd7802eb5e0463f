/* Which program a process runs: the facts that hold from one exec to the next. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct {
    unsigned word_size;
    uint64_t entry;
    uint64_t loader_base; /* 0 in a static program */
    /* The kernel draws these for each exec, so they tell runs apart even of one file at one address. */
    uint64_t random_address;
    uint8_t random[16];
} Program;

/* False if the thread is gone, or in the middle of an exec. */
bool program_read(pid_t tid, Program *program);

/* Of all the process's threads so far; 0 if it is gone. */
uint64_t program_page_faults(pid_t tid);
