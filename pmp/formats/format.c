#include "formats/format.h"

#include <fnmatch.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "formats/export/exports.h"
#include "formats/report/reports.h"

static const Format formats[] = {
    {"stacks", "the hottest stacks", .compares = true, .write = write_stacks},
    {"dump", "every thread's state and frames", .write = write_dump},
    {"why", "what holds the threads up, with the evidence", .write = write_why},
    {"stalls", "each time that a thread stayed away from its loop", .write = write_stalls},
    {"functions", "self and total time by function", .compares = true, .write = write_functions},
    {"callers", "callers and callees of what --focus matches", .compares = true, .write = write_callers},
    {"tree", "the call tree", .compares = true, .write = write_tree},
    {"lines", "annotated source of the hottest functions", .shows_lines = true, .compares = true,
     .write = write_lines},
    {"imports", "what each Python module's import costs", .write = write_imports},
    {"threads", "time by thread and state", .compares = true, .write = write_threads},
    {"gil", "who holds Python's GIL, and who waits", .compares = true, .write = write_gil,
     .write_interim = write_gil_load},
    {"calls", "the calls that --count counted", .compares = true, .write = write_calls},
    {"folded", "stacks for flamegraph.pl", .for_programs = true, .write = write_folded},
    {"pprof", "the whole profile, for --load and go tool pprof", .for_programs = true, .binary = true,
     .shows_lines = true, .write = write_pprof},
    {"json", "run facts, threads, functions and stacks, for jq", .for_programs = true, .write = write_json},
    {"callgrind", "for KCachegrind and gprof2dot", .for_programs = true, .shows_lines = true,
     .write = write_callgrind},
    {"dot", "a call graph for Graphviz", .for_programs = true, .write = write_dot},
    {"flamegraph", "an interactive SVG flame graph", .for_programs = true, .compares = true,
     .write = write_flamegraph},
    {"speedscope", "for the speedscope viewer", .for_programs = true, .write = write_speedscope},
    {"firefox", "threads over time, for the Firefox Profiler and Perfetto", .for_programs = true,
     .write = write_firefox},
};

/* The first that matches a file's base name decides. */
static const struct {
    const char *glob, *format;
} file_names[] = {
    {"*.txt", "stacks"},
    {"*.folded", "folded"},
    {"*.speedscope.json", "speedscope"},
    {"*.firefox.json", "firefox"},
    {"*.json", "json"},
    {"*.pprof", "pprof"},
    {"*.pb.gz", "pprof"},
    {"*.callgrind", "callgrind"},
    {"*.dot", "dot"},
    {"*.svg", "flamegraph"},
    {"callgrind.out.*", "callgrind"},
    {"callgrind.out", "callgrind"},
};

const Format *format_at(size_t index)
{
    return index < COUNT_OF(formats) ? &formats[index] : NULL;
}

const Format *format_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (!strcmp(formats[i].name, name))
            return &formats[i];
    return NULL;
}

const Format *format_for_path(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(file_names); i++)
        if (!fnmatch(file_names[i].glob, text_base_name(path), FNM_CASEFOLD))
            return format_named(file_names[i].format);
    return NULL;
}

bool format_write_interim(const Format *format, const Report *report, ReportProgress *progress, FILE *out,
                          Error *error)
{
    if (!format->write_interim)
        return format->write(report, out, error);
    format->write_interim(report, progress, out);
    return true;
}
