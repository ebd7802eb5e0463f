/* What a sleeping thread waits for, in words: "futex", "read pipe", "recvfrom socket (TCP)". */
#pragma once

#include "target/thread_probe.h"

enum { WAIT_REASON_SIZE = 320, DESCRIPTOR_LINK_SIZE = 256 };

#define WAIT_REASON_STOPPED "stopped"

typedef struct {
    int fd;
    bool reads, writes;
    char link[DESCRIPTOR_LINK_SIZE];      /* in /proc/PID/fd; empty unless the call waits on exactly one */
    char label[DESCRIPTOR_LINK_SIZE + 4]; /* without inode numbers, so that waits of one kind collapse */
    char protocol[32];                    /* of a socket */
} AwaitedDescriptor;

void wait_reason_find_descriptor(pid_t tid, const Syscall *call, unsigned word_size,
                                 AwaitedDescriptor *descriptor);

/* `state` is the letter from ThreadStatus. */
void wait_reason_describe(char state, const Syscall *call, unsigned word_size,
                          const AwaitedDescriptor *descriptor, char reason[WAIT_REASON_SIZE]);

/* The number of the call that restart_syscall carries on with, as after SIGSTOP and SIGCONT. Its own, if the
 * kernel does not show where the thread sleeps. */
long wait_reason_find_restarted(ThreadProbe *probe, const Syscall *call, unsigned word_size);

/* The same by the arguments alone, which tell only glibc's timed futex waits. For any other call, its own
 * number. */
long wait_reason_guess_restarted(const Syscall *call, unsigned word_size);
