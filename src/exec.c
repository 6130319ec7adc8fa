/* agent-sandbox exec */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/io.h"
#include "cli.h"
#include "daemon/client.h"

static const char help[] =
    "Usage: agent-sandbox exec [OPTIONS] [--] LINE        run a shell line\n"
    "       agent-sandbox exec [OPTIONS] -- PROG ARG...   run a program with literal words\n"
    "       agent-sandbox exec [OPTIONS] -f SCRIPT [ARG...]\n"
    "\n"
    "Options (D is a duration such as 1500ms, 2s, 1m30s or 0.5):\n"
    "  --timeout D              stop the job after D, with status 124\n"
    "  --cwd DIR                start in DIR\n"
    "  --drain-grace D          how long a leftover may hold output or run on (default 2s)\n"
    "  --terminate-grace D      from SIGTERM to SIGKILL (default 200ms)\n"
    "  --max-output BYTES       keep the head and the tail of each stream; K, M and G multiply\n"
    "  --report FILE            write the result as JSON\n"
    "  --cwd-file FILE          write the directory in which the shell ended\n"
    "  --notes stderr|report    where notes go (default stderr, and the report)\n"
    "  --wiring pass|interpose  hand over stdout and stderr, or relay them (default pass)\n"
    "  --leftovers stop|keep    what becomes of processes that outlive the line (default stop)\n"
    "  --tty                    give the job a terminal of its own\n"
    "\n"
    "With a daemon, at $" CLI_SOCKET_VARIABLE ":\n"
    "  --daemon                 fail rather than run without one\n"
    "  --background             print the job's id and return\n"
    "  --on-disconnect cancel|keep|reconnect   if this command dies\n"
    "\n";

enum {
    TIMEOUT = 256,
    CWD,
    DRAIN_GRACE,
    TERMINATE_GRACE,
    MAX_OUTPUT,
    REPORT,
    CWD_FILE,
    NOTES,
    WIRING,
    LEFTOVERS,
    TTY,
    DAEMON,
    BACKGROUND,
    ON_DISCONNECT,
};

static const struct option long_options[] = {
    {"timeout", required_argument, NULL, TIMEOUT},
    {"cwd", required_argument, NULL, CWD},
    {"drain-grace", required_argument, NULL, DRAIN_GRACE},
    {"terminate-grace", required_argument, NULL, TERMINATE_GRACE},
    {"max-output", required_argument, NULL, MAX_OUTPUT},
    {"report", required_argument, NULL, REPORT},
    {"cwd-file", required_argument, NULL, CWD_FILE},
    {"notes", required_argument, NULL, NOTES},
    {"wiring", required_argument, NULL, WIRING},
    {"leftovers", required_argument, NULL, LEFTOVERS},
    {"tty", no_argument, NULL, TTY},
    {"daemon", no_argument, NULL, DAEMON},
    {"background", no_argument, NULL, BACKGROUND},
    {"on-disconnect", required_argument, NULL, ON_DISCONNECT},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    CLI_SANDBOX_OPTIONS,
    {0},
};

/* Opened before the job runs, so that a bad path stops it, and it cannot swap the file. */
struct output_file {
    const char *path;
    int fd;
};

struct invocation {
    struct cli_sandbox sandbox;
    struct execd_job_options job;
    const char *script;
    const char *const *operands;
    struct output_file report, cwd_file;
    bool need_daemon;
    bool disconnect_given;
    bool answered; /* by --help or --version */
};

static bool read_grace(const char *option, int64_t *grace_ms)
{
    uint64_t ms = 0;
    bool valid = cli_duration(option, optarg, &ms);

    *grace_ms = ms ? (int64_t)ms : EXECD_NO_GRACE;
    return valid;
}

