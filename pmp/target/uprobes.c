#include "target/uprobes.h"

#include <errno.h>
#include <linux/bpf.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "target/perf_event.h"
#include "target/proc.h"

enum {
    /* Closing a perf event takes the kernel 0.1 s, one at a time. A batch, from Linux 6.6, closes as one. */
    MOST_SINGLE_PROBES = 4,
    /* Newer than some systems' headers. */
    ATTACH_UPROBE_BATCH = 48,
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

/* tallies[index] += 1, where the index is `tally`, or with -1 the cookie of the probe that was hit. */
static int load_program(const Uprobes *uprobes, int tally)
{
    const struct bpf_insn from_cookie = INSTRUCTION(BPF_JMP | BPF_CALL, 0, 0, 0, HELPER_ATTACH_COOKIE);
    const struct bpf_insn from_number = INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, tally);
    const struct bpf_insn code[] = {
        tally < 0 ? from_cookie : from_number,
        INSTRUCTION(BPF_ALU64 | BPF_AND, BPF_REG_0, 0, 0, UPROBE_TALLIES - 1),
        INSTRUCTION(BPF_ALU64 | BPF_LSH, BPF_REG_0, 0, 0, 3),
        INSTRUCTION(BPF_LD | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_VALUE, 0, uprobes->tallies),
        INSTRUCTION(0, 0, 0, 0, 0), /* the second half of that load */
        INSTRUCTION(BPF_ALU64 | BPF_ADD | BPF_X, BPF_REG_1, BPF_REG_0, 0, 0),
        INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 1),
        INSTRUCTION(BPF_STX | BPF_XADD | BPF_DW, BPF_REG_1, BPF_REG_0, 0, 0),
        INSTRUCTION(BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0),
        INSTRUCTION(BPF_JMP | BPF_EXIT, 0, 0, 0, 0),
    };
    union bpf_attr program;
    memset(&program, 0, sizeof program);
    program.prog_type = BPF_PROG_TYPE_KPROBE;
    program.insn_cnt = COUNT_OF(code);
    program.insns = (uintptr_t)code;
    program.license = (uintptr_t) "";
    program.expected_attach_type = tally < 0 ? ATTACH_UPROBE_BATCH : 0;
    return bpf(BPF_PROG_LOAD, &program, sizeof program);
}

static int attach_single(Uprobes *uprobes, pid_t tid, const char *path, uint64_t offset, int tally)
{
    struct perf_event_attr event = {
        .type = (uint32_t)uprobes->event_type, .uprobe_path = (uintptr_t)path, .probe_offset = offset};
    int program = load_program(uprobes, tally);
    int probe = program < 0 ? -1 : perf_event_open(&event, tid, PERF_ANY_CPU);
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
    return bpf(BPF_LINK_CREATE, &link, sizeof link);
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
    char *type = proc_read(NULL, "/sys/bus/event_source/devices/uprobe/type");
    uprobes->event_type = type ? (int)strtol(type, NULL, 10) : -1;
    free(type);
    if (uprobes->event_type < 0 || !events_are_allowed(uprobes))
        return false;
    union bpf_attr map;
    memset(&map, 0, sizeof map);
    map.map_type = BPF_MAP_TYPE_ARRAY;
    map.key_size = sizeof(uint32_t);
    map.value_size = UPROBE_TALLIES * sizeof(uint64_t);
    map.max_entries = 1;
    uprobes->tallies = bpf(BPF_MAP_CREATE, &map, sizeof map);
    int trial = uprobes->tallies < 0 ? -1 : load_program(uprobes, 0);
    if (trial < 0) {
        uprobes_deinit(uprobes);
        return false;
    }
    close(trial);
    uprobes->batch_program = load_program(uprobes, -1);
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
        int probe =
            attach_single(uprobes, sites->tid, sites->path, sites->offsets[i], (int)sites->tallies[i]);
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
