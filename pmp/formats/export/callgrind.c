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
#include "formats/export/export_common.h"
#include "formats/export/exports.h"
#include "query/order.h"
#include "query/rank.h"

/* Lines and functions are positions in the list of items; a function's is that of its first line there. */
typedef struct {
    uint32_t callee; /* NO_ID for the line's own cost */
    PathCounter seen;
    uint64_t cost;
} Cost;

typedef struct {
    uint32_t module, file, name; /* from 1 */
} NameNumbers;

typedef struct {
    FILE *out;
    const Query *query;
    ItemList items;
    Visits visits;
    uint32_t *functions;       /* by line */
    uint32_t *next_lines;      /* by line: the next of its function, or NO_ID */
    NameNumbers *callee_names; /* by function: all 0 until it is first called */
    size_t *path_starts;       /* by path: where its frames are in `is_outermost` */
    bool *is_outermost;        /* whether no frame nearer the root is of the same function */

    VECTOR(Cost) costs; /* of the line in hand */
    Map cost_places;    /* from a callee to its index there + 1 */
    Interner modules, files, names;
} Graph;

static const Item root = {
    .function_label = "[all]", .module = "", .module_label = "", .function_file = "", .file = ""};

static const Item *item_at(const Graph *graph, uint32_t position)
{
    return &graph->query->items.items[graph->items.ids.items[position]];
}

/* Readers know a function by its names alone, so two "__init__" of one file are one. */
static uint64_t identity(const Item *item)
{
    const char *const names[] = {item->function_label, item->function_file, item->module};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        hash = hash_number(hash) ^ hash_text(names[i]);
    return hash;
}

static void find_functions(Graph *graph)
{
    size_t count = graph->items.ids.count;
    graph->functions = xcalloc(count, sizeof *graph->functions);
    graph->next_lines = xcalloc(count, sizeof *graph->next_lines);
    Map lasts = {0}; /* from an identity to its latest line + 1 */
    for (uint32_t line = 0; line < count; line++) {
        uint64_t *last = map_insert(&lasts, identity(item_at(graph, line)));
        graph->functions[line] = *last ? graph->functions[*last - 1] : line;
        graph->next_lines[line] = NO_ID;
        if (*last)
            graph->next_lines[*last - 1] = line;
        *last = line + 1;
    }
    map_deinit(&lasts);
}

static uint32_t function_at(const Graph *graph, const Path *path, uint32_t position)
{
    return graph->functions[graph->items.positions[path->items[position]]];
}

static void find_outermost_frames(Graph *graph)
{
    const Path *paths = graph->query->paths.items;
    size_t count = graph->query->paths.count;
    graph->path_starts = xcalloc(count + 1, sizeof *graph->path_starts);
    for (size_t index = 0; index < count; index++)
        graph->path_starts[index + 1] = graph->path_starts[index] + paths[index].depth;
    graph->is_outermost = xcalloc(graph->path_starts[count], sizeof *graph->is_outermost);
    size_t *met_on = xcalloc(graph->items.ids.count, sizeof *met_on); /* by function: the last path + 1 */
    for (size_t index = 0; index < count; index++)
        for (uint32_t i = paths[index].depth; i--;) {
            size_t *met = &met_on[function_at(graph, &paths[index], i)];
            graph->is_outermost[graph->path_starts[index] + i] = *met != index + 1;
            *met = index + 1;
        }
    free(met_on);
}

/* A function that is outermost on some stacks and called on others adds up only under a common root. */
static bool has_called_root(const Graph *graph)
{
    bool *is_called = xcalloc(graph->items.ids.count, sizeof *is_called), found = false;
    VECTOR_FOR_EACH (path, &graph->query->paths)
        for (uint32_t i = 0; i + 1 < path->depth; i++)
            is_called[function_at(graph, path, i)] = true;
    VECTOR_FOR_EACH (path, &graph->query->paths)
        found |= is_called[function_at(graph, path, path->depth - 1)];
    free(is_called);
    return found;
}

