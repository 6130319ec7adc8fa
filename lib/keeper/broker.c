#include "keeper/broker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/question.h"
#include "keeper/approval.h"
#include "keeper/audit.h"
#include "keeper/command.h"
#include "keeper/lifecycle.h"
#include "keeper/limits.h"
#include "keeper/report.h"
#include "keeper/stage_pipes.h"
#include "policy/keys.h"
#include "process/tree.h"

enum command_state {
    COMMAND_CONNECTED,
    COMMAND_ASKING,  /* waiting for the user */
    COMMAND_PACED,   /* allowed, and waiting for a token */
    COMMAND_REFUSED, /* the reason is waiting for room on its stderr */
    COMMAND_RUNNING,
    COMMAND_ENDED, /* its limited streams are draining */
    COMMAND_ANSWERED,
};

struct command {
    TAILQ_ENTRY(command) entry;
    enum command_state state;
    size_t caller;
    int connection, answer_fd;
    short events, answer_events;
    struct arena arena; /* secret: the request and the decision, until the launch */
    struct message message;
    struct launch_request request;
    struct policy_decision decision;
    const struct policy_grants *grants;
    pid_t pid;
    bool has_own_group;
    int wait_status;
    bool stopped;     /* for passing a limit, which has set `wait_status` */
    uint64_t wake_us; /* for an answer, a token, the wall-time limit or the drain grace, by state */
    struct relay limited[2]; /* stdout and stderr, where the grants cap them */
    struct meter meter;
};

int broker_accept(struct keeper *keeper, int connection, size_t caller)
{
    struct command *command = malloc(sizeof(*command));

    if (!command) {
        close(connection);
        return -ENOMEM;
    }
    *command = (struct command){.caller = caller,
                                .connection = connection,
                                .answer_fd = -1,
                                .events = POLLIN,
                                .arena.secret = true,
                                .request.facts.stage = -1,
                                .wake_us = CLOCK_NEVER};
    relay_init(&command->limited[0], -1, RELAY_PIPE, -1, 0);
    relay_init(&command->limited[1], -1, RELAY_PIPE, -1, 0);
    TAILQ_INSERT_TAIL(&keeper->commands, command, entry);
    return 0;
}

static int *descriptor(struct command *command, int target)
{
    for (size_t i = 0; i < command->request.fd_count; i++) {
        if (command->request.targets[i] == target)
            return &command->request.fds[i];
    }
    return NULL;
}

static void forget_request(struct command *command)
{
    message_close(&command->message);
    command->request.fd_count = 0;
    arena_free(&command->arena);
}

/* A caller gets two messages at most, so this does not block. */
static void tell(struct keeper *keeper, struct command *command, enum wire_type type,
                 uint64_t number)
{
    int rc = wire_send_numbers(command->connection, type, number, 0);

    if (rc < 0 && rc != -EPIPE && rc != -ECONNRESET)
        report_fault(&keeper->job, rc, "cannot answer the caller of a command");
}

static void answer(struct keeper *keeper, struct command *command, int wait_status)
{
    relay_close(&command->limited[0]);
    relay_close(&command->limited[1]);
    io_close(&command->answer_fd);
    forget_request(command);
    progress_end(keeper->progress, command->request.facts.stage, wait_status);
    if (command->connection >= 0)
        tell(keeper, command, WIRE_ENDED, (uint64_t)wait_status);
    io_close(&command->connection);
    command->state = COMMAND_ANSWERED;
}

/* The reason goes to the command's own stderr, as any failure to exec would. */
static void refuse(struct command *command, const char *reason)
{
    const char *name =
        command->decision.command ? command->decision.command : command->request.argv[0];
    const char *line = arena_printf(&command->arena, "agent-sandbox: %s: %s\n", name, reason);
    const int *fd = descriptor(command, STDERR_FILENO);
    struct relay *err = &command->limited[1];
    struct stat file;

    if (err->sink < 0 && fd && fstat(*fd, &file) == 0)
        relay_init(err, -1, RELAY_PIPE, io_duplicate(*fd), file.st_mode & S_IFMT);
    io_close(&err->source);
    err->pending.arena = &command->arena;
    if (line)
        relay_inject(err, line, strlen(line));
    command->state = COMMAND_REFUSED;
    command->wake_us = CLOCK_NEVER;
}

