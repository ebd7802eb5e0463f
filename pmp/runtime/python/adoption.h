/* A thread state says which thread made it. A program that embeds Python may run it in another, and only the
 * native stacks show that. */
#pragma once

#include "runtime/python/process.h"

/* Drops the frames of states that the sample shows to be running elsewhere. */
void adoption_drop_foreign(Python *python, PythonThread *thread, const RuntimeSample *sample, size_t evals,
                           Walk *walk);

/* For a thread in the eval loop that has no frames, after a scan of the states. True if it found one to
 * adopt. */
bool adoption_find(Python *python, PythonThread *thread, const RuntimeSample *sample);
