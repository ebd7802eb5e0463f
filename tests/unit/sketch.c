#include "sketch.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

Profile *sketch_create(void)
{
    Profile *profile = profile_create();
    profile->run = (RunFacts){.frequency = 100, .ticks = 100, .duration = SECOND, .suspended = MILLISECOND};
    ProcessId process = profile_add_process(profile, 100, "app", "app --serve");
    profile_add_thread(profile, process, 100, "main");
    profile_add_thread(profile, process, 101, "worker");
    return profile;
}

/* Ends `text` at the mark, and returns what followed it, or NULL. */
static const char *cut_at(char *text, char mark)
{
    char *found = strrchr(text, mark);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

static FrameId add_frame(Profile *profile, char *text)
{
    const char *line = cut_at(text, ':'), *file = cut_at(text, '#'), *module = cut_at(text, '@');
    bool hidden = *text == '-', python = file && text_ends_with(file, ".py");
    Function function = {.name = profile_add_string(profile, text + hidden),
                         .module = python ? 0 : profile_add_string(profile, module ? module : "/bin/app"),
                         .file = profile_add_string(profile, file),
                         .language = python ? LANGUAGE_PYTHON : LANGUAGE_NATIVE};
    unsigned readings =
        READING_RAW | (hidden ? 0 : READING_MIXED) | (python ? READING_PYTHON : READING_NATIVE);
    return profile_add_frame(profile,
                             &(Frame){profile_add_function(profile, &function), function.file,
                                      line ? (uint32_t)strtoul(line, NULL, 10) : 0, (uint16_t)readings, 0});
}

StackId sketch_stack(Profile *profile, const char *frames)
{
    char *text = xasprintf(";%s", frames);
    VECTOR(FrameId) stack = {0};
    for (char *last = strrchr(text, ';'); last && *frames; last = strrchr(text, ';')) {
        VECTOR_PUSH(&stack, add_frame(profile, last + 1));
        *last = '\0';
    }
    StackId id = profile_add_stack(profile, stack.items, stack.count);
    VECTOR_FREE(&stack);
    free(text);
    return id;
}

void sketch_start_clock(Profile *profile)
{
    profile->run.ticks = 0;
    profile->run.duration = 0;
    profile->run.start_time = 1700000000 * SECOND;
    timeline_mark(&profile->timeline, SECOND / profile->run.frequency, 0, 0, 0);
}

void sketch_add_at(Profile *profile, const SampleKey *key, uint64_t tick, uint64_t count)
{
    TickClock *clock = profile->timeline.clocks.items;
    profile_add_run(profile, key, tick, count);
    uint64_t more = tick + count > clock->end ? tick + count - clock->end : 0;
    clock->end += more;
    profile->run.ticks += more;
    profile->run.duration += (int64_t)((double)more * clock->period);
}

void sketch_add(Profile *profile, const SampleKey *key, uint64_t count)
{
    if (!timeline_exists(&profile->timeline)) {
        profile_add_samples(profile, key, count);
        return;
    }
    const Lane *lane = timeline_lane(&profile->timeline, key->thread);
    uint64_t tick = lane->runs.count ? run_end(lane->runs.items[lane->runs.count - 1]) : 0;
    sketch_add_at(profile, key, tick > profile->timeline.sealed ? tick : profile->timeline.sealed, count);
}

void sketch_run(Profile *profile, ThreadId thread, const char *frames, uint64_t count)
{
    sketch_add(profile, &(SampleKey){.stack = sketch_stack(profile, frames), .thread = thread}, count);
}

void sketch_wait(Profile *profile, ThreadId thread, const char *frames, const char *wait, uint64_t count)
{
    SampleKey key = {.stack = sketch_stack(profile, frames),
                     .thread = thread,
                     .wait = profile_add_string(profile, wait),
                     .state = STATE_WAITING};
    sketch_add(profile, &key, count);
}

const char *sketch_render(const char *format, const Report *report)
{
    static char *text;
    free(text);
    size_t size = 0;
    Error error;
    FILE *out = open_memstream(&text, &size);
    if (!out || !format_named(format)->write(report, out, &error) || fclose(out))
        abort();
    return text;
}

const char *sketch_folded(const Profile *profile, Selection selection)
{
    return sketch_render("folded", &(Report){.profile = profile, .selection = selection});
}
