/* request_access and `approve` rules, in each way that a client can be asked. */
#include <string.h>

#include "client.h"

#define YES "{`action`:`accept`,`content`:{`allow`:true}}"
#define META                                                                                       \
    "`_meta`:{`io.modelcontextprotocol/protocolVersion`:`2026-07-28`,"                             \
    "`io.modelcontextprotocol/clientCapabilities`:{`elicitation`:{`form`:{}}}}"

static const char *data, *cat;

static void start(const char *revision, const char *capabilities)
{
    write_file("../p.json",
               json_spelled("{`extends`:`workspace`,`command_policies`:{`commands`:{`basename`:{"
                            "`from`:{`session`:{`sandbox`:{},"
                            "`invocation_policy`:{`default`:`approve`}}}}}}}"));
    data = format("%s/data", scratch_root());
    cat = format("cat %s", data);
    write_file(data, "kept\n");
    use_own_runtime_directory();
    CLIENT_START("--profile", "../p.json");
    if (revision)
        client_ask(format("{`jsonrpc`:`2.0`,`id`:0,`method`:`initialize`,`params`:{"
                          "`protocolVersion`:`%s`,`capabilities`:%s}}",
                          revision, capabilities));
}

static bool can_read(void)
{
    return number_at(client_run(cat), "/exit_code") == 0;
}

/* Answers the question that comes next, and returns the result of the call. */
static struct json_object *answer(const char *part, const char *result)
{
    struct json_object *question = client_receive();

    assert_string_equal(text_at(question, "/method"), "elicitation/create");
    assert_contains(text_at(question, "/params/message"), part);
    return at(client_ask(format("{`jsonrpc`:`2.0`,`id`:`%s`,`result`:%s}", text_at(question, "/id"),
                                result)),
              "/result/structuredContent");
}

static void only_a_yes_grants(void **state)
{
    static const char *const others[] = {"{`action`:`decline`,`content`:{`allow`:true}}",
                                         "{`action`:`accept`,`content`:{}}",
                                         "{`action`:`accept`,`content`:{`allow`:`no`}}"};

    (void)state;
    start("2025-06-18", "{`elicitation`:{}}");
    const char *shown = format("--read %s  (jobs read there)\nThe command that was denied: %s\n"
                               "The agent says: a\\nb",
                               data, cat);
    for (size_t i = 0; i <= COUNT_OF(others); i++) {
        assert_false(can_read());
        client_send_call(50, "request_access", format("`read`:`%s`,`reason`:`a\\nb`", data));
        assert_int_equal(
            number_at(answer(shown, i < COUNT_OF(others) ? others[i] : YES), "/granted"),
            i == COUNT_OF(others));
    }
    assert_true(can_read());
    assert_contains(text_at(client_call("request_access", "`read`:`~/.ssh`"), "/content/0/text"),
                    "is protected");
    client_send_call(51, "run_command", "`command`:`basename /a/b`");
    assert_string_equal(text_at(answer("basename /a/b", YES), "/stdout"), "b\n");
}

static void a_cancelled_request_is_withdrawn(void **state)
{
    (void)state;
    start("2025-11-25", "{`elicitation`:{`form`:{},`url`:{}}}");
    client_send_call(50, "request_access", format("`read`:`%s`", data));
    const char *id = text_at(client_receive(), "/id");
    struct json_object *notice = client_ask(
        "{`jsonrpc`:`2.0`,`method`:`notifications/cancelled`,`params`:{`requestId`:50}}");
    assert_string_equal(text_at(notice, "/params/requestId"), id);
    client_say(format("{`jsonrpc`:`2.0`,`id`:`%s`,`result`:" YES "}", id));
    assert_false(can_read());
}

static void a_client_that_cannot_ask_gets_the_command(void **state)
{
    (void)state;
    start("2025-11-25", "{`elicitation`:{`url`:{}}}");
    struct json_object *result = client_use("request_access", format("`read`:`%s`", data));
    const char *rest = text_at(result, "/command") + strlen("agent-sandbox");
    assert_false(number_at(result, "/granted") || can_read());
    assert_run(run_host(format("\"$AS\" %s", rest)), 0, "");
    assert_true(can_read());
    assert_run(SANDBOX("revoke", "--read", data), 0, "");
    assert_false(can_read());
    assert_contains(text_at(client_run("basename a"), "/stderr"), "nobody to ask");
}

static struct json_object *call(const char *tool, const char *arguments, struct json_object *asked)
{
    static int id = 100;

    return client_ask(
        format("{`jsonrpc`:`2.0`,`id`:%d,`method`:`tools/call`,`params`:{" META
               ",`name`:`%s`,`arguments`:%s%s}}",
               id++, tool, arguments,
               asked ? format(",`requestState`:`%s`,`inputResponses`:{`consent`:" YES "}",
                              text_at(asked, "/result/requestState"))
                     : ""));
}

static void a_stateless_call_is_made_again_with_the_answer(void **state)
{
    (void)state;
    start(NULL, NULL);
    const char *arguments = format("{`read`:`%s`}", data);
    struct json_object *asked = call("request_access", arguments, NULL);
    assert_string_equal(text_at(asked, "/result/resultType"), "input_required");
    assert_contains(text_at(asked, "/result/inputRequests/consent/params/message"), data);
    assert_true(has_member(call("request_access", "{`allow`:`/var`}", asked), "/error"));
    assert_false(can_read());
    assert_true(
        number_at(call("request_access", arguments, asked), "/result/structuredContent/granted"));
    assert_true(can_read());
    assert_true(has_member(call("request_access", arguments, asked), "/error"));

    arguments = "{`command`:`echo once >>log; basename a >a & basename b; wait; cat a log`}";
    asked = call("run_command", arguments, call("run_command", arguments, NULL));
    assert_string_equal(
        text_at(call("run_command", arguments, asked), "/result/structuredContent/stdout"),
        "b\na\nonce\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(only_a_yes_grants),
        CLIENT_TEST(a_cancelled_request_is_withdrawn),
        CLIENT_TEST(a_client_that_cannot_ask_gets_the_command),
        CLIENT_TEST(a_stateless_call_is_made_again_with_the_answer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
