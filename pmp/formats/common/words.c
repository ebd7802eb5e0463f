#include "formats/common/words.h"

#include <string.h>

#include "base/kinds.h"

const char *const state_words[] = {
    [STATE_RUNNING] = "running", [STATE_WAITING] = "waiting", [STATE_DISK] = "disk",
    [STATE_UNKNOWN] = "unknown", [STATE_COUNT] = NULL,
};

const char *const cpu_use_words[] = {
    [CPU_UNKNOWN] = "unknown", [CPU_HAD] = "cpu", [CPU_QUEUED] = "queued", NULL};

const char *const object_kind_words[] = {
    [OBJECT_NONE] = "none",         [OBJECT_TIME] = "time",           [OBJECT_CONTINUE] = "continue",
    [OBJECT_LOCK] = "lock",         [OBJECT_FILE_LOCK] = "file-lock", [OBJECT_GIL] = "gil",
    [OBJECT_THREAD] = "thread",     [OBJECT_CONDITION] = "condition", [OBJECT_CHILD] = "child",
    [OBJECT_CHILDREN] = "children", [OBJECT_PIPE] = "pipe",           [OBJECT_PEER] = "peer",
    [OBJECT_CLIENT] = "client",     [OBJECT_SOCKET] = "socket",       [OBJECT_FILE] = "file",
    [OBJECT_EVENTS] = "events",     [OBJECT_KIND_COUNT] = NULL,
};

const char *const deadlock_role_words[] = {[DEADLOCK_NONE] = "none",
                                           [DEADLOCK_MEMBER] = "member",
                                           [DEADLOCK_VICTIM] = "victim",
                                           [DEADLOCK_ABANDONED] = "abandoned",
                                           NULL};

const char *const gil_role_words[] = {
    [GIL_UNRELATED] = "unrelated",
    [GIL_HELD] = "held",
    [GIL_WAITING] = "waiting",
    [GIL_ROLE_COUNT] = NULL,
};

const char *const gil_kind_words[] = {
    [GIL_NOT_PYTHON] = "none",
    [GIL_UNREADABLE] = "unreadable",
    [GIL_FREE_THREADED] = "free-threaded",
    [GIL_PRESENT] = "present",
    NULL,
};

const char *const language_words[] = {
    [LANGUAGE_NATIVE] = "native", [LANGUAGE_CPP] = "c++",         [LANGUAGE_RUST] = "rust",
    [LANGUAGE_GO] = "go",         [LANGUAGE_FORTRAN] = "fortran", [LANGUAGE_CYTHON] = "cython",
    [LANGUAGE_PYTHON] = "python", [LANGUAGE_JIT] = "jit",         [LANGUAGE_KERNEL] = "kernel",
    [LANGUAGE_MARKER] = "marker", [LANGUAGE_COUNT] = NULL,
};

const char *const note_kind_words[] = {
    [NOTE_REMARK] = "remark",
    [NOTE_HARM] = "harm",
    [NOTE_INACCURACY] = "inaccuracy",
    [NOTE_CALLS_MISSED] = "calls-missed",
    [NOTE_CALLS_INEXACT] = "calls-inexact",
    [NOTE_LEFT_OUT] = "left-out",
    [NOTE_KIND_COUNT] = NULL,
};

unsigned word_index(const char *const *words, const char *word, unsigned otherwise)
{
    for (unsigned index = 0; words[index]; index++)
        if (!strcmp(words[index], word))
            return index;
    return otherwise;
}
