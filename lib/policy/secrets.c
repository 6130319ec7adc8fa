#include "policy/secrets.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "policy/tuning.h"

#define URL_ENDS " \t\n\"'\\<],|"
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

/* Between the underscores, dashes or dots of a name. */
static const char *const secret_parts[] = {
    "*token",     "*secret",     "*secrets", "*password*",    "*passwd",    "passphrase",
    "pass",       "pw",          "key",      "keys",          "*apikey",    "*accesskey*",
    "*secretkey", "*privatekey", "auth",     "authorization", "credential", "credentials",
    "creds",      "cookie",      "pat",      "otp",           "jwt",        "dsn",
    "webhook",    "sig",         NULL,
};

static const char *const secret_keys[] = {
    "//*",                   /* npm: all that belongs to one registry's account */
    "settings.servers",      /* Maven: the same */
    "*credential-provider*", /* cargo: a command, with its arguments */
    "credential-alias",
    "tokens.*",
    "secrets.*",
    "passwords.*",
    "credentials.*",
    "auth.*",
    NULL,
};

/* These name a key or a package, and hold none. */
static const char *const harmless_keys[] = {
    "user.signingkey", "http.*sslkey", "http.*pinnedpubkey", "alias.*", "tools.*",
    "plugins.*",       "format.*",     "auth-type",          NULL,
};

/* Here users choose the names, so a name does not tell. */
static const char *const free_keys[] = {
    "env.*",
    "vars.*",
    "tasks.*.env.*",
    "tools.*.install_env.*",
    "property.*",
    "settings.*.properties.*",
    NULL,
};

