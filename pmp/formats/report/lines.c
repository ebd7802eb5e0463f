/* The source of the hottest functions, with each line's share of the samples. */
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/report/page.h"
#include "formats/report/reports.h"
#include "profile/origin.h"
#include "query/lines.h"
#include "query/order.h"
#include "query/rank.h"

enum { CONTEXT_LINES = 2 };

typedef struct {
    const Page *page;
    LineRows lines;
    Map first_rows; /* from a function's key to its first row in `lines` */
    Map baseline;   /* from line_key to samples */
    Map readable;   /* from a file name's hash to 1 + whether it can be read */
} Listing;

static uint64_t line_key(Key function, const char *file, uint32_t line)
{
    return hash_number(function + line) + hash_text(text_base_name(file));
}

static void count_baseline(Listing *listing)
{
    LineRows rows = {0};
    lines_list_baseline(listing->page->query, &rows);
    VECTOR_FOR_EACH (row, &rows)
        *map_insert(&listing->baseline, line_key(row->function, row->file, row->line)) += row->total;
    VECTOR_FREE(&rows);
}

static const LineRow *rows_of(const Listing *listing, Key function, const LineRow **end)
{
    const uint64_t *first = map_find(&listing->first_rows, function);
    if (!first)
        return *end = NULL;
    *end = listing->lines.items + *first;
    while (*end < listing->lines.items + listing->lines.count && (*end)->function == function)
        ++*end;
    return listing->lines.items + *first;
}

static bool can_read(Listing *listing, const char *file)
{
    const Report *report = listing->page->report;
    uint64_t *known = map_insert(&listing->readable, hash_text(file));
    if (!*known) {
        Source source;
        Error why;
        *known = 1 + source_read(file, &report->sources, &source, &why);
        source_deinit(&source);
    }
    return *known == 2;
}

static bool has_source(Listing *listing, const Item *item)
{
    const LineRow *end = NULL;
    for (const LineRow *row = rows_of(listing, item->key, &end); row != end; row++)
        if (row->line && can_read(listing, row->file))
            return true;
    return false;
}

static bool has_lines(const Listing *listing, const Item *item)
{
    const LineRow *end = NULL;
    for (const LineRow *row = rows_of(listing, item->key, &end); row != end; row++)
        if (row->line)
            return true;
    return false;
}

typedef enum { WITHOUT_SOURCE, WITH_SOURCE, USERS_OWN } Standing;

static Standing standing_of(Listing *listing, const Item *item)
{
    if (!has_source(listing, item))
        return WITHOUT_SOURCE;
    return origin_of(item->language, item->name, item->module, item->function_file) == TRAIT_OF_PROGRAM
               ? USERS_OWN
               : WITH_SOURCE;
}

/* By item: the samples in which it is the innermost function with source. That puts a call into a library
 * down to the line that made it. */
static uint64_t *charge_samples(Listing *listing)
{
    const Query *query = listing->page->query;
    uint64_t *charges = xcalloc(query->items.count, sizeof *charges);
    uint8_t *known = xcalloc(query->items.count, sizeof *known); /* 1 + its standing */
    VECTOR_FOR_EACH (path, &query->paths) {
        Standing best = WITHOUT_SOURCE;
        for (const ItemId *item = path->items; item < path->items + path->own_depth && best < USERS_OWN;
             item++) {
            if (!known[*item])
                known[*item] = (uint8_t)(1 + standing_of(listing, &query->items.items[*item]));
            if (known[*item] > 1 + best) {
                best = known[*item] - 1U;
                charges[*item] += path->tally.count;
            }
        }
    }
    free(known);
    return charges;
}

