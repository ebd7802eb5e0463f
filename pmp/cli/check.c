#include "cli/check.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"
#include "count/breakpoint.h"
#include "count/uprobes.h"
#include "naming/symbol_advice.h"
#include "space/space.h"
#include "symbols/kernel_symbols.h"
#include "symbols/symbolizer.h"
#include "target/access.h"
#include "target/perf_record.h"
#include "target/proc.h"
#include "target/stand_in.h"
#include "target/stopper.h"

enum { MARGIN = 21, WIDTH = 79 };

/* Wraps at blanks. The first line's margin has been written. */
static void print_wrapped(const char *lead, const char *text)
{
    char *all = xasprintf("%s%s", lead, text), *rest = NULL;
    int column = MARGIN;
    for (char *word = strtok_r(all, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        char *printable = text_printable(word);
        if (column > MARGIN && column + 1 + (int)strlen(printable) > WIDTH)
            column = printf("\n%*s", MARGIN, "") - 1;
        column += printf("%s%s", column > MARGIN ? " " : "", printable);
        free(printable);
    }
    putchar('\n');
    free(all);
}

static void print_row(const char *subject, const char *verdict, const char *text)
{
    printf("%-14s%-*s", subject, MARGIN - 14, verdict);
    print_wrapped("", text);
}

static void print_lack(const char *subject, const char *verdict, const Error *why, const char *cost)
{
    const char *cause = text_starts_with(why->message, "cannot ") ? strstr(why->message, ": ") : NULL;
    print_row(subject, verdict, cause ? cause + 2 : why->message);
    printf("%*s", MARGIN, "");
    print_wrapped("Cost: ", cost);
    for (const char *line = why->advice; *line;) {
        char *fix = xstrndup(line, strcspn(line, "\n"));
        printf("%*s", MARGIN, "");
        print_wrapped(line == why->advice ? "Fix: " : "", fix);
        line += strlen(fix) + (line[strlen(fix)] == '\n');
        free(fix);
    }
}

static bool print_outcome(const char *subject, bool works, const char *what, const Error *why,
                          const char *cost)
{
    if (works)
        print_row(subject, "yes", what);
    else
        print_lack(subject, "no", why, cost);
    return works;
}

static bool check_commands(void)
{
    Error why;
    bool works = stand_in_check(STAND_IN_DESCENDANT, "a command", "-- COMMAND", &why);
    return print_outcome("commands", works, "pmp -- COMMAND", &why,
                         "Nothing can be sampled. Cores can be opened.");
}

static bool check_attaching(pid_t *pid)
{
    Error why;
    if (!*pid)
        return print_outcome("attach", stand_in_check(STAND_IN_STRANGER, "a process", "PID", &why),
                             geteuid() ? "pmp PID, for this user's processes" : "pmp PID", &why,
                             "A process that is already running cannot be sampled.");
    bool works = access_check(*pid, false, pid, &why);
    char *name = proc_name(*pid), *what = xasprintf("%d (%s)", *pid, name ? name : "?");
    print_outcome("attach", works, what, &why, "This process cannot be sampled.");
    free(name);
    free(what);
    return works;
}

static bool check_pausing(pid_t pid)
{
    Error why;
    Stopper *stopper = stopper_create(false, NULL, &why);
    stopper_destroy(stopper);
    return print_outcome("pausing", stopper && (!pid || access_check(pid, true, &pid, &why)), "by ptrace",
                         &why, "Only --stop=never works, which leaves brief Python calls unknown.");
}

static bool check_perf_events(KernelSight *sight)
{
    Error why;
    *sight = KERNEL_TRACED;
    return print_outcome(
        "perf events", perf_clock_check(sight, &why), "running threads are sampled without a pause", &why,
        "Running threads are paused, which can cut a large transfer short. Rare wakers read low. "
        "--stop=never, --all and --count fail.");
}

static void check_counting(void)
{
    Error why;
    Uprobes uprobes;
    DescriptorList events = {0};
    if (uprobes_init(&uprobes)) {
        error_set(&why, "this kernel removes uprobes one at a time");
        error_advise(&why, "Use Linux 6.10 or later, or count few functions.");
        if (uprobes.batch_program >= 0)
            print_row("counting", "yes", "by uprobes");
        else
            print_lack("counting", "partly", &why,
                       "After --count, functions stay slowed for up to 0.3 s each.");
    } else {
        bool has_breakpoints =
            breakpoint_set(getpid(), (uintptr_t)check_print, &events) != BREAKPOINT_REFUSED;
        error_set(&why, "uprobes need CAP_SYS_ADMIN and Linux 5.7%s",
                  has_breakpoints ? "" : ", and hardware breakpoints Linux 5.13");
        if (geteuid())
            error_advise(&why, "Run pmp as root.");
        print_lack("counting", has_breakpoints ? "partly" : "no", &why,
                   has_breakpoints ? "--count takes at most four functions." : "--count fails.");
    }
    breakpoint_clear(&events);
    uprobes_deinit(&uprobes);
}

static bool kernel_addresses_are_shown(void)
{
    FILE *list = fopen("/proc/kallsyms", "re");
    if (!list)
        return false;
    KernelSymbols symbols = {0};
    kernel_symbols_read(&symbols, list);
    fclose(list);
    bool shown = symbols.functions.count;
    kernel_symbols_deinit(&symbols);
    return shown;
}

static void check_kernel_frames(bool sees_kernel)
{
    char *stack = proc_read(NULL, "/proc/self/stack");
    bool of_running = sees_kernel && kernel_addresses_are_shown();
    Error why;
    error_set(&why, !stack        ? "/proc/PID/stack needs CAP_SYS_ADMIN"
                    : sees_kernel ? "kernel.kptr_restrict hides the kernel's addresses"
                                  : "perf events may not sample the kernel");
    if (geteuid())
        error_advise(&why, "Run pmp as root.");
    if (stack && of_running)
        print_row("kernel frames", "yes", "with --kernel");
    else
        print_lack("kernel frames", stack || of_running ? "partly" : "no", &why,
                   stack        ? "--kernel names nothing in running threads."
                   : of_running ? "--kernel adds nothing to sleeping threads."
                                : "--kernel adds nothing.");
    free(stack);
}

static bool names_its_own_functions(const ModuleIndex *index)
{
    const ElfFile *file = module_file(index->module);
    return index->debug_file || index->embedded_file || elf_file_section_of_type(file, SHT_SYMTAB) ||
           elf_file_section(file, ".gopclntab") || !strcmp(module_path(index->module), "[vdso]");
}

static void check_symbols(pid_t pid, const DebugSearch *search)
{
    enum { MOST_MODULES = 1024 };
    ModuleCache *cache = module_cache_create();
    AddressSpace *space = space_create(cache, pid, pid);
    space_check(space, pid);
    LoadedModule *modules = xcalloc(MOST_MODULES, sizeof *modules);
    size_t count = space_find_modules(space, "", modules, MOST_MODULES), stripped = 0;
    Symbolizer *symbolizer = symbolizer_create(search, false);
    const ModuleIndex *first = NULL;
    for (size_t i = 0; i < count; i++) {
        if (i && modules[i].module == modules[0].module)
            continue;
        const ModuleIndex *index = symbolizer_index(symbolizer, modules[i].module);
        if (!names_its_own_functions(index) && !stripped++)
            first = index;
    }
    Error why;
    if (first) {
        error_set(&why, "%s is stripped", module_path(first->module));
        if (stripped > 1)
            error_set(&why, "%s and %zu more file%s are stripped", module_path(first->module), stripped - 1,
                      plural(stripped - 1));
        error_advise(&why, "%s", symbol_advice_for_module(first));
        print_lack("symbols", "partly", &why, "Functions that are not exported show as FILE+OFFSET.");
    } else {
        error_set(&why, "none of its files can be read");
        print_outcome("symbols", count, "every file names its functions", &why, "Frames are unknown.");
    }
    symbolizer_destroy(symbolizer);
    free(modules);
    space_destroy(space);
    module_cache_destroy(cache);
}

bool check_print(pid_t pid, const DebugSearch *search)
{
    struct utsname system;
    uname(&system);
    printf("pmp " PMP_VERSION " on Linux %s, %s, as %s\n\n", system.release, system.machine,
           geteuid() ? "a plain user" : "root");
    bool launches = !pid && check_commands();
    bool attaches = check_attaching(&pid);
    bool pauses = (launches || attaches) && check_pausing(pid);
    KernelSight sight;
    bool has_perf_events = check_perf_events(&sight);
    if (has_perf_events)
        check_counting();
    check_kernel_frames(has_perf_events && sight == KERNEL_TRACED);
    if (pid && attaches)
        check_symbols(pid, search);
    return !fflush(stdout) && (launches || attaches) && (pauses || has_perf_events);
}
