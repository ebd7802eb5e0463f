/* A CPython interpreter, read from outside. RuntimeOps describes each of these functions. */
#pragma once

#include "runtime/runtime.h"

extern const RuntimeOps python_runtime;

/* Stands for a frame whose code could not be read or validated. It has no file. */
extern const RuntimeFunction python_unknown_function;

/* No frame: it tells fold_interpreter that the next native frame waits for the GIL, named or not. */
extern const RuntimeFunction python_gil_wait;

typedef struct PythonNames PythonNames;
typedef struct Python Python;

PythonNames *python_names_create(void);
void python_names_destroy(PythonNames *names);
void python_names_forget_module(PythonNames *names, const Module *module);

Python *python_attach(PythonNames *names, pid_t tid, const LoadedModule *modules, size_t count);
void python_detach(Python *python);
const char *python_problem(const Python *python);
GilReading python_begin_tick(Python *python, pid_t tid);
void python_forget_handovers(Python *python);
void python_forget_thread(Python *python, pid_t tid);
const char *python_thread_name(Python *python, pid_t tid);
bool python_holds_gil(Python *python, pid_t tid, MemoryMatch *proof);
size_t python_plan_copy(Python *python, pid_t tid, CopyPlan *plan);
size_t python_copy_frames(pid_t tid, const void *plan, void *copy, size_t room);
size_t python_find_loop(const Python *python, const NativeStack *native);
void python_read_stack(Python *python, const RuntimeSample *sample, RuntimeStack *stack);
