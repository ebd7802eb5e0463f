/* Where the kernel is hidden, a copy that misses its moment means that the thread was in there. But an
 * interrupt or a hypervisor can be to blame too, and nearly always is if the thread has no kernel time to
 * speak of. Such a thread gets a second try. For any other, that would favour its user code. */
#pragma once

#include "target/thread_probe.h"

/* `now` and `at_first_miss` are the thread's accounts; pmp has been sampling for `seconds`. */
bool hidden_kernel_is_unlikely(CpuTimes now, CpuTimes at_first_miss, double seconds);
