#include "formats/export/firefox_categories.h"

#include "formats/export/export_common.h"
#include "query/tracks.h"

/* The viewer gives the grey one to a function that is seen in several, and knows "Idle" by its name. Idle is
 * not transparent, as is usual: the graph paints half of a burst's last tick in the colour of what follows,
 * so a loop of short bursts would show half of its CPU use. */
static const struct {
    const char *name, *colour;
} categories[CATEGORY_COUNT] = {
    [CATEGORY_OTHER] = {"Other", "grey"},
    [CATEGORY_RUNNING] = {"Running", "green"},
    [CATEGORY_GIL_HELD] = {"Running with the GIL", "yellow"},
    [CATEGORY_QUEUED] = {"Queued for a CPU", "orange"},
    [CATEGORY_GIL_WAIT] = {"Waiting for the GIL", "purple"},
    [CATEGORY_BLOCKED] = {"Blocked", "red"},
    [CATEGORY_IDLE] = {"Idle", "lightblue"},
};

Category category_of_key(const SampleKey *key)
{
    if (key->gil == GIL_WAITING)
        return CATEGORY_GIL_WAIT;
    if (key->state != STATE_RUNNING)
        return key->state == STATE_UNKNOWN ? CATEGORY_OTHER : CATEGORY_BLOCKED;
    if (key->cpu == CPU_QUEUED)
        return CATEGORY_QUEUED;
    return key->gil == GIL_HELD ? CATEGORY_GIL_HELD : CATEGORY_RUNNING;
}

Category category_of_sample(const Query *query, SampleId id)
{
    Category category = category_of_key(profile_sample(query->profile, id, NULL));
    return category == CATEGORY_BLOCKED && tracks_sample_is_idle(query, id) ? CATEGORY_IDLE : category;
}

const char *category_name(Category category)
{
    return categories[category].name;
}

json_t *categories_describe(void)
{
    json_t *list = json_array(), *subcategories = json_pack("[s]", "Other");
    for (int language = 0; language < LANGUAGE_COUNT; language++)
        json_array_append_new(subcategories, json_string(language_style((Language)language)->title));
    for (int i = 0; i < CATEGORY_COUNT; i++)
        json_array_append_new(list, json_pack("{ss ss sO}", "name", categories[i].name, "color",
                                              categories[i].colour, "subcategories", subcategories));
    json_decref(subcategories);
    return list;
}
