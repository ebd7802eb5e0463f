/* What a sleeping thread waits for, in words: "futex", "read pipe", "recvfrom socket (TCP)". */
#pragma once

#include "target/thread_probe.h"

enum { WAIT_REASON_SIZE = 320 };

/* `state` is the letter from ThreadStatus. */
void wait_reason_describe(const ThreadProbe *probe, char state, const Syscall *call, unsigned word_size,
                          char reason[WAIT_REASON_SIZE]);

/* The number of the call that restart_syscall carries on with, as after SIGSTOP and SIGCONT. Its own, if the
 * kernel does not show where the thread sleeps. */
long wait_reason_find_restarted(ThreadProbe *probe, const Syscall *call, unsigned word_size);
