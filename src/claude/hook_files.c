/* Claude Code's file tools run on the host. They get the file that a job would get at the same
 * path, if a job may have it. */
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
#include "cli/agent.h"
#include "files.h"
#include "hook.h"

enum {
    MAX_TMP_LINKS = 8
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
    struct execd_policy *policy;
    struct arena arena;
    struct execd_error *error;
};

/* ---- Claude Code's own files, which it tells the model to use ---- */

static bool is_in(struct check *check, const char *path, const char *directory, const char *name)
{
    char resolved[PATH_MAX];
    const char *joined = directory && realpath(directory, resolved)
                             ? arena_printf(&check->arena, "%s/%s", resolved, name)
                             : NULL;

    return joined && agent_path_below(path, joined);
}

/* TMP/claude-UID/PROJECT/SESSION/tasks holds the output of commands that run in the background. */
static bool is_task_output(struct check *check, const char *path, const char *project)
{
    const char *tmp = agent_variable_or("CLAUDE_CODE_TMPDIR", agent_variable_or("TMPDIR", "/tmp"));
    const char *folder =
        arena_printf(&check->arena, "claude-%u%s", getuid(), strrchr(project, '/'));
    const char *last = strrchr(path, '/');

    return folder && is_in(check, path, tmp, folder) && last - path > 6 &&
           strncmp(last - 6, "/tasks", 6) == 0;
}

