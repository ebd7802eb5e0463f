#include "count/call_probes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"
#include "count/breakpoint.h"
#include "count/release.h"
#include "space/module_cache.h"
#include "target/memory.h"
#include "target/proc.h"

typedef struct {
    size_t function;
    uint64_t address, inode;
    DescriptorList events;
} Breakpoint;

struct ProbedProcess {
    pid_t pid;
    Map probed_modules; /* a uprobe belongs to the file, so it lasts through exec and reloading */
    DescriptorList uprobes;
    VECTOR(Breakpoint) breakpoints;
};

void call_probes_init(CallProbes *probes, const char *const *patterns, size_t count,
                      const DebugSearch *search)
{
    *probes = (CallProbes){.modules = module_cache_create()};
    call_choice_init(&probes->choice, patterns, count, search);
    probes->has_uprobes = uprobes_init(&probes->uprobes);
}

void call_probes_deinit(CallProbes *probes)
{
    call_probes_remove_all(probes);
    VECTOR_FREE(&probes->processes);
    VECTOR_FREE(&probes->retired_counts);
    VECTOR_FREE(&probes->uncounted);
    VECTOR_FREE(&probes->releasers);
    uprobes_deinit(&probes->uprobes);
    call_choice_deinit(&probes->choice);
    module_cache_destroy(probes->modules);
}

static ProbedProcess **find_process(const CallProbes *probes, pid_t pid)
{
    VECTOR_FOR_EACH (process, &probes->processes)
        if ((*process)->pid == pid)
            return process;
    return NULL;
}

bool call_probes_follow(const CallProbes *probes, pid_t pid)
{
    return find_process(probes, pid) != NULL;
}

void call_probes_add_process(CallProbes *probes, pid_t pid)
{
    call_probes_remove_process(probes, pid);
    ProbedProcess *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    VECTOR_PUSH(&probes->processes, process);
}

static void retire_breakpoint(CallProbes *probes, Breakpoint *breakpoint)
{
    while (probes->retired_counts.count <= breakpoint->function)
        VECTOR_PUSH(&probes->retired_counts, 0);
    probes->retired_counts.items[breakpoint->function] += breakpoint_read(&breakpoint->events);
    breakpoint_clear(&breakpoint->events);
}

void call_probes_remove_process(CallProbes *probes, pid_t pid)
{
    ProbedProcess **entry = find_process(probes, pid);
    if (!entry)
        return;
    ProbedProcess *process = *entry;
    *entry = probes->processes.items[--probes->processes.count];
    VECTOR_FOR_EACH (breakpoint, &process->breakpoints)
        retire_breakpoint(probes, breakpoint);
    release_probes(&process->uprobes, probes->uprobes.single_probes > MOST_SINGLE_PROBES, &probes->releasers);
    VECTOR_FREE(&process->breakpoints);
    map_deinit(&process->probed_modules);
    free(process);
}

void call_probes_remove_all(CallProbes *probes)
{
    while (probes->processes.count)
        call_probes_remove_process(probes, probes->processes.items[0]->pid);
}

bool call_probes_concerned(const CallProbes *probes, pid_t pid, const char *path)
{
    ProbedProcess *const *process = find_process(probes, pid);
    if (!process)
        return false;
    if (!path)
        return (*process)->uprobes.count || (*process)->breakpoints.count;
    /* Any new code may lie where a breakpoint's once did. */
    return call_choice_may_include(&probes->choice, path) ||
           ((*process)->breakpoints.count && !text_starts_with(path, "//"));
}

static void note_gap(CallProbes *probes, CountGap gap, size_t function)
{
    probes->gaps |= gap;
    if (!probes->first_uncounted)
        probes->first_uncounted = probes->choice.functions.items[function].name;
    while (probes->uncounted.count <= function)
        VECTOR_PUSH(&probes->uncounted, false);
    probes->uncounted.items[function] = true;
}

