#include "profile/string_table.h"

#include <string.h>

#include "base/text.h"

#define PERMANENT UINT32_MAX

enum { OVERHEAD_PER_STRING = 80 };

static StringId find_exactly(const StringTable *strings, const char *text)
{
    const uint64_t *first = map_find(&strings->by_hash, hash_text(text));
    StringId id = first ? (StringId)*first : NO_ID;
    while (id != NO_ID && strcmp(strings->entries.items[id].text, text) != 0)
        id = strings->entries.items[id].next;
    return id;
}

StringId strings_find(const StringTable *strings, const char *text)
{
    StringId id = find_exactly(strings, text);
    if (id != NO_ID)
        return id;
    char *printable = text_printable(text);
    id = find_exactly(strings, printable);
    free(printable);
    return id;
}

static StringId find_or_add(StringTable *strings, const char *text)
{
    StringId id = strings_find(strings, text);
    if (id != NO_ID)
        return id;
    if (strings->free_ids.count) {
        id = strings->free_ids.items[--strings->free_ids.count];
    } else {
        id = (StringId)strings->entries.count;
        VECTOR_PUSH(&strings->entries, (StringEntry){0});
    }
    char *printable = text_printable(text);
    uint64_t hash = hash_text(printable);
    const uint64_t *first = map_find(&strings->by_hash, hash);
    strings->entries.items[id] = (StringEntry){.text = printable, .next = first ? (StringId)*first : NO_ID};
    *map_insert(&strings->by_hash, hash) = id;
    strings->memory += strlen(printable) + OVERHEAD_PER_STRING;
    return id;
}

StringId strings_add(StringTable *strings, const char *text)
{
    StringId id = find_or_add(strings, text);
    strings->entries.items[id].references = PERMANENT;
    return id;
}

StringId strings_acquire(StringTable *strings, const char *text)
{
    StringId id = find_or_add(strings, text);
    if (strings->entries.items[id].references != PERMANENT)
        strings->entries.items[id].references++;
    return id;
}

static void unlink_entry(StringTable *strings, StringId id)
{
    StringEntry *entries = strings->entries.items;
    uint64_t hash = hash_text(entries[id].text), *first = map_insert(&strings->by_hash, hash);
    if (*first != id) {
        StringEntry *before = &entries[*first];
        while (before->next != id)
            before = &entries[before->next];
        before->next = entries[id].next;
    } else if (entries[id].next != NO_ID) {
        *first = entries[id].next;
    } else {
        map_remove(&strings->by_hash, hash);
    }
}

void strings_release(StringTable *strings, StringId id)
{
    StringEntry *entry = &strings->entries.items[id];
    if (entry->references == PERMANENT || --entry->references)
        return;
    unlink_entry(strings, id);
    strings->memory -= strlen(entry->text) + OVERHEAD_PER_STRING;
    free(entry->text);
    entry->text = NULL;
    VECTOR_PUSH(&strings->free_ids, id);
}

void strings_deinit(StringTable *strings)
{
    VECTOR_FOR_EACH (entry, &strings->entries)
        free(entry->text);
    VECTOR_FREE(&strings->entries);
    VECTOR_FREE(&strings->free_ids);
    map_deinit(&strings->by_hash);
}
