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

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static void write_credentials(struct upstream_hop *hop, const char *user, const char *password,
                              struct arena *arena)
{
    size_t user_length = strlen(user), password_length = strlen(password);

    if (hop->socks) {
        if (MAX(user_length, password_length) > UINT8_MAX)
            hop->problem = "SOCKS takes a name and a password of at most 255 bytes each";
        hop->login = arena_printf(arena, "\1%c%s%c%s", (int)user_length, user, (int)password_length,
                                  password);
        hop->login_length = 3 + user_length + password_length;
        return;
    }
    size_t length = user_length + 1 + password_length, size = length / 3 * 4 + 5;
    const char *plain = arena_printf(arena, "%s:%s", user, password);
    char *encoded = arena_alloc(arena, size);
    if (plain && encoded && b64_ntop((const unsigned char *)plain, length, encoded, size) > 0)
        hop->fields = arena_printf(arena, "Proxy-Authorization: Basic %s\r\n", encoded);
}

static void load_credentials(struct upstream_hop *hop, char *user_info, struct arena *arena)
{
    char *user = evhttp_uridecode(strsep(&user_info, ":"), 0, NULL);
    char *password = evhttp_uridecode(user_info ? user_info : "", 0, NULL);

    if (user && password)
        write_credentials(hop, user, password, arena);
    else
        arena->failed = true;
    free(user);
    free(password);
}

static void load_hop(struct upstream_hop *hop, const char *lower, const char *upper,
                     struct arena *arena)
{
    const char *url;

    *hop = (struct upstream_hop){.variable = find_variable(lower, upper, &url), .fields = ""};
    if (!hop->variable && !(hop->variable = find_variable("all_proxy", "ALL_PROXY", &url)))
        return;
    const char *scheme_end = strstr(url, "://");
    hop->socks = has_scheme(url, "socks5://") || has_scheme(url, "socks5h://");
    if (scheme_end && !hop->socks && !has_scheme(url, "http://")) {
        hop->problem = "only an http://, socks5:// or socks5h:// proxy can be chained to";
        return;
    }
    url = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = strrchr(url, '@'), *host = at ? at + 1 : url;
    char *user_info = at ? arena_copy(arena, url, (size_t)(at - url)) : NULL;
    hop->problem = net_host_parse(host, strcspn(host, "/"), &hop->host);
    if (!hop->host.port)
        hop->host.port = hop->socks ? 1080 : 80;
    if (user_info)
        load_credentials(hop, user_info, arena);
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
    load_hop(&upstream->plain, "http_proxy", "HTTP_PROXY", arena);
    load_hop(&upstream->tunnel, "https_proxy", "HTTPS_PROXY", arena);
    return load_bypass(upstream, arena);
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
