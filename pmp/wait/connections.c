#include "wait/connections.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "target/proc.h"

/* "0100007F:1538": the address as 32-bit words in the CPU's order, then the port. */
static bool parse_end(const char *text, End *end)
{
    size_t words = strcspn(text, ":") / 8;
    if ((words != 1 && words != 4) || text[8 * words] != ':')
        return false;
    *end = (End){.address.s6_addr32[2] = htonl(0xffff),
                 .port = (uint32_t)strtoul(text + 8 * words + 1, NULL, 16)};
    for (size_t i = 0; i < words; i++) {
        char word[9] = "";
        memcpy(word, text + 8 * i, 8);
        end->address.s6_addr32[4 - words + i] = (uint32_t)strtoul(word, NULL, 16);
    }
    return true;
}

static void list_from_proc(pid_t tid, const char *table, Connections *connections)
{
    char *text = proc_read(NULL, "/proc/%d/net/%s", tid, table), *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char local[48], remote[48], state[4], inode[24];
        Connection connection;
        if (sscanf(line, "%*s %47s %47s %3s %*s %*s %*s %*s %*s %23s", local, remote, state, inode) != 4 ||
            !parse_end(local, &connection.local) || !parse_end(remote, &connection.remote))
            continue;
        connection.listens = strtol(state, NULL, 16) == TCP_LISTEN || !connection.remote.port;
        connection.inode = strtoull(inode, NULL, 10);
        VECTOR_PUSH(connections, connection);
    }
    free(text);
}

static End end_of(const uint32_t *address, uint16_t port, bool is_ipv6)
{
    End end = {.address.s6_addr32 = {0, 0, htonl(0xffff), address[0]}, .port = ntohs(port)};
    if (is_ipv6)
        memcpy(&end.address, address, sizeof end.address);
    return end;
}

/* False unless the kernel has given the whole list. */
static bool receive_dump(int netlink, Connections *connections)
{
    struct nlmsghdr buffer[2048];
    for (ssize_t left; (left = recv(netlink, buffer, sizeof buffer, MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *header = buffer; NLMSG_OK(header, left); header = NLMSG_NEXT(header, left)) {
            const struct inet_diag_msg *found = NLMSG_DATA(header);
            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return header->nlmsg_type == NLMSG_DONE && !*(const int *)NLMSG_DATA(header);
            bool is_ipv6 = found->idiag_family == AF_INET6;
            VECTOR_PUSH(connections, (Connection){end_of(found->id.idiag_src, found->id.idiag_sport, is_ipv6),
                                                  end_of(found->id.idiag_dst, found->id.idiag_dport, is_ipv6),
                                                  found->idiag_inode, !found->id.idiag_dport});
        }
    }
    return false;
}

static bool list_by_netlink(bool is_tcp, bool is_ipv6, Connections *connections)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{.nlmsg_len = sizeof request,
                  .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                  .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {.sdiag_family = is_ipv6 ? AF_INET6 : AF_INET,
                  .sdiag_protocol = is_tcp ? IPPROTO_TCP : IPPROTO_UDP,
                  .idiag_states = ((1U << (TCP_CLOSING + 1)) - 1) & ~(1U << TCP_TIME_WAIT)}};
    int netlink = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (netlink < 0)
        return false;
    bool is_whole = send(netlink, &request, sizeof request, 0) > 0 && receive_dump(netlink, connections);
    close(netlink);
    return is_whole;
}

/* sock_diag is ten times quicker, but sees only pmp's own network namespace. */
void connections_list(pid_t tid, bool is_tcp, bool is_ipv6, Connections *connections)
{
    static const char *const tables[2][2] = {{"udp", "udp6"}, {"tcp", "tcp6"}};
    size_t before = connections->count;
    if (proc_share_namespace(tid, getpid(), "net") && list_by_netlink(is_tcp, is_ipv6, connections))
        return;
    connections->count = before;
    list_from_proc(tid, tables[is_tcp][is_ipv6], connections);
}