static bool read_choice(struct invocation *call, int code)
{
    static const char *const notes[] = {"stderr", "report", NULL};
    static const char *const wirings[] = {"pass", "interpose", NULL};
    static const char *const leftovers[] = {"stop", "keep", NULL};
    static const char *const disconnects[] = {"cancel", "keep", "reconnect", NULL};
    int index = 0;
    bool valid;

    if (code == NOTES) {
        valid = cli_choice("--notes", optarg, notes, &index);
        call->job.notes = (enum execd_notes)index;
    } else if (code == WIRING) {
        valid = cli_choice("--wiring", optarg, wirings, &index);
        call->job.wiring = (enum execd_wiring)index;
    } else if (code == LEFTOVERS) {
        valid = cli_choice("--leftovers", optarg, leftovers, &index);
        call->job.leftovers = (enum execd_leftovers)index;
    } else {
        valid = cli_choice("--on-disconnect", optarg, disconnects, &index);
        call->job.on_disconnect = (enum execd_disconnect)index;
        call->disconnect_given = true;
    }
    return valid;
}

static bool read_option(struct invocation *call, int code, char **argv)
{
    switch (code) {
    case TIMEOUT:
        return cli_duration("--timeout", optarg, &call->job.timeout_ms);
    case DRAIN_GRACE:
        return read_grace("--drain-grace", &call->job.drain_grace_ms);
    case TERMINATE_GRACE:
        return read_grace("--terminate-grace", &call->job.terminate_grace_ms);
    case MAX_OUTPUT:
        return cli_size("--max-output", optarg, &call->job.max_output_bytes);
    case NOTES:
    case WIRING:
    case LEFTOVERS:
    case ON_DISCONNECT:
        return read_choice(call, code);
    case CWD:
        return (call->job.cwd = optarg);
    case REPORT:
        return (call->report.path = optarg);
    case CWD_FILE:
        return (call->cwd_file.path = optarg);
    case 'f':
        return (call->script = optarg);
    case TTY:
        return (call->job.tty = true);
    case DAEMON:
        return (call->need_daemon = true);
    case BACKGROUND:
        return (call->job.background = true);
    case 'h':
        printf("%s%s", help, cli_sandbox_help);
        return (call->answered = true);
    case 'V':
        printf("agent-sandbox %s\n", execd_version());
        return (call->answered = true);
    default:
        return cli_sandbox_option(&call->sandbox, code, argv) == 0;
    }
}

static int read_arguments(struct invocation *call, int argc, char **argv)
{
    struct execd_job_options *job = &call->job;
    int code;

    /* What follows the script is its own. */
    while (!call->script && !call->answered &&
           (code = getopt_long(argc, argv, "+:f:h", long_options, NULL)) != -1) {
        if (!read_option(call, code, argv))
            return EXECD_STATUS_FAULT;
    }
    call->operands = (const char *const *)argv + optind;
    if (call->answered)
        return 0;
    if (!call->script && optind == argc)
        return cli_fail("exec needs a line, a program or -f SCRIPT; see agent-sandbox exec --help");
    if (job->background && (call->report.path || call->cwd_file.path))
        return cli_fail("a background job has no result yet; use `agent-sandbox wait ID`");
    if (job->leftovers == EXECD_LEFTOVERS_KEEP && !call->need_daemon && !job->background &&
        !cli_daemon_socket())
        return cli_fail("--leftovers keep needs a sandbox that outlives the call; start one with "
                        "`agent-sandbox up`");
    if (job->background && !call->disconnect_given)
        job->on_disconnect = EXECD_DISCONNECT_KEEP;
    call->need_daemon |= job->background || job->on_disconnect != EXECD_DISCONNECT_CANCEL;
    return 0;
}

static int open_output(struct output_file *file)
{
    if (!file->path)
        return 0;
    /* Opening /dev/stderr anew would truncate the file behind it, and fails on a socket. */
    int known = strcmp(file->path, "/dev/stdout") == 0   ? STDOUT_FILENO
                : strcmp(file->path, "/dev/stderr") == 0 ? STDERR_FILENO
                                                         : -1;
    file->fd = known >= 0
                   ? fcntl(known, F_DUPFD_CLOEXEC, 0)
                   : open(file->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0666);
    return file->fd < 0 ? cli_fail("cannot write %s: %s", file->path, strerror(errno)) : 0;
}

