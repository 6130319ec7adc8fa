/* The options and statuses of `exec`. */
#include "base/json.h"
#include "jobs.h"

static struct json_object *report;

static const char *field(const char *pointer)
{
    struct json_object *value;

    assert_int_equal(json_pointer_get(report, pointer, &value), 0);
    return value ? json_object_get_string(value) : "null";
}

static long number(const char *pointer)
{
    return strtol(field(pointer), NULL, 10);
}

static int take_report(struct run run)
{
    int status = run.status;

    json_object_put(report);
    report = json_object_from_file("r.json");
    assert_non_null(report);
    assert_string_equal(field("/status"), format("%d", status));
    return status;
}

static int run_reported(const char *option, const char *line)
{
    return take_report(SANDBOX("exec", "--report", "r.json", option, line));
}

static void the_three_forms_run(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec", "echo $((1 + 1)) | tr 2 b"), 0, "b\n");
    assert_run(SANDBOX("exec", "--", "printf", "%s|", "$HOME", "a b", "*", ""), 0, "$HOME|a b|*||");
    write_file("../outside.sh", "echo \"$0\" $# \"$2\"\nexit 5\n");
    assert_run(SANDBOX("exec", "-f", "../outside.sh", "--timeout", "b c"), 5,
               "../outside.sh 2 b c\n");
    assert_run(run_host("$AS exec -f <(sleep .2; echo echo piped)"), 0, "piped\n");
}

static void statuses_tell_the_cause(void **state)
{
    (void)state;
    write_file("plain", "");
    assert_run(SANDBOX("exec", "no-such-command"), 127, "");
    assert_run(SANDBOX("exec", "./plain"), 126, "");
    assert_run(SANDBOX("exec", "-f", "no-such-script"), 127, "");
    assert_run(SANDBOX("exec", "sh -c 'kill -SEGV $$'"), 139, "");

    struct run run = SANDBOX("exec", "echo ran\necho )");
    assert_run(run, 2, "");
    assert_contains(run.err, "^");
}

static void bad_usage_names_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"--timeout=soon", "\"soon\" is not a duration"},
        {"--timeout=1m30", "not a duration"},
        {"--timeout=-1", "not a duration"},
        {"--max-output=0", "not a size"},
        {"--wiring=both", "pass or interpose"},
        {"--frobnicate", "--frobnicate"},
        {"--cwd=/no/such/place", "/no/such/place"},
        {"--report=/no/such/file", "/no/such/file"},
        {"--leftovers=keep", "outlives the call"},
        {"--daemon", "exec daemon is not available"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = SANDBOX("exec", cases[i][0], "echo ran");

        assert_run(run, 125, "");
        assert_contains(run.err, cases[i][1]);
    }
    assert_int_equal(SANDBOX("exec").status, 125);
    assert_int_equal(SANDBOX("nonsense").status, 125);
}

static void an_unreachable_daemon_is_never_replaced(void **state)
{
    (void)state;
    struct run run = run_host("AGENT_SANDBOX_EXECD_SOCKET=$PWD/none $AS exec 'echo ran'");
    assert_run(run, 125, "");
    assert_memory_equal(run.err, "exec daemon is not available", 28);
    assert_contains(run.err, "agent-sandbox claude");
    assert_contains(run.err, "agent-sandbox up");
    assert_contains(run_host("AGENT_SANDBOX_EXECD_SOCKET=$PWD/none $AS exec --env A=1 :").err,
                    "cannot carry");
    run = run_host("export AGENT_SANDBOX_EXECD_SOCKET=$($AS up --profile none.json)\n"
                   "$AS exec 'echo ran'; echo $?; $AS why . ; echo $?; $AS mcp </dev/null");
    assert_run(run, 125, "125\n125\n");
    assert_contains(run.err, "is empty");
}

