/* A file's instructions, in the form that pmp/arch reads. Addresses are file addresses. */
#pragma once

#include "arch/calls.h"
#include "arch/frames.h"
#include "symbols/elf_file.h"

/* The segment that holds the address; empty if none does. */
Code code_in_file(const ElfFile *file, uint64_t file_address);

Call call_before(const Code *code, uint64_t return_address);

/* Where the linker stub or thunk at that address goes. */
Call stub_in_file(const ElfFile *file, uint64_t file_address);
