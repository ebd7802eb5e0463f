/* The process that stays attached to a command for --on-crash. It passes every signal on, and holds the
 * command's threads just before one kills them. Nothing short of staying attached sees that moment. */
#pragma once

#include "base/fault.h"
#include "target/tracee.h"

typedef enum {
    NEWS_ATTACHED, /* `error` says why not */
    NEWS_THREAD,   /* of a crash, the faulting one first */
    NEWS_CRASH,    /* they have all been sent, and are held until a byte comes back */
    NEWS_LEAK_CHECKER,
    NEWS_LOST_PRIVILEGE,
    NEWS_CUT_TRANSFER,
} NewsKind;

typedef struct {
    NewsKind kind;
    pid_t tid;
    int error;
    Fault fault;
    Regset regset;
    uint64_t tls;
} News;

typedef struct {
    pid_t pid;
    bool with_children;
} WatcherOrders;

/* For child_start. It returns once the tracees have exited, or pmp has. */
void watcher_serve(void *orders, int requests, int answers);

/* Whether running the file would give the caller a privilege, which a traced process does not get. */
bool watcher_would_deny_privilege(const char *path);
