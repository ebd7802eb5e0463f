#include "target/syscall_traits.h"

#include <string.h>

#include "arch/syscalls.h"
#include "base/alloc.h"

enum { TRANSFER = SYSCALL_REPEATABLE | SYSCALL_ON_DESCRIPTOR };

/* `close` is not repeatable: when it fails with EINTR, the descriptor is gone already. */
static const struct {
    const char *names; /* each between spaces */
    unsigned traits;
} groups[] = {
    {" futex futex_wait futex_waitv nanosleep clock_nanosleep restart_syscall select pselect6 pause "
     "rt_sigsuspend sigsuspend wait4 waitid waitpid ",
     SYSCALL_RESUMES},
    {" poll ppoll ", SYSCALL_RESUMES | SYSCALL_POLLS},
    {" epoll_wait epoll_pwait epoll_pwait2 rt_sigtimedwait semop semtimedop io_uring_enter io_getevents "
     "socketcall ipc ",
     SYSCALL_REPEATABLE},
    {" read write readv writev preadv2 pwritev2 recvfrom recvmsg recvmmsg sendto sendmsg sendmmsg accept "
     "accept4 connect sendfile splice ",
     TRANSFER},
    {" pread64 pwrite64 preadv pwritev ioctl fcntl flock fsync fdatasync syncfs sync_file_range ftruncate "
     "fallocate getdents getdents64 tee vmsplice copy_file_range ",
     SYSCALL_ON_DESCRIPTOR},
};

unsigned syscall_traits(long number, unsigned word_size)
{
    const char *name = arch_syscall_name(number, word_size);
    size_t length = name ? strlen(name) : 0;
    for (size_t i = 0; name && i < COUNT_OF(groups); i++)
        for (const char *at = groups[i].names; (at = strstr(at + 1, name));)
            if (at[-1] == ' ' && at[length] == ' ')
                return groups[i].traits;
    return 0;
}
