#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "client.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define PATIENT "100s"

static bool through_daemon;

static pid_t start(const char *patience)
{
    if (through_daemon)
        DAEMON_START(NULL);
    return CLIENT_START("--detach-after", patience);
}

static const char *stdout_of(const char *command)
{
    return text_at(client_run(command), "/stdout");
}

static struct json_object *use_job(const char *tool, struct json_object *job, const char *arguments)
{
    return client_use(tool, format("`job_id`:`%s`%s%s", text_at(job, "/job_id"),
                                   *arguments ? "," : "", arguments));
}

/* Reads on from `offset` until the output holds `wanted`. */
static void await_output(struct json_object *job, int64_t offset, const char *wanted)
{
    for (const char *seen = ""; !strstr(seen, wanted);) {
        struct json_object *read =
            use_job("read_job", job, format("`offset`:%jd,`wait_seconds`:100", (intmax_t)offset));

        if (number_at(read, "/next_offset") == offset)
            fail_msg("no \"%s\" in \"%s\": %s", wanted, seen, json_object_get_string(read));
        offset = number_at(read, "/next_offset");
        seen = format("%s%s", seen, text_at(read, "/output"));
    }
}

static void a_result_is_both_structure_and_text(void **state)
{
    (void)state;
    use_leaping_clock();
    start(PATIENT);
    struct json_object *result =
        client_call("run_command", "`command`:`printf a; echo b >&2; exit 3`");
    assert_false(number_at(result, "/isError"));
    assert_string_equal(text_at(result, "/content/0/text"), "a\n[stderr]\nb\n[exit code 3]\n");
    assert_true(json_object_equal(
        at(result, "/structuredContent"),
        json_parsed(json_spelled("{`stdout`:`a`,`stderr`:`b\\n`,`notes`:[],"
                                 "`denials`:[],`exit_code`:3,`outcome`:`exited`}"))));
    client_send_call(
        0, "run_command",
        format("`command`:`printf step1; >ready; sleep 600`,`timeout_seconds`:%d", LEAP_S));
    leap_keepers();
    result = at(client_receive(), "/result/structuredContent");
    assert_string_equal(text_at(result, "/stdout"), "step1");
    assert_int_equal(number_at(result, "/exit_code"), 124);
    assert_string_equal(text_at(result, "/outcome"), "timed_out");
    assert_contains(text_at(result, "/notes/0"), "timed out after 60000ms");
    result = client_run("echo )");
    assert_string_equal(text_at(result, "/outcome"), "syntax_error");
    assert_contains(text_at(result, "/stderr"), "column 6");
}

static void commands_get_their_own_input_and_directory(void **state)
{
    (void)state;
    start(PATIENT);
    assert_string_equal(stdout_of("mkdir sub; cd sub; wc -c"), "0\n");
    assert_string_equal(stdout_of("pwd"), format("%s/work\n", scratch_root()));
    struct json_object *result =
        client_use("run_command", "`command`:`pwd; wc -c`,`cwd`:`sub`,`stdin`:`a\\u0000b`");
    assert_string_equal(text_at(result, "/stdout"), format("%s/work/sub\n3\n", scratch_root()));
    result = client_use("run_command", "`command`:`echo $PWD`,`cwd`:`./sub/../sub/`");
    assert_string_equal(text_at(result, "/stdout"), format("%s/work/sub\n", scratch_root()));
    result = client_call("run_command", "`command`:`touch ran`,`cwd`:`missing`");
    assert_contains(text_at(result, "/content/0/text"), "missing");
    result = client_call("run_command", "`command`:`touch ran`,`cwd`:`missing`,`background`:true");
    assert_true(number_at(result, "/isError"));
    result = client_use("run_command", "`command`:`touch ran; if`,`background`:true");
    assert_string_equal(text_at(result, "/outcome"), "syntax_error");
    assert_null(read_file("ran"));
    result = client_use("run_command", "`command`:`test -t 1 && cat && echo end`,`tty`:true");
    assert_contains(text_at(result, "/stdout"), "end");
}

static void pagers_and_editors_do_not_block(void **state)
{
    (void)state;
    setenv("EDITOR", "vi", true);
    run_host(
        "git config --global user.name a; git config --global user.email a@example.com;"
        "git config --global core.pager 'sleep 600'; git config --global core.editor 'sleep 600;:';"
        "git init -q .; git commit -q --allow-empty -m first");
    start(PATIENT);
    struct json_object *result =
        client_use("run_command", "`command`:`git log; git commit --allow-empty`,`tty`:true");
    assert_contains(text_at(result, "/stdout"), "first");
    assert_int_equal(number_at(result, "/exit_code"), 1);
}

