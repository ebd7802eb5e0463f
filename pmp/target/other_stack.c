#include "target/other_stack.h"

#include <signal.h>
#include <string.h>

#include "arch/frames.h"

enum {
    LONGEST_SCAN = 64 << 10,
    LARGEST_SIGNAL_STACK = 1 << 30,
    LARGEST_SIGNAL_FRAME = 64 << 10,
    LOWEST_ADDRESS = 64 << 10,
    MOST_LINKS = 1024
};

static const StackWindow *window_at(const Capture *capture, uint64_t address)
{
    for (const StackWindow *window = capture->windows; window < capture->windows + CAPTURE_WINDOWS;
         window++) {
        uint64_t offset = address - window->address;
        if (offset < window->size && window->size - offset >= capture->registers.word_size)
            return window;
    }
    return NULL;
}

/* 0 outside the windows. */
static uint64_t word_in(const Capture *capture, uint64_t address)
{
    const StackWindow *window = window_at(capture, address);
    uint64_t word = 0;
    uint32_t half = 0;
    if (window && capture->registers.word_size == sizeof word)
        memcpy(&word, window->bytes + (address - window->address), sizeof word);
    else if (window)
        memcpy(&half, window->bytes + (address - window->address), sizeof half);
    return word | half;
}

/* A signal's ucontext starts with a few flags, a null link, and the stack_t of the stack whose top it is
 * near. */
static bool is_signal_stack_record(const Capture *capture, uint64_t at)
{
    uint64_t word = capture->registers.word_size, base = word_in(capture, at);
    if (!base || registers_sp(&capture->registers) - base >= LARGEST_SIGNAL_STACK)
        return false;
    uint64_t top = base + word_in(capture, at + 2 * word);
    return top > at && top - at < LARGEST_SIGNAL_FRAME && word_in(capture, at - 2 * word) <= UINT8_MAX &&
           !word_in(capture, at - word) && (word_in(capture, at + word) & INT32_MAX) <= SS_ONSTACK;
}

uint64_t other_stack_of_signal(const Capture *capture)
{
    const StackWindow *window = &capture->windows[WINDOW_OWN];
    unsigned word = capture->registers.word_size;
    uint64_t sp = registers_sp(&capture->registers);
    for (uint64_t at = sp - sp % word; at - window->address < window->size && at < sp + LONGEST_SCAN;
         at += word) {
        if (!is_signal_stack_record(capture, at))
            continue;
        /* A handler that was itself interrupted has the next record. */
        uint64_t interrupted = word_in(capture, at + arch_context_sp_offset(word));
        if (interrupted >= LOWEST_ADDRESS && interrupted % word == 0 &&
            interrupted - word_in(capture, at) > word_in(capture, at + 2 * (uint64_t)word))
            return interrupted - arch_red_zone();
    }
    return 0;
}

uint64_t other_stack_of_frame_chain(const Capture *capture)
{
    unsigned word = capture->registers.word_size;
    uint64_t fp = capture->registers.value[arch_fp_register(word)];
    for (size_t links = 0; window_at(capture, fp); links++) {
        if (links == MOST_LINKS)
            return 0;
        fp = word_in(capture, fp);
    }
    return fp < LOWEST_ADDRESS || fp % word ? 0 : fp - LARGEST_SWITCHING_FRAME;
}
