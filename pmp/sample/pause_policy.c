#include "sample/pause_policy.h"

#include <limits.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sample/runtimes.h"
#include "symbols/elf_symbols.h"

/* How long a process is watched before its threads may be paused in the kernel. Where the kernel is hidden,
 * a transfer shows only if it sleeps, which takes longer to see. */
#define PROBATION SECOND
#define BLIND_PROBATION (2 * SECOND)

/* A thread seen asleep in a transfer would have been cut. Large writes that did not sleep may be to a file,
 * which no stop cuts. */
#define WARY_AFTER_SLEEP (60 * SECOND)
#define WARY_AFTER_LARGE_WRITE (2 * SECOND)

#define FIRST_BACK_OFF (100 * MILLISECOND)
#define LONGEST_BACK_OFF (3600 * SECOND)

enum {
    LARGE_WRITE = 64 << 10,  /* what a pipe holds */
    NANOSECONDS_A_BYTE = 20, /* of the slowest generator of random bytes */
    FEWEST_TO_JUDGE_BY = 20, /* samples */
    POOR_ONE_IN = 10,
    TICKS_OF_A_TRANSFER = 3,
};

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static bool is_auto(const WatchedThread *thread)
{
    return thread->process->context->options->stop == STOP_AUTO;
}

bool leak_checker_is_used_by(const ElfFile *file)
{
    ElfSymbols symbols = elf_symbols_dynamic(file);
    for (size_t i = 0; i < symbols.count; i++) {
        const char *name = elf_symbols_get(&symbols, i).name;
        if (!strcmp(name, "__asan_init") || !strcmp(name, "__lsan_init"))
            return true;
    }
    return false;
}

/* It is a library of its own, or linked into the program, which then exports it. */
static bool find_leak_checker(AddressSpace *space)
{
    static const char *const libraries[] = {"libasan", "liblsan", "libclang_rt.asan"};
    for (size_t i = 0; i < COUNT_OF(libraries); i++) {
        LoadedModule modules[2];
        size_t count = space_find_modules(space, libraries[i], modules, COUNT_OF(modules));
        for (size_t j = i ? 1 : 0; j < count; j++)
            if (leak_checker_is_used_by(module_file(modules[j].module)))
                return true;
    }
    return false;
}

bool leak_checker_is_in(WatchedProcess *process)
{
    ProcessRisk *risk = &process->risk;
    if (risk->leak_checker == LEAK_CHECKER_UNKNOWN)
        risk->leak_checker = find_leak_checker(process->space) ? LEAK_CHECKER_PRESENT : LEAK_CHECKER_ABSENT;
    return risk->leak_checker == LEAK_CHECKER_PRESENT;
}

static void note_transfer(WatchedThread *thread, int64_t wary_for)
{
    int64_t now = thread->process->context->now;
    thread->risk.wary_until = later(thread->risk.wary_until, now + wary_for);
    thread->process->risk.wary_until = now + WARY_AFTER_SLEEP;
}

/* Returns whether any read or write has ended since the last time. */
static bool follow_io(WatchedThread *thread)
{
    ThreadRisk *risk = &thread->risk;
    IoCounts before = risk->io;
    bool knew = risk->knows_io;
    risk->knows_io = thread_probe_io(&thread->probe, &risk->io);
    if (!knew || !risk->knows_io)
        return false;
    uint64_t writes = risk->io.writes - before.writes;
    if (risk->io.bytes_written - before.bytes_written > writes * PIPE_BUF + LARGE_WRITE)
        note_transfer(thread, WARY_AFTER_LARGE_WRITE);
    return writes || risk->io.reads != before.reads;
}

/* Whatever the thread is doing now. */
static bool is_barred(WatchedThread *thread)
{
    WatchedProcess *process = thread->process;
    return thread->risk.was_cut || process->context->now < thread->risk.backed_off_until ||
           process->context->options->is_traced || leak_checker_is_in(process);
}

static bool seems_safe(WatchedThread *thread)
{
    const WatchedProcess *process = thread->process;
    /* A setuid program that starts while it is traced runs without its privilege. */
    if (is_barred(thread) || process->context->now < process->risk.may_exec_until)
        return false;
    follow_io(thread);
    return process->context->now >= thread->risk.wary_until;
}