static void durations_take_every_form(void **state)
{
    static const char *const forms[] = {"150ms", "0.15", ".15s", "0m0.1s50ms"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_contains(SANDBOX("exec", "--timeout", forms[i], "sleep 99").err, "after 150ms");
    assert_run(SANDBOX("exec", "--timeout", "0", "sleep .1"), 0, "");
}

static void the_report_tells_outcomes_apart(void **state)
{
    (void)state;
    assert_int_equal(run_reported("--", "exit 124"), 124);
    assert_string_equal(field("/outcome"), "exited");
    assert_int_equal(
        take_report(run_leaping(
            "$AS exec --report r.json --timeout $T 'cd /usr; >$OLDPWD/ready; sleep 99; :'")),
        124);
    assert_string_equal(field("/outcome"), "timed_out");
    assert_string_equal(field("/cwd"), "/usr");
    assert_int_equal(run_reported("--", "sh -c 'kill $$'"), 143);
    assert_string_equal(field("/outcome"), "signaled");
    assert_int_equal(run_reported("--", "exit 143"), 143);
    assert_string_equal(field("/outcome"), "exited");
    assert_int_equal(run_reported("--", "if"), 2);
    assert_string_equal(field("/outcome"), "syntax_error");
    assert_int_equal(
        take_report(run_leaping("$AS exec --report r.json --drain-grace $T 'sleep 99 & >ready'")),
        0);
    assert_string_equal(field("/leftovers/0/command"), "sleep 99");
}

static void the_report_lists_stages(void **state)
{
    (void)state;
    /* The first stage goes on for a second after the other has been reaped. */
    const char *first =
        "until [ -s pid ] && ! [ -e /proc/$(cat pid) ]; do sleep .01; done; sleep 1; exit 3";
    assert_int_equal(
        run_reported("--", format("sh -c '%s' | sh -c 'echo $$ >pid' $'\\xff\"'", first)), 0);
    assert_true(number("/stages/0/duration_us") > number("/stages/1/duration_us") + 500000);
    assert_string_equal(field("/stages/0/argv/2"), first);
    assert_string_equal(field("/stages/0/status"), "3");
    assert_string_equal(field("/stages/0/policy"), "floor");
    assert_string_equal(field("/stages/0/wiring"), "interpose");
    assert_string_equal(field("/stages/1/wiring"), "pass");
    assert_string_equal(field("/stages/1/argv/3"), "\xef\xbf\xbd\"");

    run_reported("--", "for i in $(seq 500); do true $i; done; python3 -c 'b\"x\" * (64 << 20)'");
    assert_int_equal(json_object_array_length(json_object_object_get(report, "stages")),
                     EXECD_MAX_STAGES);
    assert_string_equal(field("/stage_count"), "502");
    assert_true(number("/peak_memory_bytes") > 64 << 20);
}

static void one_operand_is_a_program_with_argv(void **state)
{
    (void)state;
    assert_run(run_host("echo 'echo ran $#' >'my prog'; chmod +x my*\n"
                        "$AS exec --argv './my prog'; $AS exec --argv -- './my prog' --tty"),
               0, "ran 0\nran 1\n");
    assert_run(SANDBOX("exec", "--argv", "echo no"), EXECD_STATUS_NOT_FOUND, "");
    assert_run(SANDBOX("exec", "--argv", "-f", "my prog"), EXECD_STATUS_FAULT, "");
}

static void help_and_version_go_to_stdout(void **state)
{
    (void)state;
    assert_string_equal(EXECD_VERSION, execd_version());
    assert_string_equal(EXECD_VERSION,
                        format("%d.%d.%d", EXECD_VERSION_NUMBER / 10000,
                               EXECD_VERSION_NUMBER / 100 % 100, EXECD_VERSION_NUMBER % 100));
    assert_run(SANDBOX("--version"), 0, format("agent-sandbox %s\n", execd_version()));
    assert_contains(SANDBOX("--help").out, "exec");
    assert_contains(SANDBOX("exec", "--help").out, "--drain-grace");
}

static void it_works_inside_itself_unconfined(void **state)
{
    (void)state;
    assert_run(run_leaping("top=${AS%/src/*}; $AS exec --read $top/src --read $top/libexec "
                           "\"$AS exec --unconfined --timeout $T 'echo inner; >ready; sleep 99'\""),
               124, "inner\n");
}

static void the_job_cannot_spoil_or_divert_the_report(void **state)
{
    static const char *const lines[] = {"seq 5000 >r.json", "rm r.json", "ln -sf ../victim r.json"};

    (void)state;
    write_file("../victim", "whole");
    assert_run(SANDBOX("exec", "--report=r.json", "ls"), 0, "");
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_run(SANDBOX("exec", "--report=r.json", lines[i]), 0, "");
        assert_int_equal(RUN("python3", "-m", "json.tool", "r.json").status, 0);
    }
    assert_string_equal(read_file("../victim"), "whole");
    assert_run(run_host("$AS exec --report /dev/fd/1 'echo hello' >o; cut -c1-5 o"), 0,
               "hello\n{\"sta\n");
    assert_run(SANDBOX("exec", "--report=none/r.json", "echo ran"), 125, "");
}

static void a_script_may_be_a_fifo(void **state)
{
    (void)state;
    assert_run(
        run_host("mkfifo f; (sleep .3; echo 'echo ran' >f) & $AS exec -f f; $AS exec -f <(:)"), 0,
        "ran\n");
}

static void an_option_after_the_line_is_pointed_out(void **state)
{
    (void)state;
    struct run run = SANDBOX("exec", "echo hi", "--timeout", "1");
    assert_run(run, 125, "");
    assert_contains(run.err, "options go before");
}

static void a_limit_in_a_forked_substitution_ends_the_line(void **state)
{
    (void)state;
    struct run run = SANDBOX("exec", "f() { f; }; x=$(cd /; y=$(cd /; f); echo on); echo after");
    assert_run(run, 1, "");
    assert_contains(run.err, "limit");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_three_forms_run),
        SCRATCH_TEST(statuses_tell_the_cause),
        SCRATCH_TEST(bad_usage_names_its_cause),
        SCRATCH_TEST(an_unreachable_daemon_is_never_replaced),
        SCRATCH_TEST(durations_take_every_form),
        SCRATCH_TEST(the_report_tells_outcomes_apart),
        SCRATCH_TEST(the_report_lists_stages),
        SCRATCH_TEST(one_operand_is_a_program_with_argv),
        SCRATCH_TEST(help_and_version_go_to_stdout),
        SCRATCH_TEST(it_works_inside_itself_unconfined),
        SCRATCH_TEST(the_job_cannot_spoil_or_divert_the_report),
        SCRATCH_TEST(a_script_may_be_a_fifo),
        SCRATCH_TEST(an_option_after_the_line_is_pointed_out),
        SCRATCH_TEST(a_limit_in_a_forked_substitution_ends_the_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
