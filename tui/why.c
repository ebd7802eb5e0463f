#include "tui/why.h"

#include <string.h>

#include "tui/figure.h"

enum { MOST_FINDINGS = 3, ONE_LINE_IN = 4, NUMBER_WIDTH = 3, LEAST_HEIGHT = 6 };

/* With fewer threads at work than this, the rows' shares need putting in proportion. */
#define NEARLY_IDLE 0.05

static void draw_idleness(const Explorer *explorer, Rect *screen)
{
    const Query *query = explorer->query;
    bool is_nearly_idle = query->ticks > 0 && query->total.count &&
                          query_threads(query, query->offered - query->idle) < NEARLY_IDLE;
    if (!is_nearly_idle && !(explorer->shows_only_idle && query->total.count == query->offered))
        return;
    Pen pen = pen_at(rect_take_top(screen, 1), 0);
    if (explorer->shows_only_idle)
        pen_text(&pen, STYLE_STRONG, query_words(explorer->query, "Every thread is idle, waiting for work."));
    else
        pen_format(&pen, STYLE_STRONG, "Nearly idle: these stacks are %s of the samples.",
                   figure_share(query->total.count, query->offered).text);
}

/* Only the first is ever cut: half a sentence is worth less than a row of stacks. */
static void draw_findings(const Summary *summary, Rect *screen)
{
    int room = larger(2, screen->height / ONE_LINE_IN);
    for (size_t i = 0; i < summary->findings.count && i < MOST_FINDINGS; i++) {
        const SummaryFinding *finding = &summary->findings.items[i];
        Style style = finding->kind == CAUSE_DEADLOCK ? STYLE_ALERT : i ? STYLE_PLAIN : STYLE_STRONG;
        int lines = draw_paragraph((Rect){.width = screen->width - NUMBER_WIDTH}, 0, style, finding->text);
        if (i && lines > room)
            return;
        Rect area = rect_take_top(screen, smaller(lines, room));
        Pen number = pen_at(rect_take_left(&area, NUMBER_WIDTH), 0);
        pen_format(&number, STYLE_ACCENT, "%zu.", i + 1);
        draw_paragraph(area, 0, style, finding->text);
        Pen last = pen_at(area, area.height - 1);
        if (lines > room)
            pen_text_at_end(&last, style, theme_glyph(GLYPH_ELLIPSIS));
        room -= area.height;
    }
}

Rect why_draw_top(const Explorer *explorer, Rect *screen)
{
    Rect before = *screen;
    if (screen->height >= LEAST_HEIGHT && screen->width > NUMBER_WIDTH) {
        draw_findings(&explorer->summary, screen);
        if (!explorer->summary.findings.count)
            draw_idleness(explorer, screen);
    }
    return rect_take_top(&before, before.height - screen->height);
}

void why_open_page(Explorer *explorer)
{
    Pager *pager = &explorer->pager;
    char *report = explorer_explain(explorer), *rest = report;
    pager_close(pager);
    pager_add_heading(pager, "Findings");
    while (rest && *rest) {
        const char *line = strsep(&rest, "\n");
        /* The header and the notes have places of their own. */
        if (*line != '#' && (*line || pager->entries.count > 1))
            pager_add_line(pager, line);
    }
    if (pager->entries.count == 1)
        pager_add_line(pager, "Nothing stands out.");
    free(report);
}
