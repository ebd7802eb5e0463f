#include "runtime/python/process.h"

#include <stdio.h>

#include "base/alloc.h"
#include "target/proc.h"

enum {
    SCAN_BACKOFF_TICKS = 50,
    IDLE_NAMES_A_ROUND = 64,
    /* How far into a list of states to look for a thread without frames. A thread that calls back into Python
     * gets a new state each time, and shares the head of the list with its like. */
    SEARCH_FOR_NATIVE = 2,
    SEARCH_FOR_PYTHON = 32,
};

static void describe_unsupported(Python *python)
{
    const Binary *binary = python->binary;
    char what[64] = "This old version of Python";
    if (module_word_size(binary->module) != 8)
        snprintf(what, sizeof what, "A 32-bit Python");
    else if (binary->version)
        snprintf(what, sizeof what, "This build of Python %u.%u", binary->version >> 8,
                 binary->version & 0xff);
    snprintf(python->problem, sizeof python->problem, "%s is unknown to pmp, so its stacks are native only",
             what);
}

/* A program that uses a library's variable directly gets a copy of it, and then only the copy is in use. */
static uint64_t locate_state(const Python *python, const LoadedModule *program)
{
    uint64_t copy = 0;
    if (program->module && program->module != python->binary->module &&
        module_find_named(program->module, python->binary->state_symbol, &copy, NULL))
        return copy + program->bias;
    return python->binary->state + python->bias;
}

static void locate_runtime(Python *python, const LoadedModule *program)
{
    const Layout *layout = python->heap.layout;
    uint64_t state = locate_state(python, program);
    if (layout->version < PYTHON(3, 7)) {
        python->interpreter_list = python->binary->interpreters + python->bias;
        python->gil = state;
    } else {
        python->interpreter_list = state + layout->runtime.interpreters;
        python->gil = layout->runtime.gil ? state + layout->runtime.gil : 0;
    }
}

static Python *attach_to(void *shared, Memory memory, const LoadedModule *program, const Binary *binary,
                         uint64_t bias)
{
    Python *python = xcalloc(1, sizeof *python);
    python->binary = python->placer.binary = binary;
    module_hold(binary->module);
    python->bias = bias;
    python->watcher = (GilWatcher){.binary = binary, .bias = bias};
    python->heap = (Heap){&binary->layout, memory};
    python->code.names = shared;
    if (binary->supported) {
        locate_runtime(python, program);
        python_begin_tick(python, memory);
        python->knows_handovers = false;
    } else {
        describe_unsupported(python);
    }
    return python;
}

/* As opposed to a file that is only mapped, whose data are not where they would be. */
static bool is_loaded(const Binary *binary, Memory memory, uint64_t bias)
{
    if (!binary->supported || !binary->type_of_types)
        return true;
    const Heap heap = {&binary->layout, memory};
    uint64_t type = object_type(&heap, binary->type_of_types + bias);
    return type && object_type(&heap, type) == type;
}

void *python_attach(void *shared, Memory memory, LoadedModule program, const LoadedModule *modules,
                    size_t count)
{
    Python *chosen = NULL;
    for (size_t i = 0; i < count && !(chosen && chosen->first_interpreter); i++) {
        const Binary *binary = python_names_find_binary(shared, modules[i].module);
        if (!binary || !is_loaded(binary, memory, modules[i].bias))
            continue;
        Python *python = attach_to(shared, memory, &program, binary, modules[i].bias);
        bool is_better = !chosen || python->first_interpreter;
        if (chosen)
            python_detach(is_better ? chosen : python);
        chosen = is_better ? python : chosen;
    }
    return chosen;
}

static void free_thread(PythonThread *thread)
{
    VECTOR_FREE(&thread->predicted);
    steady_root_destroy(thread->root);
    VECTOR_FREE(&thread->validator.seen);
    free(thread->name.text);
}

void python_detach(void *self)
{
    Python *python = self;
    VECTOR_FOR_EACH (thread, &python->threads)
        free_thread(thread);
    VECTOR_FREE(&python->threads);
    map_deinit(&python->thread_indexes);
    map_deinit(&python->tids);
    map_deinit(&python->types);
    free(python->locals);
    code_shapes_clear(&python->shapes);
    claims_deinit(&python->claims);
    lock_names_deinit(&python->lock_names);
    states_deinit(&python->states);
    code_cache_clear(&python->code);
    threading_deinit(&python->threading);
    module_drop(python->binary->module);
    free(python);
}

