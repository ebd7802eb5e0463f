#include "formats/load/text_profile.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/load/guess.h"

void text_profile_deinit(TextProfile *text)
{
    VECTOR_FREE(&text->lines.text);
    interner_deinit(&text->labels);
    interner_deinit(&text->processes);
    interner_deinit(&text->threads);
    VECTOR_FREE(&text->frame_of_label);
    VECTOR_FREE(&text->stack);
    map_deinit(&text->dumped);
}

int32_t text_small_number(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits && digits < 10 ? (int32_t)strtol(text, NULL, 10) : 0;
}

void text_profile_push(TextProfile *text, FrameId frame)
{
    if (text->lines.failed)
        return;
    VECTOR_PUSH(&text->stack, frame);
    if (text->stack.count > INPUT_MAX_DEPTH)
        TEXT_FAIL(text, "the stack is deeper than the limit of %d frames", INPUT_MAX_DEPTH);
    else if (frame >= MOST_TEXT_NAMES)
        TEXT_FAIL(text, "there are more than the limit of %d names", MOST_TEXT_NAMES);
}

/* Takes apart "spin (work.py)" and "heavy (cext.c:13)". Other names stay whole, but py-spy's "read
 * (libc.so.6)" tells a module. */
static void split_place(Profile *profile, char *text, Function *function, Frame *frame)
{
    char *opening = NULL;
    for (char *found = text; (found = strstr(found, " (")); found++)
        opening = found;
    if (!opening || opening == text || !text_ends_with(opening, ")"))
        return;
    char *file = xstrndup(opening + 2, strlen(opening) - 3), *colon = strrchr(file, ':');
    size_t digits = colon ? strspn(colon + 1, DIGITS) : 0;
    if (digits && digits < 10 && !colon[1 + digits] && colon != file) {
        frame->line = (uint32_t)strtoul(colon + 1, NULL, 10);
        *colon = '\0';
    }
    if (frame->line || guess_language("", file) == LANGUAGE_PYTHON) {
        *opening = '\0';
        function->file = frame->file = profile_add_string(profile, file);
        function->language = guess_language(text, file);
    } else if (text_ends_with(file, ".so") || strstr(file, ".so.")) {
        function->module = profile_add_string(profile, file);
    }
    free(file);
}

FrameId text_profile_label(TextProfile *text, char *label)
{
    uint32_t id = interner_add(&text->labels, label, strlen(label));
    if (id < text->frame_of_label.count)
        return text->frame_of_label.items[id];
    Function function = {.language = guess_language(label, "")};
    Frame frame = {0};
    if (function.language != LANGUAGE_MARKER)
        split_place(text->profile, label, &function, &frame);
    function.name = profile_add_string(text->profile, label);
    frame.function = profile_add_function(text->profile, &function);
    frame.readings = readings_of_language(function.language);
    VECTOR_PUSH(&text->frame_of_label, profile_add_frame(text->profile, &frame));
    return text->frame_of_label.items[id];
}

FrameId text_profile_known_label(const TextProfile *text, const char *label, size_t length)
{
    uint32_t id = 0;
    return interner_find(&text->labels, label, length, &id) ? text->frame_of_label.items[id] : NO_ID;
}

FrameId text_profile_python_frame(TextProfile *text, const char *name, const char *file, uint32_t line)
{
    Profile *profile = text->profile;
    Function function = {.name = profile_add_string(profile, name),
                         .file = profile_add_string(profile, file),
                         .language = LANGUAGE_PYTHON};
    return profile_add_frame(profile, &(Frame){profile_add_function(profile, &function), function.file, line,
                                               readings_of_language(LANGUAGE_PYTHON), 0});
}

/* The interners number things as the profile does, which is empty at first. */
ThreadId text_profile_thread(TextProfile *text, int32_t pid, const char *process_name, int32_t tid,
                             const char *name)
{
    Profile *profile = text->profile;
    uint64_t process_key[] = {(uint64_t)pid, pid ? 0 : hash_text(process_name)};
    ProcessId process = interner_add(&text->processes, process_key, sizeof process_key);
    if (process == profile->processes.count)
        profile_add_process(profile, pid, process_name, "");
    uint64_t thread_key[] = {process, (uint64_t)tid, hash_text(name)};
    ThreadId thread = interner_add(&text->threads, thread_key, sizeof thread_key);
    if (thread == profile->threads.count)
        profile_add_thread(profile, process, tid, name);
    if (thread >= MOST_TEXT_NAMES)
        TEXT_FAIL(text, "there are more than the limit of %d threads", MOST_TEXT_NAMES);
    return thread;
}

StackId text_profile_end_stack(TextProfile *text)
{
    size_t depth = text->stack.count;
    text->stack.count = 0;
    if ((text->frames += depth) > INPUT_MAX_FRAMES)
        TEXT_FAIL(text, "the stacks hold more than the limit of %d frames", INPUT_MAX_FRAMES);
    return profile_add_stack(text->profile, text->stack.items, depth);
}

void text_profile_count(TextProfile *text, const SampleKey *key, uint64_t count)
{
    if (text->lines.failed)
        return;
    if (count > INPUT_MAX_SAMPLES - text->samples) {
        TEXT_FAIL(text, "the counts add up to more than the limit of 2^53");
    } else if (profile_sample_count(text->profile) >= INPUT_MAX_ENTRIES) {
        TEXT_FAIL(text, "there are more than the limit of %d stacks", INPUT_MAX_ENTRIES);
    } else if (count) {
        text->samples += count;
        profile_add_samples(text->profile, key, count);
    }
}

void text_profile_count_dumped(TextProfile *text, const SampleKey *key)
{
    Profile *profile = text->profile;
    ProcessId process = profile->threads.items[key->thread].process;
    if (!text->dumped.count || map_find(&text->dumped, key->thread)) {
        map_deinit(&text->dumped);
        profile->run.ticks++;
    }
    map_insert(&text->dumped, key->thread);
    if (!(*map_insert(&text->dumped, (uint64_t)1 << 32 | process))++)
        profile->processes.items[process].ticks++;
    text_profile_count(text, key, 1);
}
