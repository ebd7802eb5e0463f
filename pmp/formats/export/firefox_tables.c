#include "formats/export/firefox_tables.h"

#include <string.h>

#include "base/text.h"
#include "formats/export/json_stream.h"

enum { RESOURCE_LIBRARY = 1 };

/* Every member of these is a number, or NO_ID for none. */
typedef struct {
    uint32_t prefix, frame;
} StackEntry;

typedef struct {
    uint32_t function, category, subcategory, line;
} FrameEntry;

typedef struct {
    uint32_t name, resource, file, first_line, is_python;
} FunctionEntry;

typedef struct {
    uint32_t name, library;
} ResourceEntry;

void thread_tables_deinit(ThreadTables *tables)
{
    interner_deinit(&tables->stacks);
    interner_deinit(&tables->frames);
    interner_deinit(&tables->functions);
    interner_deinit(&tables->resources);
    interner_deinit(&tables->strings);
    map_deinit(&tables->paths);
}

uint32_t thread_tables_string(ThreadTables *tables, const char *text)
{
    return interner_add(&tables->strings, text, strlen(text));
}

static uint32_t add_resource(ThreadTables *tables, const char *module)
{
    ResourceEntry resource = {thread_tables_string(tables, text_base_name(module)),
                              interner_add(tables->libraries, module, strlen(module))};
    return interner_add(&tables->resources, &resource, sizeof resource);
}

/* With `lines`, each line is a function, since the viewer's trees merge the frames of one. */
static uint32_t add_frame(ThreadTables *tables, const Item *item, Category category)
{
    const char *file = item->line ? item->file : item->function_file;
    FunctionEntry function = {.name = thread_tables_string(tables, item->label),
                              .first_line = item->first_line ? item->first_line : NO_ID,
                              .is_python = item->language == LANGUAGE_PYTHON};
    function.resource = *item->module ? add_resource(tables, item->module) : NO_ID;
    function.file = *file ? thread_tables_string(tables, file) : NO_ID;
    FrameEntry frame = {interner_add(&tables->functions, &function, sizeof function), category,
                        subcategory_of(item->language), item->line ? item->line : NO_ID};
    return interner_add(&tables->frames, &frame, sizeof frame);
}

/* Only frames have a category, so a stack is stored once for each state that it was seen in. */
uint32_t thread_tables_stack(ThreadTables *tables, const ItemId *items, size_t depth, Category category)
{
    uint32_t stack = NO_ID;
    while (depth--) {
        StackEntry entry = {stack, add_frame(tables, &tables->query->items.items[items[depth]], category)};
        stack = interner_add(&tables->stacks, &entry, sizeof entry);
    }
    return stack;
}

uint32_t thread_tables_path(ThreadTables *tables, const Path *path, Category category)
{
    uint64_t index = (uint64_t)(path - tables->query->paths.items);
    uint64_t *known = map_insert(&tables->paths, index * CATEGORY_COUNT + category);
    if (!*known)
        *known = UINT64_C(1) + thread_tables_stack(tables, path->items, path->depth, category);
    return (uint32_t)(*known - 1);
}

static uint32_t member_at(const Interner *table, uint32_t row, size_t offset)
{
    uint32_t member = 0;
    memcpy(&member, (const char *)interner_bytes(table, row) + offset, sizeof member);
    return member;
}

static void open_table(const char *name, const Interner *table, FILE *out)
{
    fprintf(out, ",\n\"%s\":{\"length\":%zu", name, table->entries.count);
}

static void write_column(const char *name, const Interner *table, size_t offset, const char *none, FILE *out)
{
    fprintf(out, ",\n\"%s\":[", name);
    for (uint32_t row = 0; row < table->entries.count; row++) {
        uint32_t member = member_at(table, row, offset);
        if (member == NO_ID)
            json_stream_word(out, row, none);
        else
            json_stream_number(out, row, member);
    }
    fputc(']', out);
}

static void write_constant(const char *name, const Interner *table, const char *word, FILE *out)
{
    fprintf(out, ",\n\"%s\":[", name);
    for (size_t row = 0; row < table->entries.count; row++)
        json_stream_word(out, row, word);
    fputc(']', out);
}

static void write_frames(const Interner *frames, FILE *out)
{
    open_table("frameTable", frames, out);
    write_column("func", frames, offsetof(FrameEntry, function), "null", out);
    write_column("category", frames, offsetof(FrameEntry, category), "null", out);
    write_column("subcategory", frames, offsetof(FrameEntry, subcategory), "null", out);
    write_column("line", frames, offsetof(FrameEntry, line), "null", out);
    write_constant("column", frames, "null", out);
    write_constant("address", frames, "-1", out);
    write_constant("inlineDepth", frames, "0", out);
    write_constant("nativeSymbol", frames, "null", out);
    write_constant("innerWindowID", frames, "0", out);
    fputc('}', out);
}

static void write_functions(const Interner *functions, FILE *out)
{
    open_table("funcTable", functions, out);
    write_column("name", functions, offsetof(FunctionEntry, name), "null", out);
    write_column("resource", functions, offsetof(FunctionEntry, resource), "-1", out);
    write_column("fileName", functions, offsetof(FunctionEntry, file), "null", out);
    write_column("lineNumber", functions, offsetof(FunctionEntry, first_line), "null", out);
    write_constant("columnNumber", functions, "null", out);
    write_constant("relevantForJS", functions, "false", out);
    /* The viewer's filter for JavaScript then shows Python alone. */
    fputs(",\n\"isJS\":[", out);
    for (uint32_t row = 0; row < functions->entries.count; row++)
        json_stream_word(out, row,
                         member_at(functions, row, offsetof(FunctionEntry, is_python)) ? "true" : "false");
    fputs("]}", out);
}

static void write_resources(const Interner *resources, FILE *out)
{
    open_table("resourceTable", resources, out);
    write_column("name", resources, offsetof(ResourceEntry, name), "null", out);
    write_column("lib", resources, offsetof(ResourceEntry, library), "null", out);
    write_constant("host", resources, "null", out);
    fputs(",\n\"type\":[", out);
    for (size_t row = 0; row < resources->entries.count; row++)
        json_stream_number(out, row, RESOURCE_LIBRARY);
    fputs("]}", out);
}

void thread_tables_write(const ThreadTables *tables, FILE *out)
{
    open_table("stackTable", &tables->stacks, out);
    write_column("prefix", &tables->stacks, offsetof(StackEntry, prefix), "null", out);
    write_column("frame", &tables->stacks, offsetof(StackEntry, frame), "null", out);
    fputc('}', out);
    write_frames(&tables->frames, out);
    write_functions(&tables->functions, out);
    write_resources(&tables->resources, out);
    fputs(",\n\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],", out);
    fputs("\"name\":[],\"functionSize\":[]},\n\"stringArray\":[", out);
    for (uint32_t id = 0; id < tables->strings.entries.count; id++)
        json_stream_element(out, id, json_string(interner_bytes(&tables->strings, id)));
    fputc(']', out);
}

void libraries_write(const Interner *libraries, FILE *out)
{
    for (uint32_t id = 0; id < libraries->entries.count; id++) {
        const char *path = interner_bytes(libraries, id), *name = text_base_name(path);
        json_stream_element(out, id,
                            json_pack("{ss ss ss ss ss ss sn}", "name", name, "path", path, "debugName", name,
                                      "debugPath", path, "arch", "", "breakpadId", "", "codeId"));
    }
}
