/* Feeds lines to the MCP server's message layer, with tools that run nothing. Whatever it sends
 * must be one line of well-formed JSON. */
#include <stdlib.h>

#include "base/json_parse.h"
#include "fuzz.h"
#include "mcp/rpc.h"

static void check_line(struct rpc_server *server, const char *line, size_t length)
{
    struct json_object *message;

    (void)server;
    if (!line || memchr(line, '\n', length))
        abort();
    const char *problem = json_parse(line, length, JSON_TEXT, &message);
    if (problem && !strstr(problem, "values"))
        abort();
    json_object_put(message);
}

static void forget(void *owner)
{
    (void)owner;
}

/* run_command stays under way, so that cancellation and repeated ids have something to find. */
static void invoke(struct rpc_call *call)
{
    if (call->progress_token)
        rpc_progress(call, json_text("running"));
    if (call->tool == CATALOG_RUN_COMMAND)
        call->cancelled = forget;
    else
        rpc_answer(call, json_object_new_object(), json_text("done"));
}

void fuzz_mcp(struct fuzz *in)
{
    struct rpc_server server = {.summary = "", .send = check_line, .invoke = invoke};
    const char *line = in->data;

    while (in->size) {
        const char *end = memchr(line, '\n', in->size);
        size_t length = end ? (size_t)(end - line) + 1 : in->size;

        rpc_receive(&server, line, length);
        line += length;
        in->size -= length;
    }
    rpc_abandon(&server);
}
