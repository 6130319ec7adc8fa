/* The interpreter's errors, its limits and its output. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io.h"
#include "shell/eval/process.h"

enum {
    STACK_MARGIN_BYTES = 512 << 10, /* for the parser, patterns and spawning */
    STACK_MOST_BYTES = 256 << 20,
};

_Noreturn void memory_exhausted(void)
{
    static const char message[] = "agent-sandbox: out of memory\n";

    io_write_all(STDERR_FILENO, message, sizeof(message) - 1);
    _exit(1);
}

PRINTF_LIKE(3, 0) static void report(struct shell *sh, bool noted, const char *format, va_list args)
{
    struct buffer line = {0};

    buffer_append_string(&line, "agent-sandbox: ");
    size_t start = line.length;
    if (sh->source)
        buffer_printf(&line, "%s: ", sh->source);
    if (sh->state.line > 1 || sh->source)
        buffer_printf(&line, "line %u: ", sh->state.line);
    buffer_vprintf(&line, format, args);
    const char *note = noted ? arena_printf(&sh->scratch, "the shell refused: %s",
                                            memory_contents(&line).data + start)
                             : NULL;
    buffer_append_byte(&line, '\n');
    shell_flush(sh);
    if (sh->flow != FLOW_HANDED_OFF && !sh->giving_up) {
        shell_write(sh, STDERR_FILENO, memory_contents(&line));
        if (note)
            link_note(sh->link, note);
        /* execd-sh within a job has no keeper to take a note. */
        if (note && *link_descriptor(sh->link) < 0)
            io_write_all(descriptors_outer_errors(sh), line.data, line.length);
    }
    buffer_free(&line);
}

#define REPORT(sh, noted, format)                                                                  \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        report(sh, noted, format, args);                                                           \
        va_end(args);                                                                              \
    } while (0)

bool shell_unwind(struct shell *sh, enum flow flow, int status)
{
    if (!sh->flow) {
        sh->flow = flow;
        shell_set_status(sh, status);
    }
    return false;
}

bool shell_error(struct shell *sh, const char *format, ...)
{
    REPORT(sh, false, format);
    return false;
}

bool shell_abandon(struct shell *sh, const char *format, ...)
{
    REPORT(sh, false, format);
    return shell_unwind(sh, shell_abandonment(sh), 1);
}

bool shell_fatal(struct shell *sh, const char *format, ...)
{
    REPORT(sh, false, format);
    if (!sh->flow && !shell_option(sh, OPTION_ERREXIT))
        sh->state.ending = ENDING_ERROR;
    return shell_unwind(sh, FLOW_EXIT, 1);
}

bool shell_allows(struct shell *sh, const char *subject)
{
    return !shell_option(sh, OPTION_RESTRICTED) || shell_error(sh, "%.1000s: restricted", subject);
}

bool shell_lacks(struct shell *sh, const char *format, ...)
{
    REPORT(sh, true, format);
    return false;
}

bool shell_refuse(struct shell *sh, const char *format, ...)
{
    bool ends = !(sh->state.eval_flags & EVAL_TESTED);

    REPORT(sh, ends, format);
    return ends && shell_unwind(sh, FLOW_EXIT, BUILTIN_USAGE);
}

bool shell_give_up(struct shell *sh, int status, const char *format, ...)
{
    REPORT(sh, descriptors_divert_errors(sh), format);
    sh->giving_up |= !sh->flow;
    return shell_unwind(sh, FLOW_EXIT, status);
}

bool shell_cannot(struct shell *sh, const char *action, int code)
{
    return shell_give_up(sh, EXECD_STATUS_CANNOT_RUN, "cannot %s: %s", action, strerror(abs(code)));
}

bool shell_too_large(struct shell *sh, const char *what)
{
    return shell_give_up(sh, 1, "%s is larger than the limit of %d MiB", what,
                         SHELL_MAX_VALUE_BYTES >> 20);
}

bool shell_too_many(struct shell *sh, const char *what)
{
    return shell_give_up(sh, 1, "%s is larger than the limit of %d elements or %d MiB", what,
                         SHELL_MAX_ELEMENTS, SHELL_MAX_LIST_BYTES >> 20);
}

void shell_identify(struct shell *sh)
{
    if (!sh->pid) {
        sh->pid = getpid();
        sh->parent_pid = getppid();
    }
}

bool shell_measure_stack(struct shell *sh)
{
    struct rlimit limit = {.rlim_cur = 0};

    getrlimit(RLIMIT_STACK, &limit);
    size_t size = MIN(limit.rlim_cur, STACK_MOST_BYTES);
    sh->stack_floor = sh->stack_top - (size - MIN(size / 2, STACK_MARGIN_BYTES));
    return (uintptr_t)__builtin_frame_address(0) > sh->stack_floor ||
           shell_give_up(sh, 1, "recursion is deeper than the stack's limit of %zu KiB allows",
                         size >> 10);
}

bool shell_recurse(struct shell *sh)
{
    if (sh->recursion == SHELL_MAX_RECURSION)
        return shell_give_up(sh, 1, "recursion is deeper than the limit of %d levels",
                             SHELL_MAX_RECURSION);
    sh->recursion++;
    return true;
}

static int write_all(struct shell *sh, int fd, struct slice text)
{
    while (text.length) {
        ssize_t count = write(fd, text.data, text.length);

        if (count >= 0)
            text = slice_from(text, (size_t)count);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return -errno;
        if (text.length && !traps_allow_waiting(sh))
            return -EINTR;
    }
    return 0;
}

/* A broken pipe or too large a file must end the subshell, and not the process that stands in for
 * it. */
static int write_for_subshell(struct shell *sh, int fd, struct slice text)
{
    sigset_t deadly, saved;

    sigemptyset(&deadly);
    if (!traps_ignore(sh, SIGPIPE))
        sigaddset(&deadly, SIGPIPE);
    if (!traps_ignore(sh, SIGXFSZ))
        sigaddset(&deadly, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &deadly, &saved);
    int rc = write_all(sh, fd, text);
    int number = rc < 0 ? sigtimedwait(&deadly, NULL, &(struct timespec){0}) : 0;
    if (number > 0)
        shell_unwind(sh, FLOW_EXIT, EXECD_STATUS_SIGNAL + number);
    sigprocmask(SIG_SETMASK, &saved, NULL);
    return rc;
}

int shell_write(struct shell *sh, int fd, struct slice text)
{
    if (sh->subshell)
        return write_for_subshell(sh, fd, text);
    int rc = write_all(sh, fd, text);
    if (rc == -EPIPE)
        traps_allow_waiting(sh);
    return rc;
}

int shell_flush(struct shell *sh)
{
    if (!sh->out.length && !sh->out.failed)
        return 0;
    struct slice text = memory_contents(&sh->out);

    sh->out.length = 0;
    /* A stage's output waits in a pipe for its reader to start, and no pipe holds less than this.
     */
    if (sh->capture && sh->subshell->concurrent && sh->capture->length + text.length > PIPE_BUF &&
        !subshell_fork(sh))
        return -EINTR;
    if (!sh->capture)
        return shell_write(sh, STDOUT_FILENO, text);
    if (sh->capture->length + text.length > SHELL_MAX_VALUE_BYTES) {
        shell_too_large(sh, "a command substitution");
        return -EFBIG;
    }
    memcpy(memory_push(sh->capture, text.length), text.data, text.length);
    return 0;
}
