/* A system call's result overwrites its first argument, but the code before it often keeps a copy. */
#pragma once

#include "arch/aarch64/cpu.h"

/* Bytes to either side of the svc, within which any branch to the code before it is taken to lie. */
enum { WRAPPER_REACH = 1024 };

/* The start of the run of instructions that every path to `address` goes through. */
uint64_t start_of_run(const Code *code, uint64_t address);

/* The register that holds what x0 did at the svc at `address`; or NO_REGISTER. */
unsigned first_argument_copy(const Code *code, uint64_t address);
