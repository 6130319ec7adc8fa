#include "policy/sieve.h"

#include <ctype.h>

#include "policy/secrets.h"

static const char *const proxy_keys[] = {
    "proxy",         "*.proxy",      "http*proxy", "noproxy", "no-proxy", "settings.proxies",
    "*.*proxyhost*", "*.*proxyport", NULL,
};

const char *sieve_key(struct sieve *sieve, const char *parent, const char *name, size_t length)
{
    char *key = arena_printf(sieve->arena, "%.*s%s%s", SIEVE_MAX_KEY_BYTES, parent,
                             *parent ? "." : "", sieve_bare(sieve, name, name + length));

    for (char *byte = key; byte && *byte; byte++)
        *byte = (char)tolower((unsigned char)*byte);
    return text_or_empty(key);
}

const char *sieve_bare(struct sieve *sieve, const char *start, const char *end)
{
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    bool quoted = end - start >= 2 && strchr("\"'", *start) && end[-1] == *start;
    return text_copy(sieve->arena, start + quoted, (size_t)(end - start) - (quoted ? 2 : 0));
}

bool sieve_passes(struct sieve *sieve, const char *key, const char *value)
{
    const char *plain_key = secrets_strip_urls(sieve->arena, key);
    const char *plain = value ? secrets_strip_urls(sieve->arena, value) : NULL;
    bool proxy = strstr(key, "prox") && texts_match(proxy_keys, key, 0);
    /* A proxy's address needs no scheme. */
    bool secret = secrets_in_setting(plain_key, plain) || (proxy && plain && strchr(plain, '@'));

    sieve->settings->had_secret |= plain_key != key || plain != value;
    if (secret || (proxy && sieve->proxied)) {
        sieve->settings->had_secret = true;
        return false;
    }
    if (plain)
        list_add(sieve->arena, &sieve->settings->entries,
                 texts_join(sieve->arena, WORDS(plain_key, plain), "="));
    return true;
}

void sieve_copy(struct sieve *sieve, const char *start, const char *end)
{
    const char *text = text_copy(sieve->arena, start, (size_t)(end - start));

    buffer_append_string(&sieve->out, secrets_strip_urls(sieve->arena, text));
}
