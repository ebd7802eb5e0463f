/* Asks the scheduler to run the calling thread promptly. Whatever is not allowed is done without. */
#pragma once

/* For the thread that keeps time: one that runs only when the target sleeps would see it asleep too often. */
void priority_wake_on_time(void);

/* For the tracer: the first threads that it releases must not take its CPU while it still holds others. */
void priority_run_through(void);
