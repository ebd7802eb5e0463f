#include "formats/load/pprof_reader.h"

#include <inttypes.h>
#include <string.h>

#include "formats/common/words.h"

void pprof_define_location(PprofReader *reader, uint64_t id, size_t start)
{
    size_t count = reader->location_frames.count - start;
    if (map_find(&reader->locations, id))
        pprof_file_fail(&reader->file, "two locations have the id %" PRIu64, id);
    if (reader->location_frames.count > INPUT_MAX_FRAMES)
        pprof_file_fail(&reader->file, "the locations hold more than the limit of %d frames",
                        INPUT_MAX_FRAMES);
    *map_insert(&reader->locations, id) = (uint64_t)start << 32 | count;
    if (id == reader->numbered.count + 1)
        VECTOR_PUSH(&reader->numbered, (uint64_t)start << 32 | count);
}

SampleLabels pprof_sample_labels(PprofReader *reader, const Pprof__Sample *sample)
{
    PprofFile *file = &reader->file;
    SampleLabels labels = {.state = STATE_UNKNOWN};
    for (size_t i = 0; i < sample->n_label; i++) {
        const Pprof__Label *label = sample->label[i];
        const char *key = pprof_file_text(file, label->key);
        StringId value = pprof_file_string(file, label->str);
        const char *word = profile_string(file->profile, value);
        int32_t number = label->num > 0 && label->num <= INT32_MAX ? (int32_t)label->num : 0;
        if (!strcmp(key, "process"))
            labels.process = value;
        else if (!strcmp(key, "pid"))
            labels.pid = number;
        else if (!strcmp(key, "thread"))
            labels.thread = value;
        else if (!strcmp(key, "tid"))
            labels.tid = number;
        else if (!strcmp(key, "state"))
            labels.state = word_index(state_words, word, STATE_UNKNOWN);
        else if (!strcmp(key, "wait"))
            labels.wait = value;
        else if (!strcmp(key, "gil"))
            labels.gil = word_index(gil_role_words, word, GIL_UNRELATED);
        else if (!strcmp(key, "object"))
            labels.object = value;
        else if (!strcmp(key, "cpu"))
            labels.cpu = word_index(cpu_use_words, word, CPU_UNKNOWN);
    }
    return labels;
}

uint64_t pprof_sample_value(PprofReader *reader, const Pprof__Sample *sample, size_t index)
{
    size_t types = reader->file.header->n_sample_type;
    if (sample->n_value != types || index >= types)
        pprof_file_fail(&reader->file, "a sample has %zu values for %zu sample types", sample->n_value,
                        types);
    else if (sample->value[index] < 0)
        pprof_file_fail(&reader->file, "a sample has a negative value, as in a difference of two profiles");
    return reader->file.failed ? 0 : (uint64_t)sample->value[index];
}

static void append_location(PprofReader *reader, uint64_t id)
{
    const uint64_t *span =
        id - 1 < reader->numbered.count ? &reader->numbered.items[id - 1] : map_find(&reader->locations, id);
    if (!span) {
        pprof_file_fail(&reader->file, "a sample refers to location %" PRIu64 ", which the file lacks", id);
        return;
    }
    size_t start = *span >> 32, count = *span & UINT32_MAX;
    if (reader->stack.count + count > INPUT_MAX_DEPTH) {
        pprof_file_fail(&reader->file, "a stack is deeper than the limit of %d frames", INPUT_MAX_DEPTH);
        return;
    }
    for (size_t i = 0; i < count; i++)
        VECTOR_PUSH(&reader->stack, reader->location_frames.items[start + i]);
}

/* How many frames go, from the leaf. Those at the root stay, or the stack could vanish. */
static size_t count_dropped(const PprofReader *reader)
{
    bool has_kept = false;
    for (size_t i = reader->dropped.count ? reader->stack.count : 0; i > 0; i--) {
        bool is_dropped = map_find(&reader->dropped,
                                   profile_frame(reader->file.profile, reader->stack.items[i - 1])->function);
        if (is_dropped && has_kept)
            return i;
        has_kept |= !is_dropped;
    }
    return 0;
}

StackId pprof_add_stack(PprofReader *reader, const uint64_t *locations, size_t count)
{
    PprofFile *file = &reader->file;
    reader->stack.count = 0;
    for (size_t i = 0; i < count && !file->failed; i++)
        append_location(reader, locations[i]);
    if ((reader->frames += reader->stack.count) > INPUT_MAX_FRAMES)
        pprof_file_fail(file, "the stacks hold more than the limit of %d frames", INPUT_MAX_FRAMES);
    if (file->failed)
        return 0;
    size_t dropped = count_dropped(reader);
    return profile_add_stack(file->profile, dropped ? reader->stack.items + dropped : reader->stack.items,
                             reader->stack.count - dropped);
}

void pprof_add_sample(PprofReader *reader, const Pprof__Sample *sample, SampleKey key, uint64_t count)
{
    PprofFile *file = &reader->file;
    key.stack = pprof_add_stack(reader, sample->location_id, sample->n_location_id);
    if (key.state != STATE_RUNNING)
        key.cpu = CPU_UNKNOWN;
    if (count > INPUT_MAX_SAMPLES - reader->samples)
        pprof_file_fail(file, "the counts add up to more than the limit of 2^53");
    if (file->failed)
        return;
    reader->samples += count;
    profile_add_samples(file->profile, &key, count);
}
