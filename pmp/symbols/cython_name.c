/* A C name is __pyx_KIND_, then scopes as LENGTH NAME _, then the function's own name. A def's own name
 * follows a counter, which looks just like a length: in __pyx_pw_3mod_3sum_1d, `sum` could be a class. */
#include "symbols/cython_name.h"

#include <ctype.h>

#include "base/alloc.h"
#include "base/text.h"
#include "symbols/punycode.h"

#define DIGITS "0123456789"

enum { MAX_SCOPES = 32, MAX_CYTHON_NAME = 1024, MAX_SEARCHED_CONSTANTS = 16 << 20 };

typedef struct {
    const char *starts[MAX_SCOPES + 1]; /* of each possible scope, and of what follows the last */
    size_t count;
} Scopes;

static bool skip(const char **text, const char *prefix)
{
    bool found = text_starts_with(*text, prefix);
    if (found)
        *text += strlen(prefix);
    return found;
}

static const char *after_digits(const char *text)
{
    return text + strspn(text, DIGITS);
}

/* __pyx_fuse_0_1 marks one specialization of a fused function. */
static const char *after_fuse(const char *text)
{
    if (!skip(&text, "__pyx_fuse_"))
        return text;
    while (isdigit((unsigned char)*text) || (*text == '_' && isdigit((unsigned char)text[1])))
        text++;
    return text;
}

/* What follows `count` characters of UTF-8, or NULL. */
static const char *after_characters(const char *text, size_t count)
{
    uint32_t character = 0;
    for (size_t size = 0; count; count--, text += size)
        if (!(size = text_decode(text, &character)))
            return NULL;
    return text;
}

static Scopes split_scopes(const char *text)
{
    Scopes scopes = {.starts = {text}};
    while (scopes.count < MAX_SCOPES && isdigit((unsigned char)*text)) {
        const char *end = after_characters(after_digits(text), strtoul(text, NULL, 10));
        if (!end || *end != '_' || !end[1])
            break;
        text = scopes.starts[++scopes.count] = end + 1;
    }
    return scopes;
}

static char *join(const Scopes *scopes, size_t depth, const char *own_name)
{
    char *name = xmalloc((size_t)(scopes->starts[depth] - scopes->starts[0]) + strlen(own_name) + 1),
         *end = name;
    for (size_t i = 0; i < depth; i++) {
        const char *scope = after_digits(scopes->starts[i]);
        end = mempcpy(end, scope, (size_t)(scopes->starts[i + 1] - scope));
        end[-1] = '.';
    }
    memcpy(end, own_name, strlen(own_name) + 1);
    return name;
}

static bool is_numbered(const char *name, const char *word)
{
    return skip(&name, word) && !*after_digits(name);
}

static const char *own_name_at(const Scopes *scopes, size_t depth)
{
    const char *name = after_fuse(after_digits(scopes->starts[depth]));
    if (text_starts_with(name, "__pyx_lambda_funcdef_") || is_numbered(name, "lambda"))
        return CYTHON_LAMBDA;
    if (skip(&name, "__pyx_f_")) { /* the def that calls one specialization of a cpdef */
        Scopes inner = split_scopes(name);
        return inner.starts[inner.count];
    }
    return is_numbered(name, "genexpr") ? "<genexpr>" : name;
}

/* Cython puts qualified names among the constants, for tracebacks. */
static bool is_constant(const NameContext *context, const char *text)
{
    size_t size =
        context->constants.left < MAX_SEARCHED_CONSTANTS ? context->constants.left : MAX_SEARCHED_CONSTANTS;
    return size && memmem(context->constants.next, size, text, strlen(text) + 1);
}