static const char *const known_properties[] = {
    "org.gradle.*", "android.*",     "kotlin.*",        "maven.*",   "project.*",
    "java.*",       "javax.net.*",   "jdk.*",           "http.*",    "https.*",
    "socksproxy*",  "file.encoding", "user.*",          "*repo*url", "*mirror*url",
    "maven*url",    "nexus*url",     "artifactory*url", NULL,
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

/* With `at_end`, only the name's last part counts. */
static bool has_secret_part(const char *name, size_t length, bool at_end)
{
    char part[64];

    for (size_t end = length, start; end; end = start - (start > 0)) {
        for (start = end; start && isalnum((unsigned char)name[start - 1]);)
            start--;
        size_t size = MIN(end - start, sizeof(part) - 1);
        *(char *)mempcpy(part, name + end - size, size) = '\0';
        if (texts_match(secret_parts, part, FNM_CASEFOLD))
            return true;
        if (at_end)
            break;
    }
    return false;
}

static bool names_a_secret(const char *key, const char *value)
{
    const char *dot = strrchr(key, '.'), *last = dot ? dot : key;
    size_t length = strlen(key);
    bool found = has_secret_part(last, strlen(last), false) || is_random(value);

    for (const char *const *word = secret_words; *word; word++)
        found |= strstr(last, *word) != NULL;
    for (const char *const *end = secret_endings; *end; end++)
        found |= length >= strlen(*end) && strcmp(key + length - strlen(*end), *end) == 0;
    return found ? !texts_match(harmless_keys, key, 0) : texts_match(secret_keys, key, 0);
}

static bool is_known(const char *key)
{
    const char *properties = strstr(key, ".properties.");
    const char *name =
        properties ? text_after(properties, ".properties.") : text_after(key, "property.");

    if (!name)
        return strstr(key, "env.") &&
               texts_match(tuning_variables, strrchr(key, '.') + 1, FNM_CASEFOLD);
    name = text_after(name, "systemprop.") ? strchr(name, '.') + 1 : name;
    /* That prefix leads to a name of the user's choice. */
    return texts_match(known_properties, name, 0) && !text_after(name, "org.gradle.project.");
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
    if (names_a_secret(key, value) || secrets_in_text(value))
        return true;
    bool number = !value[strspn(value, DIGITS)] && strlen(value) <= MAX_PLAIN_DIGITS;
    return !number && texts_match(free_keys, key, 0) && !is_known(key);
}

/* Whether the value at `text` is too plain for a credential: a switch, a number or a path. */
static bool starts_plainly(const char *text)
{
    char value[sizeof("false")] = "";
    size_t length = strcspn(text, " \t\n\"'\\,&");

    if (length < sizeof(value))
        memcpy(value, text, length);
    return strchr("/~", *text) ||
           (length < sizeof(value) && (is_switch(value) || !value[strspn(value, DIGITS)]));
}

/* Whether the word of `length` bytes is a token, or a name that is given one. */
static bool is_secret_word(const char *word, size_t length)
{
    enum {
        MIN_TOKEN_BYTES = 20
    };
    const char *after = word + length + strspn(word + length, "\"'\\ ,");
    bool option = *word == '-' && after > word + length && !strchr("-]\n", *after);
    bool given = *after == '=' || *after == ':' || option;
    size_t define = text_after(word, "-D") ? 2 : 0;

    for (const char *const *prefix = token_prefixes; length >= MIN_TOKEN_BYTES && *prefix; prefix++)
        if (text_after(word, *prefix) && !text_after(word, "npm_config_"))
            return true;
    for (const char *const *name = secret_words; given && *name; name++) {
        size_t size = strlen(*name);

        if (length >= size && strncasecmp(word + length - size, *name, size) == 0)
            return true;
    }
    if (*after == '=')
        after += 1 + strspn(after + 1, "\"'\\ ");
    else if (!option)
        return (length == strlen("bearer") && strncasecmp(word, "bearer ", length + 1) == 0) ||
               text_after(word, "sshpass ");
    /* As curl takes a user and a password. */
    if (text_after(word, "-u ") || text_after(word, "--user "))
        return after[strcspn(after, ": \n")] == ':';
    return !starts_plainly(after) && !text_after(word, "--jobserver-") &&
           has_secret_part(word + define, length - define, true);
}

/* strspn would make a table of WORD_BYTES at each call, and Maven's own settings take thousands. */
static size_t word_length(const char *text)
{
    const char *end = text;

    while (*end == '_' || *end == '-' || (isascii(*end) && isalnum((unsigned char)*end)))
        end++;
    return (size_t)(end - text);
}

bool secrets_in_text(const char *text)
{
    if (strstr(text, "PRIVATE KEY"))
        return true;
    while (*text) {
        size_t length = word_length(text);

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

/* The same after an `@`, which may have been part of a password that also has a slash. It was, if
 * what follows is no domain and a later `@` has one after it. */
static const char *end_of_password(const char *start)
{
    const char *at = end_of_user(start), *next = start + strcspn(start, "@" URL_ENDS);
    const char *dot = *next == '@' ? next + strcspn(next, "./" URL_ENDS) : "";

    if (at || start[strcspn(start, ".:/")] != '/')
        return at;
    return *dot == '.' && isalpha((unsigned char)dot[1]) && next[-1] != '/' ? next : NULL;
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
            do
                rest = mark = at + 1;
            while ((at = end_of_password(mark)));
        }
        /* To drop the whole URL would send a tool to the public registry in its place. */
        const char *query = mark + strcspn(mark, "?" URL_ENDS);
        size_t length = strcspn(query, URL_ENDS);
        if (length && secrets_in_text(text_copy(arena, query, length))) {
            list_add(arena, &parts, text_copy(arena, rest, (size_t)(query - rest)));
            rest = mark = query + length;
        }
    }
    if (rest == text)
        return text;
    list_add(arena, &parts, rest);
    return texts_join(arena, list_texts(&parts), "");
}

bool secrets_in_variable(struct arena *arena, const char *name, const char *value)
{
    bool named = has_secret_part(name, strlen(name), false) ||
                 texts_match(WORDS("*_PWD", "BW_SESSION", "OP_SESSION_*"), name, FNM_CASEFOLD);

    /* These only say where one is. */
    if (*value == '/' && texts_match(WORDS("*_FILE", "*_DIR", "*_PATH"), name, FNM_CASEFOLD))
        named = false;
    return (named && !is_switch(value) && !texts_have(WORDS("0", "1"), value)) ||
           secrets_in_text(value) || is_random(value) || secrets_strip_urls(arena, value) != value;
}
