#include "cli/messages.h"

#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "cli/option_table.h"

enum { HELP_COLUMN = 30 };

static void print_option(const OptionSpec *spec, FILE *out)
{
    int width = spec->letter ? fprintf(out, "  -%c, ", spec->letter) : fprintf(out, "      ");
    width += fprintf(out, "--%s%s%s", spec->name, spec->value ? "=" : "", spec->value ? spec->value : "");
    if (width + 2 > HELP_COLUMN) {
        fputc('\n', out);
        width = 0;
    }
    fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", spec->help);
}

void message_help(FILE *out)
{
    static const char *const headings[GROUP_COUNT] = {"Common", "Sampling", "Selecting and shaping", "Output",
                                                      "Other"};
    fputs("Usage: pmp [OPTION]... PID...           sample running processes\n"
          "       pmp [OPTION]... -- COMMAND...    run a command and sample it\n"
          "       pmp [OPTION]... --all            sample every process\n"
          "       pmp [OPTION]... --load FILE...   open saved profiles or cores\n"
          "Shows where a program's threads spend their time, and what holds them up: live\n"
          "on a terminal, else as text. Start with pmp PID. Defaults are in parentheses.\n",
          out);
    for (OptionGroup group = 0; group < GROUP_COUNT; group++) {
        fprintf(out, "\n%s:\n", headings[group]);
        for (size_t i = 0; i < option_count; i++)
            if (option_table[i].group == group)
                print_option(&option_table[i], out);
    }
    fputs("\nFormats:\n", out);
    for (size_t i = 0; format_at(i); i++)
        fprintf(out, "  %-12s%s\n", format_at(i)->name, format_at(i)->summary);
    fputs("\nTriggers:\n  stall:TIME, deadlock, blocked:N, frame:REGEX, cpu:PERCENT, exit, signal\n", out);
    fputs("\nExamples are in the manual: man pmp\n", out);
}

static void print_line(const char *prefix, const char *text, size_t length)
{
    char *line = xstrndup(text, length), *printable = text_printable(line);
    fprintf(stderr, "%s%s\n", prefix, printable);
    free(printable);
    free(line);
}

void message_error(const Error *error)
{
    print_line("pmp: ", error->message, sizeof error->message);
    for (const char *line = error->advice; *line; line += *line == '\n') {
        size_t length = strcspn(line, "\n");
        print_line("", line, length);
        line += length;
    }
}

void message_remark(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    print_line("pmp: ", text, sizeof text);
}
