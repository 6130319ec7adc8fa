#include "policy/host.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>
#include <sys/utsname.h>

enum {
    ADDRESS_BITS = 128,
    MAPPED_BITS = 96, /* what comes before an IPv4 address */
    MAX_LABEL_BYTES = 63,
};

struct rule {
    enum {
        RULE_EXACT,
        RULE_BELOW,
        RULE_ANY
    } kind;
    struct net_host host;
    unsigned bits; /* how much of an address counts */
};

struct range {
    struct in6_addr start;
    unsigned bits;
    const char *class;
};

/* clang-format off */
#define IPV4_RANGE(a, b, c, bits) {.s6_addr = {[10] = 0xff, 0xff, a, b, c}}, MAPPED_BITS + (bits)
#define IPV6_RANGE(bits, ...) {.s6_addr = {__VA_ARGS__}}, bits
/* clang-format on */

static const char loopback[] = "loopback";

/* Linux takes a connection to an unspecified address to its loopback. */
static const struct range ranges[] = {
    {IPV4_RANGE(0, 0, 0, 8), loopback},
    {IPV4_RANGE(127, 0, 0, 8), loopback},
    {IPV6_RANGE(127, 0), loopback},
    {IPV4_RANGE(169, 254, 0, 16), "link-local"},
    {IPV6_RANGE(10, 0xfe, 0x80), "link-local"},
    {IPV4_RANGE(10, 0, 0, 8), "private"},
    {IPV4_RANGE(100, 64, 0, 10), "private"},
    {IPV4_RANGE(172, 16, 0, 12), "private"},
    {IPV4_RANGE(192, 168, 0, 16), "private"},
    {IPV6_RANGE(7, 0xfc), "private"},
    {IPV6_RANGE(10, 0xfe, 0xc0), "private"},
    {IPV6_RANGE(48, 0, 0x64, 0xff, 0x9b, 0, 1), "private"},
    {IPV4_RANGE(192, 0, 0, 24), "reserved"},
    {IPV4_RANGE(224, 0, 0, 3), "reserved"},
    {IPV6_RANGE(96, 0), "reserved"},
    {IPV6_RANGE(8, 0xff), "reserved"},
};

/* NAT64 and 6to4 addresses lead to the IPv4 address that follows their prefix. */
static const struct range carriers[] = {
    {IPV6_RANGE(96, 0, 0x64, 0xff, 0x9b), NULL},
    {IPV6_RANGE(16, 0x20, 0x02), NULL},
};

static bool same_prefix(const struct in6_addr *a, const struct in6_addr *b, unsigned bits)
{
    unsigned whole = bits / 8, rest = bits % 8;

    return memcmp(a, b, whole) == 0 &&
           (rest == 0 || (a->s6_addr[whole] ^ b->s6_addr[whole]) >> (8 - rest) == 0);
}

struct in6_addr net_address_mapped(const void *ipv4)
{
    struct in6_addr address = {.s6_addr = {[10] = 0xff, 0xff}};

    memcpy(address.s6_addr + MAPPED_BITS / 8, ipv4, sizeof(struct in_addr));
    return address;
}

const char *net_address_class(const struct in6_addr *address)
{
    struct in6_addr target = *address;

    for (size_t i = 0; i < COUNT_OF(carriers); i++) {
        if (same_prefix(address, &carriers[i].start, carriers[i].bits))
            target = net_address_mapped(address->s6_addr + carriers[i].bits / 8);
    }
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (same_prefix(&target, &ranges[i].start, ranges[i].bits))
            return ranges[i].class;
    }
    return NULL;
}

bool net_address_is_loopback(const struct in6_addr *address)
{
    return net_address_class(address) == loopback;
}

void net_host_from_address(const struct in6_addr *address, uint16_t port, struct net_host *host)
{
    bool ipv4 = IN6_IS_ADDR_V4MAPPED(address);

    *host = (struct net_host){.port = port, .is_address = true, .address = *address};
    inet_ntop(ipv4 ? AF_INET : AF_INET6, address->s6_addr + (ipv4 ? MAPPED_BITS / 8 : 0),
              host->name, sizeof(host->name));
}

