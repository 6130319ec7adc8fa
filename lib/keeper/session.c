#include "keeper/session.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "keeper/report.h"
#include "process/link_state.h"
#include "wire/session.h"

/* ---- In the shell ---- */

/* A line that was meant for one directory could do harm in another. But the session must not be
 * stuck, so it moves to the nearest that is left. */
static _Noreturn void retreat(struct link *link, char *cwd, const struct shell_session *session,
                              bool ephemeral)
{
    struct buffer note = {0};

    buffer_printf(&note, "the line did not run: cannot enter the session's directory %.900s: %s",
                  cwd, strerror(errno));
    char *slash = strrchr(cwd, '/');
    while (slash && slash > cwd && (*slash = '\0', chdir(cwd) < 0))
        slash = strrchr(cwd, '/');
    const char *place = slash && slash > cwd ? cwd : "/";
    if (!ephemeral)
        buffer_printf(&note, "; the session is now in %s", place);
    link_note(link, buffer_string(&note));
    link_set_cwd(link, place, true);
    link_keep_session(link, session->state_bytes, NULL, 0);
    link->progress->wired = true;
    _exit(EXECD_STATUS_CANNOT_RUN);
}

int session_enter(struct job_spec *spec, int fd, struct link *link, struct shell_session *session,
                  struct execd_error *error)
{
    static struct session_record *record; /* the shell's variables point into it */
    int rc = 0;

    if (session_is_busy(fd, spec->session_turn)) {
        link_started(link); /* whoever only wants its id need not wait too */
        rc = session_await(fd, spec->session_turn);
    }
    if (rc < 0 || (rc = session_read(fd, true, &record)) < 0)
        return error_system(error, rc, "cannot read the session");
    *session = (struct shell_session){.state = record->text + record->head.cwd_bytes,
                                      .state_bytes = record->head.state_bytes,
                                      .status = (int)record->head.status};
    if (!record->head.lines || !spec->cwd_is_default)
        return 0;
    if (chdir(record->text) < 0)
        retreat(link, record->text, session, spec->options.ephemeral);
    spec->options.cwd = record->text;
    link_set_cwd(link, record->text, true);
    return 0;
}

/* ---- In the keeper ---- */

void session_take(struct job *job, const struct unpack *state)
{
    if (job->fds[SLOT_SESSION] < 0 || job->state == JOB_NONE)
        return;
    struct unpack piece = *state;
    job->session_state.arena = job->arena;
    if (unpack_number(&piece) != job->session_state.length)
        job->session_state.length = 0;
    if (job->session_state.length + piece.left <= EXECD_MAX_SESSION_BYTES + 4 * sizeof(uint64_t))
        buffer_append(&job->session_state, piece.next, piece.left);
}

/* A program that crashes, or loses its reader, has only failed. */
static bool ran_its_course(const struct job *job)
{
    static const int own_faults[] = {SIGABRT, SIGBUS,  SIGFPE, SIGILL,
                                     SIGPIPE, SIGSEGV, SIGSYS, SIGTRAP};
    bool ran = job->result.outcome == EXECD_EXITED;

    for (size_t i = 0; job->result.outcome == EXECD_SIGNALED && i < COUNT_OF(own_faults); i++)
        ran |= job->result.signal == own_faults[i];
    return ran && !job->fault.code;
}

static void keep(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    const struct progress *progress = keeper->progress;
    const char *cwd = progress->moved ? arena_copy(job->arena, progress->cwd,
                                                   strnlen(progress->cwd, PATH_MAX - 1))
                                      : job->spec.options.cwd;
    int rc = !cwd || job->session_state.failed ? -ENOMEM : 0;
    struct unpack change = {.next = job->session_state.data, .left = job->session_state.length};
    uint64_t whole_bytes = unpack_number(&change);

    if (rc == 0 && whole_bytes && whole_bytes == change.left &&
        (rc = session_write(job->fds[SLOT_SESSION], job->result.status, cwd, change)) == 0)
        return;
    /* The next line will count on what this one did, so this must not look like success. */
    if (job->result.status == 0)
        job->result.status = EXECD_STATUS_FAILURE;
    report_note(job, "session %s is as it was before this line, whose state was not saved%s%s",
                job->spec.options.session, rc ? ": " : "", rc ? strerror(-rc) : "");
}

void session_settle(struct keeper *keeper)
{
    struct job *job = &keeper->job;
    int *fd = &job->fds[SLOT_SESSION];
    const char *name = job->spec.options.session;

    if (*fd < 0)
        return;
    if (ran_its_course(job) && !job_is_ephemeral(job))
        keep(keeper);
    else if (session_is_busy(*fd, job->spec.session_turn))
        report_note(job,
                    "the line did not run: an earlier line of session %s is still running; start "
                    "a server with `&`, so that its line can end",
                    name);
    else if (job->result.outcome != EXECD_SYNTAX_ERROR && !job->fault.code &&
             !job_is_ephemeral(job))
        report_note(job, "session %s is as it was before this line", name);
    session_leave(*fd);
    io_close(fd);
}