static void characters_stay_whole_and_bytes_stay_json(void **state)
{
    (void)state;
    start(PATIENT);
    assert_string_equal(stdout_of("printf '\\303'; sleep .1; printf '\\251'"), "é");
    assert_string_equal(
        text_at(client_use("run_command",
                           "`command`:`printf %s '\\ud876\\udc00\\uD836\\uDC00\\\\ud836\\udc00'`"),
                "/stdout"),
        "\U0002d800\U0001d800\\ud836" REPLACEMENT);
    assert_string_equal(stdout_of("printf 'a\\377\\033\\355\\240b\\303'"),
                        "a" REPLACEMENT "\033" REPLACEMENT REPLACEMENT "b" REPLACEMENT);
    assert_int_equal(json_object_get_string_len(at(client_run("printf 'a\\0b'"), "/stdout")), 3);
    assert_null(strstr(stdout_of("yes € | head -n 20000 | tr -d '\\n'"), REPLACEMENT));
    assert_int_equal(number_at(client_run("head -c 300000 /dev/urandom"), "/exit_code"), 0);

    struct json_object *job =
        client_use("run_command", "`command`:`yes € | head -n 20000 | tr -dc €`,`background`:true");
    struct json_object *read = use_job("read_job", job, "`until_exit`:true");
    assert_null(strstr(text_at(read, "/output"), REPLACEMENT));
    read = use_job("read_job", job, format("`offset`:%s", text_at(read, "/next_offset")));
    assert_null(strstr(text_at(read, "/output"), REPLACEMENT));
    assert_int_equal(number_at(read, "/next_offset"), 60000);
}

static void long_output_is_cut_and_saved(void **state)
{
    (void)state;
    start(PATIENT);
    assert_int_equal(strlen(stdout_of("printf '%024576d' 0")), 24576);
    struct json_object *result = client_run("seq 200000; echo FAILED; seq 9000 >&2");
    const char *out = text_at(result, "/stdout"), *path = text_at(result, "/stdout_path");
    assert_memory_equal(out, "1\n2\n", 4);
    assert_contains(out, "200000\nFAILED\n");
    assert_contains(out, format("1264326 bytes dropped; the whole is in %s", path));
    assert_int_equal(number_at(result, "/stdout_dropped_bytes"), 1288895 + 7 - 24576);
    assert_string_equal(
        stdout_of(format("{ seq 200000; echo FAILED; } | cmp - %s && stat -c %%a %s", path,
                         text_at(result, "/stderr_path"))),
        "600\n");

    path = text_at(client_run("rm -rf /tmp/agent-sandbox-output-*; seq 9000"), "/stdout_path");
    assert_string_equal(stdout_of(format("wc -l <%s", path)), "9000\n");
    const char *find = "find .. -name 'agent-sandbox-output-*' | wc -l";
    assert_run(run_host(find), 0, "1\n");
    assert_int_equal(client_finish(), 0);
    assert_run(run_host(find), 0, "0\n");
}

static void endless_output_leaves_the_server_small(void **state)
{
    (void)state;
    pid_t server = start(PATIENT);
    struct json_object *result = client_run("head -c 300M /dev/zero");
    assert_contains(text_at(result, "/stdout_path"), "/tmp/");
    assert_string_equal(stdout_of(format("wc -c <%s", text_at(result, "/stdout_path"))),
                        "67108864\n");
    struct json_object *job = client_run("mkfifo go; (read _ <go; seq 900000) &");
    client_run("echo >go");
    struct json_object *read = use_job("read_job", job, "`until_exit`:true");
    assert_int_equal(number_at(read, "/total_bytes"), 6188895);
    assert_memory_equal(text_at(read, "/output"), "1\n2\n", 4);
    assert_string_equal(
        stdout_of(format("seq 900000 | cmp - %s && echo whole", text_at(read, "/leftovers_path"))),
        "whole\n");
    await_output(job, 6188880, "900000\n");
    job = client_use("run_command", "`command`:`head -c 9M /dev/zero`,`background`:true");
    read = use_job("read_job", job, "`offset`:4194304,`until_exit`:true");
    assert_int_equal(number_at(read, "/dropped_bytes"), 1 << 20);
#ifndef __SANITIZE_ADDRESS__
    const char *peak = strstr(read_file(format("/proc/%d/status", server)), "VmHWM:");
    assert_in_range(strtol(peak + strlen("VmHWM:"), NULL, 10), 1, 32 * 1024);
#endif
    (void)server;
}

