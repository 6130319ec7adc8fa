/* agent-sandbox exec */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli.h"
#include "daemon/client.h"
#include "history.h"
#include "output_file.h"
#include "wire/job.h"

static const char help[] =
    "Usage: agent-sandbox exec [OPTIONS] [--] LINE        run a shell line\n"
    "       agent-sandbox exec [OPTIONS] -- PROG ARG...   run a program with literal words\n"
    "       agent-sandbox exec [OPTIONS] -f SCRIPT [ARG...]\n"
    "\n"
    "Options (D is a duration such as 1500ms, 2s, 1m30s or 0.5):\n"
    "  --argv                   take even one operand as a program, and not as a line\n"
    "  --timeout D              stop the job after D, with status 124\n"
    "  --cwd DIR                start in DIR\n"
    "  --drain-grace D          how long a leftover may hold output or run on (default 2s)\n"
    "  --terminate-grace D      from SIGTERM to SIGKILL (default 200ms)\n"
    "  --max-output BYTES       keep the head and the tail of each stream; K, M and G multiply\n"
    "  --on-max-output truncate|end   or end the job there, with status 137\n"
    "  --max-memory SIZE        end the job, with status 137, once it uses more memory\n"
    "  --max-processes N        the same for processes and threads at once\n"
    "  --max-cpu D              the same for CPU time\n"
    "  --max-file-size SIZE     no file can be written past SIZE\n"
    "  --report FILE            write the result as JSON\n"
    "  --cwd-file FILE          write the directory in which the shell ended\n"
    "  --notes stderr|report    where notes go (default stderr, and the report)\n"
    "  --wiring pass|interpose  hand over stdout and stderr, or relay them (default pass)\n"
    "  --leftovers stop|keep    what becomes of processes that outlive the line (default stop)\n"
    "  --pass-fd N              also give the job descriptor N, under the same number\n"
    "  --tty                    give the job a terminal of its own\n"
    "  --ephemeral              throw away all that the job writes; the report lists its changes\n"
    "  --preview                the same, but list the changes and keep them for `apply`\n"
    "  --save-changes DIR       with those, put new and modified files in a new or empty DIR\n"
    "\n"
    "With a daemon, at $" CLI_SOCKET_VARIABLE ":\n"
    "  --daemon                 fail rather than run without one\n"
    "  --session NAME           go on from the directory and variables of its last line\n"
    "  --background             print the job's id and return\n"
    "  --on-disconnect cancel|keep|reconnect   if this command dies\n"
    "\n";

enum {
    TIMEOUT = 256,
    CWD,
    DRAIN_GRACE,
    TERMINATE_GRACE,
    MAX_OUTPUT,
    ON_MAX_OUTPUT,
    MAX_MEMORY,
    MAX_PROCESSES,
    MAX_CPU,
    MAX_FILE_SIZE,
    REPORT,
    CWD_FILE,
    NOTES,
    WIRING,
    LEFTOVERS,
    PASS_FD,
    TTY,
    EPHEMERAL,
    PREVIEW,
    SAVE_CHANGES,
    ARGV,
    DAEMON,
    SESSION,
    BACKGROUND,
    ON_DISCONNECT,
};

static const struct option long_options[] = {
    {"timeout", required_argument, NULL, TIMEOUT},
    {"cwd", required_argument, NULL, CWD},
    {"drain-grace", required_argument, NULL, DRAIN_GRACE},
    {"terminate-grace", required_argument, NULL, TERMINATE_GRACE},
    {"max-output", required_argument, NULL, MAX_OUTPUT},
    {"on-max-output", required_argument, NULL, ON_MAX_OUTPUT},
    {"max-memory", required_argument, NULL, MAX_MEMORY},
    {"max-processes", required_argument, NULL, MAX_PROCESSES},
    {"max-cpu", required_argument, NULL, MAX_CPU},
    {"max-file-size", required_argument, NULL, MAX_FILE_SIZE},
    {"report", required_argument, NULL, REPORT},
    {"cwd-file", required_argument, NULL, CWD_FILE},
    {"notes", required_argument, NULL, NOTES},
    {"wiring", required_argument, NULL, WIRING},
    {"leftovers", required_argument, NULL, LEFTOVERS},
    {"argv", no_argument, NULL, ARGV},
    {"pass-fd", required_argument, NULL, PASS_FD},
    {"tty", no_argument, NULL, TTY},
    {"ephemeral", no_argument, NULL, EPHEMERAL},
    {"preview", no_argument, NULL, PREVIEW},
    {"save-changes", required_argument, NULL, SAVE_CHANGES},
    {"daemon", no_argument, NULL, DAEMON},
    {"session", required_argument, NULL, SESSION},
    {"background", no_argument, NULL, BACKGROUND},
    {"on-disconnect", required_argument, NULL, ON_DISCONNECT},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'V'},
    CLI_SANDBOX_OPTIONS,
    {0},
};

