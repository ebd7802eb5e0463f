#include "query/import_tree.h"

#include "base/alloc.h"
#include "base/text.h"
#include "query/cache.h"
#include "query/order.h"

typedef enum { PART_UNKNOWN, PART_OTHER, PART_PYTHON, PART_IMPORTLIB, PART_TOP_LEVEL, PART_EXTENSION } Part;

typedef struct {
    const Profile *profile;
    uint8_t *parts;             /* by FunctionId */
    Map packages;               /* a set: the hashes of folders whose __init__.py was seen */
    Map places;                 /* by parent and path: a row + 1 */
    VECTOR(const char *) paths; /* by row */
    ImportTree tree;
} Builder;

static Part part_of(Builder *builder, FunctionId id)
{
    if (builder->parts[id])
        return builder->parts[id];
    const Function *function = profile_function(builder->profile, id);
    const char *name = profile_string(builder->profile, function->name),
               *file = profile_string(builder->profile, function->file);
    Part part =
        function->language != LANGUAGE_PYTHON
            ? (text_starts_with(name, "PyInit_") || strstr(name, "pymod_exec_") ? PART_EXTENSION : PART_OTHER)
        : text_starts_with(file, "<frozen importlib._bootstrap") ? PART_IMPORTLIB
        : !strcmp(name, "<module>")                              ? PART_TOP_LEVEL
                                                                 : PART_PYTHON;
    if (part == PART_TOP_LEVEL && text_ends_with(file, "/__init__.py"))
        map_insert(&builder->packages, hash_bytes(file, strlen(file) - strlen("/__init__.py")));
    return builder->parts[id] = (uint8_t)part;
}

static uint32_t row_for(Builder *builder, uint32_t parent, StringId path)
{
    uint64_t *place = map_insert(&builder->places, (uint64_t)parent << 32 | path);
    if (!*place) {
        VECTOR_PUSH(&builder->tree.rows, (ImportRow){.parent = parent});
        VECTOR_PUSH(&builder->paths, profile_string(builder->profile, path));
        *place = builder->tree.rows.count;
    }
    return (uint32_t)*place - 1;
}

static void add_sample(Builder *builder, StackId stack, uint64_t count)
{
    size_t depth = 0;
    const FrameId *frames = profile_stack(builder->profile, stack, &depth);
    uint32_t row = NO_ID;
    bool is_loading = false, is_importing = false;
    while (depth--) {
        FunctionId id = profile_frame(builder->profile, frames[depth])->function;
        Part part = part_of(builder, id);
        if (is_loading && (part == PART_TOP_LEVEL || part == PART_EXTENSION)) {
            const Function *function = profile_function(builder->profile, id);
            row = row_for(builder, row, part == PART_TOP_LEVEL ? function->file : function->module);
            builder->tree.rows.items[row].total += count;
            is_loading = false;
        }
        is_loading |= part == PART_IMPORTLIB;
        is_importing |= is_loading;
    }
    builder->tree.total += is_importing ? count : 0;
    if (row == NO_ID)
        builder->tree.loading += is_loading ? count : 0;
    else
        *(is_loading ? &builder->tree.rows.items[row].loading : &builder->tree.rows.items[row].own) += count;
}

/* Where the module's name starts in its path: after a folder on Python's path, or else at its outermost
 * package. */
static const char *start_of_name(const Builder *builder, const char *path)
{
    static const char *const folders[] = {"/site-packages/", "/dist-packages/", "/lib-dynload/",
                                          "/lib/python", "/lib64/python"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        const char *found = strstr(path, folders[i]);
        const char *end = found ? strchr(found + strlen(folders[i]) - 1, '/') : NULL;
        if (end)
            return end + 1;
    }
    const char *start = text_base_name(path);
    while (start > path && map_find(&builder->packages, hash_bytes(path, (size_t)(start - 1 - path))))
        for (start--; start > path && start[-1] != '/';)
            start--;
    return start;
}

static char *name_module(const Builder *builder, const char *path)
{
    if (text_starts_with(path, "<frozen "))
        return xstrndup(path + strlen("<frozen "), strcspn(path + strlen("<frozen "), ">"));
    char *name = xstrdup(start_of_name(builder, path));
    *strchrnul((char *)text_base_name(name), '.') = '\0';
    if (text_ends_with(name, "/__init__"))
        name[strlen(name) - strlen("/__init__")] = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
    return name;
}

static int compare_rows(const void *left_index, const void *right_index, void *tree)
{
    const ImportRow *rows = ((ImportTree *)tree)->rows.items;
    const ImportRow *left = &rows[*(const uint32_t *)left_index],
                    *right = &rows[*(const uint32_t *)right_index];
    return left->total != right->total ? ORDER_OF(left->total, right->total)
                                       : strcmp(right->name, left->name);
}

static void order_depth_first(ImportTree *tree)
{
    size_t count = tree->rows.count;
    uint32_t *sorted = xcalloc(count + 1, sizeof *sorted),
             *last_child = xcalloc(count + 1, sizeof *last_child);
    uint32_t *sibling = xcalloc(count + 1, sizeof *sibling),
             *renumbered = xcalloc(count + 1, sizeof *renumbered);
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = i;
    qsort_r(sorted, count, sizeof *sorted, compare_rows, tree);
    for (size_t i = 0; i < count; i++) { /* these hold a row + 1, and the roots are the children of 0 */
        uint32_t *last = &last_child[tree->rows.items[sorted[i]].parent + 1];
        sibling[sorted[i] + 1] = *last;
        *last = sorted[i] + 1;
    }
    ImportTree ordered = {0};
    for (uint32_t at = last_child[0]; at;) {
        ImportRow row = tree->rows.items[at - 1];
        row.parent = row.parent == NO_ID ? NO_ID : renumbered[row.parent];
        row.depth = row.parent == NO_ID || !ordered.rows.items ? 0 : ordered.rows.items[row.parent].depth + 1;
        renumbered[at - 1] = (uint32_t)ordered.rows.count;
        VECTOR_PUSH(&ordered.rows, row);
        uint32_t next = last_child[at];
        for (; !next && at; at = tree->rows.items[at - 1].parent + 1)
            next = sibling[at];
        at = next;
    }
    VECTOR_FREE(&tree->rows);
    tree->rows = ordered.rows;
    free(sorted);
    free(last_child);
    free(sibling);
    free(renumbered);
}

ImportTree import_tree_build(const Query *query)
{
    const Profile *profile = query->profile;
    const Side *side = &query->cache->sides[PROFILE_SIDE];
    Builder builder = {.profile = profile, .parts = xcalloc(profile_function_count(profile) + 1, 1)};
    bool has_importlib = false;
    for (FunctionId id = 0; id < profile_function_count(profile); id++)
        has_importlib |= part_of(&builder, id) == PART_IMPORTLIB;
    for (SampleId id = 0; has_importlib && id < side->samples.count; id++)
        if (side->samples.items[id].count)
            add_sample(&builder, profile_sample(profile, id, NULL)->stack, side->samples.items[id].count);
    for (size_t i = 0; i < builder.paths.count; i++)
        builder.tree.rows.items[i].name = name_module(&builder, builder.paths.items[i]);
    order_depth_first(&builder.tree);
    free(builder.parts);
    map_deinit(&builder.packages);
    map_deinit(&builder.places);
    VECTOR_FREE(&builder.paths);
    return builder.tree;
}

void import_tree_deinit(ImportTree *tree)
{
    VECTOR_FOR_EACH (row, &tree->rows)
        free(row->name);
    VECTOR_FREE(&tree->rows);
}
