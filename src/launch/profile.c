#include "profile.h"

#include <execd/policy.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/io.h"
#include "policy/executable.h"
#include "policy/profile.h"

enum {
    MAX_OWN_BYTES = 256 << 20,
    LINK_DEPTH = 2,
};

static const char *const sections[] = {"agent", "environment", "filesystem",
                                       "meta",  "network",     NULL};
static const char *const text_keys[] = {"state", "state_variable", NULL};
static const char *const list_keys[] = {"writes", "settings", "absent", "scratch",
                                        "own",    "shells",   "args",   NULL};

struct reading {
    struct arena *arena;
    struct node *root, *section; /* the profile less `agent`, and that; NULL until one is read */
    const char *own_dir;
    struct execd_error *error;
};

/* ---- The text ---- */

static int check_key(struct reading *reading, const struct node *key)
{
    struct list known = {0};
    bool is_list = texts_have(list_keys, key->key), fits = key->type == NODE_ARRAY;

    list_add_all(reading->arena, &known, text_keys);
    list_add_all(reading->arena, &known, list_keys);
    if (!texts_have(known.items, key->key))
        return node_error(reading->arena, key,
                          text_printf(reading->arena, "unknown key%s",
                                      schema_suggest(reading->arena, key->key, list_texts(&known))),
                          reading->error);
    for (const struct node *item = node_first(key); item; item = item->next)
        fits &= item->type == NODE_STRING && *item->text;
    if (is_list ? fits : key->type == NODE_STRING)
        return 0;
    return node_error(reading->arena, key,
                      is_list ? "must be a list of strings that are not empty" : "must be a string",
                      reading->error);
}

static void lay_over(struct node **base, struct node *top)
{
    if (*base && top)
        profile_merge(*base, top);
    else if (top)
        *base = top;
}

static int add_text(struct reading *reading, const char *name, const char *text, size_t length)
{
    struct node *root, *section = NULL;
    int rc = document_parse(reading->arena, name, text, length, &root, reading->error);

    if (rc < 0)
        return rc;
    for (struct node **slot = &root->first; root->type == NODE_OBJECT && *slot;) {
        struct node *member = *slot;
        bool ours = strcmp(member->key, "agent") == 0;

        if (!texts_have(sections, member->key))
            return node_error(reading->arena, member,
                              text_printf(reading->arena, "no key of an agent's profile%s",
                                          schema_suggest(reading->arena, member->key, sections)),
                              reading->error);
        if (ours && member->type != NODE_OBJECT)
            return node_error(reading->arena, member, "must be an object", reading->error);
        if (ours)
            *slot = (section = member)->next;
        else
            slot = &member->next;
    }
    for (const struct node *key = node_first(section); rc == 0 && key; key = key->next)
        rc = check_key(reading, key);
    if (rc < 0 || (rc = schema_check(reading->arena, root, reading->error)) < 0)
        return rc;
    lay_over(&reading->root, root);
    lay_over(&reading->section, section);
    return 0;
}

static int add_built_in(struct reading *reading, const char *spelled)
{
    char *text = arena_strdup(reading->arena, spelled);

    if (!text)
        return error_no_memory(reading->error);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return add_text(reading, "the preset", text, strlen(text));
}

static int add_file(struct reading *reading, const char *file)
{
    struct buffer text = {.arena = reading->arena};
    int rc = buffer_read_file(&text, AT_FDCWD, file, EXECD_MAX_PROFILE_BYTES);

    return rc < 0 ? error_system(reading->error, rc, "cannot read the agent's profile %s", file)
                  : add_text(reading, file, buffer_string(&text), text.length);
}

static int read_texts(struct reading *reading, const char *program, const char *file)
{
    int rc = add_built_in(reading, launch_base_profile);

    for (const struct launch_preset *preset = launch_presets; rc == 0 && preset->program; preset++)
        rc = strcmp(preset->program, path_name(program)) ? 0 : add_built_in(reading, preset->text);
    if (rc == 0 && file)
        rc = add_file(reading, file);
    if (rc == 0 && !node_get(reading->root, "network"))
        rc = add_built_in(reading, "{'network': {'allow_all': true}}");
    return rc;
}

/* ---- The files ---- */

static const char *const *listed(const struct reading *reading, const char *key)
{
    return node_texts(reading->arena, node_get(reading->section, key));
}

static int locate(const struct reading *reading, const char *given, const char **path)
{
    const char *home = getenv("HOME"), *rest = text_after(given, "~/");

    *path = rest && home ? path_join(reading->arena, home, rest) : given;
    if (**path != '/')
        return error_set(reading->error, EINVAL,
                         "the agent's path %s must be absolute, or start with ~/ and have HOME set",
                         given);
    *path = path_simplify(reading->arena, *path);
    return 0;
}

