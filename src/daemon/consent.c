/* The requests that are the user's to make. One from a confined peer, such as the agent that
 * `launch` runs, waits until the user has answered on the daemon's channel for questions. */
#include <execd/held.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/io.h"
#include "base/question.h"
#include "peer.h"
#include "policy/list.h"
#include "server.h"

enum {
    MAX_WAITING = 8
};

struct consent {
    struct connection *connection;
    struct event answered;
    int fd;
    int (*carry_out)(struct consent *consent, struct execd_error *error);
    struct grant_change change;
    struct grant_reply checked; /* its arena holds all else here */
    struct list names;
    struct buffer question;
};

static void free_consent(struct consent *consent)
{
    io_close(&consent->fd);
    arena_free(&consent->checked.arena);
    free(consent);
}

void consent_drop(struct connection *connection)
{
    if (!connection->consent)
        return;
    event_del(&connection->consent->answered);
    free_consent(connection->consent);
    connection->consent = NULL;
    connection->server->consent_count--;
}

static void on_answered(evutil_socket_t fd, short events, void *context)
{
    struct consent *consent = context;
    struct connection *connection = consent->connection;
    struct execd_error error;
    int rc = question_outcome(fd);

    (void)events;
    if (rc == -EAGAIN)
        return;
    if (rc > 0) {
        rc = consent->carry_out(consent, &error);
    } else {
        grants_audit_refusal(connection->server->sandbox, &consent->change);
        rc = error_set(&error, EPERM, rc == 0 ? "the user said no" : "the user could not be asked");
    }
    if (rc < 0)
        connection_append_failure(connection, &error);
    consent_drop(connection);
    connection_set_role(connection, ROLE_DRAINING);
    connection_flush(connection);
}

static struct consent *new_consent(struct connection *connection)
{
    struct consent *consent = calloc(1, sizeof(*consent));

    if (consent)
        *consent =
            (struct consent){connection, .fd = -1, .question.arena = &consent->checked.arena};
    return consent;
}

/* Takes over `consent`, also where `rc` is a failure. */
static int ask(struct consent *consent, int rc, struct execd_error *error)
{
    struct connection *connection = consent->connection;
    struct server *server = connection->server;
    const char *text = buffer_string(&consent->question);
    int ends[2] = {-1, -1};

    if (rc == 0 && consent->checked.arena.failed)
        rc = error_no_memory(error);
    if (rc == 0 && server->consent_count == MAX_WAITING)
        rc = error_set(error, EBUSY, "%d questions already wait for the user", MAX_WAITING);
    if (rc == 0 && consent->question.length > QUESTION_MAX_BYTES)
        rc = error_set(error, E2BIG, "that is too much to show the user at once; ask for less");
    if (rc == 0 && (question_open(ends) < 0 || question_send(server->ask_fd, 0, text, ends[1]) < 0))
        rc = error_set(error, EPERM, "the user could not be asked");
    consent->fd = ends[0];
    io_close(&ends[1]);
    event_assign(&consent->answered, server->base, consent->fd, EV_READ | EV_PERSIST, on_answered,
                 consent);
    if (rc == 0 && event_add(&consent->answered, NULL) < 0)
        rc = error_no_memory(error);
    if (rc < 0) {
        free_consent(consent);
        return rc;
    }
    connection->consent = consent;
    server->consent_count++;
    connection_set_role(connection, ROLE_ASKER);
    frame_append(&connection->out, CHANNEL_ASKING, "{}", 2);
    return 0;
}

static bool is_user(const struct connection *connection)
{
    return peer_is_user(connection->fd, connection->server->ask_fd >= 0);
}

/* ---- Grants ---- */

static int change_grants(struct connection *connection, const struct grant_change *change,
                         bool confirms, struct execd_error *error)
{
    struct server *server = connection->server;
    int rc = peer_change_grants(server->sandbox, change, confirms, &connection->out, error);

    if (rc == 0 && change->grants && !change->check)
        server_renew_digest(server);
    return rc;
}

static int grant(struct consent *consent, struct execd_error *error)
{
    return change_grants(consent->connection, &consent->change, true, error);
}

static int ask_for_grant(struct connection *connection, struct grant_change change,
                         struct execd_error *error)
{
    struct consent *consent = new_consent(connection);

    if (!consent)
        return error_no_memory(error);
    change.check = true;
    int rc = grants_change(connection->server->sandbox, &change, &consent->checked, error);
    /* With their targets, the grants cannot come to mean other paths than those shown. */
    change.grants = consent->checked.list.items;
    if (rc == 0)
        grant_append_question(&consent->question, &change);
    consent->change = (struct grant_change){change.grants, .save = change.save, .by = "question"};
    consent->carry_out = grant;
    return ask(consent, rc, error);
}

