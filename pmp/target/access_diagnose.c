#include <stdio.h>

#include "target/access.h"

#define CONTAINER_FIX "Start the container with --cap-add=SYS_PTRACE, or run pmp on the host."

bool access_explain_blocked_call(const char *call, Error *error)
{
    error_set(error, "cannot use %s: a seccomp filter or a sandbox forbids it", call);
    return error_advise(error,
                        "In a container: " CONTAINER_FIX "\nUnder systemd: add @debug to SystemCallFilter.");
}

static bool refuse(const AccessFacts *facts, const char *cause, Error *error)
{
    if (facts->subject)
        return error_set(error, "cannot sample %s: %s", facts->subject, cause);
    return error_set(error, "cannot sample %d (%s): %s", facts->pid, facts->name, cause);
}

static bool advise_privilege(const AccessFacts *facts, const char *narrower_fix, Error *error)
{
    if (facts->we_are_root)
        return error_advise(error, "%spmp runs as root, but without CAP_SYS_PTRACE. " CONTAINER_FIX,
                            narrower_fix);
    if (facts->arguments)
        return error_advise(error, "%sRun it as root: sudo pmp %s", narrower_fix, facts->arguments);
    return error_advise(error, "%sRun it as root: sudo pmp %d", narrower_fix, facts->pid);
}

static bool explain_without_capability(const AccessFacts *facts, Error *error)
{
    char text[256];
    if (!facts->same_user) {
        snprintf(text, sizeof text, "it belongs to another user, %s", facts->owner);
        refuse(facts, text, error);
        snprintf(text, sizeof text, "Run pmp as %s, or with more privilege.\n", facts->owner);
        return advise_privilege(facts, facts->yama_scope < 1 && facts->dumpable ? text : "", error);
    }
    if (!facts->dumpable) {
        refuse(facts, "it is not dumpable: it changed its user, has capabilities, or asked not to be", error);
        return advise_privilege(facts, "", error);
    }
    if (facts->has_more_capabilities) {
        refuse(facts, "it has capabilities that pmp lacks", error);
        return advise_privilege(facts, "", error);
    }
    if (facts->yama_scope == 2) {
        refuse(facts, "kernel.yama.ptrace_scope is 2, which allows ptrace only with CAP_SYS_PTRACE", error);
        return advise_privilege(facts, "", error);
    }
    refuse(facts, "kernel.yama.ptrace_scope is 1, which allows ptrace only on one's own descendants", error);
    return advise_privilege(
        facts, "Start the program under pmp, which needs no privilege: pmp -- COMMAND\nOr else: ", error);
}

static bool explain_denial(const AccessFacts *facts, Error *error)
{
    if (facts->yama_scope == 3) {
        refuse(facts, "kernel.yama.ptrace_scope is 3, which forbids ptrace to everyone", error);
        return error_advise(error, "Only a reboot can lower it. Change it in /etc/sysctl.d first.");
    }
    bool capability_would_help =
        !facts->same_user || !facts->dumpable || facts->has_more_capabilities || facts->yama_scope > 0;
    if (!facts->we_have_capability && capability_would_help)
        return explain_without_capability(facts, error);
    if (!facts->we_may_read_any_file && (!facts->same_user || !facts->dumpable)) {
        refuse(
            facts,
            "its files in /proc are another user's, and pmp has CAP_SYS_PTRACE but not CAP_DAC_READ_SEARCH",
            error);
        return error_advise(error, "Give pmp both. In a container: --cap-add=DAC_READ_SEARCH. Under systemd: "
                                   "AmbientCapabilities=CAP_SYS_PTRACE CAP_DAC_READ_SEARCH");
    }
    if (!facts->same_user_namespace) {
        refuse(facts, "it is outside pmp's user namespace", error);
        return error_advise(error, "Run pmp on the host, outside the container or sandbox.");
    }
    if (facts->seccomp_filtered) {
        refuse(facts, "a seccomp filter or a security module forbids reading it", error);
        return error_advise(error, "In a container: " CONTAINER_FIX);
    }
    refuse(facts, "a security module such as SELinux or AppArmor forbids reading it", error);
    return error_advise(error, "The kernel log or the audit log names the rule.");
}

bool access_diagnose(const AccessFacts *facts, bool needs_ptrace, Error *error)
{
    if (facts->kernel_thread)
        return refuse(facts, "it is a kernel thread, which has no user stack", error);
    if (facts->zombie)
        return refuse(facts, "it has exited, and is a zombie until its parent collects it", error);
    if (facts->hides_sleepers) {
        refuse(facts, "there is no /proc/PID/syscall to find sleeping threads by, as under gVisor", error);
        return error_advise(error, "Run the program on an ordinary Linux kernel: with runc, and not runsc.");
    }
    if (facts->denied)
        return explain_denial(facts, error);
    if (facts->tracer && needs_ptrace) {
        char cause[128];
        snprintf(cause, sizeof cause, "it is already traced by %s (%d)", facts->tracer_name, facts->tracer);
        refuse(facts, cause, error);
        return error_advise(error, "Use --stop=never, which needs no ptrace, or detach %s first.",
                            facts->tracer_name);
    }
    return true;
}