static void leftovers_run_on_as_a_job(void **state)
{
    (void)state;
    start(PATIENT);
    struct json_object *job =
        client_run("mkfifo q; sh -c 'while read l; do echo got $l; done <>q' & echo started");
    assert_string_equal(text_at(job, "/stdout"), "started\n");
    assert_int_equal(number_at(job, "/exit_code"), 0);
    assert_true(has_member(job, "/leftovers/0"));
    assert_contains(text_at(job, "/notes/0"), "stop_job");
    client_run("echo this >q");
    await_output(job, number_at(job, "/next_offset"), "got this\n");
    assert_true(number_at(client_use("list_jobs", ""), "/jobs/0/running"));
    assert_false(number_at(use_job("stop_job", job, ""), "/running"));
    assert_string_equal(text_at(use_job("read_job", job, ""), "/output"), "started\ngot this\n");
}

static void a_job_is_found_and_stopped_by_its_port(void **state)
{
    (void)state;
    start(PATIENT);
    struct json_object *job = client_run("python3 -um http.server 8765 -b 127.0.0.1 &");
    await_output(job, 0, "Serving");
    assert_int_equal(number_at(client_use("list_jobs", ""), "/jobs/0/ports/0"), 8765);
    struct json_object *notes = at(client_run("lsof -ti:8765 2>&- | xargs -r kill"), "/notes");
    assert_contains(text_at(notes, "/0"),
                    "`list_jobs` lists their ports, and `stop_job port 8765`");
    assert_false(has_member(notes, "/1"));
    assert_true(number_at(client_call("stop_job", "`port`:8766"), "/isError"));
    assert_true(number_at(client_call("stop_job", ""), "/isError"));
    struct json_object *stopped = client_use("stop_job", "`port`:8765");
    assert_string_equal(text_at(stopped, "/job_id"), text_at(job, "/job_id"));
    assert_false(number_at(stopped, "/running"));
    assert_false(has_member(client_use("list_jobs", ""), "/jobs/0/ports"));
}

static void what_is_held_is_in_the_result(void **state)
{
    (void)state;
    assert_run(RUN("git", "init", "-q", "."), 0, "");
    start(PATIENT);
    assert_false(has_member(client_run("echo plain >file"), "/held"));
    assert_contains(text_at(client_run("echo exit >.git/hooks/pre-commit"), "/held/0"),
                    "pre-commit");
}

static void a_job_hears_of_a_refused_host_while_it_runs(void **state)
{
    static const char *const calls[] = {
        "`command`:`read _ <go; curl -s https://a.test; sleep 600`,`background`:true",
        "`command`:`{ read _ <go; curl -s https://a.test; sleep 600; } &`",
    };

    (void)state;
    start(PATIENT);
    client_run("mkfifo go");
    for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++) {
        struct json_object *job = client_use("run_command", calls[i]);

        client_run("echo >go");
        await_output(job, 0, "--allow-domain a.test");
        assert_string_equal(text_at(use_job("stop_job", job, ""), "/denials/0/subject"), "a.test");
    }
}

static void a_slow_call_becomes_a_job(void **state)
{
    (void)state;
    use_leaping_clock();
    pid_t server = start("1m");
    /* The server looks at its clock when it reports progress. */
    client_say("{`jsonrpc`:`2.0`,`id`:0,`method`:`tools/call`,`params`:{`name`:`run_command`,"
               "`_meta`:{`progressToken`:0},`arguments`:{`command`:`echo early; >ready; "
               "until [ -e go ]; do sleep .05; done; echo late; exit 4`}}}");
    await_file("ready");
    await_rest();
    kill(server, LEAP_SIGNAL);
    struct json_object *job = client_receive();
    while (!has_member(job, "/id"))
        job = client_receive();
    job = at(job, "/result/structuredContent");
    assert_string_equal(text_at(job, "/outcome"), "running");
    assert_string_equal(text_at(job, "/stdout"), "early\n");
    assert_false(has_member(job, "/exit_code"));
    write_file("go", "");
    struct json_object *read = use_job("read_job", job, "`offset`:6,`until_exit`:true");
    assert_string_equal(text_at(read, "/output"), "late\n");
    assert_int_equal(number_at(read, "/exit_code"), 4);
    client_finish();
    CLIENT_START("--detach-after", "1ms");
    job = client_use("run_command", "`command`:`sleep .1`,`timeout_seconds`:100");
    assert_string_equal(text_at(job, "/outcome"), "exited");
}