static void list_interpreters(Python *python, uint64_t first)
{
    const Layout *layout = python->heap.layout;
    python->first_interpreter = first;
    states_list_interpreters(&python->states, &python->heap, first);
    if (layout->interpreter.gil)
        python->gil =
            heap_word(&python->heap, states_main_interpreter(&python->states), layout->interpreter.gil);
    if (!first)
        threading_deinit(&python->threading);
}

/* Turns a reading's total into the number since the last. */
static void count_handovers(Python *python, GilReading *reading)
{
    uint64_t total = reading->handovers;
    reading->handovers = python->knows_handovers && total > python->handovers ? total - python->handovers : 0;
    python->knows_handovers = reading->counts_handovers;
    python->handovers = total;
}

/* One system call. False if the process cannot be read. */
static bool read_runtime(const Python *python, uint64_t *first_interpreter, GilReading *reading)
{
    uint8_t gil[LARGEST_HEAD];
    uint64_t switches = 0;
    const MemoryRange ranges[] = {{python->interpreter_list, sizeof *first_interpreter, first_interpreter},
                                  {python->gil, gil_size(python->heap.layout), gil},
                                  {python->binary->gil_switches + python->bias, sizeof switches, &switches}};
    size_t wanted = !python->gil ? 1 : python->binary->gil_switches ? 3 : 2;
    size_t got = memory_read_ranges(python->heap.memory, ranges, wanted);
    if (got > 1)
        *reading = gil_decode(python->heap.layout, gil);
    else
        *reading = (GilReading){.kind = got < wanted ? GIL_UNREADABLE : GIL_NOT_PYTHON};
    if (got > 2) {
        reading->counts_handovers = true;
        reading->handovers = switches;
    }
    return got;
}

GilReading python_begin_tick(void *self, Memory memory)
{
    Python *python = self;
    GilReading reading = {.kind = GIL_UNREADABLE};
    uint64_t first = 0;
    python->heap.memory = memory;
    python->tick++;
    code_cache_begin_tick(&python->code);
    if (!python->binary->supported || !read_runtime(python, &first, &reading))
        return reading;
    if (first != python->first_interpreter || (first && !python->gil)) {
        list_interpreters(python, first);
        read_runtime(python, &first, &reading);
    }
    if (!first)
        reading = (GilReading){.kind = GIL_NOT_PYTHON};
    count_handovers(python, &reading);
    return reading;
}

static PythonThread *known_thread(const Python *python, pid_t tid)
{
    const uint64_t *index = map_find(&python->thread_indexes, (uint64_t)tid);
    return index ? &python->threads.items[*index] : NULL;
}

PythonThread *process_find_thread(Python *python, pid_t tid)
{
    PythonThread *thread = known_thread(python, tid);
    if (thread)
        return thread;
    *map_insert(&python->thread_indexes, (uint64_t)tid) = python->threads.count;
    VECTOR_PUSH(&python->threads, (PythonThread){.tid = tid});
    return &python->threads.items[python->threads.count - 1];
}

pid_t process_tid_of(const Python *python, uint64_t thread_id)
{
    const uint64_t *tid = map_find(&python->tids, thread_id);
    return tid ? (pid_t)*tid : 0;
}

pid_t process_find_adopter(const Python *python, uint64_t state)
{
    for (size_t i = 0; python->has_adoptions && state && i < python->threads.count; i++)
        if (python->threads.items[i].adopted == state)
            return python->threads.items[i].tid;
    return 0;
}

/* A new thread may have been given the same pthread_t. */
static void drop_thread_id(Python *python, const PythonThread *thread)
{
    if (process_tid_of(python, thread->thread_id) == thread->tid)
        map_remove(&python->tids, thread->thread_id);
}

void process_set_thread_id(Python *python, PythonThread *thread, uint64_t thread_id)
{
    if (thread->thread_id == thread_id)
        return;
    drop_thread_id(python, thread);
    thread->thread_id = thread_id;
    *map_insert(&python->tids, thread_id) = (uint64_t)thread->tid;
}

/* A thread's descriptor is at its thread pointer on x86-64, and just below it on ARM64. */
void python_introduce_thread(void *self, pid_t tid, uint64_t thread_pointer)
{
    PythonThread *thread = process_find_thread(self, tid);
    thread->thread_ids = (Span){thread_pointer + 1 - SMALLEST_PAGE, SMALLEST_PAGE};
    thread->inner_tid = tid;
}