/* Uprobes last as long as the thread that they are attached to. */
static pid_t choose_owner(CallProbes *probes, pid_t pid, pid_t tid)
{
    if (memory_read(memory_of_thread(pid), 0, &(uint8_t){0}, 1) || errno != ESRCH)
        return pid;
    probes->gaps |= GAP_ORPHANED;
    return tid;
}

static bool set_uprobes(CallProbes *probes, ProbedProcess *process, pid_t tid, const Mapping *mapping,
                        ChosenRange range)
{
    for (; range.count && range.first + range.count > UPROBE_TALLIES; range.count--)
        note_gap(probes, GAP_NO_ROOM, range.first + range.count - 1);
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start, mapping->end);
    uint64_t *offsets = xcalloc(range.count, sizeof *offsets),
             *tallies = xcalloc(range.count, sizeof *tallies);
    bool *refused = xcalloc(range.count, sizeof *refused);
    for (size_t i = 0; i < range.count; i++) {
        offsets[i] = probes->choice.functions.items[range.first + i].file_offset;
        tallies[i] = range.first + i;
    }
    uprobes_attach(&probes->uprobes,
                   &(UprobeSites){process->pid, range.count ? choose_owner(probes, process->pid, tid) : tid,
                                  path, offsets, tallies, range.count},
                   refused, &process->uprobes);
    bool still_there = access(path, F_OK) == 0;
    for (size_t i = 0; i < range.count; i++)
        if (refused[i] && still_there)
            note_gap(probes, GAP_REFUSED, range.first + i);
    free(offsets);
    free(tallies);
    free(refused);
    return range.count > 0;
}

/* True if it is new. */
static bool keep_breakpoint(CallProbes *probes, ProbedProcess *process, size_t function, uint64_t address,
                            uint64_t inode)
{
    VECTOR_FOR_EACH (breakpoint, &process->breakpoints)
        if (breakpoint->function == function && breakpoint->address == address)
            return false;
    Breakpoint breakpoint = {.function = function, .address = address, .inode = inode};
    BreakpointResult result = breakpoint_set(process->pid, address, &breakpoint.events);
    if (result == BREAKPOINT_REFUSED) {
        probes->refusal = errno;
        note_gap(probes, errno == ENOSPC ? GAP_NO_ROOM : GAP_REFUSED, function);
        return false;
    }
    probes->gaps |= result == BREAKPOINT_MISSED_THREAD ? GAP_LATE : 0U;
    VECTOR_PUSH(&process->breakpoints, breakpoint);
    return true;
}

static bool probe_mapping(CallProbes *probes, ProbedProcess *process, pid_t tid, const Mapping *mapping,
                          LoadedModule loaded)
{
    ChosenRange range = call_choice_in(&probes->choice, loaded.module);
    if (!range.count)
        return false;
    if (probes->has_uprobes) {
        uint64_t *probed = map_insert(&process->probed_modules, (uintptr_t)loaded.module);
        return !(*probed)++ && set_uprobes(probes, process, tid, mapping, range);
    }
    bool any = false;
    for (size_t function = range.first; function < range.first + range.count; function++)
        any |= keep_breakpoint(probes, process, function,
                               probes->choice.functions.items[function].file_address + loaded.bias,
                               mapping->inode);
    return any;
}

/* Without a `space`, all of them. True if there were any. */
static bool drop_stale_breakpoints(CallProbes *probes, ProbedProcess *process, AddressSpace *space)
{
    size_t kept = 0;
    VECTOR_FOR_EACH (breakpoint, &process->breakpoints) {
        const ChosenFunction *function = &probes->choice.functions.items[breakpoint->function];
        CodeRange code;
        if (space && space_locate(space, breakpoint->address, ADDRESS_OF_ASLEEP, &code) &&
            code.loaded.module && module_path(code.loaded.module) == function->module &&
            function->file_address + code.loaded.bias == breakpoint->address)
            process->breakpoints.items[kept++] = *breakpoint;
        else
            retire_breakpoint(probes, breakpoint);
    }
    bool any = kept < process->breakpoints.count;
    process->breakpoints.count = kept;
    return any;
}

