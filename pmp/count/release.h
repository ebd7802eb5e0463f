/* Closes uprobes without waiting for the kernel, which can take a minute over a few hundred. */
#pragma once

#include "target/perf_event.h"
#include "target/proc.h"

/* Frees the list. If they `are_slow`, many are left to a process that may outlive pmp; `releasers` keeps
 * those not yet reaped. */
void release_probes(DescriptorList *probes, bool are_slow, PidList *releasers);
