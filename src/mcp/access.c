#include "access.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "api/granted.h"
#include "base/io.h"
#include "cli/agent.h"
#include "cli/payload.h"
#include "protocol/client.h"
#include "tools.h"

enum {
    MAX_APPROVALS = 32
};

/* ---- request_access ---- */

struct request {
    struct elicit_question question;
    struct access *access;
    struct rpc_call *call;
    struct grant_change change;
    struct grant_reply checked; /* its arena holds all else here */
    struct call daemon;         /* while that asks the user itself */
    struct event *answered;
};

void access_remember(struct access *access, const struct jobs_entry *job)
{
    const struct execd_result *result = job->leftovers ? job->leftovers : job->line;

    for (size_t i = 0; result && result->denials[i]; i++) {
        size_t place = access->denial_count++ % ACCESS_REMEMBERED;

        memcpy(access->denials[place].command, job->command, JOBS_COMMAND_BYTES);
        snprintf(access->denials[place].reason, sizeof(access->denials[place].reason), "%s",
                 result->denials[i]->reason);
    }
}

/* A job that still runs has no result yet, so what it listens on or has been told counts too. */
static const char *command_that_needs(struct access *access, const struct execd_grant *grant)
{
    struct buffer flag = {0};
    struct jobs_entry *job;
    const char *found = NULL;
    char tail[4096];

    grant_append_flags(&flag, (const struct execd_grant *[]){grant, NULL});
    for (size_t back = 1; !found && back <= MIN(access->denial_count, ACCESS_REMEMBERED); back++) {
        size_t place = (access->denial_count - back) % ACCESS_REMEMBERED;

        if (strstr(access->denials[place].reason, grant->value))
            found = access->denials[place].command;
    }
    if (grant->kind == EXECD_GRANT_OPEN_PORT)
        jobs_find_ports(access->jobs, NULL);
    TAILQ_FOREACH (job, &access->jobs->all, in_all) {
        uint64_t total = job->running ? jobs_log_bytes(job) : 0;
        struct execd_log_chunk chunk;

        if (grant->kind == EXECD_GRANT_OPEN_PORT
                ? jobs_listens_on(&job->snapshot, strtoul(grant->value, NULL, 10))
                : !found && total && flag.length &&
                      jobs_read_log(job, total - MIN(total, sizeof(tail)), tail, sizeof(tail),
                                    &chunk) == 0 &&
                      memmem(tail, chunk.length, flag.data, flag.length))
            found = job->command;
    }
    buffer_free(&flag);
    return found;
}

static void free_request(struct request *request)
{
    if (request->answered)
        event_free(request->answered);
    arena_free(&request->checked.arena);
    free(request);
}

/* `command` is for the user to type, or NULL. */
static void conclude(struct request *request, bool granted, const char *command, const char *text)
{
    struct json_object *fields = payload_pair("granted", json_object_new_boolean(granted));
    bool ok = json_put(fields, "message", json_text(text)) &&
              (!command || json_put(fields, "command", json_text(command)));

    rpc_answer(request->call, payload_if(ok && !request->checked.arena.failed, fields),
               json_text(text));
    free_request(request);
}

static void conclude_by(struct request *request, int rc, const struct execd_error *error)
{
    struct buffer text = {.arena = &request->checked.arena};

    if (rc < 0 && rc != -EPERM) {
        rpc_fail(request->call, "%s", error->message);
        free_request(request);
        return;
    }
    buffer_append_string(&text, rc == 0 ? "Granted:" : "Not granted:");
    grant_append_flags(&text, request->change.grants);
    if (rc == 0)
        buffer_append_string(&text, ". Later commands have it; a running job has it only if it is "
                                    "a host or a port.");
    else
        buffer_printf(&text, ", because %s. Go on without it.", error->message);
    conclude(request, rc == 0, NULL, buffer_string(&text));
}

static void leave_to_user(struct request *request)
{
    struct arena *arena = &request->checked.arena;
    struct buffer command = {.arena = arena};

    buffer_printf(&command, GRANT_COMMAND "%s", request->change.save ? " --save" : "");
    grant_append_flags(&command, request->change.grants);
    if (request->access->socket_path) {
        buffer_append_string(&command, " --socket ");
        agent_quote(&command, request->access->socket_path);
    }
    arena->failed |= command.failed;
    conclude(request, false, buffer_string(&command),
             text_printf(arena,
                         "This client cannot ask the user. Ask them to run this in a terminal of "
                         "their own, and then try again:\n%s",
                         buffer_string(&command)));
}

