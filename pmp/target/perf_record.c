#include "target/perf_record.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/clock.h"

enum { WORD = 8, IDENTITY_SIZE = 16 /* pid, tid and time */ };

struct perf_event_attr perf_clock_attributes(int64_t period, uint32_t stack_size, KernelSight sight)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = (uint64_t)period,
        .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user = arch_perf_register_mask(),
        .sample_stack_user = stack_size,
        .sample_id_all = 1,
        .exclude_kernel = sight == KERNEL_HIDDEN,
        .exclude_callchain_kernel = sight != KERNEL_TRACED,
        .exclude_callchain_user = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

bool perf_clock_may_open(KernelSight sight, pid_t tid, int cpu)
{
    struct perf_event_attr attributes = perf_clock_attributes(SECOND, WORD, sight);
    attributes.disabled = 1;
    int fd = perf_event_open(&attributes, tid, cpu);
    return fd >= 0 && !close(fd);
}

/* A seccomp filter may answer a call by killing the caller, as systemd's does by default. */
static bool trying_is_fatal(void)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return false;
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_DUMPABLE, 0);
        _exit(!perf_clock_may_open(KERNEL_HIDDEN, PERF_OWN_THREAD, PERF_ANY_CPU));
    }
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status);
}

bool perf_clock_check(KernelSight *sight, Error *error)
{
    if (trying_is_fatal())
        return perf_event_explain(EPERM, "sample without pausing", error);
    if (perf_clock_may_open(*sight, PERF_OWN_THREAD, PERF_ANY_CPU))
        return true;
    *sight = KERNEL_HIDDEN;
    return perf_clock_may_open(*sight, PERF_OWN_THREAD, PERF_ANY_CPU) ||
           perf_event_explain(errno, "sample without pausing", error);
}

static pid_t take_id(Cursor *cursor)
{
    return (pid_t)cursor_signed(cursor, sizeof(pid_t));
}

static void take_identity(Cursor *cursor, PerfRecord *record)
{
    record->pid = take_id(cursor);
    record->tid = take_id(cursor);
    record->time = cursor_signed(cursor, WORD);
}

static const char *take_text(Cursor *cursor)
{
    size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;
    return (const char *)cursor_take(cursor, length + 1);
}

static void take_user_side(Cursor *body, PerfSample *sample)
{
    uint64_t abi = cursor_unsigned(body, WORD);
    sample->has_user_side = abi != PERF_SAMPLE_REGS_ABI_NONE;
    if (!sample->has_user_side)
        return;
    Registers *registers = &sample->capture.registers;
    arch_registers_from_perf(body, abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(uint32_t) : WORD, registers);
    uint64_t room = cursor_unsigned(body, WORD);
    const uint8_t *bytes = cursor_take(body, room);
    uint64_t filled = room ? cursor_unsigned(body, WORD) : 0;
    sample->capture.windows[0] = (StackWindow){registers_sp(registers), bytes, filled < room ? filled : room};
}

static void take_sample(Cursor *body, unsigned misc, bool has_count, PerfRecord *record)
{
    take_identity(body, record);
    PerfSample *sample = &record->sample;
    *sample = (PerfSample){.time = record->time,
                           .in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
                           .count = has_count ? cursor_unsigned(body, WORD) : 0,
                           .capture = {.tid = record->tid, .memory = memory_of_thread(record->tid)}};
    uint64_t depth = cursor_unsigned(body, WORD);
    size_t size = depth <= body->left ? depth * WORD : SIZE_MAX;
    sample->callchain = cursor_over(cursor_take(body, size), size);
    take_user_side(body, sample);
}

static bool take_mapping(Cursor *body, Mapping *mapping)
{
    enum { PROTECTION_AND_FLAGS = 8 };
    *mapping = (Mapping){.start = cursor_unsigned(body, WORD)};
    mapping->end = mapping->start + cursor_unsigned(body, WORD);
    mapping->file_offset = cursor_unsigned(body, WORD);
    unsigned major = (unsigned)cursor_unsigned(body, 4), minor = (unsigned)cursor_unsigned(body, 4);
    mapping->device = makedev(major, minor);
    mapping->inode = cursor_unsigned(body, WORD);
    mapping->generation = cursor_unsigned(body, WORD);
    cursor_take(body, PROTECTION_AND_FLAGS);
    mapping->path = take_text(body);
    if (!mapping->inode)
        mapping->file_offset = 0; /* the kernel puts the address there */
    return mapping->start < mapping->end;
}

/* The identity at the end is of the thread that acted. The body names the one that the record is about. */
static PerfRecordKind take_news(Cursor *body, const struct perf_event_header *header, PerfRecord *record)
{
    switch (header->type) {
    case PERF_RECORD_SWITCH:
        return header->misc & PERF_RECORD_MISC_SWITCH_OUT ? RECORD_SWITCH_OUT : RECORD_SWITCH_IN;
    case PERF_RECORD_MMAP2:
        cursor_take(body, 2 * sizeof(pid_t));
        return take_mapping(body, &record->mapping) ? RECORD_MAPPING : RECORD_OTHER;
    case PERF_RECORD_COMM:
        record->pid = take_id(body);
        record->tid = take_id(body);
        record->name = take_text(body);
        return header->misc & PERF_RECORD_MISC_COMM_EXEC ? RECORD_EXEC : RECORD_NAME;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = take_id(body);
        record->parent.pid = take_id(body);
        record->tid = take_id(body);
        record->parent.tid = take_id(body);
        return header->type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT;
    case PERF_RECORD_LOST:
        cursor_take(body, WORD);
        record->lost = cursor_unsigned(body, WORD);
        return RECORD_LOST;
    case PERF_RECORD_THROTTLE:
        return RECORD_THROTTLE;
    default:
        return RECORD_OTHER;
    }
}

void perf_record_parse(Cursor bytes, bool has_count, PerfRecord *record)
{
    struct perf_event_header header = {.type = (uint32_t)cursor_unsigned(&bytes, sizeof header.type)};
    header.misc = (uint16_t)cursor_unsigned(&bytes, sizeof header.misc);
    cursor_take(&bytes, sizeof header.size);
    record->kind = RECORD_OTHER;
    record->time = 0;
    if (header.type == PERF_RECORD_SAMPLE) {
        record->kind = RECORD_SAMPLE;
        take_sample(&bytes, header.misc, has_count, record);
    } else if (bytes.left >= IDENTITY_SIZE) {
        bytes.left -= IDENTITY_SIZE;
        Cursor identity = cursor_over(bytes.next + bytes.left, IDENTITY_SIZE);
        take_identity(&identity, record);
        record->kind = take_news(&bytes, &header, record);
    }
    if (bytes.overrun)
        record->kind = RECORD_OTHER;
}

bool perf_callchain_next(Cursor *callchain, uint64_t *address)
{
    while (callchain->left >= WORD) {
        *address = cursor_unsigned(callchain, WORD);
        if (*address < PERF_CONTEXT_MAX)
            return true;
    }
    return false;
}
