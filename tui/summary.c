#include "tui/summary.h"

#include "base/alloc.h"
#include "base/hash.h"

enum { MOST_PLACES = 100, MOST_NAMES = 3 };

static const char *keep(Summary *summary, char *text)
{
    const char *copy = arena_copy_text(&summary->memory, text);
    free(text);
    return copy;
}

static WhereaboutsList copy_places(Summary *summary, const Query *query, const Places *places)
{
    WhereaboutsList list = {.count = places->count < MOST_PLACES ? places->count : MOST_PLACES};
    if (list.count)
        list.items = arena_allocate(&summary->memory, list.count * sizeof *list.items);
    for (size_t i = 0; i < list.count; i++) {
        const Place *place = &places->items[i];
        char *label = xasprintf("%s%s%s", *place->label ? place->label : "[unknown]",
                                place->through ? ", held up by " : "", place->through ? place->through : "");
        Key function = place->item == NO_ID ? 0 : query->items.items[place->item].function_key;
        list.items[i] = (Whereabouts){keep(summary, label), function, place->samples};
    }
    return list;
}

/* The first few of the cause's objects, for the caller to free; NULL if none has a name. */
static char *name_objects(const Profile *profile, const Cause *cause)
{
    char *names = NULL;
    Map seen = {0};
    VECTOR_FOR_EACH (id, &cause->sample_ids) {
        const SampleKey *key = profile_sample(profile, *id, NULL);
        bool goes_by_wait =
            !key->object && profile_is_of_task(profile, key) && key->object_kind != OBJECT_TIME;
        StringId object = goes_by_wait ? key->wait : key->object;
        if (!object || (*map_insert(&seen, object))++)
            continue;
        char *longer = seen.count > MOST_NAMES ? xasprintf("%s and more", names)
                                               : xasprintf("%s%s%s", names ? names : "", names ? ", " : "",
                                                           profile_string(profile, object));
        free(names);
        names = longer;
        if (seen.count > MOST_NAMES || *cause->object)
            break;
    }
    map_deinit(&seen);
    return names;
}

static void add_object(Summary *summary, const Query *query, const Cause *cause, bool names_process)
{
    const Profile *profile = query->profile;
    if (cause->kind == CAUSE_CPU || cause->kind == CAUSE_QUEUED)
        return;
    char *name = cause->kind == CAUSE_GIL ? xstrdup("GIL") : name_objects(profile, cause);
    /* A plain sleep waits on nothing. */
    if (!name && !cause->blamed && (cause->kind == CAUSE_WAIT || cause->kind == CAUSE_IDLE))
        return;
    const char *shown = name ? keep(summary, name) : "[no name]";
    if (names_process && cause->process != NO_ID) {
        const Process *process = &profile->processes.items[cause->process];
        shown = keep(summary, xasprintf("%s, in %s (%d)", shown, profile_string(profile, process->name),
                                        process->pid));
    }
    VECTOR_PUSH(&summary->objects,
                (WaitedObject){.key = cause->key,
                               .name = shown,
                               .kind = findings_kind_word(cause->kind),
                               .only_object = *cause->object ? hash_text(cause->object) : 0,
                               .is_idle = cause->kind == CAUSE_IDLE,
                               .samples = cause->samples,
                               .blamed = cause->blamed,
                               .inferred = cause->inferred,
                               .threads = cause->threads,
                               .thread_count = cause->thread_ids.count,
                               .waiters = copy_places(summary, query, &cause->places),
                               .holders = copy_places(summary, query, &cause->holders)});
}

void summary_read(Summary *summary, Query *query, bool has_several_processes)
{
    summary_deinit(summary);
    Findings findings = findings_list(query);
    VECTOR_FOR_EACH (finding, &findings.all)
        VECTOR_PUSH(&summary->findings,
                    (SummaryFinding){finding->kind, keep(summary, xasprintf("%s.", finding->text))});
    VECTOR_FOR_EACH (cause, &findings.causes) {
        summary->knows_holders |= cause->blamed > 0;
        add_object(summary, query, cause, has_several_processes);
    }
    findings_deinit(&findings);
}

void summary_deinit(Summary *summary)
{
    VECTOR_FREE(&summary->findings);
    VECTOR_FREE(&summary->objects);
    arena_deinit(&summary->memory);
    *summary = (Summary){0};
}
