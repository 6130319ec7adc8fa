#include "rpc.h"

#include <execd.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/json_parse.h"
#include "cli/payload.h"
#include "elicit.h"

#define META_PREFIX "io.modelcontextprotocol/"

enum {
    PARSE_ERROR = -32700,
    INVALID_REQUEST = -32600,
    METHOD_NOT_FOUND = -32601,
    INVALID_PARAMS = -32602,
    INTERNAL_ERROR = -32603,
    UNSUPPORTED_REVISION = -32022,
};

/* Newest first. As dates, they also compare as text. */
static const char *const revisions[] = {
    "2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", NULL,
};
static const char last_with_handshake[] = "2025-11-25";
static const char last_with_null_id[] = "2025-06-18";
static const char last_with_batches[] = "2025-03-26";

enum {
    CACHE_MS = 0, /* another run of the server may have another profile */
    MAX_BATCH = 256,
};

struct rpc_batch {
    struct json_object *responses;
    size_t holders;
};

static const char *find_revision(const char *name)
{
    const char *const *revision = revisions;

    while (*revision && (!name || strcmp(*revision, name) != 0))
        revision++;
    return *revision;
}

/* NULL stands for the newest. */
static bool is_after(const char *revision, const char *other)
{
    return !revision || strcmp(revision, other) > 0;
}

/* ---- Sending ---- */

void rpc_send(struct rpc_server *server, struct json_object *message)
{
    size_t length = 0;
    const char *line = message ? json_line(message, &length) : NULL;

    server->send(server, line, length);
    json_object_put(message);
}

static void release_batch(struct rpc_server *server, struct rpc_batch *batch)
{
    if (!batch || --batch->holders)
        return;
    if (json_object_array_length(batch->responses))
        rpc_send(server, batch->responses);
    else
        json_object_put(batch->responses);
    free(batch);
}

static void free_call(struct rpc_call *call)
{
    LIST_REMOVE(call, link);
    release_batch(call->server, call->batch);
    json_object_put(call->request);
    json_object_put(call->owed);
    free(call);
}

static struct json_object *new_message(void)
{
    return payload_pair("jsonrpc", json_text("2.0"));
}

static void send_response(struct rpc_call *call, const char *key, struct json_object *value)
{
    struct json_object *response = new_message();
    bool ok = response;

    if (ok && (call->id || !is_after(call->server->revision, last_with_null_id)))
        ok = json_object_object_add(response, "id", json_object_get(call->id)) == 0;
    ok &= json_put(response, key, value);
    response = payload_if(ok, response);
    if (!call->batch)
        rpc_send(call->server, response);
    else if (!json_push(call->batch->responses, response))
        rpc_send(call->server, NULL);
}

static void respond(struct rpc_call *call, const char *key, struct json_object *value)
{
    if (*call->parked) {
        call->owed_key = key;
        call->owed = value;
        call->cancelled = NULL;
        return;
    }
    send_response(call, key, value);
    free_call(call);
}

void rpc_park(struct rpc_call *call, struct json_object *result, const char *token)
{
    send_response(call, "result", result);
    release_batch(call->server, call->batch);
    call->batch = NULL;
    call->id = call->progress_token = NULL;
    memcpy(call->parked, token, sizeof(call->parked));
}

void rpc_unpark(struct rpc_call *call, struct rpc_call *retry)
{
    struct json_object *first = call->request, *owed = call->owed;

    call->request = retry->request;
    call->arguments = retry->arguments;
    call->id = retry->id;
    call->progress_token = retry->progress_token;
    call->batch = retry->batch;
    call->owed = NULL;
    *call->parked = '\0';
    retry->request = first;
    retry->batch = NULL;
    free_call(retry);
    if (call->owed_key)
        respond(call, call->owed_key, owed);
}

static struct json_object *new_error(int code, struct json_object *message)
{
    struct json_object *error = payload_pair("code", json_object_new_int(code));

    return payload_if(json_put(error, "message", message), error);
}

static void PRINTF_LIKE(3, 4) reject(struct rpc_call *call, int code, const char *format, ...)
{
    struct buffer message = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&message, format, args);
    va_end(args);
    respond(call, "error", new_error(code, payload_take_text(&message)));
}

static struct json_object *server_info(void)
{
    struct json_object *info = payload_pair("name", json_text("agent-sandbox"));

    return payload_if(json_put(info, "version", json_text(execd_version())), info);
}

