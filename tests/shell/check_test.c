/* execd_check. */
#include <errno.h>
#include <execd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/support.h"

static struct execd_listing *check(const char *line)
{
    struct execd_listing *listing;

    assert_int_equal(execd_check(line, &listing, NULL), 0);
    return listing;
}

/* The first word of each command: ? if it is not literal, and with a $ inside a substitution. */
static void expect_names(const char *line, const char *expected)
{
    struct execd_listing *listing = check(line);
    const char *names = "";

    assert_null(listing->syntax_error);
    for (size_t i = 0; i < listing->command_count; i++) {
        const struct execd_command *command = listing->commands[i];
        const char *name = command->word_count ? command->words[0]->literal : "-";

        names = format("%s%s%s%s", names, i ? " " : "", command->substituted ? "$" : "",
                       name ? name : "?");
    }
    assert_string_equal(names, expected);
    execd_listing_free(listing);
}

static void every_command_is_listed(void **state)
{
    (void)state;
    expect_names("# nothing\n", "");
    expect_names("a | b && ! c; d & (e); { time f; }", "a b c d e f");
    expect_names("if a; then b; elif c; then d; else e; fi; until f; do g; done", "a b c d e f g");
    expect_names("for x in $(a); do b; done; case $(c) in $(d)) e ;; esac", "$a b $c $d e");
    expect_names("f() { a; }; function g { b; } >$(c)", "a b $c");
    expect_names("a $(b `c`) \"$(d)\" <(e) >(f) '$(no)' \\$no", "a $b $c $d $e $f");
    expect_names("x=$(a) y=($(b) [$(c)]=1); z[$(d)]=1 e", "- $a $b $c e $d");
    expect_names(": ${x:-$(a)} ${x/$(b)/$(c)} ${x:$(d)} ${x[$(e)]} $((1 + $(f)))",
                 ": $a $b $c $d $e $f");
    expect_names("[[ $(a) == $(b) ]]; (($(c))); for (($(d);;)); do e; done", "$a $b $c $d e");
    expect_names("a <<X <<'Y'\n$(b)\nX\n$(no)\nY\nc", "a $b c");
    expect_names("$x; \"r\"'m'; \\rm; $'r\\x6d'; r*; {a,b}; ~/a; eval 'no'",
                 "? rm rm rm ? ? ? eval");
}

static void a_command_has_its_words_and_place(void **state)
{
    (void)state;
    struct execd_listing *listing = check(":\n: é; A=1 touch 'a b' \"$c\" >made");
    const struct execd_command *command = listing->commands[2];

    assert_int_equal(command->line, 2);
    assert_int_equal(command->column, 6);
    assert_int_equal(command->word_count, 3);
    assert_string_equal(command->words[1]->source, "'a b'");
    assert_string_equal(command->words[1]->literal, "a b");
    assert_null(command->words[2]->literal);
    assert_string_equal(command->assignments[0], "A=1");
    assert_true(command->redirected);
    assert_int_equal(access("made", F_OK), -1);
    execd_listing_free(listing);
}

static void only_literal_words_are_plain(void **state)
{
    static const char *const lines[] = {"git commit -m 'a b'",
                                        "a $b",
                                        "a *",
                                        "a; b",
                                        "a\nb",
                                        "A=1 a",
                                        "a >b",
                                        "! a",
                                        "time a",
                                        "a &",
                                        "(a)",
                                        ""};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct execd_listing *listing = check(lines[i]);

        assert_int_equal(listing->plain, i == 0);
        execd_listing_free(listing);
    }
}

static void an_error_has_its_place_and_cause(void **state)
{
    static const struct {
        const char *line;
        unsigned row, column;
        const char *cause;
    } cases[] = {
        {"a\né )", 2, 3, "`)'"},           {"a 'b", 1, 3, "never closed"},
        {"a $(b; fi)", 1, 8, "`fi'"},      {"if a; then b", 1, 13, "end of input"},
        {"[[ a b ]]", 1, 6, "comparison"}, {"coproc", 1, 7, "unexpected"},
    };
    struct execd_listing *listing;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        listing = check(cases[i].line);
        assert_non_null(listing->syntax_error);
        assert_contains(listing->syntax_error->message, cases[i].cause);
        assert_int_equal(listing->syntax_error->line, cases[i].row);
        assert_int_equal(listing->syntax_error->column, cases[i].column);
        assert_contains(listing->syntax_error->display, format("\n%*s", (int)cases[i].column, "^"));
        assert_int_equal(listing->command_count, 0);
        execd_listing_free(listing);
    }
    assert_int_equal(execd_check(NULL, &listing, NULL), -EINVAL);
}

static void a_line_may_be_as_long_as_the_limit(void **state)
{
    (void)state;
    char *line = format("%*s", (int)EXECD_MAX_LINE_BYTES + 1, "a");
    struct execd_listing *listing = check(line);

    assert_contains(listing->syntax_error->message, "limit of 1 MiB");
    execd_listing_free(listing);
    expect_names(line + 1, "a");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(every_command_is_listed),
        SCRATCH_TEST(a_command_has_its_words_and_place),
        SCRATCH_TEST(only_literal_words_are_plain),
        SCRATCH_TEST(an_error_has_its_place_and_cause),
        SCRATCH_TEST(a_line_may_be_as_long_as_the_limit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
