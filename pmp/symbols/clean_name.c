#include "symbols/clean_name.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/cython_name.h"
#include "symbols/demangle.h"
#include "symbols/numba_name.h"

/* Other languages join scopes with dots, so only suffixes that compilers are known to add count. */
static bool is_compiler_suffix(const char *dot)
{
    static const char *const numbered[] = {".",          ".isra.",        ".constprop.", ".part.",
                                           ".lto_priv.", ".clone.",       ".llvm.",      ".__uniq.",
                                           ".__part.",   ".specialized.", "._omp_fn.",   ".simdclone."};
    static const char *const plain[] = {
        ".cold",         ".localalias",          ".resolver", ".argprom", ".argelim",
        ".omp_outlined", ".omp_outlined_debug__"};
    for (size_t i = 0; i < COUNT_OF(numbered); i++)
        if (text_starts_with(dot, numbered[i]) && isdigit((unsigned char)dot[strlen(numbered[i])]))
            return true;
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (text_starts_with(dot, plain[i]) && strchr(".", dot[strlen(plain[i])]))
            return true;
    return false;
}

static char *find_suffix(char *name)
{
    const char *entry_prefix = "master.0."; /* gfortran's body of a procedure with ENTRY statements */
    char *dot = name + (text_starts_with(name, "master.") ? strnlen(name, strlen(entry_prefix)) - 1 : 0);
    while (*dot && (dot = strchr(dot + 1, '.')))
        if (is_compiler_suffix(dot))
            return dot;
    return name + strlen(name);
}

static void replace(CleanName *name, char *text)
{
    free(name->text);
    name->text = text;
}

#define FORTRAN_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_$"

/* gfortran: __MODULE_MOD_NAME, where MODULE may be followed by .SUBMODULE. */
static char *fortran_module_procedure(const char *name)
{
    const char *module = name + strlen("__"), *separator = strstr(module, "_MOD_");
    if (!separator || !islower((unsigned char)*module) ||
        module + strspn(module, FORTRAN_CHARACTERS ".") != separator + 1)
        return NULL;
    size_t length = strcspn(module, ".M");
    return xasprintf("%.*s::%s", (int)(length - (module[length] == 'M')), module,
                     separator + strlen("_MOD_"));
}

/* `solver::relax` or `smooth`, for the caller to free; NULL if `name` is not a Fortran compiler's. A trailing
 * underscore proves nothing unless the code is `likely` to be Fortran. */
static char *fortran_name(const char *name, bool likely)
{
    if (text_starts_with(name, "__"))
        return fortran_module_procedure(name);
    if (!likely)
        return NULL;
    if (text_starts_with(name, "master.")) /* master.N.NAME_ is the body that ENTRY statements share */
        name = strrchr(name, '.') + 1;
    size_t length = strlen(name);
    if (!islower((unsigned char)*name) || strspn(name, FORTRAN_CHARACTERS) != length ||
        name[length - 1] != '_')
        return NULL;
    return xstrndup(name, length - 1);
}

static bool is_f2py_wrapper(const char *name)
{
    return text_starts_with(name, "f2py_rout_") || text_starts_with(name, "f2pywrap") ||
           !strcmp(name, "fortran_call") || (text_starts_with(name, "cb_") && strstr(name, "__user__"));
}

static void translate(CleanName *name, Language language, const NameContext *context)
{
    char *text = demangle(name->text, &name->language);
    if (text)
        replace(name, text);
    if ((text = cython_name(name->text, context, &name->role))) {
        name->language = LANGUAGE_CYTHON;
        replace(name, text);
    } else if ((context->is_cython && cython_name_is_helper(name->text)) ||
               (context->is_f2py && is_f2py_wrapper(name->text))) {
        name->role = ROLE_GLUE;
    } else {
        bool may_be_fortran = language == LANGUAGE_COUNT && context->symbols && context->symbols->has_fortran;
        if ((text = fortran_name(name->text, language == LANGUAGE_FORTRAN || may_be_fortran))) {
            name->language = LANGUAGE_FORTRAN;
            replace(name, text);
        }
    }
}

CleanName clean_name(const char *linker_name, Language language, const NameContext *context)
{
    CleanName name = {xstrndup(linker_name, MAX_NAME_LENGTH),
                      language == LANGUAGE_COUNT ? LANGUAGE_NATIVE : language, ROLE_PLAIN};
    if (language == LANGUAGE_GO || (language == LANGUAGE_COUNT && context->is_go && strchr(name.text, '.'))) {
        if (text_ends_with(name.text, ".abi0"))
            name.text[strlen(name.text) - strlen(".abi0")] = '\0';
        name.language = LANGUAGE_GO;
        return name;
    }
    char *python_name = numba_name(name.text, &name.role);
    if (python_name) {
        name.language = LANGUAGE_JIT;
        replace(&name, python_name);
        return name;
    }
    if (*name.text)
        *strchrnul(name.text + 1, '@') = '\0';
    char *suffix = find_suffix(name.text);
    bool is_openmp = strstr(suffix, "._omp_fn.") || strstr(suffix, ".omp_outlined");
    *suffix = '\0';
    translate(&name, language, context);
    if (is_openmp)
        replace(&name, xasprintf("%s" OPENMP_SUFFIX, name.text));
    return name;
}
