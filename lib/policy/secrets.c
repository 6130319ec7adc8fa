#include "policy/secrets.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "policy/tuning.h"

#define DIGITS "0123456789"
#define WORD_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_-" DIGITS

/* Within a key's last part, or before the `=` or `:` of an assignment in a value. */
static const char *const secret_words[] = {
    "token",  "password", "passwd",  "passphrase", "secret",    "authorization",
    "apikey", "api_key",  "api-key", "authident",  "signature", NULL,
};

/* At the end of a key. */
static const char *const secret_endings[] = {
    "auth", "pass", "pwd", "key", "otp", "_pat", ".pat", "cookie", "header", "headers", NULL,
};

static const char *const secret_keys[] = {
    "//*",                   /* npm: all that belongs to one registry's account */
    "settings.servers",      /* Maven: the same */
    "*credential-provider*", /* cargo: a command, with its arguments */
    "credential-alias",
    NULL,
};

/* These name a key or a package, and hold none. */
static const char *const harmless_keys[] = {
    "user.signingkey", "http.*sslkey", "http.*pinnedpubkey", "alias.*",
    "tools.*",         "plugins.*",    "format.*",           NULL,
};

/* Here users choose the names, so a name does not tell. */
static const char *const free_keys[] = {
    "env.*", "vars.*", "tools.*.install_env.*", "property.*", "settings.*.properties.*", NULL,
};

static const char *const known_properties[] = {
    "org.gradle.*", "android.*",     "kotlin.*", "maven.*", "project.*",
    "java.*",       "javax.net.*",   "jdk.*",    "http.*",  "https.*",
    "socksproxy*",  "file.encoding", "user.*",   NULL,
};

static const char *const token_prefixes[] = {
    "ghp_", "gho_",  "ghs_",     "ghu_",     "github_pat_", "glpat-",   "npm_",
    "sk-",  "pypi-", "xoxb-",    "xoxp-",    "AKIA",        "hf_",      "ASIA",
    "AIza", "xapp-", "sk_live_", "sk_test_", "rk_live_",    "eyJhbGci", NULL,
};

static bool is_switch(const char *value)
{
    return texts_match(WORDS("", "true", "false", "yes", "no", "on", "off"), value, FNM_CASEFOLD);
}

static bool names_a_secret(const char *key)
{
    const char *dot = strrchr(key, '.');
    size_t length = strlen(key);
    bool found = false;

    for (const char *const *word = secret_words; *word; word++)
        found |= strstr(dot ? dot : key, *word) != NULL;
    for (const char *const *end = secret_endings; *end; end++)
        found |= length >= strlen(*end) && strcmp(key + length - strlen(*end), *end) == 0;
    return found ? !texts_match(harmless_keys, key, 0) : texts_match(secret_keys, key, 0);
}

static bool is_known(const char *key)
{
    const char *name = text_after(key, "env."), *properties = strstr(key, ".properties.");

    if (name)
        return texts_match(tuning_variables, name, FNM_CASEFOLD);
    name = properties ? text_after(properties, ".properties.") : strchr(key, '.') + 1;
    return texts_match(known_properties,
                       text_after(name, "systemprop.") ? strchr(name, '.') + 1 : name, 0);
}

bool secrets_in_setting(const char *key, const char *value)
{
    enum {
        MAX_PLAIN_DIGITS = 5
    };

    if (secrets_in_text(key))
        return true;
    if (!value)
        return texts_match(secret_keys, key, 0);
    if (is_switch(value))
        return false;
    if (names_a_secret(key) || secrets_in_text(value))
        return true;
    bool number = !value[strspn(value, DIGITS)] && strlen(value) <= MAX_PLAIN_DIGITS;
    return !number && texts_match(free_keys, key, 0) && !is_known(key);
}

