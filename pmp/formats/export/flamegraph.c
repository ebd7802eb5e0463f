/* A flame graph: one SVG that is complete as a picture, and that its script makes interactive. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/common/words.h"
#include "formats/export/export_common.h"
#include "formats/export/exports.h"
#include "formats/export/flame_layout.h"
#include "query/share.h"

#define EMBED(symbol, path)                                                                                  \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"" path "\"\n.byte 0\n.popsection");                \
    extern const char symbol[] __attribute__((visibility("hidden")))

EMBED(flamegraph_script, "pmp/formats/export/flamegraph.js");
EMBED(flamegraph_style, "pmp/formats/export/flamegraph.css");

/* In pixels. */
enum { WIDTH = 1200, MARGIN = 12, LEGEND_TOP = 58, GRAPH_TOP = 84, ROW_HEIGHT = 18, FOOTER_HEIGHT = 110 };
#define CHARACTER_WIDTH 7.23

/* In characters. A mark that was cut would read as another number. */
enum { LONGEST_NAME = 300, LEAST_ROOM_FOR_MARK = 12 };

enum { WHITE = 0xffffff, GREW = 0xee6352, SHRANK = 0x4f9be8, NOISE = 0xdcdfe3 };
#define WAITING_PALENESS 0.62

static const uint32_t state_colours[STATE_COUNT] = {[STATE_RUNNING] = 0xf59447,
                                                    [STATE_WAITING] = 0x9cc4ee,
                                                    [STATE_DISK] = 0xb993e8,
                                                    [STATE_UNKNOWN] = 0xbcc1c8};

static const Item everything = {
    .label = "all", .module = "", .function_file = "", .language = LANGUAGE_MARKER};

typedef struct {
    FILE *out;
    const Query *query;
    FlameLayout layout;
    double largest_change; /* in percentage points */
    double legend_left;
} Picture;

static void write_text(FILE *out, const char *text, size_t most_characters)
{
    size_t size = export_prefix_size(text, most_characters);
    bool is_cut = text[size];
    if (is_cut)
        size = export_prefix_size(text, most_characters - 1);
    for (size_t i = 0; i < size; i++) {
        if (strchr("<>&\"", text[i]))
            fprintf(out, "&#%d;", text[i]);
        else
            fputc(text[i], out);
    }
    if (is_cut)
        fputs("&#x2026;", out);
}

static const Item *item_of(const Picture *picture, const TreeNode *node)
{
    return node->item == NO_ID ? &everything : &picture->query->items.items[node->item];
}

static Change change_of(const Picture *picture, const TreeNode *node)
{
    return share_change(picture->query, node->total.count, node->total.baseline);
}

static bool can_colour_by_state(const Picture *picture)
{
    return !picture->query->baseline && tally_knows_states(&picture->query->total);
}

static uint32_t main_colour(const Picture *picture, const TreeNode *node)
{
    if (picture->query->baseline) {
        Change change = change_of(picture, node);
        double points = change.after - change.before;
        if (change.within_noise || picture->largest_change <= 0)
            return NOISE;
        return colour_mix(WHITE, points > 0 ? GREW : SHRANK,
                          0.3 + 0.7 * fmin(1, fabs(points) / picture->largest_change));
    }
    const Tally *total = &node->total;
    double waiting = share_percent(tally_asleep(total), total->count) / 100;
    return colour_mix(language_style(item_of(picture, node)->language)->colour, WHITE,
                      WAITING_PALENESS * waiting);
}

static uint32_t state_colour(const Tally *tally)
{
    uint32_t colour = WHITE;
    uint64_t mixed = 0;
    for (int state = 0; state < STATE_COUNT; state++) {
        mixed += tally->states[state];
        colour = colour_mix(colour, state_colours[state], share_percent(tally->states[state], mixed) / 100);
    }
    return colour;
}

static void write_change_tip(const Picture *picture, const TreeNode *node)
{
    Change change = change_of(picture, node);
    fprintf(picture->out,
            "\n%.2f%% before, %.2f%% after: %+.2f points%s\n%" PRIu64 " samples before, %" PRIu64 " after",
            change.before, change.after, change.after - change.before,
            change.within_noise ? ", within sampling noise" : "", node->total.baseline, node->total.count);
}

