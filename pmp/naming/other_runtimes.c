#include "naming/other_runtimes.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "base/text.h"

#define PYPY                                                                                                 \
    "PyPy's Python frames are missing: pmp reads only CPython's. Run the program under CPython, or use "     \
    "vmprof."
#define RUBY "Ruby's own frames are missing: pmp shows only the interpreter's C functions. rbspy shows them."
#define PHP "PHP's own frames are missing: pmp shows only the interpreter's C functions. phpspy shows them."
#define PERL                                                                                                 \
    "Perl's own frames are missing: pmp shows only the interpreter's C functions. Devel::NYTProf shows "     \
    "them."
#define LUA                                                                                                  \
    "Lua's own frames are missing: pmp shows only the interpreter's C functions. Lua's debug hooks, or "     \
    "luajit -jp, show them."

static const struct {
    const char *module, *note;
} runtimes[] = {
    {"libpypy*", PYPY},
    {"pypy*", PYPY},
    {"libjvm.so",
     "Java's interpreted and inlined methods are missing. Compiled ones need -XX:+PreserveFramePointer, and "
     "jcmd PID Compiler.perfmap for their names. jcmd PID Thread.print and async-profiler show them all."},
    {"libcoreclr.so", ".NET methods have names only if the program runs with DOTNET_PerfMapEnabled=1."},
    {"libruby*", RUBY},
    {"ruby", RUBY},
    {"ruby[0-9]*", RUBY},
    {"php", PHP},
    {"php[0-9-]*", PHP},
    {"libphp*", PHP},
    {"perl", PERL},
    {"perl5*", PERL},
    {"libperl*", PERL},
    {"lua", LUA},
    {"lua[0-9j]*", LUA},
    {"liblua*", LUA},
    {"libR.so",
     "R's own frames are missing: pmp shows only the interpreter's C functions. Rprof() shows them."},
    {"beam.smp", "Erlang's and Elixir's functions have names only if the VM runs with +JPperf true."},
};

const char *other_runtime_note(const char *module_path)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (!fnmatch(runtimes[i].module, text_base_name(module_path), 0))
            return runtimes[i].note;
    return NULL;
}
