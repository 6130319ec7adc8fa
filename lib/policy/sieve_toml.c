/* TOML: see toml.io/en/v1.0.0. */
#include "policy/secrets.h"
#include "policy/sieve.h"

#define KEY_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

enum outcome {
    BROKEN,
    DROPPED,
    KEPT,
};

static enum outcome take_value(struct sieve *sieve, const char *key, int depth);

/* With `lines`, also moves past newlines. Returns the byte that it stops at. */
static char skip_blanks(struct sieve *sieve, bool lines)
{
    while (*(sieve->at += strspn(sieve->at, lines ? " \t\n" : " \t")) == '#')
        sieve->at = strchrnul(sieve->at, '\n');
    return *sieve->at;
}

static bool skip_string(struct sieve *sieve)
{
    char quote = *sieve->at;
    const char *triple = quote == '"' ? "\"\"\"" : "'''";
    bool long_form = text_after(sieve->at, triple);

    for (const char *at = sieve->at + (long_form ? 3 : 1); *at && (long_form || *at != '\n');
         at++) {
        if (*at == '\\' && quote == '"') {
            at++;
        } else if (long_form ? text_after(at, triple) != NULL : *at == quote) {
            sieve->at = at + (long_form ? strspn(at, triple) : 1);
            return true;
        }
    }
    return false;
}

/* Reads a dotted key beneath `key`. NULL if there is none, or if an escape disguises it. */
static const char *read_key(struct sieve *sieve, const char *key)
{
    for (int depth = 0; depth < SIEVE_MAX_DEPTH; depth++, sieve->at++) {
        char first = skip_blanks(sieve, false);
        const char *start = sieve->at;

        if (first == '"' || first == '\'')
            skip_string(sieve);
        else
            sieve->at += strspn(start, KEY_BYTES);
        if (sieve->at == start || memchr(start, '\\', (size_t)(sieve->at - start)))
            return NULL;
        key = sieve_key(sieve, key, start, (size_t)(sieve->at - start));
        if (skip_blanks(sieve, false) != '.')
            return key;
    }
    return NULL;
}

static enum outcome take_pair(struct sieve *sieve, const char *parent, int depth)
{
    const char *start = sieve->at, *key = read_key(sieve, parent);

    if (!key || *sieve->at != '=')
        return BROKEN;
    sieve->at++;
    skip_blanks(sieve, false);
    sieve_copy(sieve, start, sieve->at);
    return take_value(sieve, key, depth);
}

/* An inline table loses the pairs that do not pass. An array is a command as often as a list, so
 * it stays whole or goes. */
static enum outcome take_group(struct sieve *sieve, const char *key, int depth)
{
    bool table = *sieve->at == '{', kept = false, dropped = false;
    char close = table ? '}' : ']';
    size_t start = sieve->out.length;

    buffer_append_byte(&sieve->out, *sieve->at++);
    while (skip_blanks(sieve, true) != close) {
        size_t before = sieve->out.length;

        buffer_append_string(&sieve->out, kept ? ", " : "");
        enum outcome outcome = (table ? take_pair : take_value)(sieve, key, depth + 1);
        if (outcome == BROKEN || (skip_blanks(sieve, true) != ',' && *sieve->at != close))
            return BROKEN;
        if (outcome == DROPPED)
            sieve->out.length = before;
        kept |= outcome == KEPT;
        dropped |= outcome == DROPPED;
        sieve->at += *sieve->at == ',';
    }
    buffer_append_byte(&sieve->out, *sieve->at++);
    dropped |= !table && !sieve->out.failed && secrets_in_text(buffer_string(&sieve->out) + start);
    /* A variable that is a table, as `{value = "x", force = true}` is, needs all its pairs. */
    return dropped && (!table || !kept || text_after(key, "env.")) ? DROPPED : KEPT;
}

static enum outcome take_value(struct sieve *sieve, const char *key, int depth)
{
    const char *start = sieve->at;

    if (*start == '{' || *start == '[')
        return depth < SIEVE_MAX_DEPTH ? take_group(sieve, key, depth) : BROKEN;
    if (*start == '"' || *start == '\'')
        skip_string(sieve);
    else if (text_after(start, "true") || text_after(start, "false"))
        sieve->at += strspn(start, "truefals");
    else /* a number or a date */
        sieve->at += strspn(start, "0123456789+-_.: ABCDEFTZabcdefinoxtz");
    if (sieve->at == start)
        return BROKEN;
    sieve_copy(sieve, start, sieve->at);
    return sieve_passes(sieve, key, sieve_bare(sieve, start, sieve->at)) ? KEPT : DROPPED;
}

static const char *take_header(struct sieve *sieve)
{
    const char *start = sieve->at, *close = start[1] == '[' ? "]]" : "]";

    sieve->at += strlen(close);
    const char *key = read_key(sieve, "");
    if (!key || !text_after(sieve->at, close))
        return NULL;
    sieve_copy(sieve, start, sieve->at += strlen(close));
    return key;
}

bool sieve_toml(struct sieve *sieve)
{
    for (const char *table = ""; skip_blanks(sieve, true);) {
        size_t before = sieve->out.length;
        enum outcome outcome = *sieve->at != '['              ? take_pair(sieve, table, 0)
                               : (table = take_header(sieve)) ? KEPT
                                                              : BROKEN;

        if (outcome == BROKEN || skip_blanks(sieve, false) != '\n')
            return false;
        buffer_append_byte(&sieve->out, '\n');
        if (outcome == DROPPED)
            sieve->out.length = before;
    }
    return true;
}