static void succeed(struct rpc_call *call, bool whole, struct json_object *result)
{
    if (call->stateless) {
        struct json_object *meta = payload_section(result, "_meta", json_object_new_object());

        whole &= json_put(result, "resultType", json_text("complete"));
        whole &= json_put(meta, META_PREFIX "serverInfo", server_info());
    }
    result = payload_if(whole, result);
    if (result)
        respond(call, "result", result);
    else
        reject(call, INTERNAL_ERROR, "out of memory");
}

static void succeed_cacheable(struct rpc_call *call, bool whole, struct json_object *result)
{
    if (call->stateless) {
        whole &= json_put(result, "ttlMs", json_object_new_int(CACHE_MS));
        whole &= json_put(result, "cacheScope", json_text("private"));
    }
    succeed(call, whole, result);
}

static struct json_object *tool_result(struct json_object *text, bool is_error)
{
    struct json_object *block = payload_pair("type", json_text("text"));
    struct json_object *result =
        payload_pair("content", payload_single(payload_if(json_put(block, "text", text), block)));

    return payload_if(json_put(result, "isError", json_object_new_boolean(is_error)), result);
}

void rpc_answer(struct rpc_call *call, struct json_object *structured, struct json_object *text)
{
    struct json_object *result = tool_result(text, false);

    succeed(call, json_put(result, "structuredContent", structured), result);
}

void rpc_fail(struct rpc_call *call, const char *format, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);
    succeed(call, true, tool_result(payload_take_text(&text), true));
}

void rpc_notify(struct rpc_server *server, const char *method, struct json_object *params)
{
    struct json_object *notification = new_message();
    bool ok = json_put(notification, "method", json_text(method));

    ok &= json_put(notification, "params", params);
    rpc_send(server, payload_if(ok, notification));
}

void rpc_progress(struct rpc_call *call, struct json_object *message)
{
    struct json_object *params =
        payload_pair("progressToken", json_object_get(call->progress_token));
    bool ok = json_put(params, "progress", json_object_new_int64(++call->progress));

    ok &= json_put(params, "message", message);
    rpc_notify(call->server, "notifications/progress", payload_if(ok, params));
}

/* ---- Methods ---- */

static struct json_object *capabilities(void)
{
    return payload_pair("capabilities", payload_pair("tools", json_object_new_object()));
}

static void initialize(struct rpc_call *call, struct json_object *params)
{
    const char *asked = payload_string(params, "protocolVersion");
    const char *revision = find_revision(asked);

    if (!asked) {
        reject(call, INVALID_PARAMS, "initialize needs a protocolVersion");
        return;
    }
    if (is_after(revision, last_with_handshake))
        revision = last_with_handshake;
    call->server->revision = revision;
    call->server->can_ask = is_after(revision, last_with_batches) &&
                            elicit_is_offered(json_object_object_get(params, "capabilities"));
    call->stateless = false;
    struct json_object *result = capabilities();
    succeed(call,
            json_put(result, "protocolVersion", json_text(revision)) &&
                json_put(result, "serverInfo", server_info()),
            result);
}

static void discover(struct rpc_call *call, struct json_object *params)
{
    struct json_object *result = capabilities();

    (void)params;
    succeed_cacheable(call, json_put(result, "supportedVersions", json_texts(revisions)), result);
}

static struct json_object *about_subscription(const struct rpc_call *call)
{
    return payload_pair("_meta",
                        payload_pair(META_PREFIX "subscriptionId", json_object_get(call->id)));
}

/* Nothing here changes, so no notification is agreed to, and the subscription ends at once. */
static void subscribe(struct rpc_call *call, struct json_object *params)
{
    struct rpc_server *server = call->server;
    struct json_object *agreed = about_subscription(call);
    struct json_object *ended = payload_pair("requestId", json_object_get(call->id));

    (void)params;
    rpc_notify(server, "notifications/subscriptions/acknowledged",
               payload_if(json_put(agreed, "notifications", json_object_new_object()), agreed));
    succeed(call, true, about_subscription(call));
    rpc_notify(server, "notifications/cancelled", ended);
}

static void ping(struct rpc_call *call, struct json_object *params)
{
    (void)params;
    if (call->stateless)
        reject(call, METHOD_NOT_FOUND, "there is no ping after revision %s", last_with_handshake);
    else
        succeed(call, true, json_object_new_object());
}

