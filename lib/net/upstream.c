#include "net/upstream.h"

#include <event2/http.h>
#include <resolv.h>
#include <stdlib.h>
#include <strings.h>

/* Returns the name of the first of the two that is set and not empty, or NULL. */
static const char *find_variable(const char *lower, const char *upper, const char **value)
{
    if ((*value = getenv(lower)) && **value)
        return lower;
    return (*value = getenv(upper)) && **value ? upper : NULL;
}

static const char *credential_fields(const char *user_info, struct arena *arena)
{
    size_t length = 0;
    char *plain = evhttp_uridecode(user_info, 0, &length);
    size_t size = length / 3 * 4 + 5;
    char *encoded = plain ? arena_alloc(arena, size) : NULL;

    if (encoded)
        b64_ntop((unsigned char *)plain, length, encoded, size);
    free(plain);
    return encoded ? arena_printf(arena, "Proxy-Authorization: Basic %s\r\n", encoded) : NULL;
}

static bool load_hop(struct upstream_hop *hop, const char *lower, const char *upper,
                     struct arena *arena)
{
    const char *url;

    *hop = (struct upstream_hop){.variable = find_variable(lower, upper, &url), .fields = ""};
    if (!hop->variable)
        return true;
    if (strncasecmp(url, "http://", strlen("http://")) == 0) {
        url += strlen("http://");
    } else if (strstr(url, "://")) {
        hop->problem = "only an http:// proxy can be chained to";
        return true;
    }
    const char *at = strrchr(url, '@'), *host = at ? at + 1 : url;
    hop->problem = net_host_parse(host, strcspn(host, "/"), &hop->host);
    if (!hop->host.port)
        hop->host.port = 80;
    if (at) {
        int length = (int)(at - url);
        const char *user_info =
            arena_printf(arena, "%.*s%s", length, url, memchr(url, ':', (size_t)length) ? "" : ":");

        hop->fields = user_info ? credential_fields(user_info, arena) : NULL;
    }
    return hop->fields;
}

/* In no_proxy a name stands for itself and all below it, with or without a leading dot. */
static bool load_bypass(struct upstream *upstream, struct arena *arena)
{
    const char *value;
    char *list = arena_strdup(arena, find_variable("no_proxy", "NO_PROXY", &value) ? value : "");
    size_t count = 0;

    upstream->bypass = list ? arena_array(arena, strlen(list) + 2, sizeof(char *)) : NULL;
    if (!upstream->bypass)
        return false;
    for (char *entry; (entry = strtok_r(list, ", \t", &list));) {
        upstream->bypass_all |= strcmp(entry, "*") == 0;
        entry += strspn(entry, "*.");
        upstream->bypass[count++] = entry;
        upstream->bypass[count++] = arena_printf(arena, "*.%s", entry);
    }
    return !arena->failed;
}

bool upstream_load(struct upstream *upstream, struct arena *arena)
{
    *upstream = (struct upstream){0};
    return load_hop(&upstream->plain, "http_proxy", "HTTP_PROXY", arena) &&
           load_hop(&upstream->tunnel, "https_proxy", "HTTPS_PROXY", arena) &&
           load_bypass(upstream, arena);
}

const struct upstream_hop *upstream_choose(const struct upstream *upstream,
                                           const struct net_host *host, bool tunnel)
{
    const struct upstream_hop *hop = tunnel ? &upstream->tunnel : &upstream->plain;

    /* To another machine, the loopback would mean its own. */
    if (!hop->variable || upstream->bypass_all || strcmp(host->name, "localhost") == 0 ||
        (host->is_address && net_address_is_loopback(&host->address)))
        return NULL;
    for (const char **entry = upstream->bypass; *entry; entry++) {
        if (net_rule_matches(*entry, host))
            return NULL;
    }
    return hop;
}
