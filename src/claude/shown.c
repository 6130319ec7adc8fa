/* Claude Code goes on without a word if a file of instructions is missing, and takes a hook whose
 * script is missing for one that has no objection. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "claude.h"
#include "policy/path.h"

static const char *const path_options[] = {
    "--mcp-config",         "--plugin-dir", "--agents", "--append-system-prompt-file",
    "--system-prompt-file", NULL,
};

/* The settings that hold commands. */
static const char *const command_keys[] = {
    "hooks",
    "statusLine",
    "fileSuggestion",
    "apiKeyHelper",
    "otelHeadersHelper",
    "awsAuthRefresh",
    "mcpServers",
    NULL,
};

static void show_words(struct launch *launch, const char *text)
{
    struct arena *arena = &launch->sandbox.arena;
    struct list words = {0};

    /* A quoted path may have spaces. */
    list_add_all(arena, &words, text_split(arena, text, "\"'"));
    list_add_all(arena, &words, text_split(arena, text, " \t\n\"';|&<>()="));
    for (size_t i = 0; i < words.count; i++) {
        const char *path = words.items[i];

        for (const char *const *home = WORDS("~/", "$HOME/", "${HOME}/"); *home; home++) {
            if (text_after(path, *home))
                path = path_join(arena, agent_variable_or("HOME", ""), text_after(path, *home));
        }
        /* Not what is only written to, such as a log. */
        if (*path == '/' && path_type(path) == S_IFREG &&
            (access(path, X_OK) == 0 ||
             texts_match(WORDS("*sh", "*.py", "*js", "*.ts", "*.rb", "*.pl"), path, 0)))
            list_add_new(arena, &launch->shown, path);
    }
}

static void show_programs(struct launch *launch, struct json_object *value)
{
    if (json_object_is_type(value, json_type_string)) {
        show_words(launch, json_object_get_string(value));
    } else if (json_object_is_type(value, json_type_array)) {
        for (size_t i = 0; i < json_object_array_length(value); i++)
            show_programs(launch, json_object_array_get_idx(value, i));
    } else if (json_object_is_type(value, json_type_object)) {
        json_object_object_foreach (value, key, member) {
            if (strcmp(key, "env") != 0)
                show_programs(launch, member);
        }
    }
}

static void show(struct launch *launch, const char *directory, const char *name)
{
    const char *path = path_join(&launch->sandbox.arena, directory, name);

    if (path_type(path))
        list_add_new(&launch->sandbox.arena, &launch->shown, path);
}

void claude_show_files(struct launch *launch, const struct claude_sources *sources)
{
    struct arena *arena = &launch->sandbox.arena;

    for (const char *const *option = path_options; *option; option++) {
        for (const char *const *value = claude_option(arena, launch->argv.items, *option, true);
             *value; value++)
            show(launch, sources->here, *value);
    }
    if (agent_variable_or("CLAUDE_ENV_FILE", NULL))
        show(launch, sources->here, getenv("CLAUDE_ENV_FILE"));
    for (const char *above = sources->here; strlen(above) > 1;) {
        above = path_parent(arena, above);
        show(launch, above, "CLAUDE.md");
        show(launch, above, "CLAUDE.local.md");
    }
    for (const struct claude_source *source = sources->items;
         source < sources->items + sources->count; source++) {
        for (const char *const *key = command_keys; source->origin != CLAUDE_PROJECT && *key; key++)
            show_programs(launch, json_object_object_get(source->settings, *key));
    }
}