static void list_tools(struct rpc_call *call, struct json_object *params)
{
    if (json_object_object_get(params, "cursor"))
        reject(call, INVALID_PARAMS, "no such cursor: the list has one page");
    else
        succeed_cacheable(call, true, payload_pair("tools", catalog_list(call->server->summary)));
}

static void call_tool(struct rpc_call *call, struct json_object *params)
{
    const char *name = payload_string(params, "name");
    struct buffer complaint = {0};

    call->arguments = json_object_object_get(params, "arguments");
    if (!name || !catalog_find(name, &call->tool))
        reject(call, INVALID_PARAMS, "unknown tool: %.128s", name ? name : "(no name)");
    else if (call->arguments && !json_object_is_type(call->arguments, json_type_object))
        reject(call, INVALID_PARAMS, "arguments must be an object");
    else if (!catalog_check(call->tool, call->arguments, &complaint))
        rpc_fail(call, "%s", buffer_string(&complaint));
    else if (!call->stateless || !json_object_object_get(params, "requestState"))
        call->server->invoke(call);
    else if (!elicit_resume(call, params))
        reject(call, INVALID_PARAMS, "that requestState is not of this call, or has been used");
    buffer_free(&complaint);
}

static const struct {
    const char *name;
    void (*serve)(struct rpc_call *call, struct json_object *params);
    bool only_stateless;
} methods[] = {
    {"tools/call", call_tool, false},    {"tools/list", list_tools, false},
    {"initialize", initialize, false},   {"ping", ping, false},
    {"server/discover", discover, true}, {"subscriptions/listen", subscribe, true},
};

/* ---- Receiving ---- */

/* The member, if it can serve as an id or a token. */
static struct json_object *identifier(struct json_object *object, const char *key)
{
    struct json_object *value = json_object_object_get(object, key);
    json_type type = json_object_get_type(value);

    return type == json_type_string || type == json_type_int || type == json_type_double ? value
                                                                                         : NULL;
}

static struct rpc_call *find_call(struct rpc_server *server, struct json_object *id)
{
    struct rpc_call *call;

    LIST_FOREACH (call, &server->calls, link) {
        if (call->cancelled && call->id && json_object_equal(call->id, id))
            break;
    }
    return call;
}

void rpc_cancel(struct rpc_call *call)
{
    if (call && call->cancelled)
        call->cancelled(call->owner);
    if (call)
        free_call(call);
}

void rpc_abandon(struct rpc_server *server)
{
    for (struct rpc_call *call = LIST_FIRST(&server->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        rpc_cancel(call);
    }
}

static void reject_revision(struct rpc_call *call, const char *asked)
{
    struct json_object *error =
        new_error(UNSUPPORTED_REVISION, json_text("Unsupported protocol version"));
    struct json_object *data = payload_pair("supported", json_texts(revisions));

    data = payload_if(json_put(data, "requested", json_text(asked)), data);
    respond(call, "error", payload_if(json_put(error, "data", data), error));
}

/* Returns false after answering. */
static bool read_meta(struct rpc_call *call, struct json_object *meta)
{
    const char *asked = payload_string(meta, META_PREFIX "protocolVersion");
    const char *revision = find_revision(asked);
    struct json_object *declared =
        payload_member(meta, META_PREFIX "clientCapabilities", json_type_object);

    call->progress_token = identifier(meta, "progressToken");
    call->stateless = revision && is_after(revision, last_with_handshake);
    call->can_ask = elicit_is_offered(declared);
    if (asked && !revision) {
        reject_revision(call, asked);
        return false;
    }
    if (call->stateless ? !declared : declared && !asked) {
        reject(call, INVALID_PARAMS, "_meta needs " META_PREFIX "%s",
               asked ? "clientCapabilities" : "protocolVersion");
        return false;
    }
    return true;
}

static void dispatch(struct rpc_call *call, const char *method, struct json_object *params)
{
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        if (strcmp(methods[i].name, method) != 0)
            continue;
        if (methods[i].only_stateless && !call->stateless)
            reject(call, INVALID_PARAMS, "_meta needs " META_PREFIX "protocolVersion %s",
                   revisions[0]);
        else
            methods[i].serve(call, params);
        return;
    }
    reject(call, METHOD_NOT_FOUND, "unknown method: %.128s", method);
}

static struct rpc_call *new_call(struct rpc_server *server, struct json_object *request,
                                 struct rpc_batch *batch)
{
    struct rpc_call *call = malloc(sizeof(*call));