/* Charges the path to the call that its frame makes or, at the leaf, to the line itself. */
static void add_cost(Graph *graph, Visit visit)
{
    const Path *path = &graph->query->paths.items[visit.path];
    uint32_t callee = visit.position ? function_at(graph, path, visit.position - 1) : NO_ID;
    uint64_t *place = map_insert(&graph->cost_places, callee);
    if (!*place) {
        VECTOR_PUSH(&graph->costs, (Cost){.callee = callee});
        *place = graph->costs.count;
    }
    Cost *cost = &graph->costs.items[*place - 1];
    count_once(&cost->seen, path);
    if (!visit.position || graph->is_outermost[graph->path_starts[visit.path] + visit.position - 1])
        cost->cost += path->tally.count;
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
    fprintf(graph->out, "calls=%" PRIu64 " %" PRIu32 "\n", cost->seen.samples, callee->first_line);
}

/* Writes the costs that were added, and forgets them. */
static void write_costs(Graph *graph, uint32_t line_number)
{
    Ranks ranks = {0};
    VECTOR_FOR_EACH (cost, &graph->costs)
        VECTOR_PUSH(&ranks, (Rank){.tie = cost->callee, .row = (uint32_t)ranks.count});
    order_rows(graph->costs.items, sizeof(Cost), &ranks);
    VECTOR_FOR_EACH (cost, &graph->costs) {
        if (cost->callee != NO_ID)
            write_call(graph, cost);
        fprintf(graph->out, "%" PRIu32 " %" PRIu64 "\n", line_number, cost->cost);
    }
    graph->costs.count = 0;
    map_deinit(&graph->cost_places);
}

static void open_function(Graph *graph, const Item *function)
{
    fputc('\n', graph->out);
    write_function(graph, function, (const char *[]){"ob", "fl", "fn"});
}

static void write_lines_of(Graph *graph, uint32_t first_line)
{
    const Item *function = item_at(graph, first_line);
    const char *current_file = file_of(function);
    open_function(graph, function);
    for (uint32_t position = first_line; position != NO_ID; position = graph->next_lines[position]) {
        const Item *line = item_at(graph, position);
        const char *file = line->line && *line->file ? line->file : file_of(function);
        if (strcmp(file, current_file) != 0)
            write_name(graph, "fi", &graph->files, file);
        current_file = file;
        size_t count = 0;
        const Visit *visits = visits_of(&graph->visits, graph->items.ids.items[position], &count);
        for (size_t i = 0; i < count; i++)
            add_cost(graph, visits[i]);
        write_costs(graph, line->line);
    }
}

/* It stands just past the outermost frame of every path. */
static void write_root(Graph *graph)
{
    open_function(graph, &root);
    for (uint32_t index = 0; index < graph->query->paths.count; index++)
        add_cost(graph, (Visit){index, graph->query->paths.items[index].depth});
    write_costs(graph, 0);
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

bool write_callgrind(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Query *query = export_query(report, true);
    Graph graph = {
        .out = out, .query = query, .items = export_items(query), .visits = visits_index(query, NULL)};
    graph.callee_names = xcalloc(graph.items.ids.count, sizeof *graph.callee_names);
    find_functions(&graph);
    find_outermost_frames(&graph);
    write_header(query, out);
    for (uint32_t line = 0; line < graph.items.ids.count; line++)
        if (graph.functions[line] == line)
            write_lines_of(&graph, line);
    if (has_called_root(&graph))
        write_root(&graph);

    visits_deinit(&graph.visits);
    free(graph.functions);
    free(graph.next_lines);
    free(graph.path_starts);
    free(graph.is_outermost);
    free(graph.callee_names);
    VECTOR_FREE(&graph.costs);
    interner_deinit(&graph.modules);
    interner_deinit(&graph.files);
    interner_deinit(&graph.names);
    item_list_deinit(&graph.items);
    query_destroy(query);
    return true;
}
