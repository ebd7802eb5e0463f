#include "runtime/python/lock_names.h"

#include <stdio.h>

#include "base/alloc.h"
#include "runtime/python/dict.h"
#include "runtime/python/objects.h"
#include "runtime/python/text_objects.h"

enum {
    MOST_LOCKS = 1 << 14,
    MOST_OF_ONE_NAME = 99,
    LONGEST_CLASS = 28,
    LONGEST_NAME = 56,
    FRAMES_SEARCHED = 3
};

#define TYPE_IS_CLASS (UINT64_C(1) << 31)

struct LockName {
    char text[LONGEST_NAME];
    unsigned number; /* from 1; 0 if it has no name */
    /* While these stay as they are, no other lock has taken the address. */
    uint64_t home, home_type; /* the instance, or the dictionary of globals */
    uint64_t slot, value;
};

void lock_names_deinit(LockNames *names)
{
    map_deinit(&names->indexes);
    map_deinit(&names->counts);
    VECTOR_FREE(&names->entries);
}

static bool still_holds(const Heap *heap, const LockName *name)
{
    uint8_t head[LARGEST_HEAD];
    uint64_t value = 0;
    const MemoryRange ranges[] = {{name->home, heap->layout->object.size, head},
                                  {name->slot, sizeof value, &value}};
    return memory_read_ranges(heap->memory, ranges, COUNT_OF(ranges)) == COUNT_OF(ranges) &&
           value == name->value && !object_is_freed(heap->layout, head) &&
           field_64(head, heap->layout->object.type) == name->home_type;
}

static bool name_after(const Heap *heap, uint64_t home, bool is_attribute, DictItem item, LockName *name)
{
    if (!item.key)
        return false;
    *name = (LockName){.home = home,
                       .home_type = heap_word(heap, home, heap->layout->object.type),
                       .slot = item.slot,
                       .value = item.value};
    size_t used = 0;
    if (is_attribute) {
        bool is_class = heap_word(heap, name->home_type, heap->layout->type.flags) & TYPE_IS_CLASS;
        type_read_name(heap, is_class ? home : name->home_type, name->text, LONGEST_CLASS);
        used = strlen(name->text);
        name->text[used++] = '.';
    }
    return string_read(heap, item.key, name->text + used, sizeof name->text - used, NULL);
}

static bool search_homes(const Heap *heap, uint64_t globals, uint64_t self, uint64_t object, LockName *name)
{
    return name_after(heap, globals, false, dict_find_value(heap, globals, object), name) ||
           (self && name_after(heap, self, true, dict_find_attribute_value(heap, self, object), name));
}

/* A lock that is reached through a Condition goes by the condition's name if it has none of its own. */
static bool search(const Heap *heap, const InnermostFrames *waiter, uint64_t lock, LockName *name)
{
    uint64_t condition = 0;
    for (size_t i = 0, searched = 0; i < waiter->count && searched < FRAMES_SEARCHED; i++) {
        const PythonFrame *frame = &waiter->frames[i];
        if (frame_is_threading(frame, NULL)) {
            uint64_t self = i ? 0 : frame_first_variable(heap, frame);
            if (self && dict_find_attribute(heap, self, "_lock").value == lock)
                condition = self;
            continue;
        }
        searched++;
        uint64_t globals = frame_globals(heap, frame), self = frame_first_variable(heap, frame);
        self = self == condition ? 0 : self;
        if (search_homes(heap, globals, self, lock, name) ||
            (condition && search_homes(heap, globals, self, condition, name)))
            return true;
    }
    return false;
}

static void rename_lock(LockNames *names, const Heap *heap, const InnermostFrames *waiter, uint64_t lock,
                        LockName *entry)
{
    LockName found = {0};
    if (!search(heap, waiter, lock, &found) || names->counts.count >= MOST_LOCKS) {
        found.number = 0;
    } else if (entry->number && !strcmp(found.text, entry->text)) { /* its dictionary has only moved */
        found.number = entry->number;
    } else {
        uint64_t count = ++*map_insert(&names->counts, hash_text(found.text));
        found.number = count <= MOST_OF_ONE_NAME ? (unsigned)count : 0;
    }
    *entry = found;
}

static const LockName *find_entry(LockNames *names, const Heap *heap, const InnermostFrames *waiter,
                                  uint64_t lock)
{
    const uint64_t *index = map_find(&names->indexes, lock);
    if (!index && names->entries.count == MOST_LOCKS)
        return NULL;
    LockName *entry = index ? &names->entries.items[*index] : NULL;
    if (!entry) {
        *map_insert(&names->indexes, lock) = names->entries.count;
        VECTOR_PUSH(&names->entries, (LockName){0});
        entry = &names->entries.items[names->entries.count - 1];
    } else if (!entry->number || still_holds(heap, entry)) {
        return entry;
    }
    rename_lock(names, heap, waiter, lock, entry);
    return entry;
}

void lock_names_find(LockNames *names, const Heap *heap, const InnermostFrames *waiter, uint64_t lock,
                     char *name, size_t room)
{
    const LockName *entry = find_entry(names, heap, waiter, lock);
    if (entry && entry->number > 1)
        snprintf(name, room, "%s #%u", entry->text, entry->number);
    else
        snprintf(name, room, "%s", entry && entry->number ? entry->text : "");
}