void python_forget_thread(void *self, pid_t tid)
{
    Python *python = self;
    PythonThread *thread = known_thread(python, tid);
    if (!thread)
        return;
    drop_thread_id(python, thread);
    claims_forget_thread(&python->claims, tid);
    free_thread(thread);
    *thread = python->threads.items[--python->threads.count];
    *map_insert(&python->thread_indexes, (uint64_t)thread->tid) = (uint64_t)(thread - python->threads.items);
    map_remove(&python->thread_indexes, (uint64_t)tid);
}

bool process_find_states(Python *python, PythonThread *thread)
{
    if (python->tick < thread->next_scan)
        return false;
    if (python->scanned_at != python->tick) {
        python->scanned_at = python->tick;
        list_interpreters(python, python->first_interpreter);
        states_scan(&python->states, &python->heap);
    }
    if (!thread->thread_ids.size) {
        if (!thread->inner_tid)
            thread->inner_tid = proc_inner_id(thread->tid);
        uint64_t thread_id = states_match_thread_id(&python->states, &python->heap, thread->inner_tid);
        thread->thread_ids = (Span){thread_id, thread_id != 0};
    }
    StateList found = states_find(&python->states, thread->thread_ids);
    bool is_new = found.count && memcmp(&found, &thread->states, sizeof found) != 0;
    if (is_new)
        thread->states = found;
    else if (thread->runs_python)
        thread->next_scan = python->tick + SCAN_BACKOFF_TICKS;
    return is_new;
}

/* The first thread needs a scan, and so does the first sight of one that the kernel cannot place. */
void process_identify(Python *python, PythonThread *thread)
{
    thread->thread_ids = states_ask_thread_ids(thread->tid);
    if (thread->thread_ids.size && python->scanned_at)
        thread->states = states_find(&python->states, thread->thread_ids);
    else if (!thread->inner_tid)
        process_find_states(python, thread);
}

bool process_plan_walk(Python *python, PythonThread *thread, WalkPlan *plan)
{
    const States *states = &python->states;
    if (!states->interpreters.count)
        return false;
    if (!thread->thread_ids.size)
        process_identify(python, thread);
    plan->layout = *python->heap.layout;
    plan->thread_ids = thread->thread_ids;
    plan->states = thread->states;
    plan->adopted = thread->adopted;
    plan->stop_at = 0;
    plan->gil = python->gil;
    plan->wants_locals = python->locals;
    plan->search_depth =
        thread->runs_python || !thread->predicted.count ? SEARCH_FOR_PYTHON : SEARCH_FOR_NATIVE;
    plan->list_count = 0;
    for (size_t i = 0; i < states->interpreters.count; i++) {
        plan->list_count += plan->list_count < MOST_SEARCHED;
        plan->lists[plan->list_count - 1] = states->interpreters.items[i] + plan->layout.interpreter.threads;
    }
    plan->trust = python->code.trust;
    plan->predicted.count = 0;
    VECTOR_FOR_EACH (span, &thread->predicted)
        plan->predicted.spans[plan->predicted.count++] = *span;
    return thread->thread_ids.size || thread->adopted;
}

void process_walk(Python *python, PythonThread *thread, Memory memory, Walk *walk)
{
    WalkPlan plan;
    if (process_plan_walk(python, thread, &plan))
        walk_thread(memory, &plan, walk);
    else
        memset(walk, 0, offsetof(Walk, frames));
}

/* Only another thread can rename an idle one, which is rare. Among many, they take turns to be checked. */
static bool is_name_due(const Python *python, PythonThread *thread)
{
    size_t rounds = 1 + python->threads.count / IDLE_NAMES_A_ROUND;
    return thread->ran_since_named || !thread->name.text ||
           ((size_t)thread->tid + thread->idle_rounds++) % rounds == 0;
}

const char *python_thread_name(void *self, pid_t tid)
{
    Python *python = self;
    PythonThread *thread = known_thread(python, tid);
    if (!thread || !thread->thread_id)
        return NULL;
    uint64_t interpreter = states_main_interpreter(&python->states);
    /* A thread enters itself in `threading`, so one that has not run is as nameless as it was. */
    if (!thread->name.object && thread->ran_since_named)
        thread->name.object = threading_find_thread(&python->threading, &python->heap, interpreter,
                                                    thread->thread_id, python->tick);
    if (thread->name.object && interpreter && is_name_due(python, thread))
        thread_name_update(&thread->name, &python->heap, !thread->ran_since_named);
    thread->ran_since_named = false;
    return thread->name.text;
}
