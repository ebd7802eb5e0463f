#include "crash/watcher.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "crash/mending.h"
#include "sample/pause_policy.h"
#include "target/child.h"

#define LONGEST_GATHERING SECOND
enum { LONGEST_HOLD_MS = 60000, POLL_MICROSECONDS = 200 };

typedef struct {
    int requests, answers;
    Mendings mendings;
} Watcher;

typedef enum { SIGNAL_IGNORED, SIGNAL_CRASHES, SIGNAL_ACTS } Disposition;

static bool tell(const Watcher *watcher, News news)
{
    return write(watcher->answers, &news, sizeof news) == sizeof news;
}

static Disposition disposition_of(pid_t tid, int signal)
{
    char *status = proc_read(NULL, "/proc/%d/status", tid);
    bool is_caught = proc_number(status, "SigCgt", 16) >> (signal - 1) & 1;
    bool is_ignored = proc_number(status, "SigIgn", 16) >> (signal - 1) & 1;
    free(status);
    if (is_caught)
        return SIGNAL_ACTS;
    if (is_ignored || signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH)
        return SIGNAL_IGNORED;
    return fault_signal_name(signal) ? SIGNAL_CRASHES : SIGNAL_ACTS;
}

static void tell_thread(const Watcher *watcher, pid_t tid, Fault fault)
{
    News news = {NEWS_THREAD, tid, .fault = fault, .tls = tracee_read_tls(tid)};
    if (tracee_read_regset(tid, &news.regset))
        tell(watcher, news);
}

/* False while it has yet to stop. */
static bool gather_thread(Watcher *watcher, pid_t tid)
{
    TraceeStop stop;
    TraceeState state = tracee_poll(tid, &stop);
    if (state != TRACEE_STOPPED) /* a main thread that has exited is not reported until the others have */
        return state != TRACEE_PENDING || proc_state_is_dead(proc_state(tid));
    if (mending_goes_on(&watcher->mendings, tid, &stop))
        mending_goes_on(&watcher->mendings, tid, &(TraceeStop){0});
    tell_thread(watcher, tid, (Fault){0});
    return true;
}

/* Their stops stay unanswered, so any that survive are let go as at another. */
static void gather_others(Watcher *watcher, pid_t faulting, PidList *threads)
{
    enum { INTERRUPTED = 1, GATHERED };
    Map phases = {0};
    *map_insert(&phases, (uint64_t)faulting) = GATHERED;
    int64_t deadline = clock_now() + LONGEST_GATHERING;
    for (bool has_news = true; has_news && clock_now() < deadline && proc_list_threads(faulting, threads);) {
        has_news = false;
        VECTOR_FOR_EACH (tid, threads) {
            uint64_t *phase = map_insert(&phases, (uint64_t)*tid);
            has_news |= *phase != GATHERED;
            if (!*phase)
                *phase = tracee_interrupt(*tid) ? INTERRUPTED : GATHERED;
            else if (*phase == INTERRUPTED && gather_thread(watcher, *tid))
                *phase = GATHERED;
        }
        usleep(POLL_MICROSECONDS);
    }
    map_deinit(&phases);
}

/* No other thread runs again before the signal has taken effect, or one might exit or crash first. */
static void handle_crash(Watcher *watcher, pid_t tid, const TraceeStop *stop)
{
    int code = 0;
    uint64_t address = 0;
    PidList threads = {0};
    tracee_signal_cause(tid, &code, &address);
    tell_thread(watcher, tid, fault_from(stop->signal, code, address));
    gather_others(watcher, tid, &threads);
    char byte = 0;
    if (tell(watcher, (News){.kind = NEWS_CRASH, .tid = tid}) &&
        poll(&(struct pollfd){watcher->requests, POLLIN, 0}, 1, LONGEST_HOLD_MS) > 0)
        (void)!read(watcher->requests, &byte, 1);
    tracee_go_on(tid, stop, false);
    int64_t deadline = clock_now() + LONGEST_GATHERING;
    Regset regset;
    VECTOR_FOR_EACH (other, &threads)
        while (*other != tid && tracee_read_regset(*other, &regset) && clock_now() < deadline)
            usleep(POLL_MICROSECONDS);
    VECTOR_FREE(&threads);
}