static bool is_waiting(const struct command *command)
{
    return command->state == COMMAND_ASKING || command->state == COMMAND_PACED ||
           command->state == COMMAND_REFUSED;
}

/* Puts a pipe in place of the stream. Its write end is closed with the request's descriptors. */
static int limit_stream(struct command *command, int target, uint64_t max_bytes)
{
    uint64_t shared_bytes = command->grants->limits.output_bytes;
    struct relay *relay = &command->limited[target - STDOUT_FILENO];
    int *fd = descriptor(command, target);
    struct stat file;

    if (!fd || (!max_bytes && !shared_bytes))
        return 0;
    if (fstat(*fd, &file) < 0)
        return -errno;
    int write_fd = relay_interpose(relay);
    if (write_fd < 0)
        return write_fd;
    relay_init(relay, relay->source, RELAY_PIPE, *fd, file.st_mode & S_IFMT);
    relay->allowance = max_bytes ? max_bytes : RELAY_UNLIMITED;
    *fd = command->message.fds[fd - command->request.fds] = write_fd;
    return 0;
}

/* What is left of the limit on both streams together bounds each. */
static void share_allowance(struct command *command, struct relay *relay)
{
    uint64_t most = command->grants->limits.output_bytes;
    uint64_t moved = command->limited[0].moved + command->limited[1].moved;

    if (most)
        relay->allowance = MIN(relay->allowance, most - MIN(most, moved));
}

static void launch(struct keeper *keeper, struct command *command)
{
    const struct launch_facts *facts = &command->request.facts;
    const struct policy_limits *limits = &command->grants->limits;
    struct execd_error error;

    command->wake_us = command->decision.paced ? command_take_token(keeper) : 0;
    if (command->wake_us) {
        command->state = COMMAND_PACED;
        return;
    }
    /* A signal to a group that holds both a command and its stand-in would arrive twice, so the
     * stand-in leaves. One that leads cannot, and the command gets a group of its own. A terminal's
     * job control needs both in one group, and its signals can be told apart. */
    bool tty = keeper->job.spec.options.tty, joins = tty || !facts->leads;
    int rc = limit_stream(command, STDOUT_FILENO, limits->out.max_bytes);
    if (rc == 0)
        rc = limit_stream(command, STDERR_FILENO, limits->err.max_bytes);
    pid_t pid = rc < 0 ? error_system(&error, rc, "cannot limit its output")
                       : command_spawn(keeper, &command->request, &command->decision,
                                       joins ? facts->pgid : 0, &error);
    if (pid < 0) {
        refuse(command, error.message);
        return;
    }
    command->pid = pid;
    command->has_own_group = getpgid(pid) == pid;
    if (facts->stands_in)
        tell(keeper, command, WIRE_LAUNCHED, !tty && !command->has_own_group);
    command->state = COMMAND_RUNNING;
    command->wake_us = limits->wall_time_ms ? clock_after_ms(limits->wall_time_ms) : CLOCK_NEVER;
    command->meter = (struct meter){.most = {[LIMIT_MEMORY] = limits->memory_bytes,
                                             [LIMIT_PROCESSES] = limits->processes,
                                             [LIMIT_CPU] = limits->cpu_seconds * 1000}};
    meter_start(&command->meter);
    keeper->job.limits.meter.offers = 0; /* it inherits nothing from the job's other processes */
    keeper->job.alive = true;
    forget_request(command);
}

/* The supervisor's copy has no secrets here, where shells are forked. */
static const struct policy *full_policy(struct keeper *keeper)
{
    int fd = keeper->setup->policy_fd;
    struct stat file;

    if (keeper->full_policy || fstat(fd, &file) < 0)
        return keeper->full_policy;
    size_t size = (size_t)file.st_size;
    char *packed = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (packed == MAP_FAILED)
        return NULL;
    keeper->full_policy = policy_unpack(&(struct unpack){.next = packed, .left = size},
                                        &keeper->policy_arena, &keeper->policy_arena);
    munmap(packed, size);
    return keeper->full_policy;
}

