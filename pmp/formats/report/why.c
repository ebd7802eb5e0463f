/* The findings in full: their threads, their stacks, and what to try. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "query/findings.h"
#include "query/order.h"

enum { MOST_THREADS = 8, MOST_STACKS = 2, MOST_FRAMES = 30, NOTEWORTHY_PERCENT = 5 };

static void write_frame(FILE *out, const Page *page, const Frame *frame, bool with_line)
{
    const Profile *profile = page->report->profile;
    const Function *function = profile_function(profile, frame->function);
    StringId name = page->report->selection.raw && function->raw_name ? function->raw_name : function->name;
    const char *file = text_base_name(profile_string(profile, frame->file ? frame->file : function->file));
    fprintf(out, "      %s", profile_string(profile, name));
    if (with_line && frame->line)
        fprintf(out, " (%s:%u)", file, frame->line);
    else if (function->language == LANGUAGE_PYTHON && *file)
        fprintf(out, " (%s)", file);
    fputc('\n', out);
}

/* Leaf first. In a blame, each holder's stack is under that of the thread that it holds up. */
static void write_stack(FILE *out, const Page *page, StackId stack, bool with_lines)
{
    const Profile *profile = page->report->profile;
    size_t end = 0;
    const FrameId *frames = profile_stack(profile, stack, &end);
    for (bool is_first = true; end; is_first = false) {
        LinkKind link = profile_link_of(profile, frames[end - 1]);
        size_t start = end -= link != LINK_NONE, shown = 0;
        while (start && !profile_link_of(profile, frames[start - 1]))
            start--;
        if (!is_first)
            fputs(link == LINK_WOKEN_BY ? "    which seems to be held up by:\n"
                                        : "    which is held up by:\n",
                  out);
        for (size_t i = start; i < end; i++)
            if (selection_shows_frame(&page->report->selection, profile, profile_frame(profile, frames[i])) &&
                shown++ < MOST_FRAMES)
                write_frame(out, page, profile_frame(profile, frames[i]), with_lines);
        if (shown > MOST_FRAMES)
            fprintf(out, "      ... and %zu more\n", shown - MOST_FRAMES);
        end = start;
    }
}

/* Of what the frame reads as, so that no order depends on ids; 1 if it is hidden. */
static uint64_t hash_frame(const Page *page, FrameId id)
{
    const Profile *profile = page->report->profile;
    const Selection *selection = &page->report->selection;
    const Frame *frame = profile_frame(profile, id);
    const Function *function = profile_function(profile, frame->function);
    if (!selection_shows_frame(selection, profile, frame))
        return 1;
    uint64_t hash = hash_text(profile_string(profile, function->name));
    hash += function->language == LANGUAGE_PYTHON ? hash_text(profile_string(profile, function->file)) : 0;
    return hash_number(hash + (selection->lines ? frame->line : 0)) | 2;
}

/* Stacks that read the same are one. Each rank's row is one of them. */
static Ranks rank_stacks_of(const Page *page, const Cause *cause, bool of_holders)
{
    const Profile *profile = page->report->profile;
    uint64_t *frame_hashes = xcalloc(profile_frame_count(profile), sizeof *frame_hashes);
    Ranks ranks = {0};
    Map samples = {0};
    VECTOR_FOR_EACH (id, &cause->sample_ids) {
        const SampleKey *key = profile_sample(profile, *id, NULL);
        if (of_holders && !key->blame)
            continue;
        StackId stack = of_holders ? key->blame - 1 : key->stack;
        size_t depth = 0;
        const FrameId *frames = profile_stack(profile, stack, &depth);
        uint64_t hash = 0;
        for (size_t i = 0; i < depth; i++) {
            uint64_t *known = &frame_hashes[frames[i]];
            *known = *known ? *known : hash_frame(page, frames[i]);
            hash = *known == 1 ? hash : hash_number(hash + *known);
        }
        if (!map_find(&samples, hash))
            VECTOR_PUSH(&ranks, (Rank){.tie = hash, .row = stack});
        *map_insert(&samples, hash) += causes_sample_count(page->query, *id);
    }
    VECTOR_FOR_EACH (rank, &ranks)
        rank->first = *map_insert(&samples, rank->tie);
    order_ranks(&ranks);
    map_deinit(&samples);
    free(frame_hashes);
    return ranks;
}