/* Whether the word of `length` bytes is a token, or a name that is given one. */
static bool is_secret_word(const char *word, size_t length)
{
    enum {
        MIN_TOKEN_BYTES = 20
    };
    const char *after = word + length + strspn(word + length, "\"'\\ ");
    bool given = *after == '=' || *after == ':' || (*word == '-' && word[length] == ' ');

    for (const char *const *prefix = token_prefixes; length >= MIN_TOKEN_BYTES && *prefix; prefix++)
        if (text_after(word, *prefix) && !text_after(word, "npm_config_"))
            return true;
    for (const char *const *name = secret_words; given && *name; name++) {
        size_t size = strlen(*name);

        if (length >= size && strncasecmp(word + length - size, *name, size) == 0)
            return true;
    }
    return length == strlen("bearer") && strncasecmp(word, "bearer ", length + 1) == 0;
}

bool secrets_in_text(const char *text)
{
    if (strstr(text, "PRIVATE KEY"))
        return true;
    while (*text) {
        size_t length = strspn(text, WORD_BYTES);

        if (length && is_secret_word(text, length))
            return true;
        text += length ? length : 1;
    }
    return false;
}

/* The `@` that ends the user and password at `start`, or NULL. */
static const char *end_of_user(const char *start)
{
    size_t length = strcspn(start, "/ \t\n\"<");
    const char *at = memrchr(start, '@', length), *colon = memchr(start, ':', length);

    /* What follows the colon is no port, so it is a password with a slash in it. */
    if (!at && colon && *start != '[' && isgraph((unsigned char)start[length]) &&
        colon + 1 + strspn(colon + 1, DIGITS) < start + length) {
        const char *next = start + strcspn(start, "@ \t\n\"<");

        at = *next == '@' ? next : NULL;
    }
    return at;
}

const char *secrets_strip_urls(struct arena *arena, const char *text)
{
    struct list parts = {0};
    const char *rest = text;

    for (const char *mark = text; (mark = strstr(mark, "://"));) {
        bool ssh = mark - text >= 3 && text_after(mark - 3, "ssh");
        const char *at = end_of_user(mark += 3);

        /* For ssh the user is an address. Elsewhere it is often the token. */
        if (at && (!ssh || memchr(mark, ':', (size_t)(at - mark)))) {
            list_add(arena, &parts, text_copy(arena, rest, (size_t)(mark - rest)));
            rest = mark = at + 1;
        }
    }
    if (rest == text)
        return text;
    list_add(arena, &parts, rest);
    return texts_join(arena, list_texts(&parts), "");
}

/* As a key in base64 is, and no path, hash in hex or phrase in camel case. */
static bool is_random(const char *value)
{
    enum {
        MIN_RANDOM_BYTES = 24
    };
    size_t length = strspn(value, WORD_BYTES "+/="), upper = 0, lower = 0, digits = 0;

    for (size_t i = 0; i < length; i++) {
        upper += isupper((unsigned char)value[i]) != 0;
        lower += islower((unsigned char)value[i]) != 0;
        digits += isdigit((unsigned char)value[i]) != 0;
    }
    return length >= MIN_RANDOM_BYTES && !value[length] && !strchr("/-", *value) && digits &&
           MIN(upper, lower) * 4 >= length;
}

bool secrets_in_variable(struct arena *arena, const char *name, const char *value)
{
    /* Between underscores. */
    static const char *const parts[] = {
        "*token",     "*secret",     "*secrets", "*password*",    "*passwd",    "passphrase",
        "pass",       "pw",          "key",      "keys",          "*apikey",    "*accesskey",
        "*secretkey", "*privatekey", "auth",     "authorization", "credential", "credentials",
        "creds",      "cookie",      "pat",      "otp",           "jwt",        "dsn",
        "webhook",    NULL,
    };
    bool named = texts_match(WORDS("*_PWD", "BW_SESSION", "OP_SESSION_*"), name, FNM_CASEFOLD);

    for (const char *const *part = text_split(arena, name, "_-.:/"); *part; part++)
        named |= texts_match(parts, *part, FNM_CASEFOLD);
    /* These only say where one is. */
    if (*value == '/' && texts_match(WORDS("*_FILE", "*_DIR", "*_PATH"), name, FNM_CASEFOLD))
        named = false;
    return (named && !is_switch(value) && !texts_have(WORDS("0", "1"), value)) ||
           secrets_in_text(value) || is_random(value) || secrets_strip_urls(arena, value) != value;
}
