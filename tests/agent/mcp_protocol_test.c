#include <string.h>

#include "client.h"

#define REQUEST(id, method, params)                                                                \
    "{`jsonrpc`:`2.0`,`id`:" id ",`method`:`" method "`,`params`:{" params "}}"
#define META(revision)                                                                             \
    "`_meta`:{`io.modelcontextprotocol/protocolVersion`:`" revision                                \
    "`,`io.modelcontextprotocol/clientCapabilities`:{}}"
#define PING REQUEST("`p`", "ping", "")

static const char *negotiate(const char *revision)
{
    return text_at(
        client_ask(format(REQUEST("1", "initialize", "`protocolVersion`:`%s`"), revision)),
        "/result/protocolVersion");
}

static void the_handshake_settles_on_a_revision(void **state)
{
    static const char *const known[] = {"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"};

    (void)state;
    CLIENT_START("--allow-domain", "packages.example.com");
    for (size_t i = 0; i < COUNT_OF(known); i++)
        assert_string_equal(negotiate(known[i]), known[i]);
    assert_string_equal(negotiate("2026-07-28"), "2025-11-25");
    assert_string_equal(negotiate("1999-01-01"), "2025-11-25");
    client_say("{`jsonrpc`:`2.0`,`method`:`notifications/initialized`}");
    struct json_object *list = at(client_ask(REQUEST("2", "tools/list", "")), "/result");
    assert_false(has_member(list, "/resultType"));
    assert_string_equal(text_at(list, "/tools/0/name"), "run_command");
    assert_contains(text_at(list, "/tools/0/description"), "packages.example.com");
    assert_contains(text_at(list, "/tools/0/description"), scratch_root());
    assert_string_equal(text_at(list, "/tools/0/inputSchema/required/0"), "command");
    assert_string_equal(text_at(list, "/tools/0/outputSchema/properties/exit_code/type"),
                        "integer");
    assert_int_equal(client_finish(), 0);
}

static void stateless_requests_need_no_handshake(void **state)
{
    (void)state;
    CLIENT_START(NULL);
    struct json_object *reply = client_ask(REQUEST("1", "server/discover", META("2026-07-28")));
    assert_string_equal(text_at(reply, "/result/supportedVersions/0"), "2026-07-28");
    assert_string_equal(text_at(reply, "/result/_meta/io.modelcontextprotocol~1serverInfo/name"),
                        "agent-sandbox");
    assert_true(has_member(reply, "/result/capabilities/tools"));
    reply = client_ask(REQUEST("2", "tools/list", META("2026-07-28")));
    assert_true(has_member(reply, "/result/ttlMs") && has_member(reply, "/result/cacheScope"));
    reply = client_ask(
        REQUEST("3", "tools/call",
                "`name`:`run_command`,`arguments`:{`command`:`echo a`}," META("2026-07-28")));
    assert_string_equal(text_at(reply, "/result/resultType"), "complete");
    assert_string_equal(text_at(reply, "/result/structuredContent/stdout"), "a\n");
    reply = client_ask(REQUEST("9", "subscriptions/listen",
                               "`notifications`:{`toolsListChanged`:true}," META("2026-07-28")));
    assert_string_equal(text_at(reply, "/method"), "notifications/subscriptions/acknowledged");
    assert_int_equal(json_object_object_length(at(reply, "/params/notifications")), 0);
    assert_int_equal(
        number_at(client_receive(), "/result/_meta/io.modelcontextprotocol~1subscriptionId"), 9);
    assert_int_equal(number_at(client_receive(), "/params/requestId"), 9);
    assert_int_equal(number_at(client_ask(REQUEST("9", "server/discover", "")), "/error/code"),
                     -32602);
    reply = client_ask(REQUEST("4", "tools/list", META("2099-01-01")));
    assert_int_equal(number_at(reply, "/error/code"), -32022);
    assert_string_equal(text_at(reply, "/error/data/requested"), "2099-01-01");
    assert_string_equal(text_at(reply, "/error/data/supported/0"), "2026-07-28");
    assert_false(has_member(client_ask("{"), "/id"));
}

