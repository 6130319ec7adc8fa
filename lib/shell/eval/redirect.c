/* Redirections as scripts write them. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

enum {
    FIRST_NAMED_FD = 10
};

/* What a redirection's descriptor becomes. */
struct origin {
    int fd;      /* -1 to close it */
    bool opened; /* for this redirection, which closes `fd` */
    bool moved;  /* N>&M-: the script's `fd` is closed too */
    bool both;   /* standard error follows */
};

static bool fail(struct shell *sh, const char *subject, int code)
{
    return !sh->flow && shell_error(sh, "%.1000s: %s", subject, strerror(abs(code)));
}

static bool ambiguous(struct shell *sh, const char *subject)
{
    return shell_error(sh, "%.1000s: ambiguous redirect", subject);
}

static const char *expand_target(struct shell *sh, const struct redirect *redirect)
{
    struct fields fields;
    struct slice text;

    if (shell_option(sh, OPTION_POSIX))
        return expand_text(sh, redirect->target, &text) ? text.data : NULL;
    if (!expand_word(sh, redirect->target, &fields))
        return NULL;
    if (fields.count == 1)
        return fields.values[0];
    ambiguous(sh, redirect->target->source);
    return NULL;
}

/* The number that the text is, followed by `suffix`; or -1. */
static int number_before(const char *text, const char *suffix)
{
    size_t digits = strspn(text, "0123456789");

    return digits && strcmp(text + digits, suffix) == 0 ? (int)MIN(strtol(text, NULL, 10), INT_MAX)
                                                        : -1;
}

int descriptor_named(const char *path)
{
    static const char *const streams[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};

    for (int fd = 0; fd < (int)COUNT_OF(streams); fd++) {
        if (strcmp(path, streams[fd]) == 0)
            return fd;
    }
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        if (strncmp(path, folders[i], strlen(folders[i])) == 0)
            return number_before(path + strlen(folders[i]), "");
    }
    return -1;
}

static bool copy_of(struct shell *sh, int fd, const char *spelling, struct origin *origin)
{
    if (fd == STDOUT_FILENO && sh->capture && !subshell_fork(sh))
        return false;
    origin->fd = fd;
    return descriptor_is_open(sh, fd) || fail(sh, spelling, EBADF);
}

static int open_flags(const struct shell *sh, enum redirect_kind kind)
{
    if (kind == REDIRECT_READ)
        return O_RDONLY;
    if (kind == REDIRECT_READ_WRITE)
        return O_RDWR | O_CREAT;
    if (kind == REDIRECT_APPEND || kind == REDIRECT_BOTH_APPEND)
        return O_WRONLY | O_CREAT | O_APPEND;
    bool guarded = kind != REDIRECT_CLOBBER && shell_option(sh, OPTION_NOCLOBBER);
    return O_WRONLY | O_CREAT | (guarded ? O_EXCL : O_TRUNC);
}

static int open_patiently(struct shell *sh, const char *path, int flags)
{
    int fd;

    do
        fd = open(path, flags | O_CLOEXEC | O_NOCTTY, 0666);
    while (fd < 0 && errno == EINTR && traps_run(sh));
    return fd < 0 ? -errno : fd;
}

int redirect_open_path(struct shell *sh, const char *path)
{
    int named = descriptor_named(path);

    if (named < 0)
        return open_patiently(sh, path, O_RDONLY);
    return descriptor_is_open(sh, named) ? io_own(fcntl(named, F_DUPFD_CLOEXEC, 0)) : -EBADF;
}

/* A link may lead to /dev/stdout, for which a capture cannot stand in. The other end of a FIFO may
 * be a stage that has yet to start. */
static bool needs_process(const struct shell *sh, const char *path)
{
    struct stat file;

    if (!sh->subshell || !(sh->capture || sh->subshell->concurrent) ||
        strcmp(path, "/dev/null") == 0 || lstat(path, &file) < 0)
        return false;
    return S_ISLNK(file.st_mode) || (S_ISFIFO(file.st_mode) && sh->subshell->concurrent);
}

