/* Any bytes as each text file that names code: a perf map, the kernel's symbols, and Cython's C file. */
#include <fcntl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "naming/jit_names.h"
#include "symbols/kernel_symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_perf_map(void)
{
    JitNames names = {0};
    Interner strings = {0};
    jit_names_add(&names, 1, (PerfMapWriter){open("/", O_PATH | O_CLOEXEC), getpid(), getuid(), 0});
    for (uint64_t address = 0; address < 0x10000; address += 0x800)
        jit_names_find(&names, &(TraceFrame){.jit_source = 1, .address = address}, &strings);
    interner_deinit(&strings);
    jit_names_deinit(&names);
}

static void read_as_kernel_symbols(FILE *file)
{
    KernelSymbols symbols = {0};
    rewind(file);
    kernel_symbols_read(&symbols, file);
    VECTOR_FOR_EACH (function, &symbols.functions)
        kernel_symbols_find(&symbols, function->start);
    kernel_symbols_deinit(&symbols);
}

static void read_as_cython_source(const char *path)
{
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB}};
    Module *module = module_create_from_image(memcpy(xmalloc(sizeof header), &header, sizeof header),
                                              sizeof header, path, -1);
    CythonSource *source = cython_source_open(path, module, &(DebugSearch){0});
    for (uint32_t c_line = 0, line = 0; source && c_line < 32; c_line++) {
        cython_source_defines(source, "__pyx_f", c_line);
        if (!cython_source_place(source, c_line, &line) != !line)
            abort();
    }
    cython_source_close(source);
    module_destroy(module);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = xasprintf("/tmp/perf-%d.map", getpid());
    FILE *file = fopen(path, "w+e");
    if (!file || fwrite(data, 1, size, file) != size || fflush(file))
        abort();
    read_as_perf_map();
    read_as_kernel_symbols(file);
    read_as_cython_source(path);
    fclose(file);
    unlink(path);
    free(path);
    return 0;
}
