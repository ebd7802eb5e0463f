#include "profile/origin.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { LONGEST_WORD = 15, MOST_WRAPPERS = 8 };

static const struct {
    const char *words; /* each between spaces */
    unsigned traits;
} vocabulary[] = {
    {" lock locks mutex rwlock lwlock rdlock wrlock spinlock flock mdl critical ",
     TRAIT_LOCKS | TRAIT_ONLY_WAITS},
    {" wait timedwait cond condvar futex sem sema semaphore latch park ", TRAIT_ONLY_WAITS},
    {" sleep usleep ", TRAIT_ONLY_WAITS | TRAIT_SLEEPS},
    {" future async ", TRAIT_OF_TASK},
    {" idle take pop dequeue accept park worker listen listener ", TRAIT_SEEKS_WORK},
    {" put push enqueue result acquire getconn checkout connect barrier flush commit sync drain perform "
     "communicate "
     "query execute fetch response getresponse urlopen trip ",
     TRAIT_IN_MID_WORK},
    {" idle monitor timer heartbeat housekeeping watchdog poll loop cron forever ", TRAIT_PERIODIC},
};

static unsigned traits_of_word(const char *start, size_t length)
{
    char word[LONGEST_WORD + 3] = " ";
    if (length > LONGEST_WORD)
        return 0;
    for (size_t i = 0; i < length; i++)
        word[i + 1] = (char)tolower((unsigned char)start[i]);
    word[length + 1] = ' ';
    unsigned traits = 0;
    for (size_t i = 0; i < COUNT_OF(vocabulary); i++)
        traits |= strstr(vocabulary[i].words, word) ? vocabulary[i].traits : 0;
    return traits;
}

/* Words end at punctuation and where a capital follows a small letter. Template arguments are left out. */
static unsigned traits_of_name(const char *name)
{
    unsigned traits = 0;
    size_t nesting = 0, length = 0;
    for (const char *next = name;; next++) {
        unsigned char letter = (unsigned char)*next;
        if (length && (!isalpha(letter) || (isupper(letter) && islower((unsigned char)next[-1])))) {
            traits |= traits_of_word(next - length, length);
            length = 0;
        }
        if (!letter)
            return traits;
        nesting += letter == '<' && next > name;
        nesting -= letter == '>' && nesting;
        length += isalpha(letter) && !nesting;
    }
}

/* fnmatch is slow, as it first turns both into wide characters. No pattern starts with a set. */
static bool may_match(const char *text, const char *pattern)
{
    return *pattern == '*' ? strchr(text, pattern[1]) != NULL : *text == pattern[*pattern == '\\'];
}

static bool matches_any(const char *text, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (may_match(text, *patterns) && !fnmatch(*patterns, text, 0))
            return true;
    return false;
}

static unsigned python_origin(const char *name, const char *file)
{
    static const char *const plumbing[] = {"", "<frozen *", "*/lib*/python[23]*/threading.py", NULL};
    static const char *const libraries[] = {"*/lib*/python[23]*/*", "*/site-packages/*", "*/dist-packages/*",
                                            NULL};
    if (*name == '[' || matches_any(file, plumbing))
        return 0;
    return matches_any(file, libraries) ? TRAIT_OF_LIBRARY : TRAIT_OF_PROGRAM;
}

static unsigned native_origin(const char *name, const char *module)
{
    static const char *const plumbing_modules[] = {
        "libc[.-]*", "libm[.-]*", "libmvec[.-]*", "libpthread[.-]*", "librt[.-]*",
        "ld-*",      "\\[vdso]",  "libstdc++*",   "libc++*",         "libgcc_s*",
        "libstd-*",  "python",    "python[23]*",  "libpython*",      NULL};
    static const char *const plumbing_names[] = {"std::*",    "<std::*",   "core::*",      "<core::*",
                                                 "alloc::*",  "<alloc::*", "__gnu_cxx::*", "__gthread*",
                                                 "__rust*",   "runtime.*", "syscall.*",    "internal/*",
                                                 "pthread_*", "*@plt",     "\\[*",         NULL};
    static const char *const libraries[] = {"/usr/lib*.so*", "/lib*.so*", "*/site-packages/*",
                                            "*/dist-packages/*", NULL};
    if (matches_any(text_base_name(module), plumbing_modules) || matches_any(name, plumbing_names) ||
        strstr(module, "/lib-dynload/"))
        return 0;
    return matches_any(module, libraries) ? TRAIT_OF_LIBRARY : TRAIT_OF_PROGRAM;
}

