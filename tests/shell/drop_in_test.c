/* execd-sh as other programs call it, and the passing of descriptors. */
#include <execd.h>
#include <stdlib.h>
#include <unistd.h>

#include "../support/support.h"

#define PRELUDE "SH=${AS%/*}/execd-sh; echo private >~/private\n"
#define SERVE                                                                                      \
    "\"$AS\" serve --socket ../socket & trap 'kill $!; wait' EXIT\n"                               \
    "until [ -e ../socket ]; do sleep 0.01; done\n"                                                \
    "export AGENT_SANDBOX_EXECD_SOCKET=$PWD/../socket\n"

enum route {
    ALONE = 1,
    DAEMON = 2,
    IN_JOB = 4,
    OUTSIDE = ALONE | DAEMON,
    ALL = OUTSIDE | IN_JOB,
};

static void expect(unsigned routes, const char *script, const char *out)
{
    write_file("../script", format("%s\n:", script));
    if (routes & ALONE)
        assert_run(run_host(PRELUDE ". ../script"), 0, out);
    if (routes & DAEMON)
        assert_run(run_host(PRELUDE SERVE ". ../script"), 0, out);
    if (routes & IN_JOB)
        assert_run(run_host(PRELUDE "\"$AS\" exec --env SH=\"$SH\" -f ../script"), 0, out);
}

static void takes_the_arguments_of_sh(void **state)
{
    (void)state;
    expect(ALL,
           "$SH -c 'echo $0 $# $2' name a 'b c'\n"
           "$SH -leuo pipefail -c 'false | true; echo on'; echo $?\n"
           "$SH --norc -c -O nullglob -- 'echo none*.'\n"
           "$SH -c 'echo $(echo a | tr a b; nothing 2>&-) $(nothing 2>&-)| cat'\n"
           "$SH -c '$0 -c \"echo again\"'\n"
           "printf '#!%s -e\\necho $0 $1; false; echo on' $SH >s; chmod +x s; ./s -x; echo $?\n"
           "for bad in -Z '-o none' -c missing .; do $SH $bad 2>/dev/null; echo $?; done",
           "name 2 b c\n1\n\nb\nagain\n./s -x\n1\n2\n2\n2\n127\n126\n");
    expect(ALL, "$SH -c '{ enable -f a b; } 2>/dev/null' 2>&1 | grep -c 'enable -f'", "1\n");
    expect(ALONE, "PATH=/usr/bin:/bin \"$AS\" exec '$0 -c \"echo found\"'", "found\n");
}

static void leaves_the_rest_of_stdin_to_its_commands(void **state)
{
    (void)state;
    write_file("input",
               "read x\ndata\nif true\nthen echo $x $1 'a\nb' \\\nc\nfi\ncat <<E |\nE.\nE\n"
               "cat\nfalse\n\n# blank\necho $? $LINENO\necho )\necho on\n");
    expect(ALL, "$SH -s one <input 2>/dev/null; echo $?", "data one a\nb c\nE.\n1 14\n2\n");
    expect(ALL, "printf 'head -c3\\nabcecho d; exit 3' | $SH; echo $?", "abcd\n3\n");
    expect(ALONE,
           "{ echo 'f() {'; yes ': ${x}' | head -100000; echo '}'; echo 'echo defined'; } | $SH",
           "defined\n");
}

static void ends_as_a_shell_does(void **state)
{
    (void)state;
    expect(OUTSIDE, "perl -e 'system @ARGV; print $?' $SH -c 'kill $$'", "15");
    expect(IN_JOB, "trap '' HUP; $SH -c 'trap : EXIT; kill -HUP $$; echo on'", "on\n");
}

static void confines_whatever_the_environment_says(void **state)
{
    (void)state;
    expect(
        ALL,
        "export $($SH -c env | grep -E '^\\w+=\\S+$'); $SH -c 'cat ~/private' 2>/dev/null; echo $?",
        "1\n");
}

static void passes_the_environment_less_credentials(void **state)
{
    (void)state;
    expect(OUTSIDE,
           "X_A=1 X_KEYBOARD=us X_SHA=0123456789abcdef0123456789abcdef01234567 X_TOKEN=mock "
           "X_DB_PASS=1234 X_URL=https://u:mock@host/ X_B=ghp_mockmockmockmockmockmock "
           "X_C=mOcK1mOcK2mOcK3mOcK4mOcK5 $SH -c 'echo ${!X_*}'\n"
           "MAKEFLAGS='n -- A=b\\ c TOKEN=mo\\ ck' TMPDIR=/none $SH -c "
           "'echo \"$MAKEFLAGS\" $TMPDIR $AGENT_SANDBOX_EXECD_SOCKET'",
           "X_A X_KEYBOARD X_SHA\nn -- A=b\\ c\n");
}

