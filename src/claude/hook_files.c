/* Claude Code's file tools run inside it. Where it is confined, the kernel bounds them, and this
 * only keeps them from what is the agent's and not its commands'. Elsewhere the profile is checked.
 */
#include <execd/daemon.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/io.h"
#include "base/utf8.h"
#include "files.h"
#include "hook.h"
#include "launch/launch.h"
#include "policy/agent.h"
#include "policy/obeyed.h"
#include "policy/path.h"

enum {
    MAX_WRITABLE_BYTES = 16 << 20
};

enum reach {
    REACH_FILE,
    REACH_NAMES,    /* of everything below a directory, by default the current one */
    REACH_CONTENTS, /* the same, with the contents */
};

static const struct file_tool {
    const char *name, *key;
    enum execd_access access;
    enum reach reach;
} file_tools[] = {
    {"Read", "file_path", EXECD_ACCESS_READ, REACH_FILE},
    {"Write", "file_path", EXECD_ACCESS_WRITE, REACH_FILE},
    {"Edit", "file_path", EXECD_ACCESS_WRITE, REACH_FILE},
    {"MultiEdit", "file_path", EXECD_ACCESS_WRITE, REACH_FILE},
    {"NotebookRead", "notebook_path", EXECD_ACCESS_READ, REACH_FILE},
    {"NotebookEdit", "notebook_path", EXECD_ACCESS_WRITE, REACH_FILE},
    {"LS", "path", EXECD_ACCESS_READ, REACH_NAMES},
    {"Glob", "path", EXECD_ACCESS_READ, REACH_NAMES},
    {"Grep", "path", EXECD_ACCESS_READ, REACH_CONTENTS},
};

/* What JavaScript's trim() removes, as Claude Code does from a path before it opens it. */
static const char white_space[] =
    " \t\n\v\f\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff";

struct check {
    struct hook_call *call;
    const struct file_tool *tool;
    struct execd_policy *policy; /* NULL in the agent's sandbox */
    struct arena *arena;
    struct execd_error *error;
};

/* ---- Claude Code's own files, which it tells the model to use ---- */

static bool is_in(struct check *check, const char *path, const char *directory, const char *name)
{
    const char *resolved = path_resolve(check->arena, directory, NULL);

    return resolved && path_within(path, text_printf(check->arena, "%s/%s", resolved, name));
}

/* TMP/claude-UID/PROJECT/SESSION/tasks holds the output of commands that run in the background. */
static bool is_task_output(struct check *check, const char *path, const char *project)
{
    const char *tmp = agent_variable_or("CLAUDE_CODE_TMPDIR", agent_variable_or("TMPDIR", "/tmp"));
    const char *folder = arena_printf(check->arena, "claude-%u%s", getuid(), strrchr(project, '/'));
    const char *last = strrchr(path, '/');

    return folder && is_in(check, path, tmp, folder) && last - path > 6 &&
           strncmp(last - 6, "/tasks", 6) == 0;
}

static bool is_claudes_own(struct check *check, const char *path)
{
    struct arena *arena = check->arena;
    const char *transcript = check->call->transcript;
    const char *settings = claude_files_home(arena);
    bool reading = check->tool->access == EXECD_ACCESS_READ;

    if (is_in(check, path, settings, "plans") ||
        (reading && is_in(check, path, settings, "skills")))
        return true;
    /* The transcript is PROJECT/SESSION.jsonl, and PROJECT/SESSION has results too long to show. */
    char *project = transcript && transcript[0] == '/' ? arena_strdup(arena, transcript) : NULL;
    if (!project)
        return false;
    char *session = strrchr(project, '/');
    *session++ = '\0';
    session[strcspn(session, ".")] = '\0';
    return *project && *session &&
           (is_in(check, path, project, "memory") ||
            (reading &&
             (is_in(check, path, project, session) || is_task_output(check, path, project))));
}

/* ---- Verdicts ---- */

/* In /proc and /dev, the tool would get Claude Code's own environment and descriptors. A link such
 * as /proc/self/cwd would also lead it elsewhere than it leads us. */