static bool open_path(struct shell *sh, const char *path, enum redirect_kind kind,
                      struct origin *origin)
{
    int flags = open_flags(sh, kind), named = descriptor_named(path);
    struct stat file;

    if (kind != REDIRECT_READ && !shell_allows(sh, path))
        return false;
    if (named >= 0 && !copy_of(sh, named, path, origin))
        return false;
    /* `<>` opens a pipe anew, to have both of its ends. */
    if (named >= 0 &&
        (kind != REDIRECT_READ_WRITE || fstat(named, &file) || !S_ISFIFO(file.st_mode)))
        return true;
    if (socket_is_named(path)) {
        /* Its other end may be a stage that has yet to start. */
        if (sh->subshell && sh->subshell->concurrent && !subshell_fork(sh))
            return false;
        origin->fd = socket_open(sh, path);
        return origin->opened = origin->fd >= 0;
    }
    if (needs_process(sh, path) && !subshell_fork(sh))
        return false;
    int fd = open_patiently(sh, path, flags);
    if (fd == -EEXIST && stat(path, &file) == 0 && !S_ISREG(file.st_mode))
        fd = open_patiently(sh, path, O_WRONLY);
    if (fd == -EEXIST)
        return shell_error(sh, "%.1000s: cannot overwrite existing file", path);
    if (fd < 0)
        link_missed_file(sh->link, sh->directory, path, flags != O_RDONLY);
    origin->fd = fd;
    origin->opened = fd >= 0;
    return fd >= 0 || fail(sh, path, fd);
}

/* Whether the document goes straight to `read` or `mapfile`, which take a file faster. */
static bool is_read_at_once(const struct shell *sh, const struct redirect *redirect)
{
    const struct node *node = sh->command;

    if (!node || node->kind != NODE_SIMPLE || node->redirects != redirect || !node->simple.name)
        return false;
    const struct builtin *builtin = node->simple.name->function ? NULL : node->simple.name->builtin;
    return builtin && (builtin->run == builtin_read || builtin->run == builtin_mapfile);
}

/* As in bash, a document that fits is a pipe: scripts test for that, and /dev/stdin would open a
 * file at its start again. Returns a descriptor or -errno. */
static int store_document(struct slice text, bool piped)
{
    int ends[2] = {-1, -1};

    if (piped && text.length && io_pipe(ends) == 0 &&
        (text.length <= PIPE_BUF || (ssize_t)text.length <= fcntl(ends[1], F_GETPIPE_SZ)) &&
        io_write_all(ends[1], text.data, text.length) == 0) {
        close(ends[1]);
        return ends[0];
    }
    io_close_all(ends, 2);
    return io_memfd("here-document", text.data, text.length);
}

static bool open_document(struct shell *sh, const struct redirect *redirect, struct origin *origin)
{
    bool string = redirect->kind == REDIRECT_STRING;
    const struct word *word = string ? redirect->target : redirect->document;
    struct slice text = {"", 0};

    if (word && !expand_text(sh, word, &text))
        return false;
    if (string) {
        char *line = memory_fill(memory_take(&sh->scratch, text.length + 1), text);

        line[text.length] = '\n';
        text = (struct slice){line, text.length + 1};
    }
    origin->fd = store_document(text, !is_read_at_once(sh, redirect));
    origin->opened = origin->fd >= 0;
    return origin->opened || fail(sh, "cannot make a here-document", origin->fd);
}

