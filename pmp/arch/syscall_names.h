/* The calls that a thread can be found asleep in, for each CPU's table of names. */
#pragma once

#define SYSCALL_NAME(name) [__NR_##name] = #name,

/* clang-format off */
#define SYSCALLS_OF_EVERY_CPU(X) \
    X(read) X(write) X(readv) X(writev) X(pread64) X(pwrite64) X(preadv) X(pwritev) X(preadv2) X(pwritev2) \
    X(openat) X(close) X(ioctl) X(fcntl) X(flock) X(lseek) X(fstat) X(statx) X(statfs) X(fstatfs) \
    X(getdents64) X(readlinkat) X(faccessat) X(mkdirat) X(unlinkat) X(renameat) X(renameat2) X(linkat) \
    X(symlinkat) X(chdir) X(truncate) X(ftruncate) X(fallocate) X(readahead) X(getxattr) X(lgetxattr) \
    X(fsync) X(fdatasync) X(sync) X(syncfs) X(sync_file_range) X(msync) X(mount) X(umount2) \
    X(sendfile) X(splice) X(tee) X(vmsplice) X(copy_file_range) \
    X(accept4) X(connect) X(recvfrom) X(recvmsg) X(recvmmsg) X(sendto) X(sendmsg) X(sendmmsg) \
    X(ppoll) X(pselect6) X(epoll_pwait) X(epoll_ctl) X(io_getevents) X(io_pgetevents) X(io_submit) \
    X(futex) X(nanosleep) X(clock_nanosleep) X(sched_yield) X(restart_syscall) \
    X(rt_sigsuspend) X(rt_sigtimedwait) X(wait4) X(waitid) X(clone) X(execve) X(execveat) \
    X(set_tid_address) X(exit) X(exit_group) X(kill) X(tgkill) X(mq_timedreceive) X(mq_timedsend) \
    X(mmap) X(munmap) X(mprotect) X(mremap) X(madvise) X(mlock) X(brk) X(membarrier) X(getrandom)

/* Those that newer CPUs do without. */
#define SYSCALLS_OF_OLD_CPUS(X) \
    X(open) X(creat) X(stat) X(lstat) X(access) X(readlink) X(mkdir) X(rmdir) X(unlink) X(rename) \
    X(getdents) X(poll) X(select) X(epoll_wait) X(pause) X(fork) X(vfork)

#define SYSCALLS_OF_64_BIT_CPUS(X) X(accept) X(msgrcv) X(msgsnd) X(semop) X(semtimedop) X(newfstatat)
/* clang-format on */

/* These have one number everywhere, and are newer than some systems' headers. */
enum { SYSCALL_CLONE3 = 435 };
#define NEW_SYSCALL_NAMES                                                                                    \
    [426] = "io_uring_enter", [SYSCALL_CLONE3] = "clone3", [441] = "epoll_pwait2", [449] = "futex_waitv",    \
    [455] = "futex_wait",
