#include "formats/report/shorten.h"

#include "base/alloc.h"
#include "base/text.h"
#include "profile/origin.h"

/* Frames are kept in this order, and within one kind from the leaf. A part is one thread's stack, of which
 * --blame joins several. */
typedef enum {
    WORTH_LEAF,
    WORTH_ROOT, /* of a split */
    WORTH_LINK,
    WORTH_FIRST_OWN, /* in a part */
    WORTH_FIRST,     /* in a part */
    WORTH_OWN,
    WORTH_LIBRARY,
    WORTH_PLUMBING,
    WORTH_REPEATED, /* by recursion */
    WORTH_COUNT
} Worth;

enum { LABELS_AT_LEAST = 3, MOST_MISFITS = 8 };

static const char ellipsis[] = "...";

typedef struct {
    const char *label;
    size_t width;
    Worth worth;
    bool is_clipped, is_kept;
} Piece;

void shortener_deinit(Shortener *shortener)
{
    map_deinit(&shortener->origins);
}

/* Items do not say which of the profile's functions they show. Base names serve a comparison too. */
static uint64_t key_of(const char *name, const char *module, const char *file)
{
    return hash_number(hash_text(name) + hash_number(hash_text(text_base_name(module)) +
                                                     hash_number(hash_text(text_base_name(file)))));
}

static void learn_origins(Map *origins, const Profile *profile)
{
    TraitCache traits = {0};
    for (FrameId id = 0; id < profile_frame_count(profile); id++)
        origin_traits(&traits, profile, id);
    for (FunctionId id = 0; id < traits.count; id++) {
        const Function *function = profile_function(profile, id);
        const char *module = profile_string(profile, function->module);
        const char *file = profile_string(profile, function->file);
        *map_insert(origins, key_of(profile_string(profile, function->name), module, file)) |=
            traits.items[id];
        if (function->raw_name)
            *map_insert(origins, key_of(profile_string(profile, function->raw_name), module, file)) |=
                traits.items[id];
    }
    VECTOR_FREE(&traits);
}

static Worth worth_by_origin(const Shortener *shortener, const Item *item)
{
    const uint64_t *traits =
        map_find(&shortener->origins, key_of(item->name, item->module, item->function_file));
    if (!traits || !(*traits & (TRAIT_OF_PROGRAM | TRAIT_OF_LIBRARY)))
        return WORTH_PLUMBING;
    if (*traits & TRAIT_NO_SYMBOL)
        return *traits & TRAIT_OF_PROGRAM ? WORTH_LIBRARY : WORTH_PLUMBING;
    return *traits & TRAIT_OF_PROGRAM ? WORTH_OWN : WORTH_LIBRARY;
}

static bool is_link(const Item *item)
{
    return item->language == LANGUAGE_MARKER &&
           (!strcmp(item->name, "[blocked by]") || !strcmp(item->name, "[woken by]"));
}

static void appraise(const Shortener *shortener, const Path *path, Piece *pieces)
{
    Map seen = {0}; /* by ItemId: the last part that had it */
    uint64_t part = 1, part_with_own = 0;
    for (uint32_t i = 0; i < path->depth; i++) {
        const Item *item = &shortener->query->items.items[path->items[i]];
        uint64_t *seen_in = map_insert(&seen, path->items[i]);
        Worth worth = *seen_in == part ? WORTH_REPEATED : worth_by_origin(shortener, item);
        *seen_in = part;
        if (worth == WORTH_OWN && part_with_own != part) {
            worth = WORTH_FIRST_OWN;
            part_with_own = part;
        } else if (is_link(item)) {
            worth = WORTH_LINK;
            part++;
        } else if (i && pieces[i - 1].worth == WORTH_LINK) {
            worth = WORTH_FIRST;
        }
        pieces[i].worth = !i ? WORTH_LEAF : i >= path->own_depth ? WORTH_ROOT : worth;
    }
    map_deinit(&seen);
}

static void write_label(const Piece *piece, FILE *out)
{
    if (!piece->is_clipped) {
        fputs(piece->label, out);
        return;
    }
    size_t width = strlen(ellipsis), size = 0;
    uint32_t code = 0;
    for (const char *next = piece->label; (size = text_decode(next, &code)); next += size) {
        char character[8] = "";
        memcpy(character, next, size);
        if ((width += text_width(character)) > piece->width)
            break;
        fputs(character, out);
    }
    fputs(ellipsis, out);
}

/* Returns the width. With no `out`, it only measures. */
static size_t lay_out(const Piece *pieces, size_t count, FILE *out)
{
    size_t width = 0;
    for (size_t i = 0, end = 0; i < count; i = end) {
        for (end = i + 1; !pieces[i].is_kept && end < count && !pieces[end].is_kept;)
            end++;
        char gap[32] = "";
        width += (i > 0) +
                 (pieces[i].is_kept ? pieces[i].width : (size_t)snprintf(gap, sizeof gap, "[+%zu]", end - i));
        if (out)
            fprintf(out, "%s%s", i ? ":" : "", gap);
        if (out && pieces[i].is_kept)
            write_label(&pieces[i], out);
    }
    return width;
}

static void choose(Piece *pieces, size_t count, size_t width)
{
    for (Worth worth = 0; worth < WORTH_COUNT; worth++) {
        for (size_t i = 0, misfits = 0; i < count && misfits < MOST_MISFITS; i++) {
            if (pieces[i].worth != worth)
                continue;
            pieces[i].is_kept = true;
            if (lay_out(pieces, count, NULL) <= width)
                continue;
            pieces[i].is_kept = false;
            misfits++;
        }
    }
}

bool shortener_write(Shortener *shortener, const Path *path, size_t width, FILE *out)
{
    const Query *query = shortener->query;
    Piece *pieces = xcalloc(path->depth, sizeof *pieces);
    size_t whole = path->depth - 1, widest = width / LABELS_AT_LEAST;
    for (uint32_t i = 0; i < path->depth; i++) {
        const char *label = query->items.items[path->items[i]].label;
        size_t own = text_width(label);
        whole += own;
        pieces[i] = (Piece){.label = label, .width = own > widest ? widest : own, .is_clipped = own > widest};
    }
    if (whole > width) {
        if (!shortener->was_needed)
            learn_origins(&shortener->origins, query->profile);
        if (!shortener->was_needed && query->baseline)
            learn_origins(&shortener->origins, query->baseline);
        shortener->was_needed = true;
        appraise(shortener, path, pieces);
        choose(pieces, path->depth, width);
        lay_out(pieces, path->depth, out);
    }
    free(pieces);
    return whole > width;
}