static bool reaches_host_process(const char *path, const char *resolved)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_MAGICLINKS};
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    bool magic = fd < 0 && (errno == ELOOP || errno == ENOSYS);

    io_close(&fd);
    return magic || path_within(resolved, "/proc") ||
           (path_within(resolved, "/dev") && strcmp(resolved, "/dev/null") != 0);
}

static int refuse_guarded(struct check *check, const char *path)
{
    return error_set(check->error, EACCES,
                     "%s may not write %s, which can make the host run code; a command may, and "
                     "the sandbox checks the change",
                     check->tool->name, path);
}

static int refuse_search(struct check *check, const char *path)
{
    return error_set(check->error, EACCES,
                     "%s would read denied files below %s; search with a command, or in a "
                     "directory further down",
                     check->tool->name, path);
}

static int judge_by_policy(struct check *check, const char *path)
{
    struct execd_verdict *verdict;
    int rc =
        execd_policy_check_path(check->policy, path, check->tool->access, &verdict, check->error);

    if (rc < 0)
        return rc;
    if (!verdict->allowed)
        rc = error_set(check->error, EACCES, "%s may not %s %s: %s", check->tool->name,
                       verdict->kind, path, verdict->reason);
    else if (verdict->guarded && check->tool->access == EXECD_ACCESS_WRITE)
        rc = refuse_guarded(check, path);
    else if (check->tool->reach == REACH_CONTENTS && (verdict->partial || !path[1]))
        rc = refuse_search(check, path);
    free(verdict);
    return rc;
}

/* The rest of `path` below the deepest place that commands can write too, or NULL. */
static const char *below_writable(struct check *check, const char *path)
{
    struct buffer places = {.arena = check->arena};
    const char *rest = NULL;

    path_read(AGENT_DAEMON_PATH "/" LAUNCH_WRITABLE_NAME, MAX_WRITABLE_BYTES, &places);
    for (size_t at = 0; at < places.length; at += strlen(places.data + at) + 1) {
        if (path_within(path, places.data + at) &&
            (!rest || path + strlen(places.data + at) > rest))
            rest = path + strlen(places.data + at);
    }
    return rest;
}

static bool is_obeyed(const char *const *names)
{
    for (; *names; names++) {
        const struct obeyed *row = obeyed_find(*names);

        if (row ? !row->has_worktrees || !names[1] || strcmp(names[1], "worktrees") != 0
                : strcmp(*names, ".git") == 0 &&
                      (!names[1] || texts_have(WORDS("config", "hooks"), names[1])))
            return true;
    }
    return false;
}

static int judge_in_sandbox(struct check *check, const char *path)
{
    const char *home = path_resolve(check->arena, claude_files_home(check->arena), NULL);
    const char *tool = check->tool->name, *rest = below_writable(check, path);
    bool writing = check->tool->access == EXECD_ACCESS_WRITE;

    if (!home || path_within(path, home))
        return error_set(check->error, EACCES, "%s may not %s %s: it is Claude Code's own", tool,
                         writing ? "write" : "read", path);
    if (check->tool->reach == REACH_CONTENTS && path_within(home, path))
        return refuse_search(check, path);
    /* The write could land in a tool's home that only the agent sees. */
    if (!rest && (writing || !path_exists(path)))
        return error_set(check->error, EACCES,
                         "%s may not %s %s: it was not granted at the start%s; try a command", tool,
                         writing ? "write" : "read", path, writing ? "" : ", or is missing");
    return writing && is_obeyed(text_split(check->arena, rest, "/")) ? refuse_guarded(check, path)
                                                                     : 0;
}

static int judge(struct check *check, const char *path)
{
    const char *resolved = path_resolve(check->arena, path, NULL);

    if (!resolved)
        return error_set(check->error, ELOOP, "%.500s is too long, or its links form a loop", path);
    if (reaches_host_process(path, resolved))
        return error_set(check->error, EACCES,
                         "%s would not see the sandbox's own %s; use a command", check->tool->name,
                         path);
    if (is_claudes_own(check, resolved))
        return 0;
    return check->policy ? judge_by_policy(check, resolved) : judge_in_sandbox(check, resolved);
}

