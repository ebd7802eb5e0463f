#include "count/uprobes.h"

#include <errno.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "target/proc.h"

enum {
    /* Newer than some systems' headers. */
    COMMAND_LINK_CREATE = 28,
    ATTACH_UPROBE_BATCH = 48,
    HELPER_IDS_IN_NAMESPACE = 120,
    PSEUDO_MAP_VALUE = 2,
    HELPER_ATTACH_COOKIE = 174,
};

/* The link_create part of union bpf_attr, for a batch. */
typedef struct {
    uint32_t program, target, attach_type, flags;
    uint64_t path, offsets, reference_counters, cookies;
    uint32_t count, batch_flags, pid, padding;
} BatchLink;

#define INSTRUCTION(operation, to, from, offset, number)                                                     \
    {                                                                                                        \
        .code = (operation), .dst_reg = (to), .src_reg = (from), .off = (offset), .imm = (number)            \
    }

static int bpf(int command, void *attributes, size_t size)
{
    return (int)syscall(SYS_bpf, command, attributes, size);
}

#define LOAD_WIDE(to, kind, number)                                                                          \
    INSTRUCTION(BPF_LD | BPF_DW, to, kind, 0, (int32_t)(number)),                                            \
        INSTRUCTION(0, 0, 0, 0, (int32_t)((uint64_t)(number) >> 32))

/* tallies[r0]++; return 0 */
#define COUNT_AND_RETURN(map)                                                                                \
    INSTRUCTION(BPF_ALU64 | BPF_AND, BPF_REG_0, 0, 0, UPROBE_TALLIES - 1),                                   \
        INSTRUCTION(BPF_ALU64 | BPF_LSH, BPF_REG_0, 0, 0, 3),                                                \
        LOAD_WIDE(BPF_REG_1, PSEUDO_MAP_VALUE, (uint32_t)(map)),                                             \
        INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_X, BPF_REG_1, BPF_REG_0, 0, 0),                                \
        INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 1),                                                \
        INSTRUCTION(BPF_STX | BPF_XADD | BPF_DW, BPF_REG_1, BPF_REG_0, 0, 0), RETURN_ZERO

#define RETURN_ZERO                                                                                          \
    INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0), INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

static int load_program(const struct bpf_insn *code, size_t length, uint32_t attach_type)
{
    union bpf_attr program;
    memset(&program, 0, sizeof program);
    program.prog_type = BPF_PROG_TYPE_KPROBE;
    program.insn_cnt = (uint32_t)length;
    program.insns = (uintptr_t)code;
    program.license = (uintptr_t) "";
    program.expected_attach_type = attach_type;
    return bpf(BPF_PROG_LOAD, &program, sizeof program);
}

static int load_batch_program(const Uprobes *uprobes)
{
    const struct bpf_insn code[] = {
        INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_ATTACH_COOKIE),
        COUNT_AND_RETURN(uprobes->tallies),
    };
    return load_program(code, COUNT_OF(code), ATTACH_UPROBE_BATCH);
}

/* A single probe also fires in a vfork child, which has probes of its own, so it checks whose call it is. */
static int load_single_program(const Uprobes *uprobes, pid_t pid, pid_t tid, int tally)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/ns/pid", tid);
    struct stat namespace;
    if (stat(path, &namespace))
        return -1;
    const struct bpf_insn code[] = {
        LOAD_WIDE(BPF_REG_1, 0, namespace.st_dev),
        LOAD_WIDE(BPF_REG_2, 0, namespace.st_ino),
        INSTRUCTION(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_3, BPF_REG_10, 0, 0),
        INSTRUCTION(BPF_ALU64 | BPF_ADD, BPF_REG_3, 0, 0, -8),
        INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_4, 0, 0, 8),
        INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_IDS_IN_NAMESPACE),
        INSTRUCTION(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_0, BPF_REG_10, -4, 0),
        INSTRUCTION(BPF_JMP | BPF_JEQ, BPF_REG_0, 0, 2, proc_inner_id(pid)),
        RETURN_ZERO,
        INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, tally),
        COUNT_AND_RETURN(uprobes->tallies),
    };
    return load_program(code, COUNT_OF(code), 0);
}

static int attach_single(Uprobes *uprobes, const UprobeSites *sites, size_t index)
{
    struct perf_event_attr event = {.type = (uint32_t)uprobes->event_type,
                                    .uprobe_path = (uintptr_t)sites->path,
                                    .probe_offset = sites->offsets[index]};
    int program = load_single_program(uprobes, sites->pid, sites->tid, (int)sites->tallies[index]);
    int probe = program < 0 ? -1 : perf_event_open(&event, sites->tid, PERF_ANY_CPU);
    if (probe >= 0 && ioctl(probe, PERF_EVENT_IOC_SET_BPF, program)) {
        close(probe);
        probe = -1;
    }
    if (program >= 0)
        close(program);
    uprobes->single_probes += probe >= 0;
    return probe;
}

