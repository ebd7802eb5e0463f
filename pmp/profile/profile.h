/* A profile: how often each thread was seen in each stack. Stacks are stored unfiltered, with the frames of
 * every reading, and queries select and fold them. timeline.h has the order of samples. Memory is bounded:
 * see profile_limit_memory, profile_retire_thread, profile_add_typed_note and timeline_bound.
 *
 * Tables refer to each other by id. Ids stay valid until profile_start_over, except those that are retired.
 * Strings are stored printable (see text_printable), and id 0 is the empty string. Nothing here locks. */
#pragma once

#include "base/clock.h"
#include "profile/types.h"

Profile *profile_create(void);
void profile_destroy(Profile *profile);

/* Equal things get the same id. Stacks are leaf first; a cut one ends in a marker named "[truncated]". */
StringId profile_add_string(Profile *profile, const char *text);
FunctionId profile_add_function(Profile *profile, const Function *function);
FrameId profile_add_frame(Profile *profile, const Frame *frame);
StackId profile_add_stack(Profile *profile, const FrameId *frames, size_t depth);

/* Lists a note once. Each kind but NOTE_HARM has room for 100, and a last note says if any were left out.
 * Returns the text's id, or 0 for one left out. The untyped functions are for NOTE_REMARK. */
StringId profile_add_typed_note(Profile *profile, NoteKind kind, const char *text);
StringId profile_add_note(Profile *profile, const char *text);
void profile_withdraw_note(Profile *profile, StringId text);

static inline bool profile_has_note(const Profile *profile, NoteKind kind)
{
    return profile->note_kinds & 1U << kind;
}

/* Whether the user must see it, wherever the reports go. */
static inline bool note_is_warning(const Note *note)
{
    return note->kind != NOTE_REMARK;
}

/* For a remark such as "34% of the samples are in...", which holds only for the run that it was made of: a
 * hash of what follows the figure. 0 for any other note. */
uint64_t note_gist(const Profile *profile, const Note *note);

/* Each call makes a new one. */
ProcessId profile_add_process(Profile *profile, int32_t pid, const char *name, const char *command);
ThreadId profile_add_thread(Profile *profile, ProcessId process, int32_t tid, const char *name);
void profile_rename_process(Profile *profile, ProcessId id, const char *name, const char *command);
void profile_rename_thread(Profile *profile, ThreadId id, const char *name);

/* Says that it has exited, and that the caller will not use its id again; a process takes its threads with
 * it. Once there are many, the earliest are merged by name under pid or tid 0 and their ids are reused, so
 * that memory stays flat while they come and go. That renumbers the samples. */
void profile_retire_thread(Profile *profile, ThreadId id);
void profile_retire_process(Profile *profile, ProcessId id);

/* Counts samples, and makes them their thread's latest. */
void profile_add_samples(Profile *profile, const SampleKey *key, uint64_t count);

/* The same, and puts them in the timeline, one on each tick from that one on. */
void profile_add_run(Profile *profile, const SampleKey *key, uint64_t tick, uint64_t count);

/* Past 10,000, the shorter half are dropped, with a note. */
void profile_add_stall(Profile *profile, const Stall *stall);

/* Makes that time the start of the profile. */
void profile_move_start(Profile *profile, int64_t time);

/* A frame that is no code, such as "[truncated]". */
FrameId profile_add_marker(Profile *profile, const char *name);

/* The marker frame that stands between a waiter and its holder. */
FrameId profile_add_link(Profile *profile, LinkKind kind);
LinkKind profile_link_of(const Profile *profile, FrameId frame); /* LINK_NONE for any other frame */

/* Keeps the first 100. */
void profile_add_deadlock(Profile *profile, const DeadlockMember *members, size_t count);

/* Bounds a recording's memory: past `bytes`, new stacks are counted under one marker, "[overflow]". */
void profile_limit_memory(Profile *profile, size_t bytes);

/* Forgets every count, the timeline, and the run's ticks and times. Ids stay valid. */
void profile_reset(Profile *profile);

/* A reset that also frees the memory of the stacks and all that they refer to, and so ends an overflow. Of
 * the caller's ids, only those of threads and processes stay valid; the keys in `kept` are rewritten. */
void profile_start_over(Profile *profile, SampleKey *const *kept, size_t count);

/* The counts as they are now, for reading only. It shares the stacks and strings, so it is cheap, and must
 * not be read or destroyed while `profile` is changing. */
Profile *profile_snapshot(const Profile *profile);

/* Adds all of `from`. Where the rates differ, counts are scaled to the higher one, so that a second weighs
 * the same in both. Timelines are lined up by their start times, and dropped unless both have one. The next
 * piece of the same recording goes on in the same threads. */
void profile_merge(Profile *into, const Profile *from);

/* The time that one sample stands for, missed ticks allowed for; 0 if unknown. */
double profile_sample_seconds(const Profile *profile);

/* By ThreadId: whether it has any samples. The caller frees it. */
bool *profile_sampled_threads(const Profile *profile);

/* Whether it has samples, or had any before a reset. */
bool profile_was_sampled(const Profile *profile);

/* Samples that were counted under "[overflow]". */
uint64_t profile_overflow(const Profile *profile);

/* These pointers live as long as the ids; the name of a thread or process, as long as it has it. */
const char *profile_string(const Profile *profile, StringId id);
const Function *profile_function(const Profile *profile, FunctionId id);
const Frame *profile_frame(const Profile *profile, FrameId id);
const FrameId *profile_stack(const Profile *profile, StackId id, size_t *depth);

/* Distinct keys, numbered from 0. After a reset, a key's count can be 0. */
size_t profile_sample_count(const Profile *profile);
size_t profile_blamed_count(const Profile *profile); /* those with a blame */
const SampleKey *profile_sample(const Profile *profile, SampleId id, uint64_t *count);

static inline bool profile_is_of_task(const Profile *profile, const SampleKey *key)
{
    return profile->threads.items[key->thread].is_task;
}

bool profile_has_tasks(const Profile *profile);

/* Changes whenever samples get new ids. */
uint64_t profile_numbering(const Profile *profile);

/* One past the highest id of each kind. */
size_t profile_string_count(const Profile *profile);
size_t profile_function_count(const Profile *profile);
size_t profile_frame_count(const Profile *profile);
size_t profile_stack_count(const Profile *profile);