static void bad_messages_get_an_error_and_the_next_is_served(void **state)
{
    static const struct {
        const char *line;
        int code;
    } cases[] = {
        {"{`jsonrpc`:", -32700},
        {PING " x", -32700},
        {REQUEST("`\xff`", "ping", ""), -32700},
        {REQUEST("NaN", "ping", ""), -32700},
        {REQUEST("1", "ping", "`a\\u0000`:1"), -32700},
        {"7", -32600},
        {"[]", -32600},
        {REQUEST("null", "ping", ""), -32600},
        {"{`id`:1,`method`:`ping`}", -32600},
        {REQUEST("1", "resources/list", ""), -32601},
        {REQUEST("1", "ping", META("2026-07-28")), -32601},
        {REQUEST("1", "tools/call", "`name`:`nothing`"), -32602},
        {REQUEST("1", "tools/call", "`name`:`list_jobs`,`arguments`:[]"), -32602},
        {REQUEST("1", "tools/list",
                 "`_meta`:{`io.modelcontextprotocol/protocolVersion`:`2026-07-28`}"),
         -32602},
    };

    (void)state;
    CLIENT_START(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(number_at(client_ask(cases[i].line), "/error/code"), cases[i].code);
    assert_contains(text_at(client_ask(format("`%0*d`", 20 << 20, 0)), "/error/message"), "8 MiB");
    assert_string_equal(text_at(client_ask("\xef\xbb\xbf\r\n\n" PING "\r"), "/id"), "p");
}

static void a_request_past_a_limit_gets_an_error_with_its_id(void **state)
{
    const char *huge = format("`a`:`}\\`,\\`id\\`:9%0*d\\\\`,`id`:8", 17 << 20, 0);
    const char *deep =
        format("`a`:%s", RUN("bash", "-c", "printf %.s[ {1..99}; printf %.s] {1..99}").out);

    (void)state;
    CLIENT_START(NULL);
    struct json_object *reply = client_ask(format(REQUEST("1", "ping", "%s"), huge));
    assert_int_equal(number_at(reply, "/id"), 1);
    assert_contains(text_at(reply, "/error/message"), "8 MiB");
    client_say(format("{`jsonrpc`:`2.0`,`method`:`notifications/x`,`params`:{%s}}", huge));
    reply =
        client_ask(format("{`method`:`ping`, `params`:{%s}, `x`:`%09999d`, `id`:`\\`z`}", huge, 0));
    assert_string_equal(text_at(reply, "/id"), "\"z");
    reply = client_ask(format(REQUEST("3", "ping", "%s"), deep));
    assert_int_equal(number_at(reply, "/id"), 3);
    assert_int_equal(number_at(reply, "/error/code"), -32700);
    negotiate("2025-03-26");
    reply = client_ask(format("[" PING "," REQUEST("4", "ping", "%s") "]", huge));
    assert_int_equal(number_at(reply, "/1/id"), 4);
    assert_contains(text_at(reply, "/0/error/message"), "8 MiB");
}

static void bad_arguments_are_for_the_model_to_read(void **state)
{
    static const char *const cases[][3] = {
        {"run_command", "", "`command` is required"},
        {"run_command", "`command`:`a\\u0000b`", "no NUL"},
        {"run_command", "`command`:`:`,`timeout`:1", "it takes command, timeout_seconds"},
        {"run_command", "`command`:`:`,`timeout_seconds`:-1", "must be a number"},
        {"run_command", "`command`:`:`,`tty`:`no`", "true or false"},
        {"read_job", "`job_id`:`1`,`offset`:0.5", "whole number"},
        {"stop_job", "`job_id`:`77`", "there is no job 77"},
    };

    (void)state;
    CLIENT_START(NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct json_object *result = client_call(cases[i][0], cases[i][1]);

        assert_true(number_at(result, "/isError"));
        assert_contains(text_at(result, "/content/0/text"), cases[i][2]);
    }
    assert_int_equal(number_at(client_use("run_command", "`command`:`:`,`cwd`:null"), "/exit_code"),
                     0);
}

static void batches_belong_to_the_early_revisions(void **state)
{
    static const char batch[] = "[" REQUEST(
        "1", "tools/call",
        "`name`:`run_command`,`arguments`:{`command`:`echo a`}") ",{`jsonrpc`:`2.0`,`method`:`"
                                                                 "notifications/initialized`}," PING
                                                                 "]";

    (void)state;
    CLIENT_START(NULL);
    negotiate("2025-03-26");
    client_ask(REQUEST("1", "server/discover", META("2026-07-28"))); /* it leaves no trace */
    struct json_object *replies = client_ask(batch);
    assert_int_equal(json_object_array_length(replies), 2);
    assert_string_equal(text_at(replies, "/1/result/structuredContent/stdout"), "a\n");
    negotiate("2025-06-18");
    assert_int_equal(number_at(client_ask(batch), "/error/code"), -32600);
}

static void calls_overlap_report_progress_and_can_be_cancelled(void **state)
{
    const char *sleeper = unique_sleep();

    (void)state;
    CLIENT_START(NULL);
    client_say(format(REQUEST("5", "tools/call",
                              "`name`:`run_command`,`_meta`:{`progressToken`:`t`},"
                              "`arguments`:{`command`:`echo one; echo two; %s`}"),
                      sleeper));
    await_process(sleeper, true);
    struct json_object *first = client_receive();
    for (int left = 100; left && strcmp(text_at(first, "/params/message"), "two") != 0; left--)
        first = client_receive();
    struct json_object *second = client_receive();
    assert_string_equal(text_at(second, "/params/progressToken"), "t");
    assert_string_equal(text_at(second, "/params/message"), "two");
    assert_true(number_at(second, "/params/progress") > number_at(first, "/params/progress"));
    client_send_call(6, "run_command", "`command`:`echo quick`");
    while (!has_member(first = client_receive(), "/id"))
        continue;
    assert_int_equal(number_at(first, "/id"), 6);
    client_say("{`jsonrpc`:`2.0`,`method`:`notifications/cancelled`,`params`:{`requestId`:5}}");
    await_process(sleeper, false);
    for (first = client_ask(PING); !has_member(first, "/id");)
        first = client_receive();
    assert_string_equal(text_at(first, "/id"), "p");
}

static void a_client_may_write_before_it_reads(void **state)
{
    (void)state;
    CLIENT_START(NULL);
    for (int i = 0; i < 5000; i++)
        client_say(PING);
    for (int i = 0; i < 5000; i++)
        assert_true(has_member(client_receive(), "/result"));
    write_file("requests", json_spelled(PING));
    assert_run(run_host("\"$AS\" mcp <requests"), 0,
               "{\"jsonrpc\":\"2.0\",\"id\":\"p\",\"result\":{}}\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(the_handshake_settles_on_a_revision),
        CLIENT_TEST(stateless_requests_need_no_handshake),
        CLIENT_TEST(bad_messages_get_an_error_and_the_next_is_served),
        CLIENT_TEST(a_request_past_a_limit_gets_an_error_with_its_id),
        CLIENT_TEST(bad_arguments_are_for_the_model_to_read),
        CLIENT_TEST(batches_belong_to_the_early_revisions),
        CLIENT_TEST(calls_overlap_report_progress_and_can_be_cancelled),
        CLIENT_TEST(a_client_may_write_before_it_reads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
