#include "query/idle.h"

#include <string.h>

#include "base/text.h"

enum {
    NEAR_FRAMES = 8,   /* of the callers, those that say what the wait is for */
    THREAD_FRAMES = 2, /* the outermost, which only say what kind of thread it is */
    SHALLOW_QUEUE = 5, /* a wait with no more callers than this has no piece of work under way */
    SHALLOW_SLEEP = 1,
    SHALLOW_TASK = 3, /* its own function, a wrapper, and the one that waits */
};

typedef struct {
    size_t depth;       /* in frames of the program, or else of libraries */
    unsigned near, all; /* the traits of the nearest callers, less the outermost; and with those */
    size_t whole_depth; /* in both */
    bool has_program;
    unsigned inner; /* the traits of the program's innermost frame, and of all that it has called */
    unsigned leaf;
    const char *leaf_name;
} Callers;

static Callers survey(TraitCache *cache, const Profile *profile, StackId stack)
{
    size_t depth = 0, program = 0, library = 0, seen = 0;
    const FrameId *frames = profile_stack(profile, stack, &depth);
    Callers callers = {0};
    for (size_t i = 0; i < depth; i++) {
        const Frame *frame = profile_frame(profile, frames[i]);
        const Function *function = profile_function(profile, frame->function);
        unsigned traits = origin_traits(cache, profile, frames[i]);
        callers.inner |= program ? 0 : traits;
        program += traits & TRAIT_OF_PROGRAM && !frame->inlined;
        library += traits & TRAIT_OF_LIBRARY && !frame->inlined;
        /* Rust's locks are in its own library. In others, each queue's wait has a lock in its name. */
        if (i < NEAR_FRAMES && function->language == LANGUAGE_RUST && !program)
            callers.near |= traits & TRAIT_LOCKS;
        /* A C++ task is under way both in std::async's thread and in the one that waits for its future. */
        if (function->language == LANGUAGE_CPP && traits & TRAIT_OF_TASK)
            callers.near |= TRAIT_IN_MID_WORK;
        if (!callers.leaf_name && frame->readings & READING_MIXED && function->language != LANGUAGE_KERNEL) {
            callers.leaf = traits;
            callers.leaf_name = profile_string(profile, function->name);
        }
    }
    callers.depth = program ? program : library;
    callers.whole_depth = program + library;
    callers.has_program = program;
    for (size_t i = 0, left = program + library; i < depth && seen < NEAR_FRAMES; i++) {
        unsigned traits = origin_traits(cache, profile, frames[i]);
        if (!(traits & (TRAIT_OF_PROGRAM | TRAIT_OF_LIBRARY)))
            continue;
        bool is_outermost = left <= THREAD_FRAMES && (traits & TRAIT_OF_PROGRAM || !program);
        callers.all |= traits;
        callers.near |= is_outermost ? 0 : traits;
        left -= !profile_frame(profile, frames[i])->inlined;
        seen++;
    }
    return callers;
}

static bool has_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

/* For a wait without an object, as in a file from an older pmp or another tool. */
static ObjectKind guess_kind(const char *call, const Callers *callers)
{
    static const char *const events[] = {"poll",       "select",       "accept",  "pause",
                                         "sigsuspend", "sigtimedwait", "sigwait", "getevents",
                                         "io_uring",   "msgrcv",       NULL};
    static const char *const conditions[] = {"futex", "cond_", "sem_", "semop", "semtimedop", NULL};
    if (callers->leaf & TRAIT_LOCKS)
        return OBJECT_LOCK;
    if (has_any(call, events))
        return OBJECT_EVENTS;
    return has_any(call, conditions) ? OBJECT_CONDITION : strstr(call, "sleep") ? OBJECT_TIME : OBJECT_NONE;
}

static bool waits_for_work(ObjectKind kind, const char *call, const Callers *callers)
{
    bool is_in_mid_work = callers->near & TRAIT_IN_MID_WORK;
    switch (kind) {
    case OBJECT_CLIENT:
    case OBJECT_CHILDREN:
        return true;
    case OBJECT_EVENTS:
        return !is_in_mid_work;
    case OBJECT_TIME:
        return (callers->whole_depth <= SHALLOW_SLEEP && !is_in_mid_work) ||
               (callers->all & TRAIT_PERIODIC && callers->depth <= SHALLOW_QUEUE && !is_in_mid_work);
    case OBJECT_THREAD:
        return callers->depth <= THREAD_FRAMES && !is_in_mid_work;
    case OBJECT_PIPE:
    case OBJECT_SOCKET:
    case OBJECT_CONDITION:
        return !is_in_mid_work && !text_starts_with(call, "write") && !text_starts_with(call, "send") &&
               (callers->depth <= SHALLOW_QUEUE || callers->near & TRAIT_SEEKS_WORK);
    default:
        return false;
    }
}

/* A request's task is only a few of the user's functions deep, so depth says less than it does of a thread.
 */
static bool task_waits_for_work(ObjectKind kind, const char *call, const Callers *callers)
{
    bool is_libraries_own =
        !callers->has_program || (callers->depth == 1 && callers->inner & TRAIT_SEEKS_WORK);
    if (callers->near & TRAIT_IN_MID_WORK || strstr(call, "send") || strstr(call, "put") ||
        strstr(call, "write"))
        return false;
    switch (kind) {
    case OBJECT_TIME:
        return callers->whole_depth < SHALLOW_TASK || is_libraries_own ||
               (callers->all & TRAIT_PERIODIC && callers->depth <= SHALLOW_TASK);
    case OBJECT_SOCKET:
        return !callers->has_program || callers->inner & TRAIT_SEEKS_WORK;
    case OBJECT_CONDITION:
        return !strcmp(call, "queue get") || callers->whole_depth <= SHALLOW_TASK || is_libraries_own;
    default:
        return waits_for_work(kind, call, callers);
    }
}

WaitClass idle_classify(TraitCache *traits, const Profile *profile, const SampleKey *key)
{
    if (key->state == STATE_RUNNING)
        return WAIT_NONE;
    if (key->object_kind == OBJECT_LOCK || key->object_kind == OBJECT_FILE_LOCK)
        return WAIT_LOCK;
    if (key->state == STATE_DISK || key->gil == GIL_WAITING || key->deadlock ||
        key->object_kind == OBJECT_CONTINUE)
        return WAIT_OTHER;
    Callers callers = survey(traits, profile, key->stack);
    const char *call = key->wait           ? profile_string(profile, key->wait)
                       : callers.leaf_name ? callers.leaf_name
                                           : "";
    ObjectKind kind = key->object_kind ? key->object_kind : guess_kind(call, &callers);
    if (kind == OBJECT_EVENTS && callers.near & TRAIT_SLEEPS)
        kind = OBJECT_TIME;
    bool may_be_lock = kind == OBJECT_CONDITION || kind == OBJECT_EVENTS || kind == OBJECT_TIME;
    if (!key->holds_up && (kind == OBJECT_LOCK || (may_be_lock && callers.near & TRAIT_LOCKS)))
        return WAIT_LOCK;
    if (!key->holds_up &&
        (profile_is_of_task(profile, key) ? task_waits_for_work : waits_for_work)(kind, call, &callers))
        return WAIT_IDLE;
    return key->state == STATE_UNKNOWN && !kind ? WAIT_NONE : WAIT_OTHER;
}
