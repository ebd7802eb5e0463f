/* A signal whose default action is to dump core, as one thread got it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros is none. */
typedef struct {
    int32_t signal;
    bool has_address;
    uint64_t address;
} Fault;

/* "SIGSEGV"; NULL for a signal that dumps no core. */
const char *fault_signal_name(int signal);

/* `code` and `address` are those of its siginfo_t. None for a signal that dumps no core. */
Fault fault_from(int signal, int code, uint64_t address);

/* "SIGSEGV at address 0x8" */
typedef struct {
    char text[48];
} FaultText;

FaultText fault_text(Fault fault);
