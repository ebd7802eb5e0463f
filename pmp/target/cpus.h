/* The machine's CPUs. Their numbers can have gaps, and a virtual machine may list hundreds that it could be
 * given, so no count from sysconf will do. */
#pragma once

#include "base/vector.h"

typedef VECTOR(int) CpuList;

/* Appends those of a list such as "0-3,8". */
void cpus_parse(const char *text, CpuList *cpus);

/* Those that are plugged in, online or not. For the caller to free. */
CpuList cpus_present(void);
