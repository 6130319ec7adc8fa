#include "workdir/objects.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sha2.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/spawn.h"
#include "workdir/index.h"

enum {
    NAMING_PATIENCE_MS = 5000,
    READ_BYTES = 64 << 10,
    MAX_NAMES_BYTES = 256 << 20,
};

struct launch {
    const char *const *argv, *const *envp;
    int socket;
};

static int exec_git(void *context)
{
    const struct launch *launch = context;
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

    if (null < 0 || dup2(null, STDERR_FILENO) < 0 || dup2(launch->socket, STDIN_FILENO) < 0 ||
        dup2(launch->socket, STDOUT_FILENO) < 0 || chdir("/") < 0 ||
        prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0UL, 0UL, 0UL) < 0 ||
        prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) < 0)
        return -errno;
    close_range(STDERR_FILENO + 1, ~0U, 0);
    spawn_reset_signals();
    execve(launch->argv[0], (char *const *)launch->argv, (char *const *)launch->envp);
    return -errno;
}

/* The system's, or else one on PATH that no job could have put there. */
static const char *find_git(struct scan *scan)
{
    struct arena *arena = scan->arena;
    const char *search = text_printf(arena, "/usr/bin:%s",
                                     text_or_empty(texts_value(scan->policy->environment, "PATH")));

    for (const char *const *each = text_split(arena, search, ":"); *each; each++) {
        const char *path =
            **each == '/' ? path_resolve(arena, path_join(arena, *each, "git"), NULL) : NULL;

        if (path && !scan_is_writable(scan, *each) && !scan_is_writable(scan, path) &&
            access(path, X_OK) == 0)
            return path;
    }
    return "/usr/bin/git";
}

static int start(struct objects *objects, const char *gitdir, const char *const *words,
                 const char *variable)
{
    struct arena *arena = objects->scan->arena;
    struct list argv = {0};
    int ends[2];
    int rc = io_socket_pair(SOCK_STREAM, ends);

    if (rc < 0)
        return rc;
    list_add_all(arena, &argv, WORDS(find_git(objects->scan), "--git-dir", gitdir));
    list_add_all(arena, &argv, words);
    struct launch launch = {argv.items, WORDS("GIT_CONFIG_NOSYSTEM=1", variable), ends[1]};
    pid_t pid = arena->failed ? -ENOMEM : spawn_child(exec_git, &launch, 0, &objects->pidfd);
    objects->socket = ends[0];
    io_close(&ends[1]);
    return MIN(pid, 0);
}

/* Returns 1, 0 at the end, or -errno. */
static int read_more(struct objects *objects)
{
    struct buffer *input = &objects->input;

    if (!buffer_reserve(input, READ_BYTES))
        return -ENOMEM;
    if (clock_now_us() >= objects->deadline_us ||
        io_wait(objects->socket, POLLIN, objects->deadline_us) <= 0)
        return -ETIMEDOUT;
    ssize_t got = read(objects->socket, input->data + input->length, READ_BYTES);
    input->length += (size_t)MAX(got, 0);
    return got < 0 ? -errno : got > 0;
}

void objects_close(struct objects *objects)
{
    if (objects->pidfd >= 0) {
        pidfd_send_signal(objects->pidfd, SIGKILL, NULL, 0);
        while (waitid(P_PIDFD, (id_t)objects->pidfd, &(siginfo_t){0}, WEXITED) < 0 &&
               errno == EINTR)
            continue;
    }
    io_close(&objects->pidfd);
    io_close(&objects->socket);
    if (objects->input.data)
        explicit_bzero(objects->input.data, objects->input.capacity);
    buffer_free(&objects->input);
    arena_free(&objects->arena);
}

static struct objects unopened(struct scan *scan, uint64_t patience_ms)
{
    return (struct objects){scan, .deadline_us = clock_after_ms(patience_ms), .socket = -1,
                            .pidfd = -1, .arena.secret = true};
}