    if (!call) {
        rpc_send(server, NULL);
        return NULL;
    }
    *call = (struct rpc_call){.server = server,
                              .request = json_object_get(request),
                              .id = identifier(request, "id"),
                              .batch = batch};
    LIST_INSERT_HEAD(&server->calls, call, link);
    if (batch)
        batch->holders++;
    return call;
}

static bool has(struct json_object *object, const char *key)
{
    return json_object_object_get_ex(object, key, NULL);
}

/* Why only the outline of a message could be read. */
struct refusal {
    int code;
    char text[128];
};

static void receive_one(struct rpc_server *server, struct json_object *message,
                        struct rpc_batch *batch, const struct refusal *refusal)
{
    const char *method = payload_string(message, "method");
    const char *version = payload_string(message, "jsonrpc");
    struct json_object *params = json_object_object_get(message, "params");

    if (method && !has(message, "id")) {
        if (strcmp(method, "notifications/cancelled") == 0)
            rpc_cancel(find_call(server, identifier(params, "requestId")));
        return;
    }
    if (!method && (has(message, "result") || has(message, "error"))) {
        elicit_take_response(server, message);
        return;
    }
    struct rpc_call *call = new_call(server, message, batch);
    if (!call)
        return;
    if (refusal)
        reject(call, refusal->code, "%s", refusal->text);
    else if (!method || !call->id || !version || strcmp(version, "2.0") != 0)
        reject(call, INVALID_REQUEST, "a request needs jsonrpc \"2.0\", a method and an id");
    else if (find_call(server, call->id))
        reject(call, INVALID_REQUEST, "a request with this id is still running");
    else if (params && !json_object_is_type(params, json_type_object))
        reject(call, INVALID_PARAMS, "params must be an object");
    else if (read_meta(call, json_object_object_get(params, "_meta")))
        dispatch(call, method, params);
}

static void receive_batch(struct rpc_server *server, struct json_object *messages,
                          const struct refusal *refusal)
{
    struct rpc_batch *batch = malloc(sizeof(*batch));

    if (!batch || !(batch->responses = json_object_new_array())) {
        free(batch);
        rpc_send(server, NULL);
        return;
    }
    batch->holders = 1;
    for (size_t i = 0; i < json_object_array_length(messages); i++)
        receive_one(server, json_object_array_get_idx(messages, i), batch, refusal);
    release_batch(server, batch);
}

/* Takes over `message`. */
static void receive(struct rpc_server *server, struct json_object *message,
                    const struct refusal *refusal)
{
    size_t count =
        json_object_is_type(message, json_type_array) ? json_object_array_length(message) : 0;
    struct rpc_call *call;

    if (count == 0 || is_after(server->revision, last_with_batches))
        receive_one(server, message, NULL, refusal);
    else if (count <= MAX_BATCH)
        receive_batch(server, message, refusal);
    else if ((call = new_call(server, NULL, NULL)))
        reject(call, INVALID_REQUEST, "a batch may have at most %d messages", MAX_BATCH);
    json_object_put(message);
}

/* An error with no id would leave the client waiting for its answer. */
static void refuse(struct rpc_server *server, struct outline *outline,
                   const struct refusal *refusal)
{
    const char *text = buffer_string(&outline->text);
    struct json_object *message = NULL;

    if (!outline->text.failed)
        json_parse(text, outline->text.length, JSON_TEXT, &message);
    receive(server, message, refusal);
    buffer_free(&outline->text);
    *outline = (struct outline){0};
}

void rpc_receive(struct rpc_server *server, const char *line, size_t length)
{
    struct json_object *message;
    const char *problem = json_parse(line, length, JSON_TEXT, &message);

    if (!problem) {
        receive(server, message, NULL);
        return;
    }
    struct refusal refusal = {.code = PARSE_ERROR};
    struct outline outline = {0};
    snprintf(refusal.text, sizeof(refusal.text), "cannot read the message: %s", problem);
    outline_add(&outline, line, length);
    refuse(server, &outline, &refusal);
}

void rpc_refuse_long_message(struct rpc_server *server, struct outline *outline)
{
    struct refusal refusal = {.code = INVALID_REQUEST};

    snprintf(refusal.text, sizeof(refusal.text), "a message may have at most %zu MiB",
             RPC_MAX_MESSAGE_BYTES >> 20);
    refuse(server, outline, &refusal);
}