static void write_share_tip(const Picture *picture, const TreeNode *node)
{
    FILE *out = picture->out;
    const Tally *total = &node->total;
    uint64_t all = picture->query->total.count;
    double seconds = profile_sample_seconds(picture->query->profile) * (double)total->count;
    fprintf(out, "\n%.2f%% total, %.2f%% self; %" PRIu64 " sample%s", share_percent(total->count, all),
            share_percent(node->self, all), total->count, plural(total->count));
    if (seconds > 0)
        fprintf(out, ", %.*f s", seconds < 1 ? 3 : 2, seconds);
    const char *separator = "\n";
    for (int state = 0; state < STATE_UNKNOWN; state++)
        if (total->states[state]) {
            fprintf(out, "%s%.1f%% %s", separator, share_percent(total->states[state], total->count),
                    state_words[state]);
            separator = ", ";
        }
    if (total->gil[GIL_HELD] || total->gil[GIL_WAITING])
        fprintf(out, "\nGIL: %.1f%% holding, %.1f%% waiting for it",
                share_percent(total->gil[GIL_HELD], total->count),
                share_percent(total->gil[GIL_WAITING], total->count));
}

/* The script takes the first line for the box's name. */
static void write_tip(const Picture *picture, const TreeNode *node)
{
    const Item *item = item_of(picture, node);
    const char *place = *item->module ? item->module : item->function_file;
    fputs("<title>", picture->out);
    write_text(picture->out, item->label, LONGEST_NAME);
    (picture->query->baseline ? write_change_tip : write_share_tip)(picture, node);
    if (item->language != LANGUAGE_MARKER)
        fprintf(picture->out, "\n%s%s", language_style(item->language)->title, *place ? ": " : "");
    write_text(picture->out, place, LONGEST_NAME);
    fputs("</title>", picture->out);
}

static void write_box(const Picture *picture, const FlameBox *box)
{
    FILE *out = picture->out;
    const TreeNode *node = box->node;
    char mark[32] = "";
    if (picture->query->baseline && node->item != NO_ID) {
        Change change = change_of(picture, node);
        snprintf(mark, sizeof mark, "%s%+.1f ", change.within_noise ? "~" : "", change.after - change.before);
    }
    fprintf(out, "<g data-level=\"%" PRIu32 "\"", node->level);
    if (*mark)
        fprintf(out, " data-mark=\"%s\"", mark);
    if (can_colour_by_state(picture))
        fprintf(out, " data-state=\"#%06x\"", state_colour(&node->total));
    fputc('>', out);
    write_tip(picture, node);
    uint32_t top = node->level * ROW_HEIGHT;
    fprintf(out, "<rect x=\"%.7f%%\" y=\"%" PRIu32 "\" width=\"%.7f%%\" height=\"%d\" fill=\"#%06x\"/>",
            100 * box->left, top, 100 * box->width, ROW_HEIGHT - 1, main_colour(picture, node));
    fprintf(out, "<text x=\"%.3f%%\" dx=\"4\" y=\"%" PRIu32 "\">", 100 * box->left, top + 13);
    double room = (box->width * (WIDTH - 2 * MARGIN) - 6) / CHARACTER_WIDTH;
    if (room >= 3) {
        char *label =
            xasprintf("%s%s", room >= LEAST_ROOM_FOR_MARK ? mark : "", item_of(picture, node)->label);
        write_text(out, label, (size_t)room);
        free(label);
    }
    fputs("</text></g>\n", out);
}

static void write_swatch(Picture *picture, uint32_t colour, const char *meaning)
{
    fprintf(picture->out,
            "<rect x=\"%.0f\" y=\"%d\" width=\"14\" height=\"14\" rx=\"2\" fill=\"#%06x\"/>"
            "<text x=\"%.0f\" y=\"%d\">%s</text>\n",
            picture->legend_left, LEGEND_TOP, colour, picture->legend_left + 19, LEGEND_TOP + 11, meaning);
    picture->legend_left += 36 + 6.6 * (double)strlen(meaning);
}

