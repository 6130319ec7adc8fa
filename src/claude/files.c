#include "files.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json_parse.h"
#include "cli/agent.h"
#include "policy/git.h"
#include "policy/path.h"

enum {
    MAX_SETTINGS_BYTES = 2 << 20,
    MAX_STATE_BYTES = 256 << 20,
};

static const char managed_files[] = "/etc/claude-code/managed-settings{.json,.d/*.json}";

struct reader {
    struct arena *arena;
    struct claude_sources *sources;
    struct execd_error *error;
    int rc;
};

const char *claude_files_home(struct arena *arena)
{
    return agent_variable_or("CLAUDE_CONFIG_DIR",
                             text_printf(arena, "%s/.claude", agent_variable_or("HOME", "")));
}

/* Local settings are also read at the top of the checkout, and a linked worktree's in the main one.
 */
const char *const *claude_files_in_project(struct arena *arena)
{
    static const char local[] = ".claude/settings.local.json";
    char here[PATH_MAX] = ".";
    struct git_checkout checkout =
        getcwd(here, sizeof(here)) ? git_checkout_around(arena, here) : (struct git_checkout){0};
    struct list paths = {0};

    list_add(arena, &paths, path_join(arena, here, ".claude/settings.json"));
    list_add(arena, &paths, path_join(arena, here, local));
    if (checkout.top)
        list_add_new(arena, &paths, path_join(arena, checkout.top, local));
    if (checkout.dir && strcmp(checkout.dir, checkout.common) != 0)
        list_add_new(arena, &paths, path_join(arena, path_parent(arena, checkout.common), local));
    return list_texts(&paths);
}

const char *const *claude_option(struct arena *arena, const char *const *args, const char *name,
                                 bool many)
{
    struct list values = {0};

    for (; *args && strcmp(*args, "--") != 0; args++) {
        const char *rest = text_after(*args, name);

        if (rest && *rest == '=')
            list_add(arena, &values, rest + 1);
        if (!rest || *rest || !args[1])
            continue;
        do
            list_add(arena, &values, *++args);
        while (many && args[1] && *args[1] != '-');
    }
    return list_texts(&values);
}

static const char *last_value(struct arena *arena, const char *const *args, const char *name)
{
    const char *const *values = claude_option(arena, args, name, false);

    while (values[0] && values[1])
        values++;
    return *values;
}

/* `from` is a file, or JSON itself. One that Claude Code finds by itself is for it to report. */
static void add(struct reader *reader, enum claude_origin origin, const char *from,
                const char *root)
{
    struct claude_sources *sources = reader->sources;
    bool is_json = origin == CLAUDE_GIVEN && from[strspn(from, " \t\r\n")] == '{';
    struct claude_source source = {origin, is_json ? "--settings" : from, root, NULL};
    struct buffer text = {0};
    int rc = is_json
                 ? 0
                 : buffer_read_file(&text, AT_FDCWD, from,
                                    origin == CLAUDE_STATE ? MAX_STATE_BYTES : MAX_SETTINGS_BYTES);
    const char *start = is_json ? from : buffer_string(&text);

    start += text_after(start, "\xef\xbb\xbf") ? 3 : 0;
    const char *problem =
        rc < 0 ? strerror(-rc) : json_parse(start, strlen(start), JSON_TEXT, &source.settings);
    buffer_free(&text);
    if (!problem && !json_object_is_type(source.settings, json_type_object))
        problem = "it is not an object";
    if (problem && reader->rc == 0 && (origin == CLAUDE_GIVEN || text_after(from, "/etc/")))
        reader->rc = error_set(reader->error, EINVAL, "cannot read the settings in %s: %s",
                               source.name, problem);
    size_t count = sources->count;
    if (!problem)
        LIST_PUSH(reader->arena, sources->items, sources->count, source);
    if (sources->count == count)
        json_object_put(source.settings);
}

static void add_managed(struct reader *reader)
{
    struct arena *arena = reader->arena;
    glob_t files = {0};

    arena->failed |= glob(managed_files, GLOB_BRACE, NULL, &files) == GLOB_NOSPACE;
    for (size_t i = 0; i < files.gl_pathc; i++)
        add(reader, CLAUDE_MANAGED, text_printf(arena, "%s", files.gl_pathv[i]),
            reader->sources->here);
    globfree(&files);
    /* What an organization's server has sent. */
    add(reader, CLAUDE_MANAGED, path_join(arena, claude_files_home(arena), "remote-settings.json"),
        reader->sources->here);
}

int claude_sources_read(struct arena *arena, const char *const *args,
                        struct claude_sources *sources, struct execd_error *error)
{
    struct reader reader = {arena, sources, error, 0};
    const char *home = claude_files_home(arena), *given = last_value(arena, args, "--settings");
    const char *chosen = last_value(arena, args, "--setting-sources");
    char here[PATH_MAX];

    if (!getcwd(here, sizeof(here)))
        return error_system(error, errno, "cannot name the current directory");
    sources->here = text_printf(arena, "%s", here);
    add(&reader, CLAUDE_STATE,
        path_join(arena, agent_variable_or("CLAUDE_CONFIG_DIR", agent_variable_or("HOME", "")),
                  ".claude.json"),
        home);
    add(&reader, CLAUDE_STATE, path_join(arena, home, ".config.json"), home);
    if (!chosen || strstr(chosen, "user"))
        add(&reader, CLAUDE_USER, path_join(arena, home, "settings.json"), home);
    for (const char *const *path = claude_files_in_project(arena); *path; path++) {
        if (!chosen || strstr(chosen, strstr(path_name(*path), "local") ? "local" : "project"))
            add(&reader, CLAUDE_PROJECT, *path, sources->here);
    }
    add(&reader, CLAUDE_GIVEN, given ? given : "{}",
        given && path_exists(given) ? path_parent(arena, path_join(arena, here, given))
                                    : sources->here);
    add_managed(&reader);
    return arena->failed ? error_no_memory(error) : reader.rc;
}

void claude_sources_free(struct claude_sources *sources)
{
    for (size_t i = 0; i < sources->count; i++)
        json_object_put(sources->items[i].settings);
}

const char *const *claude_permissions(struct arena *arena, const struct claude_source *source,
                                      const char *key)
{
    struct json_object *list = payload_member(
        json_object_object_get(source->settings, "permissions"), key, json_type_array);
    struct list texts = {0};

    for (size_t i = 0; source->origin != CLAUDE_STATE && list && i < json_object_array_length(list);
         i++) {
        struct json_object *item = json_object_array_get_idx(list, i);

        if (json_object_is_type(item, json_type_string))
            list_add(arena, &texts, text_printf(arena, "%s", json_object_get_string(item)));
    }
    return list_texts(&texts);
}
