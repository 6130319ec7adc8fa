#include "elicit.h"

#include <bsd/stdlib.h>
#include <stdio.h>

#include "cli/payload.h"

#define KEY "consent"
#define PROPERTY "allow"

enum {
    MAX_PARKED = 32 /* a client need never come back for one */
};

bool elicit_is_offered(struct json_object *capabilities)
{
    struct json_object *modes = payload_member(capabilities, "elicitation", json_type_object);

    return modes &&
           (json_object_object_get(modes, "form") || !json_object_object_get(modes, "url"));
}

bool elicit_can_ask(const struct rpc_server *server, const struct rpc_call *call)
{
    return call && call->stateless ? call->can_ask : server->can_ask;
}

/* Some clients accept a form with no field by themselves, so the user has to set one. */
static struct json_object *new_request(const char *text)
{
    struct json_object *field = payload_pair("type", json_text("boolean"));
    struct json_object *schema = payload_pair("type", json_text("object"));
    struct json_object *params = payload_pair("message", json_text(text));
    struct json_object *request = payload_pair("method", json_text("elicitation/create"));
    bool ok = json_put(field, "title", json_text("Allow"));

    ok &= json_put(field, "default", json_object_new_boolean(false));
    ok &= json_put(schema, "properties", payload_pair(PROPERTY, field));
    ok &= json_put(schema, "required", payload_single(json_text(PROPERTY)));
    ok &= json_put(params, "requestedSchema", schema);
    ok &= json_put(request, "params", params);
    return payload_if(ok, request);
}

static struct elicit_question *find_question(const struct rpc_server *server, const char *id)
{
    struct elicit_question *question = LIST_FIRST(&server->questions);

    while (question && (!id || strcmp(question->id, id) != 0))
        question = LIST_NEXT(question, link);
    return question;
}

/* Anything but the user's yes is a no. */
static void settle(struct elicit_question *question, struct json_object *result)
{
    const char *action = payload_string(result, "action");
    struct json_object *content = payload_member(result, "content", json_type_object);

    if (!question)
        return;
    LIST_REMOVE(question, link);
    question->answered(question, action && strcmp(action, "accept") == 0 &&
                                     json_object_get_boolean(
                                         payload_member(content, PROPERTY, json_type_boolean)));
}

static void make_room(struct rpc_server *server)
{
    struct rpc_call *call, *oldest = NULL;
    char id[RPC_TOKEN_BYTES];
    size_t count = 0;

    LIST_FOREACH (call, &server->calls, link) {
        if (*call->parked) {
            oldest = call;
            count++;
        }
    }
    if (count <= MAX_PARKED)
        return;
    memcpy(id, oldest->parked, sizeof(id));
    rpc_cancel(oldest);
    settle(find_question(server, id), NULL);
}

void elicit_ask(struct rpc_server *server, struct rpc_call *call, struct elicit_question *question,
                const char *text)
{
    struct json_object *request = new_request(text);

    snprintf(question->id, sizeof(question->id), "%08x%08x%08x%08x", arc4random(), arc4random(),
             arc4random(), arc4random());
    question->parks = call && call->stateless;
    if (!question->parks) {
        bool ok = json_put(request, "jsonrpc", json_text("2.0")) &&
                  json_put(request, "id", json_text(question->id));

        rpc_send(server, payload_if(ok, request));
    } else {
        struct json_object *result = payload_pair("resultType", json_text("input_required"));
        bool ok = json_put(result, "inputRequests", payload_pair(KEY, request));

        ok &= json_put(result, "requestState", json_text(question->id));
        rpc_park(call, payload_if(ok, result), question->id);
    }
    LIST_INSERT_HEAD(&server->questions, question, link);
    make_room(server);
}

void elicit_withdraw(struct rpc_server *server, struct elicit_question *question)
{
    LIST_REMOVE(question, link);
    if (!question->parks)
        rpc_notify(server, "notifications/cancelled",
                   payload_pair("requestId", json_text(question->id)));
}

void elicit_take_response(struct rpc_server *server, struct json_object *response)
{
    struct elicit_question *question = find_question(server, payload_string(response, "id"));

    if (question && !question->parks)
        settle(question, json_object_object_get(response, "result"));
}

/* The state is a random name that serves once, for the same tool and arguments. */
bool elicit_resume(struct rpc_call *retry, struct json_object *params)
{
    struct rpc_server *server = retry->server;
    const char *id = payload_string(params, "requestState");
    struct rpc_call *call = LIST_FIRST(&server->calls);

    while (call && (!id || !*id || strcmp(call->parked, id) != 0))
        call = LIST_NEXT(call, link);
    if (!call || call->tool != retry->tool || !json_object_equal(call->arguments, retry->arguments))
        return false;
    rpc_unpark(call, retry);
    settle(find_question(server, id),
           payload_member(payload_member(params, "inputResponses", json_type_object), KEY,
                          json_type_object));
    return true;
}
