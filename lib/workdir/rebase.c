/* A stopped rebase has a list of steps, which the user may continue on the host. A job's own
 * `git rebase --exec` must work, so a command that is not the user's gets a test in front of it. */
#include <errno.h>

#include "workdir/places.h"

#define CONFINED_ONLY                                                                              \
    "test -d " POLICY_OWN_PATH " || { echo 'agent-sandbox: added while a job ran, so it runs "     \
    "only in a job; if it is yours, take this test off with git rebase --edit-todo' >&2; exit 1; " \
    "}; "

enum {
    USERS_REBASE = 2 /* a memo's topic */
};

/* As parse_insn_line in git's sequencer.c. */
static const char *command_in(const char *line)
{
    line += strspn(line, " \t");
    const char *rest = text_after(line, "exec") ? line + strlen("exec") : text_after(line, "x");

    return rest && (*rest == ' ' || *rest == '\t') ? rest + strspn(rest, " \t") : NULL;
}

/* Returns whether any line was changed. */
static bool confine_commands(struct scan *scan, const struct content *list, bool users,
                             struct buffer *out)
{
    for (const char *line = list->data, *end = line + list->length, *next; line < end;
         line = next) {
        const char *newline = memchr(line, '\n', (size_t)(end - line)), *command = command_in(line);

        next = newline ? newline + 1 : end;
        const char *text = command ? text_copy(scan->arena, command, strcspn(command, "\n")) : NULL;
        if (text && users)
            storage_remember(&scan->storage, "exec", text);
        if (text && !text_after(text, CONFINED_ONLY) &&
            !storage_knows(&scan->storage, "exec", text)) {
            buffer_append_string(out, "exec " CONFINED_ONLY);
            line = command;
        }
        buffer_append(out, line, (size_t)(next - line));
    }
    return out->length != list->length;
}

/* Git holds the list in memory while it runs, so one that a job has started is left until it ends.
 */
static bool has_stopped_for_the_user(struct scan *scan, const char *directory, bool users)
{
    struct stat status;

    if (lstat(path_join(scan->arena, directory, "head-name"), &status) < 0)
        status = (struct stat){0};
    status.st_ctim = (struct timespec){0};
    struct memo *memo = scan_memo(scan, directory, USERS_REBASE, &status);
    if (memo && (!memo->names || users))
        memo->names = text_split(scan->arena, users ? "user" : "", " ");
    return memo && *memo->names;
}

void rebase_settle(struct scan *scan, const char *gitdir)
{
    struct arena *arena = scan->arena;
    const char *directory = path_join(arena, gitdir, "rebase-merge");
    const char *path = path_join(arena, directory, "git-rebase-todo");
    mode_t type = scan_look(scan, directory, NULL);
    bool users = !scan_was_writable(scan, path);
    struct buffer out = {0};
    struct content list;

    if (type == S_IFLNK && !users)
        scan_set_aside(scan, directory, -ELOOP);
    if (type != S_IFDIR)
        return;
    bool stopped = has_stopped_for_the_user(scan, directory, users);
    if (!scan_look(scan, path, NULL))
        return;
    events_watch(scan->events, path, EVENTS_ALL);
    if (scan->moment == SCAN_DURING_JOB && !stopped)
        return;
    int rc = disk_read(arena, path, DISK_MAX_BYTES, &list);
    if (rc == 0 && list.type && list.type != CONTENT_FILE && list.type != CONTENT_PROGRAM)
        rc = -EINVAL;
    if (rc == 0 && confine_commands(scan, &list, users, &out)) {
        struct content confined = {CONTENT_FILE, out.data, out.length, {0}};

        rc = out.failed ? -ENOMEM
                        : disk_put(arena, path, &confined, scan->impatient ? NULL : &list.status);
    }
    scan->unfinished |= rc == -EAGAIN;
    if (rc < 0 && rc != -EAGAIN && !users)
        scan_set_aside(scan, path, rc);
    buffer_free(&out);
}