static int write_output(const struct output_file *file, const char *text)
{
    int rc = text ? io_write_all(file->fd, text, strlen(text)) : -ENOMEM;

    if (rc == 0)
        rc = io_write_all(file->fd, "\n", 1);
    return rc < 0 ? cli_fail("cannot write %s: %s", file->path, strerror(-rc)) : 0;
}

static void choose_streams(struct execd_job_options *job)
{
    struct winsize size;

    if (job->background) {
        job->out.kind = job->err.kind = EXECD_STREAM_LOG;
        return;
    }
    job->in = (struct execd_stream){EXECD_STREAM_FD, STDIN_FILENO};
    job->out = (struct execd_stream){EXECD_STREAM_FD, STDOUT_FILENO};
    job->err = (struct execd_stream){EXECD_STREAM_FD, STDERR_FILENO};
    if (job->tty && (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 ||
                     ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)) {
        job->rows = size.ws_row;
        job->columns = size.ws_col;
    }
}

static int start_job(struct invocation *call, struct execd_sandbox *sandbox, struct execd_job **job)
{
    const char *const *operands = call->operands;
    struct execd_error error;
    int rc;

    choose_streams(&call->job);
    if (call->script)
        rc = execd_job_start_script(sandbox, call->script, operands, &call->job, job, &error);
    else if (operands[1])
        rc = execd_job_start_argv(sandbox, operands, &call->job, job, &error);
    else
        rc = execd_job_start(sandbox, operands[0], &call->job, job, &error);
    if (rc == 0)
        return call->job.background || call->job.on_disconnect ? daemon_remember_job(*job) : 0;
    cli_fail("%s", error.message);
    if (call->script && (rc == -EISDIR || access(call->script, R_OK) < 0))
        return rc == -ENOENT ? EXECD_STATUS_NOT_FOUND : EXECD_STATUS_CANNOT_RUN;
    return EXECD_STATUS_FAULT;
}

static int see_through(struct invocation *call, struct execd_job *job)
{
    struct execd_result *result;
    int status = cli_follow(job, call->job.tty, &result);

    if (status)
        return status;
    if (result->kept_job)
        status = daemon_remember_job(job);
    if (call->cwd_file.path && write_output(&call->cwd_file, result->cwd))
        status = EXECD_STATUS_FAULT;
    if (call->report.path) {
        char *json = execd_result_json(result);

        status = write_output(&call->report, json) ? EXECD_STATUS_FAULT : status;
        free(json);
    }
    status = status ? status : result->status;
    execd_result_free(result);
    return status;
}

static int run(struct invocation *call)
{
    struct execd_sandbox *sandbox = NULL;
    struct execd_job *job = NULL;
    int status = open_output(&call->report) ? EXECD_STATUS_FAULT : open_output(&call->cwd_file);

    call->sandbox.options.single_job = true;
    if (status == 0)
        status = cli_sandbox_open(&call->sandbox, call->need_daemon, &sandbox);
    if (status == 0) {
        signal(SIGPIPE, SIG_IGN);
        cli_hold_signals();
        status = start_job(call, sandbox, &job);
    }
    if (status == 0 && call->job.background)
        printf("%s\n", execd_job_name(job));
    else if (status == 0)
        status = see_through(call, job);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
    return status;
}

int cli_exec(int argc, char **argv)
{
    struct invocation call = {.job.size = sizeof(call.job), .report.fd = -1, .cwd_file.fd = -1};
    int status = read_arguments(&call, argc, argv);

    if (status == 0 && !call.answered)
        status = run(&call);
    io_close(&call.report.fd);
    io_close(&call.cwd_file.fd);
    cli_sandbox_free(&call.sandbox);
    return status;
}