static char *def_name(const Scopes *scopes, FunctionRole role, const NameContext *context)
{
    size_t last = scopes->count;
    char *outer = join(scopes, last - 1, own_name_at(scopes, last - 1));
    char *inner = join(scopes, last, own_name_at(scopes, last));
    /* Only the first body in a scope has no counter; there, a class or a property is the likely scope. */
    bool is_scope =
        isdigit((unsigned char)*scopes->starts[last]) ||
        (role == ROLE_CYTHON_DEF && (isupper((unsigned char)*after_digits(scopes->starts[last - 1])) ||
                                     text_starts_with(scopes->starts[last], "__")));
    if (last == 1 || is_constant(context, inner))
        is_scope = true;
    else if (is_constant(context, outer))
        is_scope = false;
    free(is_scope ? outer : inner);
    return is_scope ? inner : outer;
}

/* A generator's body is named only by its counter, which follows that of its def's wrapper. A generator
 * expression has no wrapper. */
static char *generator_name(const Scopes *scopes, const NameContext *context)
{
    const char *counter = scopes->starts[scopes->count];
    char *wrapper = xasprintf("__pyx_pw_%.*s%lu", (int)(counter - scopes->starts[0]), scopes->starts[0],
                              strtoul(counter, NULL, 10) - 1);
    char *name = NULL;
    for (size_t i = 0; context->symbols && !name && i < context->symbols->sized.count; i++) {
        const char *symbol = symbol_range_name(&context->symbols->sized.items[i]);
        size_t length = MAX_CYTHON_NAME;
        if (skip(&symbol, "_ZL")) { /* compiled as C++ */
            length = strtoul(symbol, NULL, 10);
            symbol = after_digits(symbol);
        }
        if (!text_starts_with(symbol, wrapper) || isdigit((unsigned char)symbol[strlen(wrapper)]))
            continue;
        char *plain = xstrndup(symbol, length < MAX_CYTHON_NAME ? length : MAX_CYTHON_NAME);
        *strchrnul(plain, '.') = '\0';
        const char *own_name = plain + strnlen(plain, strlen(wrapper));
        Scopes as_scope = split_scopes(plain + strnlen(plain, strlen("__pyx_pw_")));
        name = join(scopes, scopes->count, own_name);
        if (as_scope.count > scopes->count && isdigit((unsigned char)*as_scope.starts[scopes->count + 1]) &&
            !is_constant(context, name)) {
            free(name); /* a method of a class whose name is as long as the counter is high */
            name = NULL;
        }
        free(plain);
    }
    free(wrapper);
    return name ? name : join(scopes, scopes->count, "<genexpr>");
}

/* `text` follows "__pyx_". */
static char *translate(const char *text, const NameContext *context, FunctionRole *role)
{
    *role = ROLE_CYTHON_DEF;
    if (text_starts_with(text, "lambda_funcdef_"))
        return xstrdup(CYTHON_LAMBDA);
    if (skip(&text, "pymod_exec_"))
        return xasprintf("%s.<module>", text);
    bool is_generator = skip(&text, "gb_");
    if (skip(&text, "pw_"))
        *role = ROLE_CYTHON_WRAPPER;
    else if (skip(&text, "f_"))
        *role = ROLE_CYTHON_CDEF;
    else if (!is_generator && !skip(&text, "pf_"))
        return NULL;
    Scopes scopes = split_scopes(text);
    if (!scopes.count || text_starts_with(text, "15View_dot_MemoryView_"))
        return NULL;
    if (is_generator)
        return generator_name(&scopes, context);
    if (*role == ROLE_CYTHON_CDEF)
        return join(&scopes, scopes.count, scopes.starts[scopes.count]);
    return def_name(&scopes, *role, context);
}

char *cython_name(const char *name, const NameContext *context, FunctionRole *role)
{
    name = after_fuse(name);
    if (!skip(&name, "__pyx_") || strlen(name) > MAX_CYTHON_NAME)
        return NULL;
    char *decoded = *name == 'U' ? punycode_decode(name + 1, '_') : NULL;
    FunctionRole found = ROLE_PLAIN;
    char *text = translate(decoded ? decoded : name, context, &found);
    free(decoded);
    if (text)
        *role = found;
    return text;
}

bool cython_name_is_helper(const char *name)
{
    static const char *const prefixes[] = {"__pyx_", "__Pyx", "Py", "_Py"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}
