#include "symbols/fortran_name.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_$"

/* gfortran: __MODULE_MOD_NAME, where MODULE may be followed by .SUBMODULE. */
static char *module_procedure(const char *name)
{
    const char *module = name + strlen("__"), *separator = strstr(module, "_MOD_");
    if (!separator || !islower((unsigned char)*module) ||
        module + strspn(module, NAME_CHARACTERS ".") != separator + 1)
        return NULL;
    size_t length = strcspn(module, ".M");
    return xasprintf("%.*s::%s", (int)(length - (module[length] == 'M')), module,
                     separator + strlen("_MOD_"));
}

char *fortran_name(const char *name, bool likely)
{
    if (text_starts_with(name, "__"))
        return module_procedure(name);
    if (!likely)
        return NULL;
    if (text_starts_with(name, "master.")) /* master.N.NAME_ is the body that ENTRY statements share */
        name = strrchr(name, '.') + 1;
    size_t length = strlen(name);
    if (!islower((unsigned char)*name) || strspn(name, NAME_CHARACTERS) != length || name[length - 1] != '_')
        return NULL;
    return xstrndup(name, length - 1);
}
