/* The 32-bit numbers share their macros' names with the 64-bit ones, so they need a file of their own. */
#include <asm/unistd_32.h>

#include "arch/syscall_names.h"
#include "arch/x86_64/cpu.h"
#include "base/alloc.h"

/* clang-format off */
static const char *const names[] = {
    SYSCALLS_OF_EVERY_CPU(SYSCALL_NAME) SYSCALLS_OF_OLD_CPUS(SYSCALL_NAME) NEW_SYSCALL_NAMES
    SYSCALL_NAME(socketcall) SYSCALL_NAME(ipc) SYSCALL_NAME(waitpid) SYSCALL_NAME(sigsuspend)
    /* Variants with wider arguments go by the plain call's name. */
    [__NR__newselect] = "select", [__NR_mmap2] = "mmap", [__NR_fcntl64] = "fcntl",
    [__NR_sendfile64] = "sendfile", [__NR_futex_time64] = "futex", [__NR_ppoll_time64] = "ppoll",
    [__NR_pselect6_time64] = "pselect6", [__NR_clock_nanosleep_time64] = "clock_nanosleep",
    [__NR_rt_sigtimedwait_time64] = "rt_sigtimedwait", [__NR_semtimedop_time64] = "semtimedop",
    [__NR_recvmmsg_time64] = "recvmmsg", [__NR_io_pgetevents_time64] = "io_pgetevents",
    [__NR_mq_timedreceive_time64] = "mq_timedreceive", [__NR_mq_timedsend_time64] = "mq_timedsend",
};
/* clang-format on */

const char *syscall_name_32(long number)
{
    return (unsigned long)number < COUNT_OF(names) ? names[number] : NULL;
}
