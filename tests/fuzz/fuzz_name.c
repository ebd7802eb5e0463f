/* Any bytes as a linker name. */
#include "base/alloc.h"
#include "symbols/clean_name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xcalloc(size + 1, 1);
    memcpy(text, data, size);
    /* What follows a newline is another symbol of the same module, and its constants. */
    char *other = strchrnul(text, '\n');
    if (*other)
        *other++ = '\0';
    SymbolTable symbols = {.has_fortran = true};
    range_table_add(&symbols.sized, 1, 2, (uintptr_t)other);
    NameContext context = {&symbols, cursor_over(other, strlen(other) + 1), .is_cython = true,
                           .is_f2py = true};
    free(clean_name(text, LANGUAGE_COUNT, &context).text);
    symbol_table_deinit(&symbols);
    free(text);
    return 0;
}