static bool is_claudes_own(struct check *check, const char *path)
{
    struct arena *arena = &check->arena;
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

/* ---- The sandbox's /tmp ---- */

/* Whether jobs see the host's own directory there, as they do a workdir that is under /tmp. */
static bool is_mounted(struct check *check, const char *path)
{
    char *part = arena_strdup(&check->arena, path);
    bool mounted = !part;

    while (!mounted && strcmp(part, "/tmp") != 0) {
        struct execd_verdict *verdict = NULL;

        mounted =
            execd_policy_check_path(check->policy, part, EXECD_ACCESS_READ, &verdict, NULL) == 0 &&
            verdict->allowed && strcmp(verdict->subject, part) == 0;
        free(verdict);
        *strrchr(part, '/') = '\0';
    }
    return mounted;
}

/* Returns the host's name for what jobs call `path`; NULL when memory runs out. */
static const char *on_host(struct check *check, const char *path)
{
    const char *tmp = execd_policy_tmp(check->policy), *rest = agent_path_below(path, "/tmp");

    if (!rest || strcmp(tmp, execd_policy_tmp_inside(check->policy)) == 0 ||
        agent_path_below(path, tmp) || is_mounted(check, path))
        return path;
    return arena_printf(&check->arena, "%s%s", tmp, rest);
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
    return magic || agent_path_below(resolved, "/proc") ||
           (agent_path_below(resolved, "/dev") && strcmp(resolved, "/dev/null") != 0);
}

static int rule_on(struct check *check, const char *path, const struct execd_verdict *verdict)
{
    const char *tool = check->tool->name, *subject = verdict->subject;

    if (reaches_host_process(path, subject))
        return error_set(check->error, EACCES,
                         "%s would not see the sandbox's own %s; use a command", tool, path);
    if (is_claudes_own(check, subject))
        return 0;
    if (!verdict->allowed)
        return error_set(check->error, EACCES, "%s may not %s %s: %s", tool, verdict->kind, subject,
                         verdict->reason);
    if (verdict->guarded && check->tool->access == EXECD_ACCESS_WRITE)
        return error_set(check->error, EACCES,
                         "%s may not write %s, which can make the host run code; a command may, "
                         "and the sandbox checks the change",
                         tool, subject);
    if (check->tool->reach == REACH_CONTENTS && (verdict->partial || strcmp(subject, "/") == 0))
        return error_set(check->error, EACCES,
                         "%s would read denied files below %s; search with a command, or in a "
                         "directory further down",
                         tool, subject);
    return 0;
}

/* Sets `path` to the file that the tool should use. A job's link to /tmp means the sandbox's. */
static int judge(struct check *check, const char **path, bool resolve)
{
    for (int links = 0; links < MAX_TMP_LINKS; links++) {
        struct execd_verdict *verdict;

        if (!is_claudes_own(check, *path) && !(*path = on_host(check, *path)))
            break;
        int rc = execd_policy_check_path(check->policy, *path, check->tool->access, &verdict,
                                         check->error);
        if (rc < 0)
            return rc;
        const char *subject = arena_strdup(&check->arena, verdict->subject);
        bool settled =
            subject && (is_claudes_own(check, subject) || on_host(check, subject) == subject);
        rc = settled ? rule_on(check, *path, verdict) : 0;
        free(verdict);
        if (!subject)
            break;
        if (!settled || resolve)
            *path = subject;
        if (settled)
            return rc;
    }
    return check->arena.failed ? error_no_memory(check->error)
                               : error_set(check->error, ELOOP, "too many links to /tmp");
}

/* ---- The tool's input ---- */

/* An absolute pattern names its own directory, which is moved into `path` here. */
static int split_pattern(struct check *check, const char **path)
{
    struct hook_call *call = check->call;
    const char *pattern = payload_string(call->input, "pattern");

    if (!pattern || strstr(pattern, "../"))
        return error_set(check->error, EINVAL, "give Glob a pattern with no `..`, and a `path`");
    if (pattern[0] != '/')
        return 0;
    const char *slash = memrchr(pattern, '/', strcspn(pattern, "*?[{"));
    *path = arena_copy(&check->arena, pattern, (size_t)MAX(slash - pattern, 1));
    call->changed = true;
    return *path && json_put(call->input, "pattern", json_text(slash + 1))
               ? 0
               : error_no_memory(check->error);
}

static const char *made_absolute(struct check *check, const char *path)
{
    const char *cwd = check->call->cwd, *home = getenv("HOME");
    char here[PATH_MAX];

    if (path[0] == '/')
        return path;
    if (home && agent_path_below(path, "~"))
        return arena_printf(&check->arena, "%s%s", home, path + 1);
    if (!cwd && getcwd(here, sizeof(here)))
        cwd = arena_strdup(&check->arena, here);
    return cwd && *path ? arena_printf(&check->arena, "%s/%s", cwd, path) : cwd;
}

static bool ends_in_white_space(const char *path)
{
    const char *last = path + strlen(path) - 1;

    while (last > path && utf8_continues(*last))
        last--;
    return strstr(white_space, last);
}

static int hold(struct check *check)
{
    struct hook_call *call = check->call;
    const char *key = check->tool->key, *given = payload_string(call->input, key);
    int rc = 0;

    if (!given && (check->tool->reach == REACH_FILE || json_object_object_get(call->input, key)))
        return error_set(check->error, EINVAL, "%s needs a path in `%s`", call->tool, key);
    if (strcmp(call->tool, "Glob") == 0 && (rc = split_pattern(check, &given)) < 0)
        return rc;
    const char *absolute = made_absolute(check, given ? given : ""), *path = absolute;
    if (!absolute || absolute[0] != '/')
        return error_set(check->error, EINVAL, "cannot tell which directory %s is in", call->tool);
    /* Claude Code drops `..` with the name before it, where the kernel follows a link first. */
    rc = judge(check, &path, strstr(absolute, "/.."));
    if (rc < 0)
        return rc;
    if (ends_in_white_space(path))
        return error_set(check->error, EINVAL, "%s cannot take a path that ends in white space",
                         call->tool);
    if (strcmp(path, given ? given : absolute) == 0 && !call->changed)
        return 0;
    /* Edit looks for its file before any hook runs. */
    if (path != absolute && agent_path_below(path, execd_policy_tmp(check->policy)))
        buffer_printf(&call->context,
                      "The sandbox keeps its /tmp in %s. Commands, Read and Write take %s as it "
                      "is; Edit needs %s, a name that commands do not know.",
                      execd_policy_tmp(check->policy), absolute, path);
    call->changed = true;
    return json_put(call->input, key, json_text(path)) ? 0 : error_no_memory(check->error);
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
    struct check check = {.call = call, .error = error};

    for (size_t i = 0; i < COUNT_OF(file_tools); i++) {
        if (strcmp(file_tools[i].name, call->tool) == 0)
            check.tool = &file_tools[i];
    }
    if (!check.tool)
        return error_set(error, ENOTSUP, "the hook cannot confine %s", call->tool);
    int rc = load_policy(&check);
    if (rc == 0)
        rc = hold(&check);
    execd_policy_free(check.policy);
    arena_free(&check.arena);
    return rc;
}
