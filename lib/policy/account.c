/* The user's name and group, where a directory service has them. Its socket is out of a job's
 * reach, so jobs find them at the end of a copy of /etc/passwd and /etc/group. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/spawn.h"
#include "policy/loader.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
    ANSWER_MS = 2000,
};

struct question {
    const char *const *argv;
    int answer_fd;
};

/* A static program cannot load the name service's modules. Neither PATH nor the environment is
 * used, since they may lead to what a job has written. */
static int exec_getent(void *context)
{
    const struct question *question = context;

    if (dup2(question->answer_fd, STDOUT_FILENO) < 0)
        return -errno;
    close_range(STDERR_FILENO, ~0U, 0);
    spawn_reset_signals();
    execve("/usr/bin/getent", (char *const *)question->argv, (char *[]){NULL});
    return -errno;
}

/* Appends the entry, unless there is none or the service is slow. */
static void ask(const char *database, const char *id, struct buffer *entry)
{
    int pidfd = -1, answer_fd = io_memfd("getent", "", 0);
    struct question question = {WORDS("getent", database, id), answer_fd};

    if (answer_fd >= 0 && spawn_child(exec_getent, &question, 0, &pidfd) > 0) {
        if (io_wait(pidfd, POLLIN, clock_after_ms(ANSWER_MS)) <= 0)
            pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
        while (waitid(P_PIDFD, (id_t)pidfd, &(siginfo_t){0}, WEXITED) < 0 && errno == EINTR)
            continue;
        if (lseek(answer_fd, 0, SEEK_SET) == 0)
            buffer_read_fd(entry, answer_fd, MAX_FILE_BYTES);
    }
    io_close(&pidfd);
    io_close(&answer_fd);
}

/* What follows a line's name and password, from the colon on; or NULL. */
static const char *after_password(const char *line)
{
    line += strcspn(line, ":\n");
    line += *line == ':' ? 1 + strcspn(line + 1, ":\n") : 0;
    return *line == ':' ? line : NULL;
}

static bool lists_id(const char *text, unsigned id)
{
    for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL) {
        const char *rest = after_password(line);

        if (rest && strtoul(rest + 1, NULL, 10) == id)
            return true;
    }
    return false;
}

/* Returns whether the file lacks that id. */
static bool complete(struct loader *loader, const char *path, unsigned id)
{
    struct buffer file = {0}, entry = {0};
    bool lacks = path_read(path, MAX_FILE_BYTES, &file) == 0 && !lists_id(buffer_string(&file), id);

    if (lacks)
        ask(path_name(path), text_printf(loader->arena, "%u", id), &entry);
    const char *line = buffer_string(&entry), *rest = after_password(line);
    /* NIS gives out the password's hash. */
    if (rest && strchr(rest, '\n'))
        loader_add(loader, &loader->copied,
                   (struct wish){.path = path,
                                 .origin = "default: the user's account",
                                 .text = text_printf(
                                     loader->arena, "%s%s%.*s:x%s", buffer_string(&file),
                                     file.length && file.data[file.length - 1] != '\n' ? "\n" : "",
                                     (int)strcspn(line, ":"), line, rest)});
    buffer_free(&file);
    buffer_free(&entry);
    return lacks;
}

void loader_add_account(struct loader *loader)
{
    if (geteuid() != 0 && loader->policy->isolation == POLICY_NAMESPACES &&
        complete(loader, "/etc/passwd", geteuid()))
        complete(loader, "/etc/group", getegid());
}
