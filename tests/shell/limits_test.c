/* Past a limit comes a short message that names it, soon and within 2 GiB; below it, the result. */
#include <string.h>

#include "../support/support.h"

#ifdef __SANITIZE_ADDRESS__
#define MEMORY_CAP "" /* the sanitizer reserves terabytes */
#else
#define MEMORY_CAP "ulimit -v 2097152; "
#endif

/* `maker` is bash code that prints the script. `times N TEXT` repeats a text. */
static struct run run_made(const char *maker)
{
    return run_host(
        format("times() { yes -- \"$2\" | head -n $1 | tr -d '\\n'; }; { %s; } >script; "
               "%s$AS exec --timeout 100 -f script",
               maker, MEMORY_CAP));
}

static void expect_refusal(const char *maker, int status)
{
    struct run run = run_made(maker);

    if (run.status != status || !strstr(run.err, "limit") || strlen(run.err) > 1000)
        fail_msg("%s: status %d: %.1000s", maker, run.status, run.err);
}

static void the_parser_refuses_deep_nesting(void **state)
{
    static const char *const openers[] = {"( ",     "{ ",    ": $(",   ": ${x:-",
                                          "if ",    ": $((", ": \"$(", ": <(",
                                          "f() { ", "a=($(", ": ${a[", "case a in a) "};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(openers); i++)
        expect_refusal(format("times 100000 '%s'", openers[i]), 2);
    expect_refusal("echo -n '[[ '; times 100000 '( '", 2);
    assert_run(run_made("times 60 '{ '; echo echo deep; times 60 '} '"), 0, "deep\n");
}

static void a_script_has_a_size(void **state)
{
    (void)state;
    expect_refusal("printf '%70000000s'", 2);
    expect_refusal("times 10000000 ':;'", 2);
    assert_run(run_made("printf '%60000000s' 'echo fits'"), 0, "fits\n");
}

static void growth_without_end_is_stopped(void **state)
{
    static const char *const scripts[] = {
        "f() { f; }; f",
        "f() { x=$(f); }; f",
        "x='eval \"$x\"'; eval \"$x\"",
        ". ./script",
        "x=x; : $((x))",
        "x=a; while :; do x=$x$x; done",
        "x=a; while :; do x+=$x; done",
        "printf -v x %100000s; x=${x// /$x}",
        "printf -v x %70000000s; a[0]=$x; a[0]+=$x",
        "printf -v x %20000s; y=$([[ $x$x$x$x == *${x// /?}b* ]]); :",
        "a=(1); while :; do a+=(\"${a[@]}\"); done",
        "printf -v a %56s; while :; do a=(\"${a[@]}\" \"${a[@]}\"); done",
        "set a; while :; do set \"$@\" \"$@\"; done",
        ": {1..99999999999}",
        ": {1..999}{1..999}{1..999}",
        "x=$(yes)",
        "x=$(while :; do printf %99999s; done)",
        "printf %999999999s",
        "printf '%(%128Y)T' 0",
        "printf -v x %99999999s a b c",
        "yes | tr -d '\\n' | read x",
        "yes | mapfile",
        "mapfile </dev/zero",
        "mapfile -n 1 </dev/zero",
        "read </dev/zero",
        "cat /dev/zero | read -n 1",
        "yes '\\' | read",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(scripts); i++) {
        write_file("source", scripts[i]);
        expect_refusal("cat source", 1);
    }
    assert_run(SANDBOX("exec", "f() { (($1)) && f $(($1 - 1)) || :; }; f 4000"), 0, "");
}

static void length_is_not_nesting(void **state)
{
    (void)state;
    assert_run(run_made("times 100000 ': && '; echo echo and"), 0, "and\n");
    assert_run(run_made("echo -n 'echo $((0'; times 100000 +1; echo '))'"), 0, "100000\n");
    assert_run(run_made("echo -n '[[ '; times 100000 'a && '; echo 'a ]]'"), 0, "");
    assert_run(run_made("echo -n '[ '; times 100000 '! ! a -a '; echo 'a ]'"), 0, "");
    assert_run(run_made("echo -n 'if false; then :; '; times 50000 'elif false; then :; '; "
                        "echo 'else echo last; fi'"),
               0, "last\n");
}

static void no_pattern_takes_exponential_time(void **state)
{
    static const char *const tests[] = {
        "[[ $x == *a*a*a*a*a*a*a*a*a*a*a*a*b ]]",
        "[[ $x == +(+(a|aa)|*(a))b ]]",
        "[[ $x =~ ^(a*)*(a|aa)+b ]]",
        "[[ ${x//*(*(a))b} != $x ]]",
        "[[ ${x%%*a*a*a*a*a*a*b} != $x ]]",
        "[[ ${x::200} == !(!(!(*a*a)))b ]]",
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(tests); i++) {
        const char *line =
            format("shopt -s extglob; printf -v x %%5000s; x=${x// /a}\n%s; echo $?", tests[i]);

        assert_run(SANDBOX("exec", "--timeout=100", line), 0, "1\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_parser_refuses_deep_nesting),   SCRATCH_TEST(a_script_has_a_size),
        SCRATCH_TEST(growth_without_end_is_stopped),     SCRATCH_TEST(length_is_not_nesting),
        SCRATCH_TEST(no_pattern_takes_exponential_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
