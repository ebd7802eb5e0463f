/* Who is at the other end of a socket. The target's sockets are never touched: the kernel lists them. */
#pragma once

#include <sys/types.h>

#include "base/hash.h"
#include "base/interner.h"
#include "base/kinds.h"
#include "wait/budget.h"

typedef struct {
    ObjectKind kind;
    const char *label; /* lives until the next question */
    uint64_t peer;     /* the inode of the other end, if that is on this machine; or 0 */
    bool is_provisional;
} Socket;

/* All zeros is an empty cache. */
typedef struct {
    Map places; /* by inode: 1 + an index in `known` */
    VECTOR(Socket) known;
    Interner labels;
    Budget budget;
    bool seeks_peers; /* the caller's to set */
} Sockets;

/* `protocol` is the kernel's name for it, such as "TCPv6". */
Socket sockets_describe(Sockets *sockets, pid_t tid, uint64_t inode, const char *protocol);
void sockets_deinit(Sockets *sockets);
