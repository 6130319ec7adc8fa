/* What the readers of the settings formats share. Each copies what passes to `out`, and returns
 * false, with `at` on the spot, where it cannot be sure what the tool would read. */
#ifndef POLICY_SIEVE_H
#define POLICY_SIEVE_H

#include "base/buffer.h"
#include "policy/settings.h"

enum {
    SIEVE_MAX_DEPTH = 32,
    SIEVE_MAX_KEY_BYTES = 1024,
};

struct sieve {
    struct arena *arena;
    const char *at; /* in text whose lines all end in a bare newline */
    struct buffer out;
    struct settings *settings;
    bool proxied;
};

/* The key `name` beneath `parent`, which may be "". */
const char *sieve_key(struct sieve *sieve, const char *parent, const char *name, size_t length);

/* The bytes between the two, without blanks and one pair of quotes around them. */
const char *sieve_bare(struct sieve *sieve, const char *start, const char *end);

/* Whether jobs get the setting. `value` is as for secrets_in_setting. */
bool sieve_passes(struct sieve *sieve, const char *key, const char *value);

/* Copies the bytes between the two. */
void sieve_copy(struct sieve *sieve, const char *start, const char *end);

bool sieve_npm(struct sieve *sieve);
bool sieve_yarn(struct sieve *sieve);
bool sieve_python(struct sieve *sieve);
bool sieve_java(struct sieve *sieve);
bool sieve_yaml(struct sieve *sieve);
bool sieve_toml(struct sieve *sieve);
bool sieve_xml(struct sieve *sieve);

#endif
