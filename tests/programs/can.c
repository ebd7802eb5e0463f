/* Tries a feature of the kernel on itself, so that no test need take pmp's word that it is missing.
 *
 *   can sample|sample-kernel|breakpoint|uprobe
 *
 * Exits with 0 if it works, or prints what refused and exits with 77.
 */
#include <errno.h>
#include <linux/bpf.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { UNSUPPORTED = 77 };

extern const char __executable_start[];

static long check(long result, const char *what)
{
    if (result >= 0)
        return result;
    printf("%s: %s\n", what, strerror(errno));
    exit(UNSUPPORTED);
}

static int open_event(struct perf_event_attr event)
{
    event.size = sizeof event;
    return (int)check(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0), "perf_event_open");
}

static void sample(int in_kernel)
{
    int fd =
        open_event((struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                            .config = PERF_COUNT_SW_CPU_CLOCK,
                                            .sample_period = 1000000,
                                            .sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                            .sample_regs_user = 1,
                                            .sample_stack_user = 512,
                                            .exclude_kernel = !in_kernel,
                                            .exclude_hv = 1});
    void *ring = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    check(ring == MAP_FAILED ? -1 : 0, "mapping a perf event");
}

__attribute__((noinline)) static void probed(void)
{
    __asm__ volatile("nop");
}

/* Some hypervisors accept a breakpoint and never fire it. */
static void expect_a_hit(int fd)
{
    uint64_t hits = 0;
    probed();
    if (read(fd, &hits, sizeof hits) != sizeof hits || !hits) {
        puts("a call was not counted");
        exit(UNSUPPORTED);
    }
}

static void breakpoint(void)
{
#ifdef __aarch64__
    enum { LENGTH = 4 };
#else
    enum { LENGTH = sizeof(long) };
#endif
    expect_a_hit(open_event((struct perf_event_attr){.type = PERF_TYPE_BREAKPOINT,
                                                     .bp_type = HW_BREAKPOINT_X,
                                                     .bp_addr = (uintptr_t)probed,
                                                     .bp_len = LENGTH,
                                                     .inherit = 1,
                                                     .inherit_thread = 1,
                                                     .exclude_kernel = 1,
                                                     .exclude_hv = 1}));
}

static void uprobe(void)
{
    unsigned type = 0;
    FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
    check(file && fscanf(file, "%u", &type) == 1 ? 0 : -1, "the uprobe event source");
    int fd = open_event((struct perf_event_attr){
        .type = type,
        .uprobe_path = (uintptr_t) "/proc/self/exe",
        .probe_offset = (uintptr_t)probed - (uintptr_t)__executable_start,
    });
    /* return 1, which lets the event count */
    const struct bpf_insn code[] = {{.code = BPF_ALU64 | BPF_MOV, .imm = 1}, {.code = BPF_JMP | BPF_EXIT}};
    static union bpf_attr load;
    load.prog_type = BPF_PROG_TYPE_KPROBE;
    load.insn_cnt = sizeof code / sizeof *code;
    load.insns = (uintptr_t)code;
    load.license = (uintptr_t) "";
    long program = check(syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof load), "loading a BPF program");
    check(ioctl(fd, PERF_EVENT_IOC_SET_BPF, program), "attaching a BPF program");
    expect_a_hit(fd);
}

int main(int argc, char **argv)
{
    const char *feature = argc == 2 ? argv[1] : "";
    if (!strcmp(feature, "sample"))
        sample(0);
    else if (!strcmp(feature, "sample-kernel"))
        sample(1);
    else if (!strcmp(feature, "breakpoint"))
        breakpoint();
    else if (!strcmp(feature, "uprobe"))
        uprobe();
    else
        return 2;
    return 0;
}
