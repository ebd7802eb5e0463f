/* Finding a static variable of a stripped program, through an exported function that only returns it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `bytes` are the whole of such a 64-bit function, which lies at `address`. 0 if it is not recognised. */
uint64_t arch_variable_of_getter(const uint8_t *bytes, size_t size, uint64_t address);
