/* Claude Code's Read and Edit deny rules, as paths. A rule is a pattern of gitignore's, from the
 * current directory, or after `//` from the root, `~/` the home and `/` the source's own root. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include "claude.h"
#include "policy/handle.h"
#include "policy/path.h"

enum {
    MAX_MATCHES = 256, /* of one rule */
    MAX_DIRECTORIES = 100000,
};

struct search {
    struct arena *arena;
    const char *workdir;
    struct list found;
    struct list unread; /* directories that are locked, or have failed */
    size_t directories;
};

static bool is_exhausted(const struct search *search)
{
    return search->found.count > MAX_MATCHES || search->directories > MAX_DIRECTORIES ||
           search->arena->failed;
}

static void match(struct search *search, const char *path, const char *const *parts, bool listed);

static void match_entries(struct search *search, const char *path, const char *const *parts)
{
    bool deep = strcmp(*parts, "**") == 0;
    const char *locked = path_locked(search->arena, path);
    DIR *directory = locked ? NULL : opendir(path);

    if (locked || (!directory && path_has_failed(-errno)))
        list_add_new(search->arena, &search->unread,
                     locked ? locked : path_simplify(search->arena, path));
    search->directories++;
    for (const struct dirent *entry;
         directory && !is_exhausted(search) && (entry = readdir(directory));) {
        const char *name = entry->d_name;
        struct stat status;

        if (texts_have(WORDS(".", ".."), name))
            continue;
        if (fnmatch(parts[deep], name, 0) == 0)
            match(search, path_join(search->arena, path, name), parts + deep + 1, true);
        if (deep && !texts_have(WORDS(".git", "node_modules"), name) &&
            (entry->d_type == DT_DIR ||
             (entry->d_type == DT_UNKNOWN &&
              fstatat(dirfd(directory), name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
              S_ISDIR(status.st_mode))))
            match_entries(search, path_join(search->arena, path, name), parts);
    }
    if (directory)
        closedir(directory);
}

/* A path that a rule spells out counts even if it is missing, but for one that was `listed`. */
static void match(struct search *search, const char *path, const char *const *parts, bool listed)
{
    while (*parts && strcmp(*parts, "**") == 0 && (!parts[1] || strcmp(parts[1], "**") == 0))
        parts++;
    if (!*parts) {
        if (!listed || path_exists(path) || path_locked(search->arena, path))
            list_add_new(search->arena, &search->found, path_simplify(search->arena, path));
    } else if (!strpbrk(*parts, "*?[\\")) {
        match(search, path_join(search->arena, path, *parts), parts + 1, listed);
    } else {
        /* To search the whole disk would take minutes. */
        bool wide = strcmp(*parts, "**") == 0 && path_within(search->workdir, path);

        match_entries(search, wide ? search->workdir : path, parts);
    }
}

static void find(struct search *search, const char *pattern, const char *root, const char *here)
{
    const char *rest = text_after(pattern, "~/"), *slash = strchr(pattern, '/');
    const char *base = rest                        ? agent_variable_or("HOME", "/")
                       : text_after(pattern, "//") ? "/"
                       : *pattern == '/'           ? root
                                                   : here;

    match(search, base, text_split(search->arena, rest ? rest : pattern, "/"), false);
    /* A name alone matches at any depth. */
    if (!slash || (base == here && !texts_match(WORDS("./*", "../*", "/*"), pattern, 0) &&
                   texts_have(WORDS("/", "/**"), slash)))
        match(search, here,
              text_split(search->arena, text_printf(search->arena, "**/%s", pattern), "/"), false);
}

/* What --allow or --read names stays granted. */
static bool is_spared(struct launch *launch, const char *path, const char *here, bool reading)
{
    const struct execd_sandbox_options *options = &launch->sandbox.options;
    struct arena *arena = &launch->sandbox.arena;
    struct list named = {0};

    list_add_all(arena, &named, options->allow);
    list_add_all(arena, &named, reading ? options->read : NULL);
    for (size_t i = 0; i < named.count; i++) {
        const char *real = path_resolve(arena, path_join(arena, here, named.items[i]), NULL);

        if (real && path_within(real, path))
            return true;
    }
    return false;
}

static void deny(struct launch *launch, const char *rule, const char *root, const char *here,
                 const char *const *excepted)
{
    struct execd_sandbox_options *options = &launch->sandbox.options;
    struct arena *arena = &launch->sandbox.arena;
    const char *workdir = execd_policy_workdir(launch->policy);
    struct search search = {.arena = arena, .workdir = workdir ? workdir : here};
    bool reading = *rule == 'R';

    find(&search, text_copy(arena, rule + 5, strlen(rule) - 6), root, here);
    for (size_t i = 0; i < search.unread.count; i++) {
        struct json_object *path = json_text(search.unread.items[i]);

        agent_add_word(&launch->sandbox, reading ? &options->deny : &options->read_only,
                       search.unread.items[i]);
        buffer_printf(&launch->notice,
                      "\nagent-sandbox: %s cannot be searched, so a rule takes in all of it",
                      text_or_empty(json_line(path, NULL)));
        json_object_put(path);
    }
    bool whole = !is_exhausted(&search);
    for (size_t i = 0; !is_exhausted(&search) && i < search.found.count; i++) {
        const char *path = path_resolve(arena, search.found.items[i], NULL);

        if (!path || path_within(path, "/proc") || texts_have(excepted, search.found.items[i]))
            continue;
        if (reading && path_within(here, path))
            whole = false;
        else if (!is_spared(launch, path, here, reading))
            agent_add_word(&launch->sandbox, reading ? &options->deny : &options->read_only, path);
    }
    if (whole)
        return;
    struct json_object *shown = json_text(rule);
    buffer_printf(&launch->notice,
                  "\nagent-sandbox: the rule %s takes in too much to become denied paths, so only "
                  "Claude Code applies it",
                  text_or_empty(json_line(shown, NULL)));
    json_object_put(shown);
}

static void deny_all(struct launch *launch, const char *const *rules, const char *root,
                     const char *here)
{
    struct arena *arena = &launch->sandbox.arena;

    for (const char *const *tool = WORDS("Read(", "Edit("); *tool; tool++) {
        struct search excepted = {.arena = arena, .workdir = here};

        /* Backwards, since an exception applies to the rules before it. */
        const char *const *rule = rules;
        while (*rule)
            rule++;
        while (rule-- > rules) {
            const char *pattern = text_after(*rule, *tool);

            if (!pattern || strlen(pattern) < 2 || strrchr(pattern, 0)[-1] != ')')
                continue;
            if (*pattern == '!')
                find(&excepted, text_copy(arena, pattern + 1, strlen(pattern) - 2), root, here);
            else
                deny(launch, *rule, root, here, excepted.found.items);
        }
    }
}

/* In an argument, rules are parted by commas or spaces outside their brackets. */
static void split_rules(struct arena *arena, const char *const *values, struct list *rules)
{
    for (; *values; values++) {
        for (const char *at = *values; *(at += strspn(at, ", "));) {
            size_t length = strcspn(at, ", (");

            if (at[length] == '(')
                length += strcspn(at + length, ")") + !!strchr(at + length, ')');
            list_add(arena, rules, text_copy(arena, at, length));
            at += length;
        }
    }
}

void claude_deny_paths(struct launch *launch, const struct claude_sources *sources)
{
    struct arena *arena = &launch->sandbox.arena;
    struct list given = {0};

    for (const struct claude_source *source = sources->items;
         source < sources->items + sources->count; source++)
        deny_all(launch, claude_permissions(arena, source, "deny"), source->root, sources->here);
    for (const char *const *flag = WORDS("--disallowedTools", "--disallowed-tools"); *flag; flag++)
        split_rules(arena, claude_option(arena, launch->argv.items, *flag, true), &given);
    deny_all(launch, list_texts(&given), sources->here, sources->here);
}