static bool covers_another_files_breakpoint(const ProbedProcess *process, const Mapping *mapping)
{
    VECTOR_FOR_EACH (breakpoint, &process->breakpoints)
        if (breakpoint->address - mapping->start < mapping->end - mapping->start &&
            breakpoint->inode != mapping->inode)
            return true;
    return false;
}

void call_probes_note_exec(CallProbes *probes, pid_t pid)
{
    ProbedProcess **process = find_process(probes, pid);
    if (process)
        drop_stale_breakpoints(probes, *process, NULL);
}

static bool is_still_mapped(const Mapping *announced, const MappingList *mappings)
{
    VECTOR_FOR_EACH (mapping, mappings)
        if (mapping->path[0] && text_starts_with(announced->path, mapping->path))
            return true;
    return false;
}

/* A file that has been unloaded again has run unprobed, or at another's breakpoint. */
static void note_passing(CallProbes *probes, const ProbedProcess *process, const Mapping *announced)
{
    bool at_breakpoint = covers_another_files_breakpoint(process, announced);
    probes->code_was_replaced |= at_breakpoint;
    if (call_choice_note_missed(&probes->choice, announced->path) || at_breakpoint)
        probes->gaps |= GAP_LATE;
}

static bool probe_mappings(CallProbes *probes, ProbedProcess *process, pid_t tid, const MappingList *mappings)
{
    AddressSpace *space = space_create(probes->modules, process->pid, tid);
    space_check(space, tid);
    bool any = drop_stale_breakpoints(probes, process, space);
    probes->code_was_replaced |= any;
    VECTOR_FOR_EACH (mapping, mappings) {
        CodeRange code;
        if (call_choice_may_include(&probes->choice, mapping->path) &&
            space_locate(space, mapping->start, ADDRESS_OF_ASLEEP, &code) && code.loaded.module)
            any |= probe_mapping(probes, process, tid, mapping, code.loaded);
    }
    space_destroy(space);
    return any;
}

bool call_probes_update(CallProbes *probes, pid_t pid, pid_t tid, const Mapping *announced)
{
    ProbedProcess **process = find_process(probes, pid);
    if (!process)
        return false;
    Maps maps = maps_read(tid);
    /* With no mappings it has exited, having run who knows what. */
    bool changed = !maps.mappings.count || probe_mappings(probes, *process, tid, &maps.mappings);
    if (announced && !is_still_mapped(announced, &maps.mappings))
        note_passing(probes, *process, announced);
    maps_deinit(&maps);
    return changed;
}

void call_probes_update_all(CallProbes *probes)
{
    VECTOR_FOR_EACH (process, &probes->processes)
        call_probes_update(probes, (*process)->pid, (*process)->pid, NULL);
}

void call_probes_release_modules(CallProbes *probes)
{
    /* Reading a library again would keep the thread that loads it waiting, so only deleted ones go. */
    ModuleList released = module_cache_sweep(probes->modules, clock_now(), SWEEP_DELETED);
    VECTOR_FOR_EACH (module, &released) {
        call_choice_forget_module(&probes->choice, *module);
        module_destroy(*module);
    }
    VECTOR_FREE(&released);
}

uint64_t *call_probes_read(const CallProbes *probes)
{
    size_t count = probes->choice.functions.count;
    uint64_t *counts = xcalloc(count > UPROBE_TALLIES ? count : UPROBE_TALLIES, sizeof *counts);
    if (probes->has_uprobes)
        uprobes_read(&probes->uprobes, counts);
    for (size_t i = 0; i < probes->retired_counts.count; i++)
        counts[i] += probes->retired_counts.items[i];
    VECTOR_FOR_EACH (process, &probes->processes)
        VECTOR_FOR_EACH (breakpoint, &(*process)->breakpoints)
            counts[breakpoint->function] += breakpoint_read(&breakpoint->events);
    return counts;
}