static void refuses_a_profile_that_a_job_could_write(void **state)
{
    (void)state;
    write_file("../home/own.json", "{\"extends\": \"workspace\", \"environment\": "
                                   "{\"set_vars\": {\"A\": \"own\"}, \"deny_vars\": [\"B\"]}}");
    write_file("../home/derived.json", "{\"extends\": \"../work/p.json\"}");
    write_file("p.json", "{}");
    expect(ALONE,
           "A=a B=b EXECD_PROFILE=~/own.json $SH -c 'echo $A $B'\n"
           "ln -s ~/own.json link; mkdir ../other\n"
           "try() { EXECD_PROFILE=$1 $SH -c 'echo ran' 2>&1 | grep -c 'a job could have'; }\n"
           "try p.json; try link; try ~/derived.json; cd ../other; try ../work/p.json\n"
           "ln ~/own.json second; try ~/own.json",
           "own\n1\n1\n1\n1\n1\n");
}

static void serves_make(void **state)
{
    (void)state;
    /* Each of the two waits for the other, so they need a slot from the jobserver. */
    write_file("Makefile", "export WORD = made\nall:\n\t@$(MAKE) -s a b\n"
                           "a:\n\t@echo $$WORD >meet\nb:\n\t@cat meet\n");
    expect(OUTSIDE,
           "unset MAKEFLAGS MAKELEVEL; rm -f meet slots; mkfifo meet slots\n"
           "make -s -j2 SHELL=$SH 2>&1; make -sn SHELL=$SH TOKEN=mock | tail -1\n"
           "mv slots ~; exec 7<>~/slots; echo + >&7\n"
           "MAKEFLAGS=\"-j2 --jobserver-auth=fifo:$HOME/slots\" $SH -c 'head -1 ${MAKEFLAGS#*:}'",
           "made\ncat meet\n+\n");
}

static void passes_descriptors_by_number(void **state)
{
    (void)state;
    expect(OUTSIDE,
           "exec 3<~/private 4>~/out 5>&1 6>&1 7>&1 8>&1 9>&1 10>&1 11>&1\n"
           "\"$AS\" exec --pass-fd={3..10} 'cat /dev/fd/3 >&4; for n in {5..11}; do "
           "echo $n >&$n; done 2>&- | cat'; cat ~/out\n"
           "$SH --pass-fd 9 -c 'echo nine >&9'\n"
           "for bad in 2 99 x; do \"$AS\" exec --pass-fd $bad : 2>/dev/null; echo $?; done\n"
           "\"$AS\" exec --pass-fd={3..11} : 2>&1 | grep -c 'limit of 8'\n"
           "\"$AS\" exec --pass-fd 3 : 3<~ 2>&1 | grep -c directory",
           "5\n6\n7\n8\n9\n10\nprivate\nnine\n125\n125\n125\n1\n1\n");
}

static void the_library_passes_a_descriptor_to_one_job(void **state)
{
    struct execd_sandbox *sandbox;
    struct execd_result *result;
    char text[8] = "";
    int ends[2];

    (void)state;
    assert_int_equal(execd_sandbox_open(NULL, &sandbox, NULL), 0);
    assert_int_equal(pipe(ends), 0);
    for (int passes = 1; passes >= 0; passes--) {
        struct execd_job_options options = {.size = sizeof(options),
                                            .pass_fds = (int[]){passes ? ends[1] : 0, 0}};

        assert_int_equal(
            execd_run(sandbox, format("echo x >&%d", ends[1]), &options, &result, NULL), 0);
        assert_int_equal(result->status, !passes);
        execd_result_free(result);
    }
    close(ends[1]);
    assert_int_equal(read(ends[0], text, sizeof(text)), 2);
    assert_int_equal(read(ends[0], text, sizeof(text)), 0);
    close(ends[0]);
    execd_sandbox_close(sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(takes_the_arguments_of_sh),
        SCRATCH_TEST(leaves_the_rest_of_stdin_to_its_commands),
        SCRATCH_TEST(ends_as_a_shell_does),
        SCRATCH_TEST(confines_whatever_the_environment_says),
        SCRATCH_TEST(passes_the_environment_less_credentials),
        SCRATCH_TEST(refuses_a_profile_that_a_job_could_write),
        SCRATCH_TEST(serves_make),
        SCRATCH_TEST(passes_descriptors_by_number),
        SCRATCH_TEST(the_library_passes_a_descriptor_to_one_job),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
