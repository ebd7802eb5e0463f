#include "target/access.h"

#include <errno.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "target/memory.h"
#include "target/proc.h"

enum { KERNEL_THREAD_FLAG = 0x00200000, FLAGS_FIELD = 9 };

static void read_name(pid_t pid, char *name, size_t size)
{
    char *text = proc_name(pid);
    snprintf(name, size, "%.*s", text ? (int)strcspn(text, "\n") : 1, text ? text : "?");
    free(text);
}

/* From the file alone: the C library's full lookup loads modules, which a static pmp cannot. */
static void read_user_name(uid_t uid, char *name, size_t size)
{
    snprintf(name, size, "uid %u", uid);
    FILE *users = fopen("/etc/passwd", "re");
    if (!users)
        return;
    for (const struct passwd *user; (user = fgetpwent(users));) {
        if (user->pw_uid == uid) {
            snprintf(name, size, "%s", user->pw_name);
            break;
        }
    }
    fclose(users);
}

/* The real, effective and saved ids must all be ours. */
static bool ids_are(const char *status, const char *key, unsigned long id)
{
    const char *next = proc_field(status, key);
    for (int i = 0; next && i < 3; i++) {
        char *end = NULL;
        if (strtoul(next, &end, 10) != id)
            return false;
        next = end;
    }
    return true;
}

/* An exited main thread has no memory left, so ask the others too. */
static bool is_denied(pid_t pid)
{
    PidList threads = {0};
    proc_list_threads(pid, &threads);
    bool denied = false;
    VECTOR_FOR_EACH (tid, &threads) {
        uint8_t byte = 0;
        if (memory_read(memory_of_thread(*tid), 0, &byte, 1) || errno == ESRCH)
            continue;
        denied = errno != EFAULT;
        char *call = denied ? NULL : proc_read(NULL, "/proc/%d/task/%d/syscall", pid, *tid);
        denied |= !call && (errno == EPERM || errno == EACCES);
        free(call);
        break;
    }
    VECTOR_FREE(&threads);
    return denied;
}

/* Another sampler holds a thread for microseconds; a debugger stays. */
static pid_t lasting_tracer(pid_t pid, const char *status)
{
    enum { LOOKS = 10, PAUSE_US = 3000 };
    pid_t tracer = (pid_t)proc_number(status, "TracerPid", 10);
    for (int look = 0; tracer && look < LOOKS; look++) {
        usleep(PAUSE_US);
        tracer = (pid_t)proc_status_number(pid, "TracerPid", 10);
    }
    return tracer;
}

static bool is_in_our_user_namespace(pid_t pid)
{
    char *ours = proc_read(NULL, "/proc/self/uid_map"), *theirs = proc_read(NULL, "/proc/%d/uid_map", pid);
    bool same = !ours || !theirs || !strcmp(ours, theirs);
    free(ours);
    free(theirs);
    return same;
}

static int yama_scope(void)
{
    return proc_setting("/proc/sys/kernel/yama/ptrace_scope", YAMA_ABSENT);
}

bool access_is_only_to_descendants(void)
{
    return yama_scope() == 1 && !(proc_status_number(getpid(), "CapEff", 16) >> CAP_SYS_PTRACE & 1);
}

static void gather_causes_of_denial(const char *status, AccessFacts *facts)
{
    char *own = proc_read(NULL, "/proc/self/status");
    uint64_t capabilities = proc_number(own, "CapEff", 16);
    facts->we_have_capability = capabilities >> CAP_SYS_PTRACE & 1;
    facts->has_more_capabilities = (proc_number(status, "CapPrm", 16) & ~capabilities) != 0;
    facts->seccomp_filtered = proc_number(own, "Seccomp", 10) != 0;
    facts->we_may_read_any_file = capabilities & (1U << CAP_DAC_READ_SEARCH | 1U << CAP_DAC_OVERRIDE);
    facts->we_are_root = geteuid() == 0;
    free(own);

    facts->yama_scope = yama_scope();
    facts->same_user = ids_are(status, "Uid", getuid()) && ids_are(status, "Gid", getgid());
    facts->same_user_namespace = is_in_our_user_namespace(facts->pid);
    uid_t uid = (uid_t)proc_number(status, "Uid", 10);
    read_user_name(uid, facts->owner, sizeof facts->owner);

    /* The kernel gives the files of a process that is not dumpable to root. */
    char path[32];
    struct stat memory;
    snprintf(path, sizeof path, "/proc/%d/mem", facts->pid);
    facts->dumpable = stat(path, &memory) || memory.st_uid == uid;
}

static bool explain_absence(pid_t id, Error *error)
{
    if (access("/proc/self/status", R_OK))
        return error_set(error, "cannot sample %d: /proc is not mounted", id);
    if (kill(id, 0) == 0 || errno == EPERM) {
        error_set(error, "cannot sample %d: /proc hides it from this user", id);
        return error_advise(error, "Run pmp as the process's owner%s.", geteuid() ? ", or as root" : "");
    }
    return error_set(error, "cannot sample %d: no such process", id);
}

static bool check(pid_t id, const char *subject, const char *arguments, bool needs_ptrace, pid_t *pid,
                  Error *error)
{
    char *status = proc_read(NULL, "/proc/%d/status", id);
    if (!status)
        return explain_absence(id, error);
    *pid = (pid_t)proc_number(status, "Tgid", 10);
    const char *state = proc_field(status, "State");
    AccessFacts facts = {
        .pid = *pid,
        .subject = subject,
        .arguments = arguments,
        .zombie = state && *state == 'Z' && proc_number(status, "Threads", 10) <= 1,
        .kernel_thread = proc_stat_number(*pid, FLAGS_FIELD) & KERNEL_THREAD_FLAG,
        .hides_sleepers = !proc_has_thread_file("syscall"),
        .tracer = needs_ptrace ? lasting_tracer(id, status) : 0,
        .denied = is_denied(*pid),
    };
    read_name(*pid, facts.name, sizeof facts.name);
    if (facts.tracer)
        read_name(facts.tracer, facts.tracer_name, sizeof facts.tracer_name);
    if (facts.denied)
        gather_causes_of_denial(status, &facts);
    free(status);
    return access_diagnose(&facts, needs_ptrace, error);
}

bool access_check(pid_t id, bool needs_ptrace, pid_t *pid, Error *error)
{
    return check(id, NULL, NULL, needs_ptrace, pid, error);
}

bool access_check_as(pid_t pid, const char *subject, const char *arguments, bool needs_ptrace, Error *error)
{
    return check(pid, subject, arguments, needs_ptrace, &pid, error);
}
