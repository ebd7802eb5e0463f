/* Chooses how to capture a running thread: by a pause, or by the kernel's copy of its stack.
 *
 * A pause can cut a transfer short, and nothing that is known before it rules that out. The kernel's copy is
 * harmless, but has no Python frames, ends at 63 KiB, and may be refused while the thread is in the kernel.
 * So --stop=auto pauses a thread only where that shows more:
 *
 * - The GIL's holder. It lets go of the GIL before it transfers, and the tracer checks again as it stops it.
 * - A thread whose copy has just shown user code, but not the whole of its stack.
 * - A thread whose copies show a long native call, but do not prove the Python frames that made it.
 * - Any thread of a process whose copies often fall short, once it has gone a while with no large transfer.
 *
 * Without perf events it pauses every running thread, until that thread's first cut. */
#pragma once

#include "sample/watched.h"

typedef enum { CAPTURE_BY_PAUSE, CAPTURE_BY_COPY, CAPTURE_NOTHING } CaptureMethod;

/* Fills in the condition of a pause. */
CaptureMethod pause_policy_choose(Wanted *wanted, bool can_copy);

/* For a sleeper whose stack needs the registers that only a pause gives. */
bool pause_policy_allows_sleeper(WatchedThread *thread);

/* For a thread whose copy has just shown user code. */
bool pause_policy_allows_retake(WatchedThread *thread);

/* What it learns from. A sample is poor if the kernel's copy fell short, or would have. */
void pause_policy_note_sleep(WatchedThread *thread, const Syscall *call);
void pause_policy_note_sample(WatchedThread *thread, bool is_poor, bool in_kernel);
void pause_policy_note_cut(WatchedThread *thread, const Cut *cut);

/* LeakSanitizer, which AddressSanitizer includes, traces its own process's threads as it exits. The program
 * fails if one of them has another tracer at that moment, so such a process is never paused. */
bool leak_checker_is_in(WatchedProcess *process);

/* Whether the file is the leak checker, or calls it. */
bool leak_checker_is_used_by(const ElfFile *file);