/* Those that match the focus, or else those with time of their own, hottest first. */
static void choose_functions(Listing *listing, FunctionRows *rows)
{
    const Query *query = listing->page->query;
    uint64_t *charges = charge_samples(listing);
    rank_functions(query, ROWS_FUNCTIONS, ORDER_TOTAL, rows);
    bool focused = listing->page->report->selection.focus;
    Ranks ranks = {0};
    VECTOR_FOR_EACH (row, rows) {
        if (focused ? !row->total || !query_item_is_focused(query, row->item)
                    : !row->self.count && !charges[row->item])
            continue;
        VECTOR_PUSH(&ranks,
                    (Rank){charges[row->item] > row->self.count ? charges[row->item] : row->self.count,
                           charges[row->item], ranks.count, (uint32_t)ranks.count});
        rows->items[ranks.count - 1] = *row;
    }
    rows->count = ranks.count;
    order_rows(rows->items, sizeof *rows->items, &ranks);
    free(charges);
}

static void write_line(const Listing *listing, const LineRow *place, uint32_t line, uint64_t count,
                       const Source *source)
{
    const Query *query = listing->page->query;
    FILE *out = listing->page->out;
    const uint64_t *before = map_find(&listing->baseline, line_key(place->function, place->file, line));
    Change change = share_change(query, count, before ? *before : 0);
    if (!count && !before)
        fprintf(out, "%*s", query->baseline ? 27 : 8, "");
    else if (query->baseline)
        fprintf(out, "%7.2f%% %7.2f%% %9s", change.after, change.before, change_text(change).text);
    else
        fprintf(out, "%7.2f%%", change.after);
    const char *text = line && line <= source->lines.count ? source->lines.items[line - 1] : "";
    if (line)
        fprintf(out, " %6u%s%s\n", line, *text ? "  " : "", text);
    else
        fprintf(out, " %6s  (line unknown)\n", "?");
}

typedef struct {
    const Listing *listing;
    const LineRow *place;
    Source source;
    uint64_t next; /* the first line not yet written or skipped; 0 before any */
} Excerpt;

/* Writes the lines from `first` to `last` that the source has and that are not written yet. */
static void write_context(Excerpt *excerpt, uint64_t first, uint64_t last)
{
    if (last > excerpt->source.lines.count)
        last = excerpt->source.lines.count;
    if (excerpt->next && first <= excerpt->next + 1)
        first = excerpt->next;
    else if (excerpt->next && first <= last)
        fprintf(excerpt->listing->page->out, "%*s\n", excerpt->listing->page->query->baseline ? 34 : 15,
                "...");
    for (; first <= last; excerpt->next = ++first)
        write_line(excerpt->listing, excerpt->place, (uint32_t)first, 0, &excerpt->source);
}

/* Says where the text comes from and whether to doubt it, or why there is none. */
static void open_excerpt(Excerpt *excerpt, uint32_t last_line)
{
    const Report *report = excerpt->listing->page->report;
    FILE *out = excerpt->listing->page->out;
    Source *source = &excerpt->source;
    Error why;
    if (!source_read(excerpt->place->file, &report->sources, source, &why)) {
        fprintf(out, "# No source: %s.%s%s\n", why.message, *why.advice ? " " : "", why.advice);
        return;
    }
    const char *doubt = source_doubt(source, &report->profile->run, last_line);
    char *path = text_printable(source->path);
    if (doubt)
        fprintf(out, "# %s (%s)\n", path, doubt);
    else
        fprintf(out, "# %s\n", path);
    free(path);
}

/* The function's first line, then each sampled line among its neighbours. */
static void write_file(const Listing *listing, const Item *item, const LineRow *rows, const LineRow *end)
{
    Excerpt excerpt = {.listing = listing, .place = rows};
    const LineRow *numbered = rows + !rows->line;
    uint32_t start = strcmp(rows->file, item->function_file) ? 0 : item->first_line;
    if (numbered < end)
        open_excerpt(&excerpt, end[-1].line);
    for (const LineRow *row = numbered; row < end; row++) {
        uint64_t line = row->line, first = line > CONTEXT_LINES ? line - CONTEXT_LINES : 1;
        if (start && start < first)
            write_context(&excerpt, start, start);
        write_context(&excerpt, first < start && start <= line ? start : first, line - 1);
        write_line(listing, row, row->line, row->total, &excerpt.source);
        excerpt.next = line + 1;
        if (row + 1 == end || row[1].line > line + CONTEXT_LINES)
            write_context(&excerpt, line + 1, line + CONTEXT_LINES);
    }
    if (!rows->line)
        write_line(listing, rows, 0, rows->total, &excerpt.source);
    source_deinit(&excerpt.source);
}