static bool parse_number(const char *text, const char *end, unsigned max, unsigned *value)
{
    *value = 0;
    for (const char *at = text; at < end; at++) {
        if (*at < '0' || *at > '9' || (*value = *value * 10 + (unsigned)(*at - '0')) > max)
            return false;
    }
    return text < end;
}

static const char *parse_name(const char *text, struct net_host *host)
{
    size_t length = strlen(text), label = 0;

    length -= length && text[length - 1] == '.';
    if (length > NET_MAX_NAME_BYTES)
        return "a host name has at most 253 bytes";
    for (size_t i = 0; i <= length; i++) {
        char byte = (char)(i < length ? text[i] : '.');

        if (byte >= 'A' && byte <= 'Z')
            byte += 'a' - 'A';
        if ((unsigned char)byte >= 0x80)
            return "an international name must be in its ASCII form (xn--)";
        if (!strchr("abcdefghijklmnopqrstuvwxyz0123456789-_.", byte))
            return "a host name has only letters, digits, dots, '-' and '_'";
        if (byte == '.' && (label == 0 || label > MAX_LABEL_BYTES))
            return "each part of a host name has 1 to 63 bytes";
        label = byte == '.' ? 0 : label + 1;
        host->name[i] = byte;
    }
    host->name[length] = '\0';
    /* Resolvers read 0x7f.1 and 2130706433 as addresses. */
    if (inet_aton(host->name, &(struct in_addr){0}))
        return "an IPv4 address is four decimal numbers";
    return NULL;
}

const char *net_host_parse(const char *text, size_t length, struct net_host *host)
{
    const char *end = text + length, *colon = memrchr(text, ':', length);
    char bare[NET_HOST_TEXT_SIZE];
    struct in6_addr address;
    unsigned port = 0;

    *host = (struct net_host){0};
    if (length == 0 || memchr(text, '\0', length))
        return "the host is missing";
    if (length >= sizeof(bare))
        return "a host name has at most 253 bytes";
    if (colon && (colon == memchr(text, ':', length) || colon[-1] == ']')) {
        if (!parse_number(colon + 1, end, UINT16_MAX, &port) || port == 0)
            return "a port is a number from 1 to 65535";
        end = colon;
    }
    bool bracketed = end - text >= 2 && text[0] == '[' && end[-1] == ']';
    snprintf(bare, sizeof(bare), "%.*s", (int)(end - text) - 2 * bracketed, text + bracketed);
    host->port = (uint16_t)port;
    if (bracketed || strchr(bare, ':')) {
        if (inet_pton(AF_INET6, bare, &address) != 1)
            return "that is not an IPv6 address";
    } else if (inet_pton(AF_INET, bare, &address) == 1) {
        address = net_address_mapped(&address);
    } else {
        return parse_name(bare, host);
    }
    net_host_from_address(&address, (uint16_t)port, host);
    return NULL;
}

const char *net_host_format(const struct net_host *host, char text[NET_HOST_TEXT_SIZE])
{
    int length =
        snprintf(text, NET_HOST_TEXT_SIZE, strchr(host->name, ':') ? "[%s]" : "%s", host->name);

    if (host->port)
        snprintf(text + length, NET_HOST_TEXT_SIZE - (size_t)length, ":%u", host->port);
    return text;
}

static const char *parse_range(const char *text, const char *slash, struct rule *rule)
{
    size_t length = (size_t)(slash - text);
    unsigned skipped = memchr(text, ':', length) ? 0 : MAPPED_BITS;

    if (net_host_parse(text, length, &rule->host) || !rule->host.is_address || rule->host.port)
        return "give a host, with no scheme or path";
    if (!parse_number(slash + 1, strchr(slash, '\0'), ADDRESS_BITS - skipped, &rule->bits))
        return "the prefix length does not fit the address";
    rule->bits += skipped;
    return NULL;
}

