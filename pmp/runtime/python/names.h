/* What the interpreters of all processes share: the functions seen, and what is known of each ELF file. */
#pragma once

#include "runtime/python/binary.h"
#include "runtime/runtime.h"

/* Stands for a frame whose code could not be read or validated. It has no file. */
extern const RuntimeFunction python_unknown_function;

/* No frame: it tells fold_interpreter that the next native frame waits for the GIL, named or not. */
extern const RuntimeFunction python_gil_wait;

typedef struct PythonNames PythonNames;

/* These three are RuntimeOps, and `shared` is a PythonNames. */
void *python_names_create(void);
void python_names_destroy(void *shared);
void python_names_forget_module(void *shared, const Module *module);

/* Past a bound on memory, new functions are all python_unknown_function. */
const RuntimeFunction *python_names_add(PythonNames *names, const char *name, const char *file,
                                        uint32_t first_line);

/* NULL if the module holds no CPython. */
const Binary *python_names_find_binary(PythonNames *names, Module *module);