static bool has_earned_pauses(const WatchedProcess *process)
{
    return process->risk.needs_pauses && process->context->now >= process->risk.wary_until;
}

static CaptureMethod choose_with_copies(Wanted *wanted)
{
    WatchedThread *thread = wanted->thread;
    WatchedProcess *process = thread->process;
    MemoryMatch proof = {0};
    wanted->holds_gil = runtimes_holds_gil(thread, &proof);
    if (!is_auto(thread) || !(wanted->holds_gil || has_earned_pauses(process)) || !seems_safe(thread))
        return CAPTURE_BY_COPY;
    if (has_earned_pauses(process)) /* still, after the latest counts */
        return CAPTURE_BY_PAUSE;
    wanted->condition.memory = proof;
    return wanted->holds_gil ? CAPTURE_BY_PAUSE : CAPTURE_BY_COPY;
}

CaptureMethod pause_policy_choose(Wanted *wanted, bool can_copy)
{
    WatchedThread *thread = wanted->thread;
    if (wanted->state != STATE_RUNNING)
        return CAPTURE_BY_PAUSE;
    if (can_copy)
        return choose_with_copies(wanted);
    if (!is_auto(thread))
        return stop_mode_pauses_for_samples(thread->process->context->options->stop) ? CAPTURE_BY_PAUSE
                                                                                     : CAPTURE_NOTHING;
    if (!is_barred(thread) && thread->process->ticks >= thread->risk.in_transfer_until)
        return CAPTURE_BY_PAUSE;
    wanted->holds_gil = runtimes_holds_gil(thread, NULL);
    return CAPTURE_NOTHING;
}

bool pause_policy_allows_sleeper(WatchedThread *thread)
{
    return is_auto(thread)
               ? !thread->process->context->options->is_traced && !leak_checker_is_in(thread->process)
               : stop_mode_pauses_for_samples(thread->process->context->options->stop);
}

bool pause_policy_allows_retake(WatchedThread *thread)
{
    return is_auto(thread) && seems_safe(thread);
}

void pause_policy_note_sleep(WatchedThread *thread, const Syscall *call)
{
    TransferKind kind = transfer_kind(call, space_word_size(thread->process->space));
    if (kind == TRANSFER_SAFE)
        return;
    note_transfer(thread, kind == TRANSFER_TRUSTED ? WARY_AFTER_SLEEP : 0);
    thread->risk.in_transfer_until = thread->process->ticks + TICKS_OF_A_TRANSFER;
}

void pause_policy_note_sample(WatchedThread *thread, bool is_poor, bool in_kernel)
{
    const SamplerContext *context = thread->process->context;
    ProcessRisk *risk = &thread->process->risk;
    if (!is_auto(thread))
        return;
    if (!risk->judged_at) {
        risk->judged_at = context->now;
        risk->wary_until =
            later(risk->wary_until, context->now + (context->kernel_hidden ? BLIND_PROBATION : 0));
    }
    /* One long call must not earn a pause: it is the very thing that a pause would cut. */
    bool may_be_same_call = in_kernel && thread->risk.was_in_kernel && !risk->needs_pauses;
    risk->poor_samples += is_poor && (follow_io(thread) || !may_be_same_call);
    thread->risk.was_in_kernel = in_kernel;
    if (++risk->samples < FEWEST_TO_JUDGE_BY || context->now - risk->judged_at < PROBATION)
        return;
    bool would_lose_kernel_frames = context->options->kernel && !context->kernel_hidden;
    risk->needs_pauses = risk->poor_samples * POOR_ONE_IN >= risk->samples && !would_lose_kernel_frames;
    risk->samples = risk->poor_samples = 0;
    risk->judged_at = context->now;
}

void pause_policy_note_cut(WatchedThread *thread, const Cut *cut)
{
    ThreadRisk *risk = &thread->risk;
    note_transfer(thread, WARY_AFTER_SLEEP);
    if (cut->kind != CUT_REPEATED) {
        risk->was_cut = true;
        return;
    }
    /* Each restart wastes the work so far, and a pause on every tick would never let a long read end. */
    if (risk->back_off < LONGEST_BACK_OFF)
        risk->back_off =
            later(later(2 * risk->back_off, FIRST_BACK_OFF), (int64_t)cut->asked * NANOSECONDS_A_BYTE);
    risk->backed_off_until = clock_now() + risk->back_off;
}
