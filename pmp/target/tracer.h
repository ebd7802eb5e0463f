/* The tracer: a process that does nothing but serve holds.
 *
 * The kernel releases a thread's tracees when that thread ends. So the tracing thread is replaced whenever it
 * is stuck or unsure what it holds, and a timer kills the whole process if a hold overruns. */
#pragma once

#include "target/stop_request.h"

/* Its first answer is an errno, 0 if it can trace. Then it answers each byte that it reads with one of its
 * own once `request` is served, until `requests` is closed. */
void tracer_main(StopRequest *request, int requests, int answers);
