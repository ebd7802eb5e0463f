/* Profiles written as text, for tests. */
#pragma once

#include "formats/format.h"

/* One process "app" (100) with the threads "main" (100) and "worker" (101), whose ids are 0 and 1; 100 ticks
 * at 100 Hz. */
Profile *sketch_create(void);

/* Frames from the root, joined by ";". Each is NAME[@MODULE][#FILE][:LINE], and is Python if FILE ends in
 * ".py". A leading "-" hides a native frame from the mixed reading. The module defaults to /bin/app. */
StackId sketch_stack(Profile *profile, const char *frames);

void sketch_run(Profile *profile, ThreadId thread, const char *frames, uint64_t count);
void sketch_wait(Profile *profile, ThreadId thread, const char *frames, const char *wait, uint64_t count);

/* Gives the profile a clock at its rate, with no ticks yet. From then on, samples follow each other in their
 * thread's lane, and the clock runs as far as the longest. */
void sketch_start_clock(Profile *profile);
void sketch_add(Profile *profile, const SampleKey *key, uint64_t count);
void sketch_add_at(Profile *profile, const SampleKey *key, uint64_t tick, uint64_t count);

/* What the format writes; it lasts until the next call. */
const char *sketch_render(const char *format, const Report *report);
const char *sketch_folded(const Profile *profile, Selection selection);
