/* What the shell does not do is refused by name: features of bash, and scripts saved for Windows.
 */
#include <string.h>

#include "../support/support.h"

static void missing_features_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"unset IFS; x=a:b; echo $x${IFS=:}", "IFS"},
        {"history -s a", "history"},
        {"fc -s", "fc"},
        {"bind -p", "bind"},
        {"enable -f ./x.so x", "enable -f"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = SANDBOX("exec", cases[i][0]);

        assert_int_not_equal(run.status, 0);
        assert_contains(run.err, cases[i][1]);
        assert_contains(run.err, "not supported");
    }
}

static void nothing_runs_on_after_a_refusal_that_is_not_tested(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec", "enable -f ./x.so x\necho ran"), 2, "");
    struct run tested = SANDBOX("exec", "enable -f ./x.so x 2>/dev/null || echo handled");
    assert_run(tested, 0, "handled\n");
    assert_string_equal(tested.err, "");
    assert_run(SANDBOX("exec", "history -s a; echo ran"), 0, "ran\n");
}

static void no_redirection_hides_why_the_shell_ended(void **state)
{
    static const char *const cases[][2] = {
        {"enable -f ./x.so x 2>/dev/null", "enable -f"},
        {"exec 2>&-; v=$(cd /; enable -f ./x.so x)", "enable -f"},
        {"{ unset IFS; x=a:b; echo $x${IFS=:}; } &>/dev/null", "IFS"},
        {"f() { f; }; f 2>/dev/null", "recursion"},
        {"exec 2>/dev/null; f() { f; }; (cd /; f)", "recursion"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct run run = SANDBOX("exec", "--report", "report", cases[i][0]);

        assert_int_not_equal(run.status, 0);
        assert_contains(run.err, cases[i][1]);
        assert_contains(read_file("report"), "the shell refused");
    }
}

static void a_saved_form_is_named(void **state)
{
    static const char *const cases[][2] = {
        {"echo ran\\r\\n", "CRLF"},
        {"#!/bin/bash\\r\\n\\r\\nif true; then\\r\\n echo ran\\r\\nfi\\r\\n", "CRLF"},
        {"echo \"ran\" \\\\\\r\\n more\\r\\n", "CRLF"},
        {"cat <<E\\r\\nran\\r\\nE\\r\\n", "CRLF"},
        {"echo ran\\recho more\\r", "CR line ends"},
        {"#!/bin/bash\\recho ran\\r", "CR line ends"},
        {"\\xef\\xbb\\xbfecho ran\\n", "byte-order mark"},
        {"\\xff\\xfee\\0c\\0h\\0o\\0\\n\\0", "UTF-16"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_run(run_host(format("printf '%s' >script", cases[i][0])), 0, "");
        struct run runs[] = {SANDBOX("exec", "-f", "script"), SANDBOX("exec", ". ./script")};

        for (size_t k = 0; k < COUNT_OF(runs); k++) {
            assert_string_equal(runs[k].out, "");
            assert_int_not_equal(runs[k].status, 0);
            assert_contains(runs[k].err, cases[i][1]);
        }
    }
}

static void a_quoted_carriage_return_is_text(void **state)
{
    (void)state;
    write_file("script", "printf %s 'a\r\nb'\ncat <<E\nc\r\nE\nprintf d");
    assert_run(SANDBOX("exec", "-f", "script"), 0, "a\r\nbc\r\nd");
}

static void a_line_is_checked_whole_and_a_script_is_not(void **state)
{
    (void)state;
    write_file("script", "echo ran\nfi\n");
    assert_run(SANDBOX("exec", "-f", "script"), 2, "ran\n");
    assert_run(SANDBOX("exec", read_file("script")), 2, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(missing_features_are_named),
        SCRATCH_TEST(nothing_runs_on_after_a_refusal_that_is_not_tested),
        SCRATCH_TEST(no_redirection_hides_why_the_shell_ended),
        SCRATCH_TEST(a_saved_form_is_named),
        SCRATCH_TEST(a_quoted_carriage_return_is_text),
        SCRATCH_TEST(a_line_is_checked_whole_and_a_script_is_not),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
