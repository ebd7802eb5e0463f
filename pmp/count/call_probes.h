/* The probes on the chosen functions, process by process: uprobes where allowed, else hardware breakpoints.
 * One caller at a time. */
#pragma once

#include "count/call_choice.h"
#include "count/uprobes.h"
#include "space/space.h"
#include "target/proc.h"

typedef struct ProbedProcess ProbedProcess;

typedef enum {
    GAP_LATE = 1,     /* the code could run before it was probed */
    GAP_REFUSED = 2,  /* the kernel would not probe some functions */
    GAP_NO_ROOM = 4,  /* there are more functions than probes */
    GAP_ORPHANED = 8, /* uprobes went with a main thread that exited early */
} CountGap;

typedef struct {
    CallChoice choice;
    ModuleCache *modules;
    bool has_uprobes;
    Uprobes uprobes;
    VECTOR(ProbedProcess *) processes;
    VECTOR(uint64_t) retired_counts; /* by function: of breakpoints that are gone */
    unsigned gaps;                   /* a set of CountGap */
    bool code_was_replaced;          /* under a breakpoint, which counts whatever is at its address */
    VECTOR(bool) uncounted;          /* by function */
    const char *first_uncounted;
    int refusal; /* the errno of a breakpoint */
    PidList releasers;
} CallProbes;

void call_probes_init(CallProbes *probes, const char *const *patterns, size_t count,
                      const DebugSearch *search);
void call_probes_deinit(CallProbes *probes);

bool call_probes_follow(const CallProbes *probes, pid_t pid);
void call_probes_add_process(CallProbes *probes, pid_t pid);
void call_probes_remove_process(CallProbes *probes, pid_t pid);
void call_probes_remove_all(CallProbes *probes);

/* Whether mapping this file, or with NULL a fork, could change what the process needs. */
bool call_probes_concerned(const CallProbes *probes, pid_t pid, const char *path);

/* Brings a process's probes in line with its mappings. False if they needed no change. Notes a gap if the
 * mapping that was `announced` has gone again. */
bool call_probes_update(CallProbes *probes, pid_t pid, pid_t tid, const Mapping *announced);
void call_probes_update_all(CallProbes *probes);
void call_probes_note_exec(CallProbes *probes, pid_t pid);

/* Lets go of deleted files that have no chosen function. Cheap to call often. */
void call_probes_release_modules(CallProbes *probes);

/* The calls so far of each chosen function, for the caller to free. */
uint64_t *call_probes_read(const CallProbes *probes);
