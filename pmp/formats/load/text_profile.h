/* What the readers of text share: making frames, threads and samples, within the limits. */
#pragma once

#include "base/hash.h"
#include "base/interner.h"
#include "formats/load/text_lines.h"
#include "profile/profile.h"

enum { MOST_TEXT_NAMES = 2000000 };

typedef struct {
    TextLines lines;
    Profile *profile;
    StringId measure; /* if the counts are not of time */
    Interner labels, processes, threads;
    VECTOR(FrameId) frame_of_label;
    VECTOR(FrameId) stack; /* in the making, leaf first */
    uint64_t samples, frames;
    Map dumped; /* the threads of the dump in hand */
} TextProfile;

void text_profile_deinit(TextProfile *text);

/* Sets the error for the present line, and ends the reading. Returns false. */
#define TEXT_FAIL(text, ...) ((text)->lines.failed = true, LINE_FAIL(&(text)->lines, __VA_ARGS__))

/* Adds a caller to the stack. */
void text_profile_push(TextProfile *text, FrameId frame);

/* The frame of a label as pmp and py-spy write it, such as "spin (work.py:3)". It edits the label. */
FrameId text_profile_label(TextProfile *text, char *label);
FrameId text_profile_known_label(const TextProfile *text, const char *label, size_t length); /* or NO_ID */
FrameId text_profile_python_frame(TextProfile *text, const char *name, const char *file, uint32_t line);

/* An id of 0 is unknown. */
ThreadId text_profile_thread(TextProfile *text, int32_t pid, const char *process, int32_t tid,
                             const char *name);

/* Stores the stack, and starts a new one. */
StackId text_profile_end_stack(TextProfile *text);
void text_profile_count(TextProfile *text, const SampleKey *key, uint64_t count);

/* One sample of a dump. A thread that comes again begins the next dump, which is a tick. */
void text_profile_count_dumped(TextProfile *text, const SampleKey *key);

/* The whole number that `text` starts with, if it is a possible id or line; otherwise 0. */
int32_t text_small_number(const char *text);