static void write_evidence(const Page *page, const Cause *cause, bool of_holders)
{
    Ranks ranks = rank_stacks_of(page, cause, of_holders);
    for (size_t i = 0; i < ranks.count && i < MOST_STACKS; i++) {
        double percent = share_percent(ranks.items[i].first, cause->samples);
        if (i && percent < NOTEWORTHY_PERCENT)
            break;
        fprintf(page->out, "\n    %s, in %.0f%% of these samples:\n", of_holders ? "Held up by" : "Stack",
                percent);
        write_stack(page->out, page, ranks.items[i].row, page->report->selection.lines);
    }
    VECTOR_FREE(&ranks);
}

static void write_cause(const Page *page, const Cause *cause)
{
    const Profile *profile = page->report->profile;
    fprintf(page->out, "    %" PRIu64 " sample%s, of", cause->samples, plural(cause->samples));
    for (size_t i = 0; i < cause->thread_ids.count && i < MOST_THREADS; i++) {
        const Thread *thread = &profile->threads.items[cause->thread_ids.items[i]];
        fprintf(page->out, "%s %s", i ? "," : "",
                thread->name ? profile_string(profile, thread->name) : track_noun(thread->is_task));
        if (thread->tid)
            fprintf(page->out, " (%d)", thread->tid);
    }
    if (cause->thread_ids.count > MOST_THREADS)
        fprintf(page->out, " and %zu more", cause->thread_ids.count - MOST_THREADS);
    fputc('\n', page->out);
    write_evidence(page, cause, false);
    write_evidence(page, cause, true);
}

static void write_deadlock(const Page *page, const DeadlockMember *first)
{
    const Profile *profile = page->report->profile;
    size_t shown = page_top(page, first->length);
    for (size_t i = 0; i < shown; i++) {
        fprintf(page->out, "\n    Thread %d \"%s\" of process %d waits for thread %d, on %s:\n", first[i].tid,
                profile_string(profile, first[i].name), first[i].pid, first[(i + 1) % first->length].tid,
                profile_string(profile, first[i].object));
        write_stack(page->out, page, first[i].stack, true);
    }
    page_write_left_out(page, first->length, "thread");
}

static void write_stall(const Page *page, const Stall *stall)
{
    fputs("\n    Its most common stack:\n", page->out);
    write_stack(page->out, page, stall->key.stack, page->report->selection.lines);
    if (!stall->key.blame)
        return;
    fputs("\n    Held up by:\n", page->out);
    write_stack(page->out, page, stall->key.blame - 1, page->report->selection.lines);
}

static void write_findings(const Page *page)
{
    Findings findings = findings_list(page->query);
    if (!findings.all.count)
        fputs(page->query->ticks > 0 ? "\nNothing stands out.\n"
                                     : "\nThis profile does not say what its threads waited for.\n",
              page->out);
    VECTOR_FOR_EACH (finding, &findings.all) {
        fprintf(page->out, "\n%td. %s.\n", finding - findings.all.items + 1, finding->text);
        if (finding->deadlock)
            write_deadlock(page, finding->deadlock);
        else if (finding->stall)
            write_stall(page, finding->stall);
        else if (finding->cause)
            write_cause(page, finding->cause);
        fprintf(page->out, "\n    What to try: %s\n", finding->advice);
    }
    if (findings.idle)
        fprintf(page->out, "\n%s.\n", findings.idle);
    findings_deinit(&findings);
}

bool write_why(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Report alone = *report;
    alone.baseline = NULL;
    return page_write(&alone, out, write_findings);
}
