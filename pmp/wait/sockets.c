#include "wait/sockets.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "wait/connections.h"

enum { MOST_KNOWN = 1 << 18, UNIX_NAME_SIZE = 112 };

static void remember(Sockets *sockets, uint64_t inode, Socket socket)
{
    socket.label = interner_add_string(&sockets->labels, socket.label);
    uint64_t *place = map_insert(&sockets->places, inode);
    if (!*place) {
        VECTOR_PUSH(&sockets->known, socket);
        *place = sockets->known.count;
    }
    sockets->known.items[*place - 1] = socket;
}

static uint64_t hash_ends(End from, End to)
{
    return hash_bytes((End[]){from, to}, 2 * sizeof from);
}

/* A client's own port is left out, so that all its connections are one object. */
static Socket describe_connection(const Connection *connection, bool is_accepted, char *label, size_t size)
{
    char host[INET6_ADDRSTRLEN];
    const struct in6_addr *address = &connection->remote.address;
    bool is_ipv4 = IN6_IS_ADDR_V4MAPPED(address);
    inet_ntop(is_ipv4 ? AF_INET : AF_INET6, is_ipv4 ? (const void *)&address->s6_addr32[3] : address, host,
              sizeof host);
    if (connection->listens)
        snprintf(label, size, "port %u", connection->local.port);
    else if (is_accepted)
        snprintf(label, size, "client %s of port %u", host, connection->local.port);
    else
        snprintf(label, size, is_ipv4 ? "%s:%u" : "[%s]:%u", host, connection->remote.port);
    return (Socket){.kind = connection->listens ? OBJECT_EVENTS
                            : is_accepted       ? OBJECT_CLIENT
                                                : OBJECT_PEER,
                    .label = label};
}

static void learn_internet(Sockets *sockets, pid_t tid, const char *protocol)
{
    Connections connections = {0};
    bool is_tcp = *protocol == 'T', is_ipv6 = text_ends_with(protocol, "v6");
    connections_list(tid, is_tcp, is_ipv6, &connections);
    if (sockets->seeks_peers) /* an IPv6 socket can be the other end of an IPv4 one */
        connections_list(tid, is_tcp, !is_ipv6, &connections);
    Map listeners = {0}, inodes = {0};
    VECTOR_FOR_EACH (connection, &connections) {
        if (connection->listens)
            map_insert(&listeners, connection->local.port);
        else
            *map_insert(&inodes, hash_ends(connection->local, connection->remote)) = connection->inode;
    }
    VECTOR_FOR_EACH (connection, &connections) {
        char label[96];
        Socket socket = describe_connection(connection, map_find(&listeners, connection->local.port), label,
                                            sizeof label);
        const uint64_t *peer = map_find(&inodes, hash_ends(connection->remote, connection->local));
        socket.peer = peer ? *peer : 0;
        socket.is_provisional =
            peer && !*peer && sockets->seeks_peers; /* the other side has yet to accept it */
        if (connection->inode)
            remember(sockets, connection->inode, socket);
    }
    map_deinit(&listeners);
    map_deinit(&inodes);
    VECTOR_FREE(&connections);
}

/* False for a socket of another network namespace. An abstract name gets an @ for its first byte. */
static bool ask_unix(int netlink, uint64_t inode, char name[UNIX_NAME_SIZE], uint32_t *peer)
{
    struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {
        {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = AF_UNIX,
         .udiag_ino = (uint32_t)inode,
         .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER,
         .udiag_cookie = {~0U, ~0U}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attributes[128];
    } reply;
    memset(name, 0, UNIX_NAME_SIZE);
    *peer = 0;
    ssize_t size = send(netlink, &request, sizeof request, 0) > 0
                       ? recv(netlink, &reply, sizeof reply, MSG_DONTWAIT)
                       : -1;
    ssize_t left = size - (ssize_t)(sizeof reply.header + sizeof reply.body);
    if (left < 0 || reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return false;
    for (struct rtattr *field = reply.attributes; RTA_OK(field, left); field = RTA_NEXT(field, left)) {
        if (field->rta_type == UNIX_DIAG_PEER && RTA_PAYLOAD(field) == sizeof *peer)
            memcpy(peer, RTA_DATA(field), sizeof *peer);
        if (field->rta_type == UNIX_DIAG_NAME && RTA_PAYLOAD(field) && RTA_PAYLOAD(field) < UNIX_NAME_SIZE) {
            memcpy(name, RTA_DATA(field), RTA_PAYLOAD(field));
            *name = (char)(*name ? *name : '@');
        }
    }
    return true;
}

/* An accepted socket has its listener's name. */
static void learn_unix(Sockets *sockets, uint64_t inode)
{
    int netlink = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    char own[UNIX_NAME_SIZE], other[UNIX_NAME_SIZE], label[UNIX_NAME_SIZE + 16];
    uint32_t peer = 0;
    if (netlink >= 0 && ask_unix(netlink, inode, own, &peer)) {
        bool is_connected = peer && ask_unix(netlink, peer, other, &(uint32_t){0});
        snprintf(label, sizeof label, "client of %s", own);
        if (!is_connected)
            remember(sockets, inode,
                     (Socket){*own ? OBJECT_EVENTS : OBJECT_SOCKET, *own ? own : "socket", 0, !*own});
        else if (*other)
            remember(sockets, inode, (Socket){OBJECT_PEER, other, peer, false});
        else
            remember(sockets, inode,
                     (Socket){*own ? OBJECT_CLIENT : OBJECT_PIPE, *own ? label : "socket pair", peer, false});
    }
    if (netlink >= 0)
        close(netlink);
}

static const Socket *find(const Sockets *sockets, uint64_t inode)
{
    const uint64_t *place = map_find(&sockets->places, inode);
    return place ? &sockets->known.items[*place - 1] : NULL;
}

Socket sockets_describe(Sockets *sockets, pid_t tid, uint64_t inode, const char *protocol)
{
    const Socket *known = find(sockets, inode);
    if (known && !known->is_provisional)
        return *known;
    if (!budget_allows(&sockets->budget))
        return known ? *known : (Socket){OBJECT_SOCKET, "socket", 0, true};
    int64_t start = clock_now();
    if (sockets->known.count > MOST_KNOWN)
        sockets_deinit(sockets);
    if (text_starts_with(protocol, "UNIX"))
        learn_unix(sockets, inode);
    else if (text_starts_with(protocol, "TCP") || text_starts_with(protocol, "UDP"))
        learn_internet(sockets, tid, protocol);
    if (!find(sockets, inode))
        remember(sockets, inode, (Socket){OBJECT_SOCKET, "socket", 0, false});
    budget_charge(&sockets->budget, start);
    return *find(sockets, inode);
}

void sockets_deinit(Sockets *sockets)
{
    map_deinit(&sockets->places);
    VECTOR_FREE(&sockets->known);
    interner_deinit(&sockets->labels);
}
