/* Where development tools keep their state, their downloads and their settings. */
#ifndef POLICY_TOOLS_H
#define POLICY_TOOLS_H

#include "policy/settings.h"

enum tool_role {
    TOOL_NAME,     /* only gives its variable a value, for the rows after it */
    TOOL_HOME,     /* jobs have their own, which lasts for the workdir */
    TOOL_CACHE,    /* the same, and where that cannot be, its variable leads them to theirs */
    TOOL_STORE,    /* a cache that also shows what the user's holds */
    TOOL_PROGRAMS, /* the user's, read-only */
    TOOL_SETTINGS, /* the user's, less its credentials */
};

/* The kinds of project. */
enum {
    TOOL_NPM = 1 << 0,
    TOOL_PNPM = 1 << 1,
    TOOL_YARN = 1 << 2,
    TOOL_BUN = 1 << 3,
    TOOL_PYTHON = 1 << 4,
    TOOL_CARGO = 1 << 5,
    TOOL_GO = 1 << 6,
    TOOL_MAVEN = 1 << 7,
    TOOL_GRADLE = 1 << 8,
    TOOL_C = 1 << 9,
    TOOL_PRE_COMMIT = 1 << 10,
};

/* Stands for each directory whose `bin` is on PATH. */
#define TOOL_PREFIX "$PREFIX/"

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order that rows are read */
struct tool_place {
    enum tool_role role;
    /* From `~`, `/`, TOOL_PREFIX, or the `$variable` of an earlier row; "" if it has no usual one.
     */
    const char *path;
    const char *variable; /* moves it */
    const char *kept_in;  /* beneath the lasting directory; by default a name is made up */
    bool announced;       /* jobs get the variable even where the user has not set it */
    unsigned projects;    /* which use this store, or read this script */
    enum settings_format format;
    const char *key; /* moves it too, in the earlier rows' settings of that format */
    bool if_visible; /* settings that jobs get only with the toolchain that holds them */
};

struct tool_marker {
    const char *name; /* of a file that such a project has */
    unsigned projects;
};

/* Where a project's installed packages are. */
struct tool_packages {
    const char *pattern;
    const char *const *records; /* files there, of which each installer rewrites one */
    const char *only_with;      /* a file in the same directory, or NULL */
};

/* Each ends with a row of zeros. */
extern const struct tool_place tool_places[];
extern const struct tool_marker tool_markers[];
extern const struct tool_packages tool_packages[];

/* The kinds of project that a file of this name stands for. */
unsigned tools_marked_by(const char *name);

/* The installation that an entry of PATH is the `bin` of, or NULL. It is never a shared directory,
 * nor `home`, which may be NULL. */
const char *tools_prefix_of(struct arena *arena, const char *home, const char *entry);

#endif