static bool find_origin(struct shell *sh, const struct redirect *redirect, struct origin *origin)
{
    enum redirect_kind kind = redirect->kind;

    *origin =
        (struct origin){.fd = -1, .both = kind == REDIRECT_BOTH || kind == REDIRECT_BOTH_APPEND};
    if (kind == REDIRECT_DOCUMENT || kind == REDIRECT_STRING)
        return open_document(sh, redirect, origin);
    const char *target = expand_target(sh, redirect);
    if (!target)
        return false;
    if (kind != REDIRECT_COPY_IN && kind != REDIRECT_COPY_OUT)
        return open_path(sh, target, kind, origin);
    if (strcmp(target, "-") == 0)
        return true;
    origin->moved = number_before(target, "-") >= 0;
    int fd = number_before(target, origin->moved ? "-" : "");
    if (fd == redirect->fd && !redirect->variable) {
        origin->fd = fd;
        return true;
    }
    if (fd >= 0)
        return copy_of(sh, fd, target, origin);
    if (kind == REDIRECT_COPY_IN || redirect->fd != STDOUT_FILENO || redirect->variable)
        return ambiguous(sh, target);
    origin->both = true;
    return open_path(sh, target, REDIRECT_BOTH, origin);
}

int redirect_open_input(struct shell *sh, const struct redirect *redirect)
{
    struct origin origin;

    if (!find_origin(sh, redirect, &origin))
        return -1;
    return origin.opened ? origin.fd : fcntl(origin.fd, F_DUPFD_CLOEXEC, 0);
}

/* {NAME}> outlasts its command. */
static bool apply_named(struct shell *sh, const struct redirect *redirect)
{
    struct origin origin;
    struct place place;

    if (!subshell_fork(sh) || !place_parse(sh, redirect->variable, &place) ||
        !find_origin(sh, redirect, &origin))
        return false;
    if (origin.fd < 0) {
        const char *value = place_get(sh, &place).data;
        int fd = value ? number_before(value, "") : -1;

        if (fd < 0)
            return ambiguous(sh, redirect->variable);
        if (sh->coprocess.job && sh->coprocess.name == place.variable->symbol)
            place_set_number(sh, &place, -1);
        return !descriptor_replace(sh, fd, -1, false);
    }
    int fd = fcntl(origin.fd, F_DUPFD, FIRST_NAMED_FD), code = errno;
    if (origin.opened || origin.moved)
        close(origin.fd);
    if (fd < 0)
        return fail(sh, redirect->variable, code);
    if (sh->reader)
        reader_forget(sh, fd);
    if (!place_set_number(sh, &place, fd))
        io_close(&fd);
    else if (shell_option(sh, OPTION_VARREDIR_CLOSE))
        descriptor_redirect(sh, fd, fd, true);
    return fd >= 0;
}

static bool apply(struct shell *sh, const struct redirect *redirect)
{
    struct origin origin;

    if (redirect->variable)
        return apply_named(sh, redirect);
    if (!find_origin(sh, redirect, &origin))
        return false;
    /* bash takes back the closing in N>&M- only if N was open. */
    bool lasting = origin.moved && !descriptor_is_open(sh, redirect->fd);
    if (lasting && !subshell_fork(sh))
        return false;

    int rc = 0;
    if (origin.opened || origin.fd != redirect->fd) {
        rc = descriptor_redirect(sh, redirect->fd, origin.fd, origin.opened);
        if (rc == 0 && origin.moved)
            rc = (lasting ? descriptor_replace : descriptor_redirect)(sh, origin.fd, -1, false);
    }
    if (rc == 0 && origin.both)
        rc = descriptor_redirect(sh, STDERR_FILENO, redirect->fd, false);
    return rc == 0 || fail(sh, number_format((char[NUMBER_BYTES]){0}, redirect->fd).data, rc);
}

bool redirects_give_input(const struct redirect *redirect)
{
    while (redirect && (redirect->fd != STDIN_FILENO || redirect->variable))
        redirect = redirect->next;
    return redirect != NULL;
}

bool redirects_apply(struct shell *sh, const struct redirect *redirects, bool hide_scope)
{
    bool keeps_input = sh->state.stdin_redirected;

    if (hide_scope)
        scope_hide(sh, true);
    while (redirects && apply(sh, redirects))
        redirects = redirects->next;
    if (hide_scope)
        scope_hide(sh, false);
    sh->state.stdin_redirected = keeps_input;
    return !redirects;
}