static void on_elicited(struct elicit_question *question, bool yes)
{
    struct request *request = CONTAINER_OF(question, struct request, question);
    struct execd_sandbox *sandbox = request->access->jobs->sandbox;
    struct grant_reply reply = {0};
    struct execd_error error;
    int rc = yes ? grants_change(sandbox, &request->change, &reply, &error)
                 : error_set(&error, EPERM, "the user did not say yes");

    if (!yes)
        grants_audit_refusal(sandbox, &request->change);
    arena_free(&reply.arena);
    conclude_by(request, rc, &error);
}

static void end_daemons_call(struct request *request, int rc, struct execd_error *error)
{
    struct grant_reply reply = {0};

    rc = client_grants_end(&request->daemon, rc, &reply, error);
    arena_free(&reply.arena);
    conclude_by(request, rc, error);
}

static void on_daemon_answered(evutil_socket_t fd, short what, void *request)
{
    (void)fd, (void)what;
    end_daemons_call(request, -EINPROGRESS, &(struct execd_error){0});
}

static void on_cancelled(void *owner)
{
    struct request *request = owner;

    if (request->answered) {
        event_del(request->answered);
        call_end(&request->daemon, false);
    } else {
        elicit_withdraw(request->access->rpc, &request->question);
    }
    free_request(request);
}

/* The client is then a confined agent, which could answer a question by itself. */
static void leave_to_daemon(struct request *request)
{
    struct jobs_table *jobs = request->access->jobs;
    struct execd_error error;
    int rc = client_grants_begin(jobs->sandbox, &request->change, &request->daemon, &error);

    if (rc == -EINPROGRESS) {
        request->answered =
            event_new(jobs->base, request->daemon.fd, EV_READ, on_daemon_answered, request);
        if (request->answered && event_add(request->answered, NULL) == 0)
            return;
        rc = error_no_memory(&error);
    }
    end_daemons_call(request, rc, &error);
}

static int read_arguments(struct request *request, struct execd_error *error)
{
    static const char *const names[] = {
        [EXECD_GRANT_ALLOW] = "allow",
        [EXECD_GRANT_READ] = "read",
        [EXECD_GRANT_ENV] = "env",
        [EXECD_GRANT_ALLOW_DOMAIN] = "allow_domain",
        [EXECD_GRANT_OPEN_PORT] = "open_port",
        [EXECD_GRANT_CONNECT_PORT] = "connect_port",
    };
    struct json_object *arguments = request->call->arguments;
    const struct tools *tools = request->call->server->context;
    struct arena *arena = &request->checked.arena;
    struct grant_change *change = &request->change;
    struct grant_list list = {0};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct json_object *value = json_object_object_get(arguments, names[i]);
        struct execd_grant grant = {(enum execd_grant_kind)i,
                                    .value = payload_string(arguments, names[i])};

        if (value && !grant.value && json_object_get_uint64(value))
            grant.value = text_printf(arena, "%ju", (uintmax_t)json_object_get_uint64(value));
        if (!grant.value || !*grant.value)
            continue;
        if (grant_is_path(&grant))
            grant.value = granted_absolute(arena, tools->directory, grant.value);
        grant_list_add(arena, &list, &grant);
        if (!change->command)
            change->command = command_that_needs(request->access, &grant);
    }
    change->grants = list.items;
    change->save = json_object_get_boolean(json_object_object_get(arguments, "save"));
    change->reason = text_printf(arena, "%s", text_or_empty(payload_string(arguments, "reason")));
    change->command = text_printf(arena, "%s", text_or_empty(change->command));
    change->by = "elicitation";
    if (arena->failed)
        return error_no_memory(error);
    return list.count ? 0
                      : error_set(error, EINVAL,
                                  "request_access needs `allow`, `read`, `env`, `allow_domain`, "
                                  "`open_port` or `connect_port`");
}

