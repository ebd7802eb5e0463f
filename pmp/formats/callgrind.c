/* Callgrind's format: costs by function and line, and the cost of each call.
 *
 * Its readers take a function's inclusive cost to be the sum of the calls into it. So a sample is charged
 * only to the outermost call of each function on its stack, and recursion counts once. */
#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/version.h"
#include "formats/export_common.h"
#include "formats/exports.h"

/* Lines and functions are positions in the list of items; a function's is that of its first line there. */
typedef struct {
    uint32_t function; /* NO_ID for the root of all stacks */
    uint32_t line;
    uint32_t callee; /* NO_ID for the line's own cost */
    uint64_t samples, cost;
    const Path *counted_in;
} Cost;

typedef struct {
    uint32_t module, file, name; /* from 1 */
} NameNumbers;

typedef struct {
    FILE *out;
    const Query *query;
    ItemList items;
    uint32_t *functions;       /* by line */
    const Path **entered;      /* by function: the last path on which it was met */
    bool *is_called;           /* by function */
    NameNumbers *callee_names; /* by function: all 0 until it is first called */
    Map cost_indexes;
    VECTOR(Cost) costs;
    Interner modules, files, names;
} Graph;

static const Item root = {
    .function_label = "[all]", .module = "", .module_label = "", .function_file = "", .file = ""};

static const Item *item_at(const Graph *graph, uint32_t position)
{
    return position == NO_ID ? &root : &graph->query->items.items[graph->items.ids.items[position]];
}

/* Readers know a function by its names alone, so two "__init__" of one file are one. */
static uint64_t identity(const Item *item)
{
    const char *const names[] = {item->function_label, item->function_file, item->module};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hash = hash_number(hash) ^ hash_bytes(names[i], strlen(names[i]));
    return hash;
}

static void find_functions(Graph *graph)
{
    Map firsts = {0};
    for (uint32_t line = 0; line < graph->items.ids.count; line++) {
        uint64_t *first = map_insert(&firsts, identity(item_at(graph, line)));
        if (!*first)
            *first = line + 1;
        graph->functions[line] = (uint32_t)*first - 1;
    }
    map_deinit(&firsts);
}

static Cost *cost_of(Graph *graph, uint32_t line, uint32_t callee)
{
    uint64_t *index = map_insert(&graph->cost_indexes, (uint64_t)line << 32 | callee);
    if (!*index) {
        uint32_t function = line == NO_ID ? NO_ID : graph->functions[line];
        VECTOR_PUSH(&graph->costs, (Cost){.function = function, .line = line, .callee = callee});
        *index = graph->costs.count;
    }
    return &graph->costs.items[*index - 1];
}

static void add_path(Graph *graph, const Path *path)
{
    uint32_t caller = NO_ID;
    for (uint32_t i = path->depth; i--;) {
        uint32_t line = graph->items.positions[path->items[i]], function = graph->functions[line];
        Cost *call = cost_of(graph, caller, function);
        call->samples += call->counted_in == path ? 0 : path->tally.count;
        call->counted_in = path;
        call->cost += graph->entered[function] == path ? 0 : path->tally.count;
        graph->entered[function] = path;
        graph->is_called[function] |= caller != NO_ID;
        caller = line;
    }
    cost_of(graph, caller, NO_ID)->cost += path->tally.count;
}

static int compare_costs(const void *left_cost, const void *right_cost)
{
    const Cost *left = left_cost, *right = right_cost;
    if (left->function != right->function)
        return left->function < right->function ? -1 : 1;
    if (left->line != right->line)
        return left->line < right->line ? -1 : 1;
    return (left->callee > right->callee) - (left->callee < right->callee);
}

/* A name is spelled out only at its first use. The number also keeps one like "(1)" from being misread. */
static uint32_t write_name(Graph *graph, const char *key, Interner *known, const char *name)
{
    if (!name[strspn(name, " ")])
        name = "???";
    size_t count = known->entries.count;
    uint32_t id = interner_add(known, name, strlen(name));
    fprintf(graph->out, "%s=(%" PRIu32 ")%s%s\n", key, id + 1, id == count ? " " : "",
            id == count ? name : "");
    return id + 1;
}

/* Readers tell functions apart by file, so one without a source goes under its module's name. */
static const char *file_of(const Item *function)
{
    return *function->function_file ? function->function_file : function->module_label;
}