/* All of a Go program is one file, so its standard library goes by the names of the packages. */
static bool is_go_library(const char *name)
{
    static const char packages[] =
        " bufio bytes compress container context crypto database encoding errors fmt hash "
        "html io log math mime net os path reflect regexp sort strconv strings sync text "
        "time unicode vendor ";
    char package[LONGEST_WORD + 3];
    snprintf(package, sizeof package, " %.*s ", (int)strcspn(name, "./"), name);
    return strstr(packages, package);
}

unsigned origin_of(Language language, const char *name, const char *module, const char *file)
{
    if (language == LANGUAGE_MARKER || language == LANGUAGE_KERNEL)
        return 0;
    unsigned origin = language == LANGUAGE_PYTHON ? python_origin(name, file) : native_origin(name, module);
    return origin && language == LANGUAGE_GO && is_go_library(name) ? TRAIT_OF_LIBRARY : origin;
}

static unsigned judge(const Profile *profile, const Function *function)
{
    const char *name = profile_string(profile, function->name);
    if (function->language == LANGUAGE_MARKER || function->language == LANGUAGE_KERNEL)
        return 0;
    return origin_of(function->language, name, profile_string(profile, function->module),
                     profile_string(profile, function->file)) |
           (strstr(name, "+0x") ? TRAIT_NO_SYMBOL : traits_of_name(name));
}

unsigned origin_traits(TraitCache *cache, const Profile *profile, FrameId id)
{
    const Frame *frame = profile_frame(profile, id);
    if (!(frame->readings & READING_MIXED))
        return TRAIT_KNOWN;
    while (cache->count <= frame->function)
        VECTOR_PUSH(cache, 0);
    uint16_t *traits = &cache->items[frame->function];
    if (!*traits)
        *traits = (uint16_t)(TRAIT_KNOWN | judge(profile, profile_function(profile, frame->function)));
    return *traits;
}

/* A script's top level says less than the library that it has called into. */
static bool is_top_level(const Profile *profile, FrameId id)
{
    return !strcmp(
        profile_string(profile, profile_function(profile, profile_frame(profile, id)->function)->name),
        "<module>");
}

size_t origin_find_own(TraitCache *cache, const Profile *profile, const FrameId *frames, size_t depth,
                       bool waits)
{
    enum { NAMED_OF_PROGRAM, NAMED_OF_LIBRARY, WRAPPER, UNNAMED, RANKS };
    size_t best[RANKS] = {depth, depth, depth, depth}, wrappers = 0, last_unnamed = 0;
    for (size_t i = 0; i < depth && best[NAMED_OF_PROGRAM] == depth; i++) {
        unsigned traits = origin_traits(cache, profile, frames[i]);
        if (!(traits & (TRAIT_OF_PROGRAM | TRAIT_OF_LIBRARY)))
            continue;
        int rank = traits & TRAIT_NO_SYMBOL    ? UNNAMED
                   : traits & TRAIT_OF_PROGRAM ? NAMED_OF_PROGRAM
                                               : NAMED_OF_LIBRARY;
        if (rank != UNNAMED && ((waits && traits & TRAIT_ONLY_WAITS && wrappers++ < MOST_WRAPPERS) ||
                                (!waits && profile_frame(profile, frames[i])->inlined)))
            rank = WRAPPER;
        if (rank == NAMED_OF_PROGRAM && best[NAMED_OF_LIBRARY] < depth && is_top_level(profile, frames[i]))
            break;
        /* Beyond functions without names, the next name may be far from the wait. */
        if (waits && rank == NAMED_OF_PROGRAM && best[WRAPPER] < last_unnamed && last_unnamed < i)
            return best[WRAPPER];
        last_unnamed = rank == UNNAMED ? i : last_unnamed;
        if (best[rank] == depth || (rank == WRAPPER && waits))
            best[rank] = i;
    }
    for (int rank = 0; rank < RANKS; rank++)
        if (best[rank] < depth)
            return best[rank];
    return depth;
}