static void write_function(const Listing *listing, const FunctionRow *function)
{
    const Query *query = listing->page->query;
    FILE *out = listing->page->out;
    const Item *item = &query->items.items[function->item];
    fprintf(out, "\n%s%s%s: %.2f%% total, %.2f%% self\n", item->label, *item->module ? " in " : "",
            *item->module ? item->module_label : "", share_percent(function->total, query->total.count),
            share_percent(function->self.count, query->total.count));
    const LineRow *end = NULL, *rows = rows_of(listing, item->key, &end);
    for (const LineRow *next = rows; rows != end; rows = next) {
        while (next != end && !strcmp(next->file, rows->file))
            next++;
        write_file(listing, item, rows, next);
    }
}

/* The user's own come first, then others with source, and `top` of them are shown however hot the others are.
 */
static void write_functions_with_lines(Listing *listing, const FunctionRows *functions)
{
    const Page *page = listing->page;
    size_t count = 0;
    for (int standing = USERS_OWN; standing >= WITHOUT_SOURCE; standing--) {
        VECTOR_FOR_EACH (function, functions) {
            const Item *item = &page->query->items.items[function->item];
            if (!has_lines(listing, item) || (int)standing_of(listing, item) != standing)
                continue;
            if (!count++)
                fprintf(page->out, "#  share%s   line  source; a line's share includes what it calls\n",
                        page->query->baseline ? "   before   change " : "");
            if (count == page_top(page, count))
                write_function(listing, function);
        }
    }
    page_write_left_out(page, count, "function");
}

static void write_functions_without_lines(const Listing *listing, const FunctionRows *functions)
{
    const Page *page = listing->page;
    Table table = {0};
    size_t count = 0;
    VECTOR_FOR_EACH (function, functions) {
        const Item *item = &page->query->items.items[function->item];
        if (has_lines(listing, item))
            continue;
        if (!count++) {
            fputs("\n# No line numbers; compiled code needs a build with -g, or its debug package:\n",
                  page->out);
            page_share_columns(page, &table, "self");
            table_column(&table, "module", ALIGN_LEFT);
            table_column(&table, "function", ALIGN_LEFT);
        }
        if (count == page_top(page, count)) {
            page_share_cells(page, &table, function->self.count, function->self.baseline);
            page_place_cell(&table, item);
            table_text(&table, item->label);
        }
    }
    if (count)
        table_write(&table, page->out);
    page_write_left_out(page, count, "function");
}

static void write_listings(const Page *page)
{
    Listing listing = {.page = page};
    lines_list(page->query, 0, &listing.lines);
    for (size_t i = listing.lines.count; i-- > 0;)
        *map_insert(&listing.first_rows, listing.lines.items[i].function) = i;
    if (page->query->baseline)
        count_baseline(&listing);
    FunctionRows functions = {0};
    choose_functions(&listing, &functions);
    if (!functions.count && page->query->total.count)
        fputs("# The functions that match --focus lie outside --depth or --module\n", page->out);
    write_functions_with_lines(&listing, &functions);
    write_functions_without_lines(&listing, &functions);
    VECTOR_FREE(&functions);
    VECTOR_FREE(&listing.lines);
    map_deinit(&listing.first_rows);
    map_deinit(&listing.baseline);
    map_deinit(&listing.readable);
}

bool write_lines(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Report by_function = *report;
    by_function.selection.lines = false;
    return page_write(&by_function, out, write_listings);
}