int consent_change_grants(struct connection *connection, struct daemon_request *request,
                          struct job *job, struct execd_error *error)
{
    struct grant_change change = request->change;

    (void)job;
    change.by = "user";
    if (!change.grants || is_user(connection))
        return change_grants(connection, &change, false, error);
    change.by = "confined";
    if (change.revoke || connection->server->ask_fd < 0) {
        grants_audit_refusal(connection->server->sandbox, &change);
        return peer_refuse(error);
    }
    return change.check ? change_grants(connection, &change, true, error)
                        : ask_for_grant(connection, change, error);
}

/* ---- What is held ---- */

static bool is_named(const struct execd_held *held, const char *name)
{
    const char *rest = text_after(*name == '/' ? held->path : held->name, name);

    return (*name && rest && (!*rest || *rest == '/' || *rest == ':' || rest[-1] == '/')) ||
           (held->key && strcasecmp(held->key, name) == 0);
}

static void show_held(const struct execd_held *held, struct buffer *question)
{
    buffer_printf(question, "\n%s ", held->change);
    question_append(question, held->name, strlen(held->name));
    for (const char *line = held->diff, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        buffer_append_string(question, "\n  ");
        for (size_t length; line < end; line += length + 1) {
            length = strcspn(line, "\t\n");
            question_append(question, line, length);
            buffer_append_string(question, line[length] == '\t' ? "    " : "");
        }
    }
}

/* Words the question, and gives the full name of each change that it shows. */
static int describe_held(const struct execd_policy *policy, const char *const *names,
                         struct buffer *question, struct list *shown, struct execd_error *error)
{
    struct execd_held **list;
    int rc = execd_held_list(policy, &list, error);

    buffer_append_string(question, "Give your git, editor and agents what jobs have written?");
    for (size_t i = 0; rc == 0 && list[i]; i++) {
        bool named = !*names;

        for (const char *const *name = names; *name; name++)
            named |= is_named(list[i], *name);
        if (!named)
            continue;
        show_held(list[i], question);
        list_add(question->arena, shown, text_printf(question->arena, "%s", list[i]->name));
    }
    free(list);
    if (rc == 0 && question->arena->failed)
        return error_no_memory(error);
    return rc < 0 || shown->count ? rc : error_set(error, ENOENT, "no such change is held");
}

/* With a `consent`, only while the changes are as the user saw them. */
static int accept_held(struct connection *connection, const char *const *names,
                       struct consent *consent, struct execd_error *error)
{
    struct execd_policy *policy;
    int rc = server_load_policy(connection->server, &policy, error);

    if (rc == 0 && consent) {
        struct buffer now = {.arena = &consent->checked.arena};
        struct list shown = {0};

        rc = describe_held(policy, names, &now, &shown, error);
        if (rc == 0 && strcmp(buffer_string(&now), buffer_string(&consent->question)) != 0)
            rc = error_set(error, ESTALE, "what is held has changed since the user saw it");
        names = list_texts(&shown);
    }
    if (rc == 0 && (rc = execd_held_accept(policy, names, error)) >= 0)
        message_append(&connection->out, CHANNEL_REPLY, total_fields, &(uint64_t){(uint64_t)rc}, 0);
    execd_policy_free(policy);
    return MIN(rc, 0);
}

static int accept_confirmed(struct consent *consent, struct execd_error *error)
{
    return accept_held(consent->connection, list_texts(&consent->names), consent, error);
}

int consent_accept_held(struct connection *connection, struct daemon_request *request,
                        struct job *job, struct execd_error *error)
{
    struct execd_policy *policy;

    (void)job;
    if (is_user(connection))
        return accept_held(connection, request->names, NULL, error);
    if (connection->server->ask_fd < 0)
        return peer_refuse(error);
    struct consent *consent = new_consent(connection);
    if (!consent)
        return error_no_memory(error);
    struct arena *arena = &consent->checked.arena;
    for (const char *const *name = request->names; name && *name; name++)
        list_add(arena, &consent->names, text_printf(arena, "%s", *name));
    int rc = server_load_policy(connection->server, &policy, error);
    if (rc == 0)
        rc = describe_held(policy, list_texts(&consent->names), &consent->question,
                           &(struct list){0}, error);
    execd_policy_free(policy);
    consent->carry_out = accept_confirmed;
    return ask(consent, rc, error);
}

/* ---- A profile's `approve` rules ---- */

void consent_pass_on(void *server, const char *job_name, const char *question, int answer_fd)
{
    (void)job_name;
    question_send(((struct server *)server)->ask_fd, 0, question, answer_fd);
    close(answer_fd);
}
