#include "files.h"

#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include "base/error.h"
#include "base/json_parse.h"
#include "cli/agent.h"
#include "policy/git.h"

enum {
    MAX_SETTINGS_BYTES = 2 << 20
};

const char *claude_files_home(struct arena *arena)
{
    return agent_variable_or("CLAUDE_CONFIG_DIR",
                             arena_printf(arena, "%s/.claude", agent_variable_or("HOME", "")));
}

/* Local settings are also read at the top of the checkout, and a linked worktree's in the main one.
 */
size_t claude_files_in_project(struct arena *arena, const char *paths[CLAUDE_FILES_IN_PROJECT])
{
    static const char local[] = ".claude/settings.local.json";
    char here[PATH_MAX];
    struct git_checkout checkout =
        getcwd(here, sizeof(here)) ? git_checkout_around(arena, here) : (struct git_checkout){0};
    size_t count = 0;

    paths[count++] = ".claude/settings.json";
    paths[count++] = local;
    if (checkout.top && strcmp(checkout.top, here) != 0)
        paths[count++] = arena_printf(arena, "%s/%s", checkout.top, local);
    if (checkout.dir && strcmp(checkout.dir, checkout.common) != 0)
        paths[count++] =
            arena_printf(arena, "%.*s/%s", (int)(strrchr(checkout.common, '/') - checkout.common),
                         checkout.common, local);
    return count;
}

int claude_files_read(const char *source, struct json_object **settings, struct execd_error *error)
{
    struct buffer text = {0};
    bool is_json = source[strspn(source, " \t\r\n")] == '{';
    int rc = is_json ? 0 : buffer_read_file(&text, AT_FDCWD, source, MAX_SETTINGS_BYTES);
    const char *start = is_json ? source : buffer_string(&text);

    start += strncmp(start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    const char *problem =
        rc < 0 ? strerror(-rc) : json_parse(start, strlen(start), JSON_TEXT, settings);
    buffer_free(&text);
    if (!problem && !json_object_is_type(*settings, json_type_object))
        problem = "it is not an object";
    return problem ? error_set(error, EINVAL, "cannot read the settings in %s: %s",
                               is_json ? "--settings" : source, problem)
                   : 0;
}