void access_request(struct access *access, struct rpc_call *call)
{
    struct request *request = malloc(sizeof(*request));
    struct execd_error error;

    if (!request) {
        rpc_fail(call, "out of memory");
        return;
    }
    *request = (struct request){.question.answered = on_elicited, .access = access, .call = call};
    int rc = read_arguments(request, &error);
    struct grant_change check = request->change;
    check.check = true;
    if (rc < 0 ||
        (rc = grants_change(access->jobs->sandbox, &check, &request->checked, &error)) < 0) {
        if (rc == -EPERM)
            leave_to_user(request);
        else
            conclude_by(request, rc, &error);
        return;
    }
    struct buffer text = {.arena = &request->checked.arena};
    request->change.grants = request->checked.list.items;
    call->cancelled = on_cancelled;
    call->owner = request;
    if (request->checked.confirms) {
        leave_to_daemon(request);
    } else if (!elicit_can_ask(access->rpc, call)) {
        leave_to_user(request);
    } else {
        grant_append_question(&text, &request->change);
        if (text.failed)
            conclude_by(request, error_no_memory(&error), &error);
        else
            elicit_ask(access->rpc, call, &request->question, buffer_string(&text));
    }
}

/* ---- `approve` rules ---- */

struct approval {
    struct elicit_question question;
    struct access *access;
    LIST_ENTRY(approval) link;
    struct event withdrawn;
    int fd;
    bool asked;
    char job[JOBS_ID_BYTES];
    char text[];
};

/* To close the socket unanswered says that there was nobody to ask. */
static void free_approval(struct approval *approval)
{
    if (approval->asked)
        elicit_withdraw(approval->access->rpc, &approval->question);
    event_del(&approval->withdrawn);
    LIST_REMOVE(approval, link);
    io_close(&approval->fd);
    free(approval);
}

/* A parked call carries one question at a time, so the job's others wait for it. */
static void ask_waiting(struct access *access)
{
    for (struct approval *each = LIST_FIRST(&access->approvals); each;) {
        struct jobs_entry *job = jobs_find(access->jobs, each->job);
        struct rpc_call *call = job ? tools_waiting_call(job) : NULL;

        if (each->asked || (call && *call->parked)) {
            each = LIST_NEXT(each, link);
        } else if (!elicit_can_ask(access->rpc, call)) {
            shutdown(each->fd, SHUT_RDWR); /* it is then withdrawn */
            each = LIST_NEXT(each, link);
        } else {
            each->asked = true;
            elicit_ask(access->rpc, call, &each->question, each->text);
            each = LIST_FIRST(&access->approvals); /* asking may have pushed another out */
        }
    }
}

static void on_approved(struct elicit_question *question, bool yes)
{
    struct approval *approval = CONTAINER_OF(question, struct approval, question);
    struct access *access = approval->access;

    event_del(&approval->withdrawn);
    execd_answer(io_take(&approval->fd), yes);
    approval->asked = false;
    free_approval(approval);
    ask_waiting(access);
}

static void on_withdrawn(evutil_socket_t fd, short what, void *approval)
{
    (void)fd, (void)what;
    free_approval(approval);
}

void access_approve(void *context, const char *job_name, const char *text, int answer_fd)
{
    struct access *access = context;
    struct approval *approval;
    size_t count = 0;

    LIST_FOREACH (approval, &access->approvals, link)
        count++;
    approval = count < MAX_APPROVALS ? malloc(sizeof(*approval) + strlen(text) + 1) : NULL;
    if (!approval) {
        close(answer_fd);
        return;
    }
    *approval =
        (struct approval){.question.answered = on_approved, .access = access, .fd = answer_fd};
    snprintf(approval->job, sizeof(approval->job), "%s", job_name);
    memcpy(approval->text, text, strlen(text) + 1);
    LIST_INSERT_HEAD(&access->approvals, approval, link);
    event_assign(&approval->withdrawn, access->jobs->base, answer_fd, EV_READ, on_withdrawn,
                 approval);
    if (event_add(&approval->withdrawn, NULL) < 0)
        free_approval(approval);
    else
        ask_waiting(access);
}

void access_close(struct access *access)
{
    for (struct approval *each = LIST_FIRST(&access->approvals), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        free_approval(each);
    }
}