const char *const *objects_name(struct scan *scan, const char *gitdir, const char *const *words)
{
    struct objects objects = unopened(scan, NAMING_PATIENCE_MS);
    struct list argv = {0}, names = {0};

    list_add(scan->arena, &argv, "rev-parse");
    list_add_all(scan->arena, &argv, words);
    int rc = start(&objects, gitdir, list_texts(&argv), NULL);
    while (rc >= 0 && objects.input.length < MAX_NAMES_BYTES && (rc = read_more(&objects)) > 0)
        continue;
    /* It repeats a word that names nothing, as HEAD before the first commit. */
    for (const char *const *line = text_split(scan->arena, buffer_string(&objects.input), "\n");
         *line; line++) {
        if (!(*line)[strspn(*line, "0123456789abcdef")])
            list_add(scan->arena, &names, *line);
    }
    objects_close(&objects);
    return rc < 0 ? NULL : list_texts(&names);
}

/* An empty repository of ours borrows the objects, so that git obeys no setting and fetches none.
 */
int objects_open(struct objects *objects, struct scan *scan, const char *common,
                 uint64_t patience_ms)
{
    struct arena *arena = scan->arena;

    *objects = unopened(scan, patience_ms);
    objects->hash_bytes = index_hash_bytes(arena, common);
    const char *format = objects->hash_bytes == SHA256_DIGEST_LENGTH ? "sha256" : "sha1";
    const char *reader = text_printf(arena, "%s/reader-%s", scan->storage.path, format);
    struct content head = content_of_text("ref: refs/heads/none\n");
    struct content config = content_of_text(text_printf(
        arena, "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = %s\n", format));
    int rc = 0;

    if (!path_exists(path_join(arena, reader, "HEAD")) &&
        (rc = path_make(AT_FDCWD, path_join(arena, reader, "refs"), 0700)) == 0 &&
        (rc = disk_put(arena, path_join(arena, reader, "config"), &config, NULL)) == 0)
        rc = disk_put(arena, path_join(arena, reader, "HEAD"), &head, NULL);
    return rc < 0 ? rc
                  : start(objects, reader, WORDS("cat-file", "--batch"),
                          text_printf(arena, "GIT_OBJECT_DIRECTORY=%s/objects", common));
}

/* The reply is "NAME TYPE SIZE", the bytes and a newline; or "NAME missing". */
static const char *receive(struct objects *objects, struct content *content)
{
    struct buffer *input = &objects->input;
    const char *end = NULL;

    for (input->length = 0; !input->length || !(end = memchr(input->data, '\n', input->length));) {
        if (read_more(objects) <= 0)
            return NULL;
    }
    size_t start = (size_t)(end - input->data) + 1;
    const char *const *words =
        text_split(&objects->arena, text_copy(&objects->arena, input->data, start - 1), " ");
    if (!words[0] || !words[1] || !words[2])
        return "";
    size_t length = strtoul(words[2], NULL, 10);
    while (length <= DISK_MAX_BYTES && input->length <= start + length && read_more(objects) > 0)
        continue;
    if (length > DISK_MAX_BYTES || input->length <= start + length)
        return NULL;
    *content = (struct content){
        CONTENT_FILE, text_copy(&objects->arena, input->data + start, length), length, {0}};
    return objects->arena.failed ? NULL : words[1];
}

const char *objects_read(struct objects *objects, const char *name, struct content *content)
{
    const char *line = text_printf(&objects->arena, "%s\n", name);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    const char *type = objects->socket >= 0 && send(objects->socket, line, strlen(line),
                                                    MSG_NOSIGNAL | MSG_DONTWAIT) > 0
                           ? receive(objects, content)
                           : NULL;

    if (!type)
        io_close(&objects->socket);
    if (!type || !*type)
        return NULL;
    index_hash_object(objects->hash_bytes, type, content->data, content->length, digest);
    return strcmp(text_hex(&objects->arena, digest, objects->hash_bytes), name) == 0 ? type : NULL;
}
