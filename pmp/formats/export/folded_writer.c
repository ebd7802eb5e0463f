/* flamegraph.pl's input: the frames from the root, joined by ";", a space, and the count. */
#include <inttypes.h>
#include <string.h>

#include "formats/export/export_common.h"
#include "formats/export/exports.h"
#include "query/rank.h"

/* Escapes what a reader would take for a separator, a comment or padding. */
static void write_frame(const char *label, bool starts_line, bool ends_stack, FILE *out)
{
    if (starts_line && (*label == '#' || *label == ' '))
        fprintf(out, "\\x%02x", *label++);
    while (*label) {
        size_t plain = strcspn(label, ";");
        if (plain && ends_stack && !label[plain] && label[plain - 1] == ' ')
            plain--;
        fwrite_unlocked(label, 1, plain, out);
        label += plain;
        if (*label)
            fprintf(out, "\\x%02x", *label++);
    }
}

bool write_folded(const Report *report, FILE *out, Error *error __attribute__((unused)))
{
    Query *query = export_query(report, false);
    StackRows rows = {0};
    rank_stacks(query, &rows);
    VECTOR_FOR_EACH (row, &rows) {
        for (uint32_t i = row->depth; i-- > 0;) {
            write_frame(query->items.items[row->items[i]].label, i + 1 == row->depth, i == 0, out);
            fputc_unlocked(i ? ';' : ' ', out);
        }
        fprintf(out, "%" PRIu64 "\n", row->tally.count);
    }
    VECTOR_FREE(&rows);
    query_destroy(query);
    return true;
}