static void write_language_legend(Picture *picture)
{
    const Tally *total = &picture->query->total;
    bool is_drawn[LANGUAGE_COUNT] = {0};
    VECTOR_FOR_EACH (box, &picture->layout.boxes)
        is_drawn[item_of(picture, box->node)->language] = true;
    uint32_t example = 0;
    for (Language language = 0; language < LANGUAGE_MARKER; language++)
        if (is_drawn[language]) {
            example = language_style(language)->colour;
            write_swatch(picture, example, language_style(language)->title);
        }
    if (example && tally_asleep(total))
        write_swatch(picture, colour_mix(example, WHITE, WAITING_PALENESS), "paler: more of it is waiting");
}

static void write_legends(Picture *picture)
{
    fputs("<g id=\"legend\">\n", picture->out);
    picture->legend_left = MARGIN;
    if (picture->query->baseline) {
        write_swatch(picture, GREW, "share grew");
        write_swatch(picture, SHRANK, "share shrank");
        write_swatch(picture, NOISE, "~ within sampling noise");
        fprintf(picture->out,
                "<text x=\"%.0f\" y=\"%d\">Changes are in percentage points; a width is the mean of both "
                "shares.</text>\n",
                picture->legend_left, LEGEND_TOP + 11);
    } else {
        write_language_legend(picture);
    }
    fputs("</g>\n", picture->out);
    if (!can_colour_by_state(picture))
        return;
    fputs("<g id=\"state-legend\" display=\"none\">\n", picture->out);
    picture->legend_left = MARGIN;
    for (int state = 0; state < STATE_COUNT; state++)
        if (picture->query->total.states[state])
            write_swatch(picture, state_colours[state], state_words[state]);
    fputs("</g>\n", picture->out);
}

static void write_heading(const Picture *picture, unsigned height)
{
    FILE *out = picture->out;
    char *title = export_title(picture->query->profile), *summary = export_summary(picture->query);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n<title>",
            WIDTH, height);
    write_text(out, title, LONGEST_NAME);
    fprintf(out,
            "</title>\n<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
            "<text id=\"heading\" x=\"%d\" y=\"26\">",
            flamegraph_style, MARGIN);
    write_text(out, title, 60);
    fprintf(out, "</text>\n<text class=\"note\" x=\"%d\" y=\"46\">", MARGIN);
    write_text(out, summary, 120);
    if (picture->query->baseline)
        fprintf(out, ", against a baseline of %" PRIu64, picture->query->total.baseline);
    fputs("</text>\n", out);
    free(title);
    free(summary);
}

static void write_footer(const Picture *picture, unsigned top)
{
    FILE *out = picture->out;
    fprintf(out, "<text id=\"footer\" class=\"note\" x=\"%d\" y=\"%u\">", MARGIN, top + 18);
    if (picture->layout.boxes.count) {
        fputs("Callers are above the functions that they call; left to right is alphabetical", out);
    } else {
        write_text(out, query_why_empty(picture->query), LONGEST_NAME);
    }
    if (picture->layout.left_out_narrow)
        fprintf(out, ". Frames under %.2g%% are left out", 100 * picture->layout.least_width);
    if (picture->layout.left_out_deep)
        fprintf(out, ". Frames deeper than %d are left out", FLAME_MOST_LEVELS);
    fputs(".</text>\n", out);
}

bool write_flamegraph(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Query *query = query_create(report->profile, report->baseline);
    query_update(query, &report->selection);
    Picture picture = {.out = out, .query = query};
    flame_layout_init(&picture.layout, query);
    VECTOR_FOR_EACH (box, &picture.layout.boxes) {
        Change change = change_of(&picture, box->node);
        picture.largest_change = fmax(picture.largest_change, fabs(change.after - change.before));
    }

    unsigned graph_height = picture.layout.levels * ROW_HEIGHT;
    write_heading(&picture, GRAPH_TOP + graph_height + FOOTER_HEIGHT);
    write_legends(&picture);
    fprintf(out, "<svg id=\"frames\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%u\" xml:space=\"preserve\">\n",
            MARGIN, GRAPH_TOP, WIDTH - 2 * MARGIN, graph_height);
    VECTOR_FOR_EACH (box, &picture.layout.boxes)
        write_box(&picture, box);
    fputs("</svg>\n", out);
    write_footer(&picture, GRAPH_TOP + graph_height);
    fprintf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_script);

    flame_layout_deinit(&picture.layout);
    query_destroy(query);
    return true;
}
