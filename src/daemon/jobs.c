/* `jobs`, `status`, `wait`, `signal` and `stop`. */
#include <bsd/stdlib.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "command.h"
#include "jobs/jobs.h"
#include "wire/job.h"

#define JOB_ROW "%-9s %-11s %-7s %-11s "
#define PORTS_HEADING "PORTS       "
#define PORTS_WIDTH ((int)sizeof(PORTS_HEADING) - 1)

static const char *mode_name(const struct execd_snapshot *job)
{
    return job->background ? "background" : "foreground";
}

/* Returns how many characters that took. */
static int print_ports(const struct execd_snapshot *job)
{
    int width = 0;

    for (const uint16_t *port = job->ports; port && *port; port++)
        width += printf(width ? ",%u" : "%u", *port);
    return width ? width : printf("-");
}

static void print_row(const struct execd_snapshot *job, bool with_ports)
{
    char status[16] = "-";

    if (job->state == EXECD_JOB_FINISHED)
        snprintf(status, sizeof(status), "%d", job->status);
    printf(JOB_ROW, job->id, execd_job_state_name(job->state), status, mode_name(job));
    if (with_ports) {
        int width = print_ports(job);

        printf("%*s", MAX(PORTS_WIDTH - width, 1), "");
    }
    command_print_line(job->command);
}

/* On stderr, which leaves the table to scripts. */
static void note_closed_ports(const struct execd_snapshot *job)
{
    fflush(stdout);
    for (const uint16_t *port = job->closed_ports; port && *port; port++)
        fprintf(stderr, "agent-sandbox: job %s " JOBS_CLOSED_PORT "\n", job->id, *port, *port);
}

static int list(struct command *command)
{
    bool json = command->given & OPTION_JSON, with_ports = false;
    struct execd_snapshot *jobs;
    struct execd_error error;

    if (execd_daemon_jobs(command->sandbox, &jobs, &error) < 0)
        return cli_fail("%s", error.message);
    for (const struct execd_snapshot *job = jobs; job; job = job->next)
        with_ports |= job->ports != NULL;
    if (json)
        putchar('[');
    else if (jobs)
        printf(JOB_ROW "%sCOMMAND\n", "ID", "STATE", "STATUS", "MODE",
               with_ports ? PORTS_HEADING : "");
    for (const struct execd_snapshot *job = jobs; job; job = job->next) {
        if (json)
            printf("%s%s", job->json, job->next ? "," : "");
        else
            print_row(job, with_ports);
    }
    if (json)
        puts("]");
    for (const struct execd_snapshot *job = jobs; job && !json; job = job->next)
        note_closed_ports(job);
    execd_snapshot_free(jobs);
    return command_flush();
}

int cli_jobs(int argc, char **argv)
{
    static const char usage[] =
        "jobs [--json] [--socket PATH]\n"
        "Lists the daemon's jobs, oldest first, with the ports on which they listen.\n";

    return command_main(&(struct command){.usage = usage, .options = OPTION_JSON, .run = list},
                        argc, argv);
}

static void print_details(const struct execd_snapshot *job)
{
    time_t started = (time_t)(job->started.started_us / 1000000);
    char when[64] = "";
    struct tm parts;

    if (localtime_r(&started, &parts))
        strftime(when, sizeof(when), "%F %T %z", &parts);
    printf("id: %s\nstate: %s\n", job->id, execd_job_state_name(job->state));
    if (job->state == EXECD_JOB_FINISHED)
        printf("status: %d\noutcome: %s\n", job->status,
               job->failure ? job->failure : execd_outcome_name(job->outcome));
    printf("mode: %s\non-disconnect: %s\n", mode_name(job),
           job_disconnect_names[job->on_disconnect]);
    if (job->session)
        printf("session: %s\n", job->session);
    if (job->started.pid)
        printf("pid: %d\n", job->started.pid);
    if (job->ports) {
        fputs("ports: ", stdout);
        print_ports(job);
        putchar('\n');
    }
    printf("started: %s\nlog: %" PRIu64 " bytes\ncommand: ", when, job->log_bytes);
    command_print_line(job->command);
}

static int show(struct command *command)
{
    struct execd_snapshot *job;
    struct execd_error error;

    if (execd_daemon_status(command->sandbox, command->id, command->token, &job, &error) < 0)
        return cli_fail("%s", error.message);
    if (command->given & OPTION_JSON)
        puts(job->json);
    else
        print_details(job);
    execd_snapshot_free(job);
    return command_flush();
}

int cli_status(int argc, char **argv)
{
    static const char usage[] = "status ID [--json] [--socket PATH]\n"
                                "Shows a job's state and, once it has finished, its status.\n";

    return command_main(
        &(struct command){.usage = usage, .options = OPTION_JSON, .operand_count = 1, .run = show},
        argc, argv);
}