static int attach_batch(const Uprobes *uprobes, const UprobeSites *sites, size_t first, size_t count)
{
    BatchLink link = {
        .program = (uint32_t)uprobes->batch_program,
        .attach_type = ATTACH_UPROBE_BATCH,
        .path = (uintptr_t)sites->path,
        .offsets = (uintptr_t)(sites->offsets + first),
        .cookies = (uintptr_t)(sites->tallies + first),
        .count = (uint32_t)count,
        .pid = (uint32_t)sites->tid,
    };
    return bpf(COMMAND_LINK_CREATE, &link, sizeof link);
}

/* Linux 6.6 to 6.9 count only the one thread in a batch. The fix also changed this error from ESRCH. */
static bool batches_count_all_threads(const Uprobes *uprobes)
{
    uint64_t zero = 0;
    UprobeSites nowhere = {.tid = -1, .path = "/proc/self/exe", .offsets = &zero, .tallies = &zero};
    bool rejects_negative_id = attach_batch(uprobes, &nowhere, 0, 1) < 0 && errno == EINVAL;
    nowhere = (UprobeSites){.path = "/", .offsets = &zero, .tallies = &zero};
    return rejects_negative_id && attach_batch(uprobes, &nowhere, 0, 1) < 0 && errno == EBADF;
}

/* Without the privilege, the answer comes before the file is looked for. */
static bool events_are_allowed(const Uprobes *uprobes)
{
    struct perf_event_attr event = {.type = (uint32_t)uprobes->event_type,
                                    .uprobe_path = (uintptr_t) "/proc/self/none"};
    return perf_event_open(&event, PERF_OWN_THREAD, PERF_ANY_CPU) < 0 && errno == ENOENT;
}

bool uprobes_init(Uprobes *uprobes)
{
    *uprobes = (Uprobes){.tallies = -1, .batch_program = -1};
    uprobes->event_type = proc_setting("/sys/bus/event_source/devices/uprobe/type", -1);
    if (uprobes->event_type < 0 || !events_are_allowed(uprobes))
        return false;
    /* Before Linux 5.11, BPF's memory counts as locked, even for root. */
    getrlimit(RLIMIT_MEMLOCK, &uprobes->locked_memory);
    uprobes->raised_limit = !setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    union bpf_attr map;
    memset(&map, 0, sizeof map);
    map.map_type = BPF_MAP_TYPE_ARRAY;
    map.key_size = sizeof(uint32_t);
    map.value_size = UPROBE_TALLIES * sizeof(uint64_t);
    map.max_entries = 1;
    uprobes->tallies = bpf(BPF_MAP_CREATE, &map, sizeof map);
    int trial = uprobes->tallies < 0 ? -1 : load_single_program(uprobes, getpid(), getpid(), 0);
    if (trial < 0) {
        uprobes_deinit(uprobes);
        return false;
    }
    close(trial);
    uprobes->batch_program = load_batch_program(uprobes);
    if (uprobes->batch_program >= 0 && !batches_count_all_threads(uprobes)) {
        close(uprobes->batch_program);
        uprobes->batch_program = -1;
    }
    return true;
}

void uprobes_deinit(Uprobes *uprobes)
{
    if (uprobes->tallies >= 0)
        close(uprobes->tallies);
    if (uprobes->batch_program >= 0)
        close(uprobes->batch_program);
    if (uprobes->raised_limit)
        setrlimit(RLIMIT_MEMLOCK, &uprobes->locked_memory);
    uprobes->raised_limit = false;
    uprobes->tallies = uprobes->batch_program = -1;
}

/* One instruction that the kernel cannot probe fails a whole batch, so a failed one is halved. */
static void attach_in_batches(const Uprobes *uprobes, const UprobeSites *sites, bool *refused,
                              DescriptorList *probes)
{
    for (size_t first = 0, count = sites->count; first < sites->count;) {
        int link = attach_batch(uprobes, sites, first, count);
        if (link < 0 && count > 1 && errno != ESRCH && errno != ENOENT) {
            count /= 2;
            continue;
        }
        if (link >= 0)
            VECTOR_PUSH(probes, link);
        for (; count; count--)
            refused[first++] = link < 0;
        count = sites->count - first;
    }
}

void uprobes_attach(Uprobes *uprobes, const UprobeSites *sites, bool *refused, DescriptorList *probes)
{
    if (uprobes->batch_program >= 0 && uprobes->single_probes + sites->count > MOST_SINGLE_PROBES) {
        attach_in_batches(uprobes, sites, refused, probes);
        return;
    }
    for (size_t i = 0; i < sites->count; i++) {
        int probe = attach_single(uprobes, sites, i);
        refused[i] = probe < 0;
        if (probe >= 0)
            VECTOR_PUSH(probes, probe);
    }
}

void uprobes_read(const Uprobes *uprobes, uint64_t tallies[UPROBE_TALLIES])
{
    uint32_t only_key = 0;
    union bpf_attr element;
    memset(&element, 0, sizeof element);
    element.map_fd = (uint32_t)uprobes->tallies;
    element.key = (uintptr_t)&only_key;
    element.value = (uintptr_t)tallies;
    bpf(BPF_MAP_LOOKUP_ELEM, &element, sizeof element);
}
