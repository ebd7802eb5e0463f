/* What the interpreters of all processes share: the functions seen, and what is known of each ELF file. */
#pragma once

#include "runtime/python/binary.h"
#include "runtime/python/python.h"

/* Past a bound on memory, new functions are all python_unknown_function. */
const RuntimeFunction *python_names_add(PythonNames *names, const char *name, const char *file,
                                        uint32_t first_line);

/* NULL if the module holds no CPython. */
const Binary *python_names_find_binary(PythonNames *names, Module *module);