static void record_stage(struct keeper *keeper, struct command *command)
{
    int32_t *stage = &command->request.facts.stage;

    if (*stage < 0)
        *stage = progress_begin(keeper->progress, command->request.argv, CLUES_FULL, false);
    struct progress_stage *record = progress_stage(keeper->progress, *stage);
    if (record && command->decision.allowed)
        record->grants = (uint32_t)command->decision.grants;
}

static void carry_out(struct keeper *keeper, struct command *command)
{
    const struct launch_request *request = &command->request;
    const struct policy_decision *decision = &command->decision;

    if (audit_command(keeper, command->caller, request->argv, decision) < 0) {
        refuse(command, "cannot write the audit file");
    } else if (!decision->allowed) {
        const char *text = arena_printf(&command->arena, "denied: %s", decision->reason);
        const char *note = keys_refusal_note(&command->arena, decision, request->argv);

        if (note)
            report_note_once(&keeper->job, note);
        report_denial(&keeper->job, "command", decision->command, decision->reason);
        refuse(command, text ? text : decision->reason);
    } else {
        command->grants = &keeper->full_policy->grants[decision->grants];
        launch(keeper, command);
    }
}

static void take_answer(struct keeper *keeper, struct command *command, int outcome)
{
    if (outcome == -EAGAIN && clock_now_us() < command->wake_us)
        return;
    io_close(&command->answer_fd);
    command->decision.allowed = outcome > 0;
    command->decision.reason = approval_reason(&command->arena, &command->decision,
                                               outcome == -EAGAIN ? -ETIMEDOUT : outcome);
    carry_out(keeper, command);
}

static void decide(struct keeper *keeper, struct command *command)
{
    const struct launch_request *request = &command->request;
    struct policy_decision *decision = &command->decision;
    const struct policy *policy = full_policy(keeper);
    int rc = policy ? policy_decide(policy, command->caller, request->executable, request->argv,
                                    request->envp, &command->arena, decision)
                    : -ENOMEM;

    if (rc < 0) {
        *decision = (struct policy_decision){0};
        refuse(command, rc == -ENOENT ? "not a command of the profile" : strerror(-rc));
        return;
    }
    record_stage(keeper, command);
    if (!decision->asks) {
        carry_out(keeper, command);
    } else if ((rc = approval_ask(keeper, &command->arena, request, decision)) < 0) {
        take_answer(keeper, command, rc);
    } else {
        command->answer_fd = rc;
        command->state = COMMAND_ASKING;
        command->wake_us = decision->answer_ms ? clock_after_ms(decision->answer_ms) : CLOCK_NEVER;
    }
}

static void read_request(struct keeper *keeper, struct command *command)
{
    int rc = message_receive(command->connection, &command->arena, &command->message, MSG_DONTWAIT);

    if (rc == -EAGAIN)
        return;
    if (rc == 0)
        rc = launch_unpack(&command->message, &command->arena, &command->request);
    if (rc < 0 && rc != -EPIPE)
        report_note(&keeper->job, "cannot read the request for a command: %s", strerror(-rc));
    /* A caller that has gone may have been an earlier job's. */
    if (rc < 0 || io_wait(command->connection, 0, 0) != 0) {
        io_close(&command->connection);
        answer(keeper, command, W_EXITCODE(EXECD_STATUS_FAULT, 0));
    } else if (keeper->job.state == JOB_KILLING) {
        answer(keeper, command, SIGKILL);
    } else {
        decide(keeper, command);
    }
}

static bool is_fatal(const struct command *command, int number)
{
    static const int harmless[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH};

    for (size_t i = 0; i < COUNT_OF(harmless); i++) {
        if (harmless[i] == number)
            return false;
    }
    return !(command->request.facts.ignored_signals >> (number - 1) & 1);
}

/* A stand-in that leads a group was put there to be signalled with all that it starts. */
static void signal_command(const struct command *command, int number)
{
    kill(command->has_own_group && getpgid(command->pid) == command->pid ? -command->pid
                                                                         : command->pid,
         number);
}

