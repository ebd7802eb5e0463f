/* Reading dictionaries and the attributes of instances. */
#pragma once

#include "base/vector.h"
#include "runtime/python/heap.h"

typedef struct {
    uint64_t hash; /* 0 where the dictionary keeps none, as some with only str keys do */
    uint64_t key, value;
    uint64_t slot; /* the address that holds `value` */
} DictItem;

typedef VECTOR(DictItem) DictItems;

/* Replaces the contents of `items`. Empty if `dict` is no readable dictionary. */
void dict_read(const Heap *heap, uint64_t dict, DictItems *items);

/* The same for those among its first `most` entries, some of which may have been deleted. */
void dict_read_first(const Heap *heap, uint64_t dict, size_t most, DictItems *items);

/* `name` is short ASCII. The item is all zeros if there is none. */
DictItem dict_find(const Heap *heap, uint64_t dict, const char *name);
DictItem dict_find_attribute(const Heap *heap, uint64_t instance, const char *name);

/* `modules` is sys.modules. 0 if there is no such module or name. */
uint64_t dict_find_global(const Heap *heap, uint64_t modules, const char *module, const char *name);

/* The other way: the first item with this value, which is not 0. */
DictItem dict_find_value(const Heap *heap, uint64_t dict, uint64_t value);
DictItem dict_find_attribute_value(const Heap *heap, uint64_t instance, uint64_t value);