bool watcher_would_deny_privilege(const char *path)
{
    struct stat file;
    return geteuid() && !stat(path, &file) && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1 &&
           ((file.st_mode & S_ISUID && file.st_uid != geteuid()) ||
            (file.st_mode & S_ISGID && file.st_gid != getegid()) ||
            getxattr(path, "security.capability", NULL, 0) > 0);
}

/* LeakSanitizer traces the program's threads itself as it exits, and fails the program if it cannot. */
static bool must_be_left(const Watcher *watcher, pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/exe", tid);
    if (watcher_would_deny_privilege(path))
        tell(watcher, (News){.kind = NEWS_LOST_PRIVILEGE, .tid = tid});
    int fd = file_open_regular(-1, path);
    ElfFile *program = fd < 0 ? NULL : elf_file_map(fd);
    size_t size = 0;
    char *environment = proc_read(&size, "/proc/%d/environ", tid);
    bool checks_leaks = program && leak_checker_is_used_by(program);
    for (const char *at = environment; at && at < environment + size; at += strlen(at) + 1)
        checks_leaks |= text_starts_with(at, "LD_PRELOAD=") && (strstr(at, "asan") || strstr(at, "lsan"));
    free(environment);
    elf_file_destroy(program);
    if (fd >= 0)
        close(fd);
    if (checks_leaks)
        tell(watcher, (News){.kind = NEWS_LEAK_CHECKER, .tid = tid});
    return checks_leaks;
}

static void handle_stop(Watcher *watcher, pid_t tid, const TraceeStop *stop)
{
    if (mending_goes_on(&watcher->mendings, tid, stop)) {
        tracee_go_on(tid, stop, true);
        return;
    }
    Disposition disposition = stop->signal ? disposition_of(tid, stop->signal) : SIGNAL_IGNORED;
    MendingStart mending = MENDING_NONE;
    if (disposition != SIGNAL_IGNORED || stop->job_control)
        mending_forget(&watcher->mendings, tid);
    else if (!stop->at_call && !stop->after_exec)
        mending = mending_begin(&watcher->mendings, tid);
    if (mending == MENDING_IMPOSSIBLE)
        tell(watcher, (News){.kind = NEWS_CUT_TRANSFER, .tid = tid});
    if (disposition == SIGNAL_CRASHES)
        handle_crash(watcher, tid, stop);
    else if (stop->job_control)
        tracee_listen(tid);
    else if (stop->after_exec && must_be_left(watcher, tid))
        tracee_release(tid, stop);
    else
        tracee_go_on(tid, stop, mending == MENDING_BEGUN);
}

/* The command allows it just after its birth. */
static int seize(const WatcherOrders *orders)
{
    for (int64_t deadline = clock_now() + SECOND; !tracee_seize_for_good(orders->pid, orders->with_children);
         usleep(POLL_MICROSECONDS))
        if (errno != EPERM || clock_now() > deadline)
            return errno;
    return 0;
}

void watcher_serve(void *orders, int requests, int answers)
{
    Watcher watcher = {.requests = requests, .answers = answers};
    child_go_independent("pmp-watcher", requests, answers);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    bool is_wanted = tell(&watcher, (News){.kind = NEWS_ATTACHED, .error = seize(orders)});
    /* A thread in the middle of a mending must get its registers back. */
    for (pid_t tid; (is_wanted || watcher.mendings.by_tid.count) && (tid = tracee_next()) >= 0;) {
        TraceeStop stop;
        if (!tid)
            is_wanted &= sigwaitinfo(&wanted, NULL) != SIGTERM;
        else if (tracee_poll(tid, &stop) == TRACEE_STOPPED)
            handle_stop(&watcher, tid, &stop);
        else
            mending_forget(&watcher.mendings, tid);
    }
}
