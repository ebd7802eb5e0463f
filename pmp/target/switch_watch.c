#include "target/switch_watch.h"

#include <sys/mman.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/clock.h"
#include "target/perf_event.h"

enum { WORD = 8, LARGEST_SAMPLE = 512 };

bool switch_watch_start(SwitchWatch *watch, pid_t tid, bool with_registers, bool asleep)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = with_registers ? PERF_COUNT_SW_CONTEXT_SWITCHES : PERF_COUNT_SW_DUMMY,
        .sample_period = with_registers,
        .sample_type = PERF_SAMPLE_REGS_USER,
        .sample_regs_user = arch_perf_register_mask(),
        .exclude_kernel = !with_registers,
        .context_switch = 1,
        .task = 1,           /* forks, and the thread's exit */
        .comm = 1,           /* exec */
        .write_backward = 1, /* so that the newest record is at the head */
        .watermark = 1,      /* nobody waits, and each wake-up costs the thread an interrupt */
        .wakeup_watermark = UINT32_MAX,
    };
    int fd = perf_event_open(&attributes, tid, PERF_ANY_CPU);
    if (fd < 0)
        return false;
    /* The kernel overwrites a ring that is mapped read-only, so this one never fills. */
    void *memory = mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    *watch = (SwitchWatch){
        .control = memory == MAP_FAILED ? NULL : memory, .marked_at = clock_now(), .was_off_cpu = asleep};
    return watch->control;
}

void switch_watch_stop(SwitchWatch *watch)
{
    if (watch->control)
        munmap((void *)watch->control, 2 * (size_t)getpagesize());
    *watch = (SwitchWatch){0};
}

static uint64_t head_of(const SwitchWatch *watch)
{
    return __atomic_load_n(&watch->control->data_head, __ATOMIC_ACQUIRE);
}

/* From the mark on, word by word, since a record may wrap. */
static void read_words(const SwitchWatch *watch, size_t offset, void *into, size_t size)
{
    size_t page = (size_t)getpagesize();
    const uint8_t *ring = (const uint8_t *)watch->control + page;
    for (size_t done = 0; done < size; done += WORD)
        memcpy((uint8_t *)into + done, ring + (watch->mark + offset + done) % page, WORD);
}

/* The kernel takes the event away during a setuid exec, and writes an exit as its last record. */
void switch_watch_mark(SwitchWatch *watch)
{
    uint64_t head = watch->control ? head_of(watch) : 0;
    if (head == watch->mark)
        return;
    watch->mark = head;
    struct perf_event_header newest;
    read_words(watch, 0, &newest, sizeof newest);
    watch->marked_at = newest.type == PERF_RECORD_EXIT ? INT64_MAX : clock_now();
    watch->was_off_cpu = newest.type == PERF_RECORD_SWITCH && (newest.misc & PERF_RECORD_MISC_SWITCH_OUT);
}

bool switch_watch_is_quiet(const SwitchWatch *watch)
{
    return watch->was_off_cpu && watch->control && head_of(watch) == watch->mark;
}

bool switch_watch_is_silent_since(const SwitchWatch *watch, int64_t time)
{
    return watch->control && watch->marked_at < time && head_of(watch) == watch->mark;
}

bool switch_watch_is_off_cpu(const SwitchWatch *watch)
{
    SwitchWatch present = *watch;
    switch_watch_mark(&present);
    return present.was_off_cpu;
}

/* The sample is written just before the record of the switch. */
bool switch_watch_registers(const SwitchWatch *watch, Registers *registers)
{
    if (!watch->mark || !switch_watch_is_quiet(watch))
        return false;
    struct perf_event_header header;
    read_words(watch, sizeof header, &header, sizeof header);
    uint8_t bytes[LARGEST_SAMPLE];
    if (header.type != PERF_RECORD_SAMPLE || header.size <= sizeof header || header.size > sizeof bytes)
        return false;
    read_words(watch, 2 * sizeof header, bytes, header.size - sizeof header);
    Cursor words = cursor_over(bytes, header.size - sizeof header);
    uint64_t abi = cursor_unsigned(&words, WORD);
    arch_registers_from_perf(&words, abi == PERF_SAMPLE_REGS_ABI_32 ? sizeof(uint32_t) : WORD, registers);
    return abi != PERF_SAMPLE_REGS_ABI_NONE && !words.overrun && switch_watch_is_quiet(watch);
}