/* ---- The tool's input ---- */

/* An absolute pattern names its own directory. */
static int take_pattern(struct check *check, const char **path)
{
    const char *pattern = payload_string(check->call->input, "pattern");

    if (!pattern || strstr(pattern, "../"))
        return error_set(check->error, EINVAL, "give Glob a pattern with no `..`, and a `path`");
    if (pattern[0] == '/') {
        const char *slash = memrchr(pattern, '/', strcspn(pattern, "*?[{"));

        *path = text_copy(check->arena, pattern, (size_t)MAX(slash - pattern, 1));
    }
    return 0;
}

static const char *made_absolute(struct check *check, const char *path)
{
    const char *cwd = check->call->cwd, *home = getenv("HOME");
    char here[PATH_MAX];

    if (path[0] == '/')
        return path;
    if (home && path_within(path, "~"))
        return arena_printf(check->arena, "%s%s", home, path + 1);
    if (!cwd && getcwd(here, sizeof(here)))
        cwd = arena_strdup(check->arena, here);
    return cwd && *path ? arena_printf(check->arena, "%s/%s", cwd, path) : cwd;
}

static bool has_outer_white_space(const char *path)
{
    const char *last = path + strlen(path) - 1;
    char first[5] = {*path};

    while (last > path && utf8_continues(*last))
        last--;
    for (size_t i = 1; i < sizeof(first) - 1 && utf8_continues(path[i]); i++)
        first[i] = path[i];
    return strstr(white_space, first) || strstr(white_space, last);
}

static int hold(struct check *check)
{
    struct hook_call *call = check->call;
    const char *key = check->tool->key, *given = payload_string(call->input, key);
    int rc = 0;

    if (!given && (check->tool->reach == REACH_FILE || json_object_object_get(call->input, key)))
        return error_set(check->error, EINVAL, "%s needs a path in `%s`", call->tool, key);
    if (strcmp(call->tool, "Glob") == 0 && (rc = take_pattern(check, &given)) < 0)
        return rc;
    if (given && *given && has_outer_white_space(given))
        return error_set(check->error, EINVAL,
                         "%s cannot take a path that starts or ends with white space", call->tool);
    const char *path = made_absolute(check, given ? given : "");
    if (!path || path[0] != '/')
        return error_set(check->error, EINVAL, "cannot tell which directory %s is in", call->tool);
    /* Claude Code drops `..` with the name before it, where the kernel follows a link first. */
    if (strstr(path, "/.."))
        rc = judge(check, path_simplify(check->arena, path));
    return rc < 0 ? rc : judge(check, path);
}

static int load_policy(struct check *check)
{
    struct execd_sandbox *sandbox;
    const char *socket_path = cli_daemon_socket();

    if (!socket_path)
        return error_set(check->error, ENOENT,
                         "exec daemon is not available: " CLI_SOCKET_VARIABLE " is not set; use "
                         "`agent-sandbox claude`, or `agent-sandbox up`");
    int rc = execd_sandbox_connect(socket_path, &sandbox, check->error);
    if (rc < 0)
        return rc;
    rc = agent_daemon_policy(sandbox, &check->policy, check->error);
    execd_sandbox_close(sandbox);
    return rc;
}

int hook_hold_file_tool(struct hook_call *call, struct execd_error *error)
{
    struct check check = {.call = call, .arena = &call->arena, .error = error};

    for (size_t i = 0; i < COUNT_OF(file_tools); i++) {
        if (strcmp(file_tools[i].name, call->tool) == 0)
            check.tool = &file_tools[i];
    }
    if (!check.tool)
        return error_set(error, ENOTSUP, "the hook cannot confine %s", call->tool);
    int rc = agent_is_confined() ? 0 : load_policy(&check);
    if (rc == 0)
        rc = hold(&check);
    execd_policy_free(check.policy);
    return call->arena.failed ? error_no_memory(error) : rc;
}
