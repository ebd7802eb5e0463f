/* The TCP and UDP sockets of a thread's network namespace. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/vector.h"

/* An IPv4 address is kept in its mapped form, as a server on both protocols sees it. */
typedef struct {
    struct in6_addr address;
    uint32_t port;
} End;

typedef struct {
    End local, remote;
    uint64_t inode;
    bool listens;
} Connection;

typedef VECTOR(Connection) Connections;

/* Appends those of one protocol and family. */
void connections_list(pid_t tid, bool is_tcp, bool is_ipv6, Connections *connections);