static int print_result(const struct execd_result *result)
{
    char *json = execd_result_json(result);

    if (!json)
        return cli_fail("out of memory");
    printf("%.*s\n", (int)strcspn(json, "\n"), json);
    free(json);
    return command_flush();
}

static int wait_for(struct command *command)
{
    int timeout_ms = command->given & OPTION_TIMEOUT ? (int)MIN(command->duration_ms, INT_MAX) : -1;
    int status = command_attach(command, 0);

    if (status || (status = command_await(command, timeout_ms)))
        return status;
    if (!command->result) {
        cli_fail("job %s is still running", command->id);
        return EXECD_STATUS_TIMEOUT;
    }
    status = command->given & OPTION_JSON ? print_result(command->result) : 0;
    return status ? status : command->result->status;
}

int cli_wait(int argc, char **argv)
{
    static const char usage[] = "wait ID [--timeout D] [--json] [--socket PATH]\n"
                                "Waits for a job, and exits with its status.\n"
                                "\n"
                                "  --timeout D   give up with status 124; the job runs on\n"
                                "  --json        print the result, as `exec --report` writes it\n";

    return command_main(&(struct command){.usage = usage,
                                          .options = OPTION_TIMEOUT | OPTION_JSON,
                                          .operand_count = 1,
                                          .run = wait_for},
                        argc, argv);
}

/* "TERM", "SIGTERM", "term" or "15". Returns 0 for anything else. */
static int signal_number(const char *text)
{
    const char *name = strncasecmp(text, "SIG", 3) == 0 ? text + 3 : text;

    for (int number = 1; number < NSIG; number++) {
        if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0)
            return number;
    }
    return (int)strtonum(text, 1, NSIG - 1, NULL);
}

static int send_signal(struct command *command)
{
    int number = signal_number(command->operands[1]);

    if (!number)
        return cli_fail("'%s' is not a signal: give a name such as TERM, or a number",
                        command->operands[1]);
    int status = command_attach(command, 0);
    if (status || (status = command_await(command, 0)))
        return status;
    if (command->result || execd_job_signal(command->job, number) < 0)
        return cli_fail("job %s has finished", command->id);
    return 0;
}

int cli_signal(int argc, char **argv)
{
    static const char usage[] = "signal ID SIG [--socket PATH]\n"
                                "Sends a signal, by name or number, to every process of a job.\n";

    return command_main(&(struct command){.usage = usage, .operand_count = 2, .run = send_signal},
                        argc, argv);
}

static int stop_one(struct command *command)
{
    struct execd_error error;
    int status = command_attach(command, EXECD_ATTACH_LOST);

    if (status)
        return status;
    int rc = command->given & OPTION_GRACE ? execd_job_stop(command->job, command->duration_ms)
                                           : execd_job_cancel(command->job);
    if (rc < 0 && rc != -ESRCH)
        return cli_fail("cannot stop job %s: %s", command->id, strerror(-rc));
    do {
        execd_result_free(command->result);
        rc = execd_job_wait(command->job, -1, &command->result, &error);
    } while (rc == 0 && command->result->kept_job);
    return rc < 0 && rc != -EOWNERDEAD ? cli_fail("%s", error.message) : 0;
}

/* Several jobs can share a port, by their addresses or by SO_REUSEPORT. */
static int stop_by_port(struct command *command)
{
    struct execd_snapshot *jobs;
    struct execd_error error;
    int status = 0;

    if (execd_daemon_jobs(command->sandbox, &jobs, &error) < 0)
        return cli_fail("%s", error.message);
    for (const struct execd_snapshot *job = jobs; job && status == 0; job = job->next) {
        if (!jobs_listens_on(job, command->port))
            continue;
        execd_job_free(command->job);
        command->job = NULL;
        status = command_select(command, job->id);
        if (status == 0)
            status = stop_one(command);
    }
    execd_snapshot_free(jobs);
    if (status == 0 && !command->job)
        return cli_fail("no job listens on port %" PRIu64, command->port);
    return status;
}

static int stop(struct command *command)
{
    return command->port ? stop_by_port(command) : stop_one(command);
}

int cli_stop(int argc, char **argv)
{
    static const char usage[] =
        "stop ID | --port N [--grace D] [--socket PATH]\n"
        "Sends a job SIGTERM, and SIGKILL after the grace, and returns when it has ended.\n"
        "\n"
        "  --port N    stop each job that listens on this TCP port\n"
        "  --grace D   by default, the job's --terminate-grace\n";

    return command_main(
        &(struct command){
            .usage = usage, .options = OPTION_GRACE | OPTION_PORT, .operand_count = 1, .run = stop},
        argc, argv);
}
