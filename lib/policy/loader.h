/* The state of policy_load. Its steps collect what the built-in rows, the profile and the options
 * ask for; `loader_compose` then weighs those wishes against each other and makes the rules. The
 * first failure is kept in `rc`, and the steps after it are harmless. */
#ifndef POLICY_LOADER_H
#define POLICY_LOADER_H

#include "policy/git.h"
#include "policy/policy.h"
#include "policy/profile.h"

enum {
    LOADER_READ = POLICY_READ | POLICY_EXECUTE,
    LOADER_WRITE = POLICY_WRITE | POLICY_CONNECT,
    LOADER_ALL = LOADER_READ | LOADER_WRITE,
};

enum wish_source {
    WISH_BUILT_IN,
    WISH_OPTION,
    WISH_PROFILE,
    WISH_CLOSED,     /* a denial that nothing lifts */
    WISH_CREDENTIAL, /* a denial for whoever is not granted this very path */
};

/* A path to grant, deny or protect. */
struct wish {
    const char *path; /* canonical, once it is in a list */
    unsigned access;
    enum wish_source source;
    const char *origin;
    const struct node *node; /* where the profile asks for it, or NULL */
    /* As from path_resolve. A file that named the path is listed too, with "" for a text. Whoever
     * can write to one of these chooses the path. */
    struct list links;
    const char *text; /* of a copy, in place of the file's own; or NULL */
    bool fixed;
    bool lasting; /* one of our own directories, or a device */
    bool when_idle;
    bool toolchain;      /* a read grant that gives way to a tool's home */
    bool secret;         /* as in a rule */
    bool vetted;         /* settings that have been read, and so need no protection */
    unsigned detail;     /* as in a rule */
    const char *kept_in; /* the jobs' own directory for a tool's home or store */
    bool guarded;        /* a denial of a file that the host would run */
};

struct wishes {
    struct wish *items;
    size_t count;
};

struct loader {
    struct arena *arena;
    const struct execd_sandbox_options *options;
    struct execd_error *error;
    int rc;

    struct policy *policy;
    struct profile profile;
    const char *cwd, *home; /* canonical; either may be NULL */
    const char *linked_cwd; /* where jobs start, as the user spells it through a link; or NULL */
    struct list home_links; /* on the way there, and to the home directory */
    struct list name_links; /* for the policy */
    struct git_checkout checkout;
    struct list notes, guarded, passed_vars, set_vars;

    struct wishes *sets; /* what each of policy->grants is granted */
    struct wishes common, denied, bypassed, protected, copied;
    struct wishes homes, stores, settings; /* the tools', for the floor */
    struct wishes trusted;                 /* executables that no job may be able to replace */
    struct wishes writable;                /* of all the sets, once they are complete */
    struct wishes git_files, git_hooks;    /* the user's, found once */
    struct list asked;                     /* paths, in the search for those and the tools' files */
    const char *git_origin;                /* of the row that shows those to the floor, or NULL */
    struct list git_configs;               /* those that have been read */
};

/* ---- loader.c ---- */

/* `node` may be NULL. */
void loader_fail(struct loader *loader, const struct node *node, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Resolves the path and adds the wish. Returns it as it was added, or NULL. */
struct wish *loader_add(struct loader *loader, struct wishes *list, struct wish wish);

/* The same, for a wish whose path and links are resolved already. */
struct wish *loader_add_resolved(struct loader *loader, struct wishes *list, struct wish wish);

/* Denies directories whole, since what is denied in them cannot be found. */
void loader_deny_unread(struct loader *loader, const char *const *directories);

/* Starts another set of grants, and returns its number; POLICY_FLOOR when memory runs out. */
size_t loader_add_grants(struct loader *loader, const char *command, const char *caller);

/* The access that the wishes give to `path`. */
unsigned wishes_access(const struct wishes *list, const char *path);

/* The access that the floor has wished for so far. */
unsigned loader_floor_access(const struct loader *loader, const char *path);

/* Whether some set of grants can write there. Only for the steps that follow the commands. */
bool loader_writable(const struct loader *loader, const char *path);

/* ---- expand.c ---- */

/* A variable of the host's that holds an absolute path, or NULL. */
const char *loader_path_variable(const char *name);

enum expansion {
    EXPAND_PATH,   /* an unknown variable is an error */
    EXPAND_DENIAL, /* the same, but with no workdir, $WORKDIR is the current directory */
    EXPAND_ANY,    /* any variable of the host's */
    EXPAND_VALUE,  /* not a path: an unknown variable stays as it is */
};

/* Expands `~` and variables. A path becomes absolute. NULL if something in it has no value. */
const char *loader_expand(struct loader *loader, const char *text, const struct node *node,
                          enum expansion expansion);

/* ---- path_lists.c ---- */

/* Adds a wish like `model` for each path that a profile's list stands for. `list` may be NULL. */
void loader_add_paths(struct loader *loader, struct wishes *to, const struct node *list,
                      struct wish model, enum expansion expansion);

/* The text of a list's entry, which may be an object with `key` and "when"; NULL if it is for
 * another platform. */
const char *loader_entry_text(const struct node *entry, const char *key);

/* ---- The steps ---- */

/* The files where the user's git configuration starts, in git's order. */
const char *const *loader_git_configs(struct loader *loader);

/* The user's git configuration, with the files that it names; or else its hooks directories. */
void loader_add_git_files(struct loader *loader, struct wishes *to, struct wish model, bool hooks);

/* Gives the floor the same, with the configuration less its credentials. With no `git_origin` it
 * gets nothing new, but loses the credentials in what it has. */
void loader_show_git_files(struct loader *loader);

/* Gives the floor the file of a resolved wish, whose `detail` is its format. That it is withheld is
 * noted only in those `projects`, if any are given. Returns its entries, or NULL. */
const char *const *loader_add_tool_settings(struct loader *loader, struct wish wish,
                                            unsigned projects);

void loader_find_workdir(struct loader *loader);
void loader_add_default(struct loader *loader, const char *helper_dir);
void loader_add_agent(struct loader *loader);
void loader_add_workspace(struct loader *loader);
void loader_add_host_data(struct loader *loader);
void loader_add_account(struct loader *loader);
void loader_add_groups(struct loader *loader);
void loader_add_toolchains(struct loader *loader);
void loader_add_floor(struct loader *loader);
struct policy_limits loader_read_resources(const struct node *resources);
void loader_add_network(struct loader *loader, const struct node *node, size_t grants);
void loader_add_commands(struct loader *loader);
void loader_add_keys(struct loader *loader, const char *helper_dir);
void loader_add_tools(struct loader *loader);

/* Call once all wishes are in. `since_us` is a stamp_clock_us from before the first step. */
void loader_keep_sights(struct loader *loader, uint64_t since_us);
void loader_add_protections(struct loader *loader);
void loader_compose(struct loader *loader);
void loader_make_environment(struct loader *loader);

/* Checks and expands an "environment" object's lists. */
void loader_add_patterns(struct loader *loader, const struct node *patterns, struct list *to);
void loader_add_settings(struct loader *loader, const struct node *environment, struct list *to);

#endif