static void pass_signal(struct keeper *keeper, struct command *command, int number, pid_t sender)
{
    /* What the keeper or the job's terminal sent has reached the command too. */
    bool has_it =
        sender == getpid() || (sender == 0 && keeper->job.spec.options.tty && number != SIGALRM);

    if (is_waiting(command) && is_fatal(command, number))
        answer(keeper, command, number);
    else if (command->state == COMMAND_RUNNING && !has_it)
        signal_command(command, number);
}

static void read_signal(struct keeper *keeper, struct command *command)
{
    struct arena_mark mark = arena_mark(&keeper->scratch);
    struct message message;
    int rc = message_receive(command->connection, &keeper->scratch, &message, MSG_DONTWAIT);

    if (rc == 0) {
        uint64_t number = unpack_number(&message.body), sender = unpack_number(&message.body);

        if (message.type == WIRE_RELAYED_SIGNAL && number > 0 && number < NSIG)
            pass_signal(keeper, command, (int)number, (pid_t)sender);
        message_close(&message);
    } else if (rc != -EAGAIN) {
        io_close(&command->connection);
        if (is_waiting(command))
            answer(keeper, command, SIGKILL);
        else if (command->state == COMMAND_RUNNING && command->request.facts.stands_in)
            signal_command(command, SIGKILL);
    }
    arena_release(&keeper->scratch, mark);
}

static void stop(struct keeper *keeper, struct command *command, int status, const char *reason)
{
    if (command->stopped)
        return;
    command->stopped = true;
    command->wait_status = W_EXITCODE(status, 0);
    report_denial(&keeper->job, "command", command->grants->command, reason);
    report_note(&keeper->job, "%s was stopped: %s", command->grants->command, reason);
    if (command->state == COMMAND_RUNNING) {
        kill(command->pid, SIGSTOP);
        tree_signal(command->pid, 0, SIGKILL);
        kill(command->pid, SIGKILL);
        command->wake_us = CLOCK_NEVER;
    }
}

static bool is_metered(const struct command *command)
{
    return command->state == COMMAND_RUNNING && !command->stopped &&
           meter_has_limits(&command->meter);
}

static void sample(struct keeper *keeper, struct command *command)
{
    static const char *const reasons[] = {[LIMIT_MEMORY] = "it passed memory_bytes",
                                          [LIMIT_PROCESSES] = "it passed max_processes",
                                          [LIMIT_CPU] = "it passed cpu_seconds"};
    enum limit passed = meter_sample(&command->meter, command->pid, (struct meter_shm){0},
                                     lifecycle_next_us(&keeper->job));

    if (passed)
        stop(keeper, command, EXECD_STATUS_LIMIT, reasons[passed]);
}

static void enforce_limits(struct keeper *keeper, struct command *command)
{
    const struct policy_limits *limits = &command->grants->limits;
    const struct policy_stream_limit *streams[] = {&limits->out, &limits->err};

    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        struct relay *relay = &command->limited[i];

        share_allowance(command, relay);
        relay_step(relay);
        if (command->state == COMMAND_ENDED && relay->source >= 0)
            stage_pipe_drain(&keeper->job, relay, &command->wake_us, command->grants->command);
        if (streams[i]->terminate && streams[i]->max_bytes && relay->moved > streams[i]->max_bytes)
            stop(keeper, command, EXECD_STATUS_CANNOT_RUN, "it passed its stdio limit");
    }
    if (limits->output_bytes &&
        command->limited[0].moved + command->limited[1].moved > limits->output_bytes)
        stop(keeper, command, EXECD_STATUS_CANNOT_RUN, "it passed max_output_bytes");
    if (command->state == COMMAND_RUNNING && clock_now_us() >= command->wake_us)
        stop(keeper, command, EXECD_STATUS_TIMEOUT, "it passed wall_time_seconds");
    if (is_metered(command) && clock_now_us() >= command->meter.due_us)
        sample(keeper, command);
}

