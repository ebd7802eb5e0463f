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
    [__NR_sendfile64] = "sendfile",
    /* From Linux 5.1, and so newer than some systems' headers. Most are variants with a 64-bit time. */
    [400] = "msgsnd", [401] = "msgrcv", [407] = "clock_nanosleep", [413] = "pselect6", [414] = "ppoll",
    [416] = "io_pgetevents", [417] = "recvmmsg", [418] = "mq_timedsend", [419] = "mq_timedreceive",
    [420] = "semtimedop", [421] = "rt_sigtimedwait", [422] = "futex",
};
/* clang-format on */

const char *syscall_name_32(long number)
{
    return (unsigned long)number < COUNT_OF(names) ? names[number] : NULL;
}