static int create(const char *path, const char *data, size_t length)
{
    int fd = io_own(open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    int rc = fd < 0 ? fd : io_write_all(fd, data, length);

    io_close(&fd);
    return rc;
}

/* A mount needs something to stand on. */
static int make_placeholder(const struct reading *reading, const char *path, bool directory)
{
    const char *text = texts_match(WORDS("*.json"), path, 0) ? "{}\n" : "";
    int rc = path_exists(path) ? 0
             : directory       ? path_make(AT_FDCWD, path, 0700)
                               : create(path, text, strlen(text));

    return rc < 0 && rc != -EEXIST ? error_system(reading->error, rc, "cannot create %s", path) : 0;
}

static const char *const *in_state(const struct reading *reading, const char *state,
                                   const char *key)
{
    struct list paths = {0};

    for (const char *const *name = listed(reading, key); *name; name++)
        list_add(reading->arena, &paths,
                 path_simplify(reading->arena, path_join(reading->arena, state, *name)));
    return list_texts(&paths);
}

/* Settings are often links into a repository of dotfiles. No agent can have made these. */
static void follow_links(struct arena *arena, const char *path, int depth, struct list *shown)
{
    const char *real = path_resolve(arena, path, NULL);
    struct list names = {0};

    if (!real)
        return;
    if (strcmp(real, path) != 0)
        list_add_new(arena, shown, real);
    if (depth > 0)
        path_list(arena, real, &names);
    for (size_t i = 0; i < names.count; i++)
        follow_links(arena, path_join(arena, real, names.items[i]), depth - 1, shown);
}

static int prepare_state(const struct reading *reading, struct execd_agent *agent)
{
    struct arena *arena = reading->arena;
    const char *const *settings = in_state(reading, agent->state, "settings");
    struct list names = {0}, read_only = {0}, guarded = {0}, shown = {0};
    int rc = make_placeholder(reading, agent->state, true);

    list_add_all(arena, &shown, agent->shown);
    agent->scratch = in_state(reading, agent->state, "scratch");
    for (const char *const *path = agent->scratch; rc == 0 && *path; path++)
        rc = make_placeholder(reading, *path, true);
    for (const char *const *name = listed(reading, "settings"); rc == 0 && *name; name++) {
        list_add(arena, &read_only, *settings);
        follow_links(arena, text_or_empty(*settings), LINK_DEPTH, &shown);
        rc = make_placeholder(reading, text_or_empty(*settings++), strrchr(*name, 0)[-1] == '/');
    }
    for (const char *const *path = in_state(reading, agent->state, "absent"); *path; path++)
        list_add(arena, path_exists(*path) ? &read_only : &guarded, *path);
    if (node_get(reading->section, "writes"))
        path_list(arena, agent->state, &names);
    const char *const *writes = listed(reading, "writes");
    for (size_t i = 0; i < names.count; i++) {
        const char *path = path_join(arena, agent->state, names.items[i]);

        if (!texts_match(writes, names.items[i], 0) && !texts_have(agent->scratch, path))
            list_add_new(arena, &read_only, path);
    }
    agent->read_only = list_texts(&read_only);
    agent->guarded = list_texts(&guarded);
    agent->shown = list_texts(&shown);
    return rc;
}

/* The agent's copy lasts until the host's file changes. The agent can put anything in its place. */
static int prepare_own(const struct reading *reading, const char *path, bool directory)
{
    const char *copy = path_join(reading->arena, reading->own_dir, path_name(path));
    struct buffer text = {0};
    struct stat host, own;
    int rc = path_make(AT_FDCWD, directory ? copy : reading->own_dir, 0700);

    if (rc == 0 && !directory && stat(path, &host) == 0 &&
        (lstat(copy, &own) < 0 || own.st_mtime <= host.st_mtime) &&
        (rc = path_read(path, MAX_OWN_BYTES, &text)) == 0) {
        unlink(copy);
        rc = create(copy, text.data, text.length);
    }
    buffer_free(&text);
    return rc < 0 ? error_system(reading->error, rc, "cannot give the agent its own %s", path) : 0;
}

static const char *const *find_shells(const struct reading *reading)
{
    struct arena *arena = reading->arena;
    const char *const *places = text_split(
        arena, text_printf(arena, "%s:" EXECUTABLE_USUAL_PATH, text_or_empty(getenv("PATH"))), ":");
    struct list found = {0};

    for (const char *const *name = listed(reading, "shells"); *name; name++) {
        for (const char *const *place = places; *place; place++) {
            const char *path = executable_find(arena, *name, *place);

            if (path && (path = path_resolve(arena, path, NULL)))
                list_add_new(arena, &found, path);
        }
    }
    return list_texts(&found);
}

int launch_profile_load(struct arena *arena, const char *program, const char *file,
                        const char *own_dir, struct execd_agent *agent, struct list *args,
                        struct execd_error *error)
{
    struct reading reading = {.arena = arena, .own_dir = own_dir, .error = error};
    struct list own = {0};
    int rc = read_texts(&reading, program, file);

    if (rc < 0)
        return rc;
    const char *variable = node_text(reading.section, "state_variable");
    const char *moved = variable ? getenv(variable) : NULL;
    const char *state = moved && *moved ? moved : node_text(reading.section, "state");
    agent->read_only = agent->guarded = agent->scratch = list_texts(&own);
    if (state && (rc = locate(&reading, state, &agent->state)) == 0)
        rc = prepare_state(&reading, agent);
    for (const char *const *given = listed(&reading, "own"); rc == 0 && *given; given++) {
        const char *path;

        if ((rc = locate(&reading, *given, &path)) == 0)
            rc = prepare_own(&reading, path, strrchr(*given, 0)[-1] == '/');
        list_add(arena, &own, path);
    }
    agent->profile = reading.root;
    agent->own = list_texts(&own);
    agent->shells = find_shells(&reading);
    list_add_all(arena, args, listed(&reading, "args"));
    return rc == 0 && arena->failed ? error_no_memory(error) : rc;
}
