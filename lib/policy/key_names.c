/* How keys and hosts are written, for the rules and for both helper programs. */
#include <ctype.h>
#include <stdlib.h>

#include "policy/keys.h"

#define NAME_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

bool keys_is_public_ssh(const char *spelling)
{
    return texts_match(WORDS("ssh-* AAAA*", "ecdsa-* AAAA*", "sk-* AAAA*"), spelling, 0);
}

const char *keys_spelling(struct arena *arena, const char *key)
{
    const char *literal = text_after(key, "key::"), *address = strrchr(key, '<');

    key = literal ? literal : key;
    if (keys_is_public_ssh(key)) {
        size_t type = strcspn(key, " ") + 1;

        return text_copy(arena, key, type + strcspn(key + type, " \t\r\n"));
    }
    return address && key[strlen(key) - 1] == '>' ? address : key;
}

bool keys_is_plain_name(const char *name)
{
    return *name != '-' && !name[strspn(name, NAME_BYTES ":")];
}

bool keys_parse_address(struct arena *arena, const char *text, struct keys_address *address)
{
    const char *at = strchr(text, '@'), *host = at ? at + 1 : text;
    bool bracketed = *host == '[';
    size_t length = strcspn(host += bracketed, bracketed ? "]" : ":");
    const char *rest = host + length + (bracketed && host[length]);
    char *name = arena_copy(arena, host, length), *end = NULL;
    unsigned long port = *rest == ':' && isdigit(rest[1]) ? strtoul(rest + 1, &end, 10) : 0;

    for (size_t i = 0; name && i < length; i++)
        name[i] = (char)tolower((unsigned char)name[i]);
    *address =
        (struct keys_address){text_copy(arena, text, at ? (size_t)(at - text) : 0),
                              text_or_empty(name), port ? text_printf(arena, "%lu", port) : ""};
    return *address->host && keys_is_plain_name(address->host) &&
           keys_is_plain_name(address->user) && (!bracketed || host[length]) &&
           (!*rest || (port && port <= UINT16_MAX && !*end));
}
