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

/* Python needs a def's own name, so that is among the module's constants. */
static bool is_constant(const NameContext *context, const char *text)
{
    size_t size =
        context->constants.left < MAX_SEARCHED_CONSTANTS ? context->constants.left : MAX_SEARCHED_CONSTANTS;
    return size && memmem(context->constants.next, size, text, strlen(text) + 1);
}

static bool is_special(const char *name)
{
    return *name == '<' || (text_starts_with(name, "__") && text_ends_with(name, "__"));
}

static char *def_name(const Scopes *scopes, const NameContext *context)
{
    size_t depth = 1;
    while (depth < scopes->count && !is_special(own_name_at(scopes, depth)) &&
           !is_constant(context, own_name_at(scopes, depth)))
        depth++;
    return join(scopes, depth, own_name_at(scopes, depth));
}

/* The name of the def, if `symbol` is the wrapper that starts with `prefix`: its scopes and its counter. */
static char *wrapped_name(const char *symbol, const char *prefix, const NameContext *context)
{
    size_t length = MAX_CYTHON_NAME;
    if (skip(&symbol, "_ZL")) { /* compiled as C++ */
        length = strtoul(symbol, NULL, 10);
        symbol = after_digits(symbol);
    }
    const char *start = symbol;
    symbol = after_fuse(symbol);
    if (!skip(&symbol, prefix) || isdigit((unsigned char)*symbol) || length > MAX_CYTHON_NAME ||
        length <= (size_t)(symbol - start))
        return NULL;
    char *name = xstrndup(symbol, length - (size_t)(symbol - start));
    *strchrnul(name, '.') = '\0';
    if (is_special(name) || is_constant(context, name))
        return name;
    free(name); /* what looked like the counter is the length of a class's name */
    return NULL;
}

/* A generator's body is named only by its counter, which follows that of its def's wrapper. A generator
 * expression has no wrapper. */
static char *generator_name(const Scopes *scopes, const NameContext *context)
{
    const char *counter = scopes->starts[scopes->count];
    char *prefix = xasprintf("__pyx_pw_%.*s%lu", (int)(counter - scopes->starts[0]), scopes->starts[0],
                             strtoul(counter, NULL, 10) - 1);
    char *own_name = NULL;
    for (size_t i = 0; context->symbols && !own_name && i < context->symbols->sized.count; i++)
        own_name = wrapped_name(symbol_range_name(&context->symbols->sized.items[i]), prefix, context);
    char *name = join(scopes, scopes->count, own_name ? own_name : "<genexpr>");
    free(own_name);
    free(prefix);
    return name;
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
    return def_name(&scopes, context);
}

/* A name outside ASCII is encoded whole, and then gets a U after its prefix. */
static char *decode(const char *text)
{
    char *encoded = xasprintf("__pyx_%s", text);
    char *decoded = punycode_decode(encoded, '_');
    free(encoded);
    return decoded;
}

char *cython_name(const char *name, const NameContext *context, FunctionRole *role)
{
    name = after_fuse(name);
    if (!skip(&name, "__pyx_") || strlen(name) > MAX_CYTHON_NAME)
        return NULL;
    char *decoded = skip(&name, "U") ? decode(name) : NULL;
    FunctionRole found = ROLE_PLAIN;
    const char *plain = decoded;
    char *text = translate(plain && skip(&plain, "__pyx_") ? plain : name, context, &found);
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
