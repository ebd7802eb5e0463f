/* What the formats for other programs share. Their output never depends on the order of ids. */
#pragma once

#include "formats/common/report.h"
#include "query/query.h"

typedef VECTOR(const Path *) PathList;

/* The report's samples, without its baseline, for the caller to destroy. */
Query *export_query(const Report *report, bool with_lines);

/* By label, with ties broken. */
int export_compare_items(const Item *left, const Item *right);

/* Alphabetically from the root; or hottest first. */
PathList export_paths_by_name(const Query *query);
PathList export_paths_by_count(const Query *query);

/* The items on any path, in the order of export_compare_items. */
typedef struct {
    VECTOR(ItemId) ids;
    uint32_t *positions; /* by ItemId: where it is in `ids` */
} ItemList;

ItemList export_items(const Query *query);
void item_list_deinit(ItemList *list);

/* A sum of samples to which each path adds once, however often recursion repeats a function or a call. */
typedef struct {
    uint64_t samples;
    const Path *counted_in;
} PathCounter;

static inline void count_once(PathCounter *once, const Path *path)
{
    if (once->counted_in != path)
        once->samples += path->tally.count;
    once->counted_in = path;
}

typedef struct {
    uint64_t self;
    PathCounter total;
} ItemCount;

/* By ItemId, the roots that splits add among them; for the caller to free. */
ItemCount *export_item_counts(const Query *query);

/* Both for the caller to free: "python3 (4242)"; and "500 samples at 10 Hz in 10.00 seconds on db1". */
char *export_title(const Profile *profile);
char *export_summary(const Query *query);

typedef struct {
    const char *title; /* "C++" */
    uint32_t colour;   /* 0xRRGGBB */
} LanguageStyle;

const LanguageStyle *language_style(Language language);

/* `from` with a `part`, 0 to 1, of `to` mixed in. */
uint32_t colour_mix(uint32_t from, uint32_t to, double part);

/* The bytes in the first `characters` characters of UTF-8 text. */
size_t export_prefix_size(const char *text, size_t characters);