static const char *parse_rule(const char *text, struct rule *rule)
{
    const char *slash = strchr(text, '/');
    unsigned port = 0;

    *rule = (struct rule){.kind = RULE_EXACT, .bits = ADDRESS_BITS};
    if (slash)
        return parse_range(text, slash, rule);
    if (text[0] == '*' && (text[1] == '\0' || text[1] == ':')) {
        if (text[1] && (!parse_number(text + 2, strchr(text, '\0'), UINT16_MAX, &port) || !port))
            return "a port is a number from 1 to 65535";
        rule->kind = RULE_ANY;
        rule->host.port = (uint16_t)port;
        return NULL;
    }
    if (strncmp(text, "*.", 2) == 0) {
        rule->kind = RULE_BELOW;
        text += 2;
    }
    if (strchr(text, '*') || text[0] == '.')
        return "a wildcard is written *.example.com";
    const char *problem = net_host_parse(text, strlen(text), &rule->host);
    if (!problem && rule->kind == RULE_BELOW && rule->host.is_address)
        return "a range of addresses is written 10.0.0.0/8";
    return problem;
}

const char *net_rule_check(const char *rule)
{
    struct rule parsed;

    return parse_rule(rule, &parsed);
}

bool net_rule_matches(const char *rule, const struct net_host *host)
{
    struct rule parsed;

    if (parse_rule(rule, &parsed) ||
        (parsed.host.port && host->port && parsed.host.port != host->port))
        return false;
    if (parsed.kind == RULE_ANY)
        return !host->is_address || !net_address_class(&host->address);
    if (parsed.host.is_address != host->is_address)
        return false;
    if (host->is_address)
        return IN6_IS_ADDR_V4MAPPED(&host->address) == IN6_IS_ADDR_V4MAPPED(&parsed.host.address) &&
               same_prefix(&host->address, &parsed.host.address, parsed.bits);
    if (parsed.kind == RULE_EXACT)
        return strcmp(host->name, parsed.host.name) == 0;
    size_t length = strlen(host->name), suffix = strlen(parsed.host.name);
    return length > suffix && host->name[length - suffix - 1] == '.' &&
           strcmp(host->name + length - suffix, parsed.host.name) == 0;
}

bool net_port_listed(const uint16_t *ports, uint16_t port)
{
    while (*ports && *ports != port)
        ports++;
    return *ports != 0;
}

static bool is_localhost(const struct net_host *host)
{
    return strcmp(host->name, "localhost") == 0 || strcmp(host->name, "127.0.0.1") == 0 ||
           strcmp(host->name, "::1") == 0;
}

bool net_host_is_own(const struct net_host *host)
{
    struct utsname system;

    if (host->is_address)
        return net_address_is_loopback(&host->address);
    return is_localhost(host) || net_rule_matches("*.localhost", host) ||
           (uname(&system) == 0 && strcasecmp(host->name, system.nodename) == 0);
}

const char *net_host_denial(const struct policy_network *network, const struct net_host *host)
{
    for (const char *const *rule = network->deny_domains; rule && *rule; rule++) {
        if (net_rule_matches(*rule, host))
            return *rule;
    }
    return NULL;
}

const char *net_host_rule(const struct policy_network *network, const struct net_host *host)
{
    if (network->allow_all)
        return "allow_all";
    if (net_host_denial(network, host))
        return NULL;
    for (const char *const *rule = network->allow_domains; *rule; rule++) {
        if (net_rule_matches(*rule, host))
            return *rule;
    }
    if (is_localhost(host) && net_port_listed(network->connect_ports, host->port))
        return "connect_port";
    return NULL;
}

void net_host_cure(const struct net_host *host, const char *command, const char *grant_command,
                   struct buffer *out)
{
    char text[NET_HOST_TEXT_SIZE];
    /* An address on the user's own network is granted for the one port. */
    const char *entry = host->is_address && net_address_class(&host->address)
                            ? net_host_format(host, text)
                            : host->name;
    bool local = is_localhost(host) && host->port;
    const char *before = grant_command ? grant_command : "";

    if (command && local)
        buffer_printf(out, "add %u to network.connect_port of %s in the profile", host->port,
                      command);
    else if (command)
        buffer_printf(out, "add \"%s\" to network.allow_domain of %s in the profile", entry,
                      command);
    else if (local)
        buffer_printf(out, "allow it with %s--connect-port %u", before, host->port);
    else
        buffer_printf(out,
                      entry[0] == '[' ? "allow it with %s--allow-domain '%s'"
                                      : "allow it with %s--allow-domain %s",
                      before, entry);
}
