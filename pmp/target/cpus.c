#include "target/cpus.h"

#include <ctype.h>
#include <unistd.h>

#include "target/proc.h"

enum { MOST_CPUS = 1 << 16 };

void cpus_parse(const char *text, CpuList *cpus)
{
    for (char *end = NULL; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        long first = strtol(text, &end, 10), last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long cpu = first; cpu <= last && cpu < MOST_CPUS; cpu++)
            VECTOR_PUSH(cpus, (int)cpu);
    }
}

CpuList cpus_present(void)
{
    CpuList cpus = {0};
    char *text = proc_read(NULL, "/sys/devices/system/cpu/present");
    cpus_parse(text ? text : "", &cpus);
    free(text);
    if (!cpus.count) /* a sandbox may have no /sys */
        for (int cpu = 0, count = (int)sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
            VECTOR_PUSH(&cpus, cpu);
    return cpus;
}
