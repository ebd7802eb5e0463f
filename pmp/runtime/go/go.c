#include "runtime/go/go.h"

#include <inttypes.h>
#include <stdio.h>

#include "arch/frames.h"
#include "base/alloc.h"
#include "base/text.h"
#include "runtime/go/layout.h"
#include "symbols/go_table.h"
#include "symbols/symbol_table.h"

enum { SCAN_BIT = 0x1000, LARGEST_COPY = 32 << 10, LARGEST_STACK = 1 << 30, OLDEST_MINOR_VERSION = 19 };

typedef enum { GO_UNKNOWN, GO_DEAD, GO_RUNNABLE, GO_RUNNING, GO_IN_CALL, GO_WAITING } Status;

typedef struct {
    LoadedModule program;
    AddressSpace *space;
    Unwinder *unwinder;
    RangeTable functions;
    GoLayout layout;
    uint8_t statuses[MOST_STATUSES];       /* each a Status */
    uint8_t wait_kinds[MOST_WAIT_REASONS]; /* each an ObjectKind */
    uint8_t stack[LARGEST_COPY];
    NativeStack native;
} Go;

/* A stack that is being moved is neither here nor there, and is read again. */
static Status status_named(const char *name)
{
    static const struct {
        const char *name;
        Status status;
    } known[] = {{"idle", GO_DEAD},         {"dead", GO_DEAD},          {"waiting for cgo callback", GO_DEAD},
                 {"runnable", GO_RUNNABLE}, {"preempted", GO_RUNNABLE}, {"running", GO_RUNNING},
                 {"syscall", GO_IN_CALL},   {"waiting", GO_WAITING},    {"leaked", GO_WAITING}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (!strcmp(name, known[i].name))
            return known[i].status;
    return GO_UNKNOWN;
}

static ObjectKind kind_of_reason(const char *reason)
{
    return !strcmp(reason, "sleep")      ? OBJECT_TIME
           : !strcmp(reason, "IO wait")  ? OBJECT_SOCKET
           : strstr(reason, "Mutex")     ? OBJECT_LOCK
           : strstr(reason, "WaitGroup") ? OBJECT_THREAD
                                         : OBJECT_CONDITION;
}

static void go_detach(void *self)
{
    Go *go = self;
    module_drop(go->program.module);
    VECTOR_FREE(&go->functions);
    free(go);
}

static bool is_too_old(const char *version)
{
    return !text_starts_with(version, "go1.")
               ? !strcmp(version, "Go")
               : strtol(version + strlen("go1."), NULL, 10) < OLDEST_MINOR_VERSION;
}

static void *go_attach(const TaskHost *host, Memory memory, Error *refusal)
{
    LoadedModule program;
    if (!space_find_modules(host->space, "", &program, 1) ||
        !go_table_is_go_program(module_file(program.module)))
        return NULL;
    Go *go = xcalloc(1, sizeof *go);
    go->program = program;
    go->space = host->space;
    go->unwinder = host->unwinder;
    module_hold(program.module);
    go_table_read(module_file(program.module), &go->functions);
    range_table_sort(&go->functions);
    GoWords version;
    go_read_version(module_file(program.module), version);
    if (is_too_old(version) || module_word_size(program.module) != 8 ||
        !go_layout_read(&go->layout, program, &go->functions, memory)) {
        error_set(refusal,
                  "pmp cannot read the goroutines of this %s program; it needs 64 bits and Go 1.%d or later",
                  version, OLDEST_MINOR_VERSION);
        go_detach(go);
        return NULL;
    }
    for (size_t i = 0; i < MOST_STATUSES; i++)
        go->statuses[i] = (uint8_t)status_named(go->layout.statuses[i]);
    for (size_t i = 0; i < MOST_WAIT_REASONS; i++)
        go->wait_kinds[i] = (uint8_t)kind_of_reason(go->layout.wait_reasons[i]);
    return go;
}

/* The slice only grows, and its goroutines are reused but never freed. */
static bool go_list(void *self, TaskMemory memory, size_t most, Addresses *tasks)
{
    const Go *go = self;
    struct {
        uint64_t items, count;
    } slice = {0};
    memory_read(memory.direct, go->layout.all_goroutines, &slice, sizeof slice);
    size_t count = slice.count < most ? slice.count : most;
    VECTOR_RESERVE(tasks, count + 1);
    tasks->count = memory_read_some(memory.direct, slice.items, tasks->items, count * sizeof(uint64_t)) /
                   sizeof(uint64_t);
    return slice.count <= most;
}

static uint64_t field(const uint8_t *goroutine, uint32_t offset)
{
    uint64_t value = 0;
    memcpy(&value, goroutine + offset, sizeof value);
    return value;
}

static const char *function_at(const Go *go, uint64_t file_address)
{
    const Range *function = range_table_find(&go->functions, file_address);
    return function ? symbol_range_name(function) : "";
}

/* As isSystemGoroutine in Go's runtime has it. Finalizers and cleanups are the user's while they run. */
static bool is_internal(const char *start, const char *wait)
{
    if (!text_starts_with(start, "runtime.") || !strcmp(start, "runtime.main") ||
        !strcmp(start, "runtime.corostart"))
        return false;
    bool runs_user_code = !strcmp(start, "runtime.runfinq") || !strcmp(start, "runtime.runFinalizers") ||
                          !strcmp(start, "runtime.runCleanups");
    return !runs_user_code || (wait && (!strcmp(wait, "finalizer wait") || !strcmp(wait, "cleanup wait")));
}

static bool unwind(Go *go, Memory memory, const uint8_t *goroutine, bool in_call, Trace *trace)
{
    const GoLayout *layout = &go->layout;
    uint64_t low = field(goroutine, layout->fields.stack), high = field(goroutine, layout->fields.stack + 8);
    uint64_t sp = field(goroutine, in_call ? layout->fields.call_sp : layout->fields.sp);
    if (sp < low || sp >= high || high - low > LARGEST_STACK)
        return false;
    size_t size =
        memory_read_some(memory, sp, go->stack, high - sp < LARGEST_COPY ? high - sp : LARGEST_COPY);
    Capture capture = {.memory = memory, .windows = {{sp, go->stack, size}}, .asleep = true};
    Registers *registers = &capture.registers;
    *registers = (Registers){.pc = field(goroutine, in_call ? layout->fields.call_pc : layout->fields.pc),
                             .word_size = 8};
    registers_set(registers, arch_sp_register(8), sp);
    if (!in_call)
        registers_set(registers, arch_fp_register(8), field(goroutine, layout->fields.frame_pointer));
    if (!in_call && arch_link_call_size())
        registers_set(registers, arch_link_register(), field(goroutine, layout->fields.link));
    NativeStack *native = &go->native;
    unwinder_walk(go->unwinder, go->space, &capture, native);
    native->frames[0].is_return = registers->pc != field(goroutine, layout->fields.start_pc);
    for (size_t i = 0; i < native->count; i++) {
        const NativeFrame *frame = &native->frames[i];
        if (frame->module != go->program.module)
            return false;
        VECTOR_PUSH(trace, (TraceFrame){.kind = TRACE_NATIVE,
                                        .module = frame->module,
                                        .address = frame->address,
                                        .is_return = frame->is_return});
    }
    if (native->end != UNWIND_AT_ROOT)
        VECTOR_PUSH(trace, (TraceFrame){.kind = TRACE_TRUNCATED});
    return native->count;
}

static void go_read(void *self, Memory memory, uint64_t address, TaskReading *task, Trace *trace)
{
    Go *go = self;
    const GoLayout *layout = &go->layout;
    uint8_t goroutine[LARGEST_GOROUTINE];
    if (!memory_read(memory, address, goroutine, layout->size))
        return;
    uint32_t code = (uint32_t)field(goroutine, layout->fields.status) & ~(uint32_t)SCAN_BIT;
    Status status = code < MOST_STATUSES ? go->statuses[code] : GO_UNKNOWN;
    if (status == GO_DEAD)
        return;
    uint64_t id = field(goroutine, layout->fields.id);
    uint8_t reason = goroutine[layout->fields.wait_reason] % MOST_WAIT_REASONS;
    snprintf(task->name, sizeof task->name, "goroutine %" PRIu64, id);
    task->number = id <= INT32_MAX ? (int32_t)id : 0;
    task->root = field(goroutine, layout->fields.top_sp);
    if (status == GO_WAITING) {
        task->wait = layout->wait_reasons[reason];
        task->object_kind = go->wait_kinds[reason];
    } else if (status == GO_IN_CALL) {
        task->wait = "syscall";
    }
    task->is_internal = is_internal(
        function_at(go, field(goroutine, layout->fields.start_pc) - go->program.bias), task->wait);
    task->state = status == GO_RUNNING ? TASK_RUNNING : status == GO_RUNNABLE ? TASK_READY : TASK_PARKED;
    if (status == GO_UNKNOWN || (status != GO_RUNNING && !task->is_internal &&
                                 !unwind(go, memory, goroutine, status == GO_IN_CALL, trace)))
        task->state = TASK_TORN;
}

static size_t go_count_own_frames(const void *self, const Trace *trace,
                                  const FramePlace *places __attribute__((unused)))
{
    const Go *go = self;
    const TraceFrame *root = &trace->items[trace->count - 1];
    bool is_goroutine = root->kind == TRACE_NATIVE && root->module == go->program.module &&
                        text_starts_with(function_at(go, root->address), "runtime.goexit");
    return is_goroutine ? trace->count : 0;
}

const TaskOps go_tasks = {
    .noun = "goroutines",
    .attach = go_attach,
    .detach = go_detach,
    .lists_quickly = true,
    .list = go_list,
    .read = go_read,
    .count_own_frames = go_count_own_frames,
};
