#include "profile/names.h"

#include <string.h>

#include "base/text.h"

#define FOR_GOOD UINT32_MAX

enum { BYTES_AROUND_A_NAME = 80 };

static StringId find_exactly(const Names *names, const char *text)
{
    const uint64_t *first = map_find(&names->by_hash, hash_text(text));
    StringId id = first ? (StringId)*first : NO_ID;
    while (id != NO_ID && strcmp(names->entries.items[id].text, text) != 0)
        id = names->entries.items[id].next;
    return id;
}

StringId names_find(const Names *names, const char *text)
{
    StringId id = find_exactly(names, text);
    if (id != NO_ID)
        return id;
    char *printable = text_printable(text);
    id = find_exactly(names, printable);
    free(printable);
    return id;
}

static StringId find_or_add(Names *names, const char *text)
{
    StringId id = names_find(names, text);
    if (id != NO_ID)
        return id;
    if (names->free_ids.count) {
        id = names->free_ids.items[--names->free_ids.count];
    } else {
        id = (StringId)names->entries.count;
        VECTOR_PUSH(&names->entries, (Name){0});
    }
    char *printable = text_printable(text);
    uint64_t hash = hash_text(printable);
    const uint64_t *first = map_find(&names->by_hash, hash);
    names->entries.items[id] = (Name){.text = printable, .next = first ? (StringId)*first : NO_ID};
    *map_insert(&names->by_hash, hash) = id;
    names->memory += strlen(printable) + BYTES_AROUND_A_NAME;
    return id;
}

StringId names_keep(Names *names, const char *text)
{
    StringId id = find_or_add(names, text);
    names->entries.items[id].holders = FOR_GOOD;
    return id;
}

StringId names_hold(Names *names, const char *text)
{
    StringId id = find_or_add(names, text);
    if (names->entries.items[id].holders != FOR_GOOD)
        names->entries.items[id].holders++;
    return id;
}

static void unlink_name(Names *names, StringId id)
{
    Name *entries = names->entries.items;
    uint64_t hash = hash_text(entries[id].text), *first = map_insert(&names->by_hash, hash);
    if (*first != id) {
        Name *before = &entries[*first];
        while (before->next != id)
            before = &entries[before->next];
        before->next = entries[id].next;
    } else if (entries[id].next != NO_ID) {
        *first = entries[id].next;
    } else {
        map_remove(&names->by_hash, hash);
    }
}

void names_release(Names *names, StringId id)
{
    Name *name = &names->entries.items[id];
    if (name->holders == FOR_GOOD || --name->holders)
        return;
    unlink_name(names, id);
    names->memory -= strlen(name->text) + BYTES_AROUND_A_NAME;
    free(name->text);
    name->text = NULL;
    VECTOR_PUSH(&names->free_ids, id);
}

void names_deinit(Names *names)
{
    VECTOR_FOR_EACH (name, &names->entries)
        free(name->text);
    VECTOR_FREE(&names->entries);
    VECTOR_FREE(&names->free_ids);
    map_deinit(&names->by_hash);
}
