/* Claude Code's settings, and the calls that it puts to the hook. */
#include "claude/claude.h"
#include "base/json_parse.h"
#include "fuzz.h"

#include "claude/hook_files.c" // NOLINT(bugprone-suspicious-include)

static bool searches_elsewhere(struct arena *arena, const struct claude_sources *sources)
{
    bool found = false;

    for (size_t i = 0; i < sources->count; i++) {
        const char *rules =
            texts_join(arena, claude_permissions(arena, &sources->items[i], "deny"), " ");

        found |= strstr(rules, "//") || strstr(rules, "..");
    }
    return found;
}

/* The user's settings, and arguments, one a line. */
void fuzz_claude(struct fuzz *in)
{
    struct launch launch = {.policy = fuzz_policy(), .confined = true};
    struct claude_sources sources = {0};
    struct execd_error error = {0};

    fuzz_file(in, claude_files_home(in->arena), "settings.json");
    const char *args = fuzz_part(in).data;
    if (strchr(args, '/') || strstr(args, ".."))
        return;
    list_add(in->arena, &launch.argv, "claude");
    list_add_all(in->arena, &launch.argv, text_split(in->arena, args, "\n"));
    int rc = claude_sources_read(in->arena, launch.argv.items, &sources, &error);
    if (rc == 0 && (rc = claude_review(launch.argv.items, &sources, &error)) == 0 &&
        !searches_elsewhere(in->arena, &sources)) {
        claude_deny_paths(&launch, &sources);
        claude_show_files(&launch, &sources);
        for (size_t i = 0; rc == 0 && i < sources.count; i++)
            rc = claude_settings_add(sources.items[i].settings, &launch, false, &error);
    }
    assert(rc == 0 || *error.message);
    claude_sources_free(&sources);
    buffer_free(&launch.notice);
    arena_free(&launch.sandbox.arena);
}

/* Each tool gets the call, as Claude Code confined and not. No write to a hook may pass. */
void fuzz_hook(struct fuzz *in)
{
    struct json_object *payload;

    if (json_parse(in->data, in->size, JSON_TEXT, &payload))
        return;
    struct hook_call call = {.cwd = payload_string(payload, "cwd"),
                             .transcript = payload_string(payload, "transcript_path"),
                             .input = payload_member(payload, "tool_input", json_type_object)};
    const char *path = text_or_empty(payload_string(call.input, "file_path"));
    bool names_hook =
        !call.cwd && !call.transcript && !strstr(path, "..") && text_after(path, ".git/hooks/");
    for (size_t i = 0; call.input && i < 2 * COUNT_OF(file_tools); i++) {
        struct execd_error error = {0};
        struct check check = {&call, &file_tools[i / 2], i % 2 ? fuzz_policy() : NULL, in->arena,
                              &error};

        call.tool = check.tool->name;
        assert(hold(&check) < 0 ? *error.message : !names_hook || strcmp(call.tool, "Write") != 0);
    }
    json_object_put(payload);
}
