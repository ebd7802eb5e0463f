#include "base/fault.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/alloc.h"

const char *fault_signal_name(int signal)
{
    static const char *const names[] = {
        [SIGQUIT] = "SIGQUIT", [SIGILL] = "SIGILL", [SIGTRAP] = "SIGTRAP", [SIGABRT] = "SIGABRT",
        [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE", [SIGSEGV] = "SIGSEGV", [SIGXCPU] = "SIGXCPU",
        [SIGXFSZ] = "SIGXFSZ", [SIGSYS] = "SIGSYS"};
    return (unsigned)signal < COUNT_OF(names) ? names[signal] : NULL;
}

Fault fault_from(int signal, int code, uint64_t address)
{
    /* One that a process has sent, or that the CPU gives no address for, has another code. */
    bool has_address = (signal == SIGSEGV || signal == SIGBUS) && code > 0 && code != SI_KERNEL;
    return fault_signal_name(signal) ? (Fault){signal, has_address, has_address ? address : 0} : (Fault){0};
}

FaultText fault_text(Fault fault)
{
    FaultText result;
    const char *name = fault_signal_name(fault.signal);
    int length = snprintf(result.text, sizeof result.text, "%s", name ? name : "a signal");
    if (fault.has_address)
        snprintf(result.text + length, sizeof result.text - (size_t)length, " at address 0x%" PRIx64,
                 fault.address);
    return result;
}