static void conclude(struct keeper *keeper, struct command *command)
{
    const struct policy_limits *limits = &command->grants->limits;
    const struct policy_stream_limit *streams[] = {&limits->out, &limits->err};

    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        const struct relay *relay = &command->limited[i];
        const char *name = i ? "stderr" : "stdout";

        if (relay->failure) {
            report_note(&keeper->job, "output lost: cannot write the %s of %s: %s", name,
                        command->grants->command, strerror(relay->failure));
            command->wait_status = W_EXITCODE(EXECD_STATUS_CANNOT_RUN, 0);
        } else if (streams[i]->max_bytes && relay->moved > streams[i]->max_bytes) {
            report_note(&keeper->job, "output capped: %ju bytes dropped from the %s of %s",
                        (uintmax_t)(relay->moved - streams[i]->max_bytes), name,
                        command->grants->command);
        } else {
            continue;
        }
        keeper->job.result.truncated = true;
    }
    answer(keeper, command, command->wait_status);
}

static void step(struct keeper *keeper, struct command *command)
{
    if (command->events && command->state == COMMAND_CONNECTED)
        read_request(keeper, command);
    else if (command->events && command->connection >= 0)
        read_signal(keeper, command);
    command->events = 0;
    if (command->state == COMMAND_ASKING)
        take_answer(keeper, command, question_outcome(command->answer_fd));
    if (command->state == COMMAND_PACED && clock_now_us() >= command->wake_us)
        launch(keeper, command);
    if (command->state == COMMAND_REFUSED) {
        relay_step(&command->limited[1]);
        if (relay_is_drained(&command->limited[1]))
            answer(keeper, command, W_EXITCODE(EXECD_STATUS_CANNOT_RUN, 0));
    }
    if (command->state == COMMAND_RUNNING || command->state == COMMAND_ENDED)
        enforce_limits(keeper, command);
    if (command->state == COMMAND_ENDED && relay_is_drained(&command->limited[0]) &&
        relay_is_drained(&command->limited[1]))
        conclude(keeper, command);
}

void broker_step(struct keeper *keeper)
{
    struct command *command, *next;

    TAILQ_FOREACH_SAFE (command, &keeper->commands, entry, next) {
        step(keeper, command);
        if (command->state == COMMAND_ANSWERED) {
            TAILQ_REMOVE(&keeper->commands, command, entry);
            free(command);
        }
    }
}

void broker_watch(struct keeper *keeper)
{
    struct command *command;

    TAILQ_FOREACH (command, &keeper->commands, entry) {
        poller_add(&keeper->poller, command->connection, POLLIN, &command->events);
        poller_add(&keeper->poller, command->answer_fd, POLLIN, &command->answer_events);
        relay_watch(&command->limited[0], &keeper->poller);
        relay_watch(&command->limited[1], &keeper->poller);
        if (is_metered(command))
            poller_wake_at(&keeper->poller, command->meter.due_us);
        /* Once the drain grace is over, only a slow reader is waited for. */
        if (command->state != COMMAND_ENDED || relay_is_uncut(&command->limited[0]) ||
            relay_is_uncut(&command->limited[1]))
            poller_wake_at(&keeper->poller, command->wake_us);
    }
}

bool broker_reaped(struct keeper *keeper, pid_t pid, int wait_status)
{
    struct command *command;

    TAILQ_FOREACH (command, &keeper->commands, entry) {
        if (command->state == COMMAND_RUNNING && command->pid == pid) {
            command->state = COMMAND_ENDED;
            command->wake_us = CLOCK_NEVER;
            if (!command->stopped)
                command->wait_status = wait_status;
            return true;
        }
    }
    return false;
}

void broker_cancel_waiting(struct keeper *keeper)
{
    struct command *command;

    TAILQ_FOREACH (command, &keeper->commands, entry) {
        if (is_waiting(command))
            answer(keeper, command, SIGTERM);
    }
}

void broker_close(struct keeper *keeper)
{
    struct command *command;

    TAILQ_FOREACH (command, &keeper->commands, entry)
        answer(keeper, command, command->state == COMMAND_ENDED ? command->wait_status : SIGKILL);
    broker_step(keeper);
}
