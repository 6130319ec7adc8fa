/* A tool's settings file, less its credentials. Comments go too, since old tokens are kept there.
 */
#ifndef POLICY_SETTINGS_H
#define POLICY_SETTINGS_H

#include "policy/list.h"

enum settings_format {
    SETTINGS_NONE,
    SETTINGS_GIT,
    SETTINGS_NPM,    /* key=value */
    SETTINGS_YARN,   /* key value */
    SETTINGS_PYTHON, /* configparser's */
    SETTINGS_JAVA,   /* properties */
    SETTINGS_TOML,
    SETTINGS_YAML,
    SETTINGS_XML,
    SETTINGS_SCRIPT, /* a program, which is never understood */
};

struct settings {
    const char *text;    /* NULL if the file is withheld */
    const char *fault;   /* then why */
    bool had_secret;     /* something that jobs must not get was left out */
    struct list entries; /* KEY=VALUE of what is kept; keys are dotted, and in lower case */
};

/* `text` has a NUL after it. With `proxied`, the proxies that the file names are left out too: they
 * would outrank ours. */
struct settings settings_filter(struct arena *arena, const char *text, size_t length,
                                enum settings_format format, bool proxied);

/* The same for the file at a canonical path. Returns false if there is none. */
bool settings_read(struct arena *arena, const char *path, enum settings_format format, bool proxied,
                   struct settings *settings);

/* Says that a file is withheld, why, and how to get it. */
const char *settings_note(struct arena *arena, const char *path, const char *reason);

#endif