static void a_call_names_the_job_that_holds_its_session(void **state)
{
    (void)state;
    CLIENT_START("--detach-after=1s");
    const char *id = text_at(
        client_use("run_command",
                   format("`command`:`x=1; %s`,`session`:`s`,`background`:true", unique_sleep())),
        "/job_id");
    struct json_object *result =
        client_use("run_command", "`command`:`echo ${x-none}`,`session`:`s`");
    assert_contains(text_at(result, "/notes/0"), format("waits for job %s", id));
    client_use("stop_job", format("`job_id`:`%s`", id));
    const char *waited = format("`job_id`:`%s`,`until_exit`:true", text_at(result, "/job_id"));
    do
        result = client_use("read_job", waited);
    while (json_object_get_boolean(at(result, "/running")));
    assert_string_equal(text_at(result, "/output"), "none\n");
}

static void background_jobs_take_input(void **state)
{
    (void)state;
    start(PATIENT);
    struct json_object *job = client_use("run_command", "`command`:`wc -c`,`background`:true");
    use_job("write_job", job, format("`input`:`%0300000d`,`close`:true", 0));
    assert_string_equal(text_at(use_job("read_job", job, "`until_exit`:true"), "/output"),
                        "300000\n");
    assert_true(number_at(
        client_call("write_job", format("`job_id`:`%s`", text_at(job, "/job_id"))), "/isError"));
    job = client_use("run_command", "`command`:`python3 -q`,`background`:true,`tty`:true");
    await_output(job, 0, ">>>");
    await_output(job, number_at(use_job("write_job", job, "`input`:`6*7\\n`"), "/next_offset"),
                 "42");
    assert_string_equal(text_at(use_job("stop_job", job, ""), "/outcome"), "cancelled");
}

static void every_job_ends_with_the_server(void **state)
{
    static const int signals[] = {0, SIGTERM, SIGKILL};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        const char *kept = unique_sleep(), *running = unique_sleep();
        pid_t server = i ? CLIENT_START(NULL) : start(PATIENT);

        client_run(format("trap '' TERM; setsid %s &", kept));
        client_send_call(1, "run_command", format("`command`:`%s`", running));
        await_process(kept, true);
        await_process(running, true);
        kill(server, signals[i]);
        assert_int_equal(client_finish(), signals[i] == SIGKILL ? 128 + SIGKILL : 0);
        await_process(kept, false);
        await_process(running, false);
    }
}

static void the_ids_of_an_earlier_server_name_no_job(void **state)
{
    const char *call = "`command`:`sleep 600`,`background`:true";

    (void)state;
    start(PATIENT);
    const char *id = text_at(client_use("run_command", call), "/job_id");
    client_finish();
    CLIENT_START(NULL);
    client_use("run_command", call);
    assert_true(number_at(client_call("stop_job", format("`job_id`:`%s`", id)), "/isError"));
}

static void refusals_are_in_the_result(void **state)
{
    (void)state;
    CLIENT_START("--allow-domain", "packages.example.com");
    struct json_object *result =
        client_call("run_command", "`command`:`curl -s https://other.invalid`");
    assert_string_equal(text_at(result, "/structuredContent/denials/0/subject"), "other.invalid");
    assert_contains(text_at(result, "/content/0/text"), "--allow-domain other.invalid");
    setenv("AGENT_SANDBOX_EXECD_SOCKET", format("%s/none", scratch_root()), true);
    struct run run = SANDBOX("mcp");
    assert_run(run, 125, "");
    assert_contains(run.err, "exec daemon is not available");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLIENT_TEST(a_result_is_both_structure_and_text),
        CLIENT_TEST(commands_get_their_own_input_and_directory),
        CLIENT_TEST(pagers_and_editors_do_not_block),
        CLIENT_TEST(characters_stay_whole_and_bytes_stay_json),
        CLIENT_TEST(long_output_is_cut_and_saved),
        CLIENT_TEST(endless_output_leaves_the_server_small),
        CLIENT_TEST(leftovers_run_on_as_a_job),
        CLIENT_TEST(a_job_is_found_and_stopped_by_its_port),
        CLIENT_TEST(what_is_held_is_in_the_result),
        CLIENT_TEST(a_job_hears_of_a_refused_host_while_it_runs),
        CLIENT_TEST(a_slow_call_becomes_a_job),
        CLIENT_TEST(a_call_names_the_job_that_holds_its_session),
        CLIENT_TEST(background_jobs_take_input),
        CLIENT_TEST(every_job_ends_with_the_server),
        CLIENT_TEST(the_ids_of_an_earlier_server_name_no_job),
        CLIENT_TEST(refusals_are_in_the_result),
    };
    int failed = cmocka_run_group_tests_name("embedded", tests, NULL, NULL);

    through_daemon = true;
    return failed + cmocka_run_group_tests_name("through a daemon", tests, NULL, NULL);
}
