/* Hosts, and the entries of `allow_domain` that match them. The proxy and `why` both decide here.
 * Nothing here looks a name up. */
#ifndef POLICY_HOST_H
#define POLICY_HOST_H

#include <netinet/in.h>

#include "policy/policy.h"

enum {
    NET_MAX_NAME_BYTES = 253,
    NET_HOST_TEXT_SIZE = NET_MAX_NAME_BYTES + sizeof("[]:65535"),
};

struct net_host {
    char name[NET_MAX_NAME_BYTES + 1]; /* lower case with no final dot, or the address as text */
    uint16_t port;                     /* 0 if none was given */
    bool is_address;
    struct in6_addr address; /* IPv4 is mapped */
};

/* Reads a name, an IPv4 address or an IPv6 address, each with any ":port" (IPv6 then needs its
 * brackets). Returns NULL, or what is wrong with it. */
const char *net_host_parse(const char *text, size_t length, struct net_host *host);

/* The IPv6 form of the four bytes at `ipv4`. */
struct in6_addr net_address_mapped(const void *ipv4);

void net_host_from_address(const struct in6_addr *address, uint16_t port, struct net_host *host);

/* Writes the host as a URL has it, and returns `text`. */
const char *net_host_format(const struct net_host *host, char text[NET_HOST_TEXT_SIZE]);

/* "loopback", "link-local", "private" or "reserved"; NULL for a public address. */
const char *net_address_class(const struct in6_addr *address);
bool net_address_is_loopback(const struct in6_addr *address);

/* Whether it means the machine itself: a loopback address, or a name for one. */
bool net_host_is_own(const struct net_host *host);

/* An entry is a host, "*.suffix" (names below it, at any depth), "*" (every name and public
 * address) or "address/bits". All but the last may end in ":port". Returns NULL, or what is wrong
 * with it. */
const char *net_rule_check(const char *rule);
bool net_rule_matches(const char *rule, const struct net_host *host);

/* Returns the entry of `deny_domain` that refuses `host`, or NULL. */
const char *net_host_denial(const struct policy_network *network, const struct net_host *host);

/* Returns the entry that lets the proxy reach `host`, or "allow_all" or "connect_port"; NULL if it
 * is refused. A host without a port matches an entry with any. The proxy asks again for each
 * address of an allowed name that has a net_address_class. */
const char *net_host_rule(const struct policy_network *network, const struct net_host *host);

/* Appends how to allow `host`: a flag for the floor (`command` is NULL), else a profile key.
 * `grant_command` is the policy's. */
void net_host_cure(const struct net_host *host, const char *command, const char *grant_command,
                   struct buffer *out);

bool net_port_listed(const uint16_t *ports, uint16_t port);

#endif