static NameNumbers write_function(Graph *graph, const Item *function, const char *const keys[3])
{
    NameNumbers numbers;
    numbers.module = write_name(graph, keys[0], &graph->modules,
                                *function->module ? function->module : function->function_file);
    numbers.file = write_name(graph, keys[1], &graph->files, file_of(function));
    numbers.name = write_name(graph, keys[2], &graph->names, function->function_label);
    return numbers;
}

/* There can be millions of calls, so a callee's names are looked up only once. */
static void write_call(Graph *graph, const Cost *cost)
{
    const Item *callee = item_at(graph, cost->callee);
    NameNumbers *numbers = &graph->callee_names[cost->callee];
    if (numbers->name)
        fprintf(graph->out, "cob=(%" PRIu32 ")\ncfi=(%" PRIu32 ")\ncfn=(%" PRIu32 ")\n", numbers->module,
                numbers->file, numbers->name);
    else
        *numbers = write_function(graph, callee, (const char *[]){"cob", "cfi", "cfn"});
    fprintf(graph->out, "calls=%" PRIu64 " %" PRIu32 "\n", cost->samples, callee->first_line);
}

/* A function that is outermost on some stacks and called on others adds up only under a common root. */
static bool has_called_root(const Graph *graph)
{
    VECTOR_FOR_EACH (cost, &graph->costs)
        if (cost->function == NO_ID && graph->is_called[cost->callee])
            return true;
    return false;
}

static void write_costs(Graph *graph)
{
    const Cost *first = NULL; /* of the function in hand */
    const char *current_file = "";
    bool needs_root = has_called_root(graph);
    VECTOR_FOR_EACH (cost, &graph->costs) {
        if (cost->function == NO_ID && !needs_root)
            continue;
        const Item *function = item_at(graph, cost->function), *line = item_at(graph, cost->line);
        if (!first || first->function != cost->function) {
            fputc('\n', graph->out);
            write_function(graph, function, (const char *[]){"ob", "fl", "fn"});
            first = cost;
            current_file = file_of(function);
        }
        const char *file = line->line && *line->file ? line->file : file_of(function);
        if (strcmp(file, current_file) != 0)
            write_name(graph, "fi", &graph->files, file);
        current_file = file;
        if (cost->callee != NO_ID)
            write_call(graph, cost);
        fprintf(graph->out, "%" PRIu32 " %" PRIu64 "\n", line->line, cost->cost);
    }
}

static void write_header(const Query *query, FILE *out)
{
    char *title = export_title(query->profile), *summary = export_summary(query);
    fprintf(out,
            "# callgrind format\nversion: 1\ncreator: pmp " PMP_VERSION "\ncmd: %s\ndesc: Profile: %s\n"
            "desc: Calls: counts are of samples that saw the call, not of calls\n"
            "positions: line\nevents: Samples\nsummary: %" PRIu64 "\n",
            title, summary, query->total.count);
    free(title);
    free(summary);
}

bool write_callgrind(const Report *report, FILE *out, Error *error)
{
    (void)error;
    Query *query = export_query(report, true);
    Graph graph = {.out = out, .query = query, .items = export_items(query)};
    graph.functions = xcalloc(graph.items.ids.count, sizeof *graph.functions);
    graph.entered = (const Path **)xcalloc(graph.items.ids.count, sizeof(const Path *));
    graph.is_called = xcalloc(graph.items.ids.count, sizeof *graph.is_called);
    graph.callee_names = xcalloc(graph.items.ids.count, sizeof *graph.callee_names);
    find_functions(&graph);
    VECTOR_FOR_EACH (path, &query->paths)
        add_path(&graph, path);
    map_deinit(&graph.cost_indexes);
    if (graph.costs.count)
        qsort(graph.costs.items, graph.costs.count, sizeof(Cost), compare_costs);
    write_header(query, out);
    write_costs(&graph);

    free(graph.functions);
    free((void *)graph.entered);
    free(graph.is_called);
    free(graph.callee_names);
    VECTOR_FREE(&graph.costs);
    interner_deinit(&graph.modules);
    interner_deinit(&graph.files);
    interner_deinit(&graph.names);
    item_list_deinit(&graph.items);
    query_destroy(query);
    return true;
}