struct invocation {
    struct cli_sandbox sandbox;
    struct execd_job_options job;
    struct cli_follower follower;
    int passed[EXECD_MAX_PASSED_FDS + 1];
    const char *script;
    const char *const *operands;
    struct output_file report, cwd_file;
    bool literal; /* even one operand is a program */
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

static bool read_count(const char *option, int *count)
{
    uint64_t value = 0;
    bool valid = cli_number(option, optarg, 1, INT32_MAX, &value);

    *count = (int)value;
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
    } else if (code == ON_MAX_OUTPUT) {
        valid = cli_choice("--on-max-output", optarg, job_max_output_names, &index);
        call->job.on_max_output = (enum execd_on_max_output)index;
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
    case MAX_MEMORY:
        return cli_size("--max-memory", optarg, &call->job.max_memory_bytes);
    case MAX_PROCESSES:
        return read_count("--max-processes", &call->job.max_processes);
    case MAX_CPU:
        return cli_duration("--max-cpu", optarg, &call->job.max_cpu_ms);
    case MAX_FILE_SIZE:
        return cli_size("--max-file-size", optarg, &call->job.max_file_size_bytes);
    case ON_MAX_OUTPUT:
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
    case ARGV:
        return (call->literal = true);
    case PASS_FD:
        call->job.pass_fds = call->passed;
        return cli_pass_fd(optarg, call->passed);
    case TTY:
        return (call->job.tty = true);
    case EPHEMERAL:
        return (call->job.ephemeral = true);
    case PREVIEW:
        return (call->job.preview = true);
    case SAVE_CHANGES:
        return (call->job.save_changes = optarg);
    case DAEMON:
        return (call->need_daemon = true);
    case SESSION:
        return (call->job.session = optarg);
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
    if (call->script && call->literal)
        return cli_fail("--argv cannot go with -f");
    if (!call->script && !call->literal && call->operands[1] &&
        strncmp(call->operands[1], "--", 2) == 0 && strcmp(argv[optind - 1], "--") != 0 &&
        strchr(call->operands[0], ' '))
        return cli_fail("%s comes after the line; options go before it", call->operands[1]);
    if (job->on_max_output && !job->max_output_bytes)
        return cli_fail("--on-max-output end needs --max-output");
    if (job->background && (call->report.path || call->cwd_file.path))
        return cli_fail("a background job has no result yet; use `agent-sandbox wait ID`");
    if (job->leftovers == EXECD_LEFTOVERS_KEEP && !call->need_daemon && !job->background &&
        !cli_daemon_socket())
        return cli_fail("--leftovers keep needs a sandbox that outlives the call; start one with "
                        "`agent-sandbox up`");
    if (job->background && !call->disconnect_given)
        job->on_disconnect = EXECD_DISCONNECT_KEEP;
    call->need_daemon |=
        job->session || job->background || job->on_disconnect != EXECD_DISCONNECT_CANCEL;
    return 0;
}

static int start_job(struct invocation *call, struct execd_sandbox *sandbox, struct execd_job **job)
{
    const char *const *operands = call->operands;
    struct execd_error error;
    int rc;

    if (call->job.background)
        call->job.out.kind = call->job.err.kind = EXECD_STREAM_LOG;
    else
        cli_follower_init(&call->follower, &call->job);
    if (call->script)
        rc = execd_job_start_script(sandbox, call->script, operands, &call->job, job, &error);
    else if (call->literal || operands[1])
        rc = execd_job_start_argv(sandbox, operands, &call->job, job, &error);
    else
        rc = execd_job_start(sandbox, operands[0], &call->job, job, &error);
    if (rc == 0)
        return 0;
    cli_fail("%s", error.message);
    if (call->script && (rc == -EISDIR || access(call->script, R_OK) < 0))
        return rc == -ENOENT ? EXECD_STATUS_NOT_FOUND : EXECD_STATUS_CANNOT_RUN;
    return EXECD_STATUS_FAULT;
}

static int see_through(struct invocation *call, struct execd_job *job)
{
    struct execd_result *result;
    int status = cli_follow(&call->follower, job, &result);

    if (status)
        return status;
    if (call->job.preview && call->job.notes == EXECD_NOTES_STDERR)
        cli_history_print_preview(result);
    if (output_file_write(&call->cwd_file, result->cwd))
        status = EXECD_STATUS_FAULT;
    if (call->report.path) {
        char *json = execd_result_json(result);

        status = output_file_write(&call->report, json) ? EXECD_STATUS_FAULT : status;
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
    int status =
        output_file_open(&call->report) ? EXECD_STATUS_FAULT : output_file_open(&call->cwd_file);

    call->sandbox.options.single_job = true;
    if (status == 0 && !cli_daemon_socket())
        cli_history_prepare(&call->sandbox.options);
    if (status == 0)
        status = cli_sandbox_open(&call->sandbox, call->need_daemon, &sandbox);
    if (status == 0) {
        signal(SIGPIPE, SIG_IGN);
        daemon_store_tokens(sandbox);
        status = start_job(call, sandbox, &job);
    }
    if (status == 0)
        status = call->job.background ? daemon_hand_over(job) : see_through(call, job);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
    return status;
}

int cli_exec(int argc, char **argv)
{
    struct invocation call = {
        .job.size = sizeof(call.job), .report = OUTPUT_FILE_NONE, .cwd_file = OUTPUT_FILE_NONE};
    int status = read_arguments(&call, argc, argv);

    if (status == 0 && !call.answered)
        status = run(&call);
    output_file_close(&call.report);
    output_file_close(&call.cwd_file);
    cli_sandbox_free(&call.sandbox);
    cli_follower_finish(&call.follower);
    return status;
}
