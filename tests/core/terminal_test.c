/* A passed terminal, and a job's own. */
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "jobs.h"

struct session {
    pid_t pid;
    int master, slave;
    struct buffer screen;
};

/* Runs a bash script, with job control, on a terminal that is its controlling one. */
static struct session open_session(const char *script)
{
    struct session session = {0};

    assert_int_equal(
        openpty(&session.master, &session.slave, NULL, NULL, &(struct winsize){30, 90, 0, 0}), 0);
    session.pid =
        start_argv((const char *[]){"setsid", "-c", "env", format("AS=%s", program_path()), "bash",
                                    "-mc", script, NULL},
                   session.slave, session.slave, session.slave);
    return session;
}

static void expect(struct session *session, const char *text)
{
    uint64_t deadline_us = clock_after_ms(SLACK_MS);

    while (!strstr(buffer_string(&session->screen), text) &&
           io_wait(session->master, POLLIN, deadline_us) > 0) {
        char chunk[4096];
        ssize_t got = read(session->master, chunk, sizeof(chunk));

        assert_true(got > 0);
        buffer_append(&session->screen, chunk, (size_t)got);
    }
    assert_contains(buffer_string(&session->screen), text);
}

static void type(const struct session *session, const char *keys)
{
    assert_int_equal(io_write_all(session->master, keys, strlen(keys)), 0);
}

static void close_session(struct session *session, int status)
{
    struct termios modes;

    assert_int_equal(finish(session->pid), status);
    assert_int_equal(tcgetattr(session->master, &modes), 0);
    assert_int_equal(modes.c_lflag & (ECHO | ICANON), ECHO | ICANON);
    io_close_all((int[]){session->master, session->slave}, 2);
    buffer_free(&session->screen);
}

static void a_passed_terminal_is_one_but_does_not_control(void **state)
{
    (void)state;
    struct session session = open_session(
        "$AS exec '[ -t 0 -a -t 1 ] && echo a >/dev/stdout; echo b | tee /dev/stderr >/dev/null; "
        "read x </dev/tty || echo no-tty; read y; echo \"<$y>\"; stty raw -echo'");
    expect(&session, "a\r\nb\r\n");
    expect(&session, "no-tty");
    type(&session, "typed\n");
    expect(&session, "<typed>");
    close_session(&session, 0);
}

static void resizes_stops_and_interrupts_are_relayed(void **state)
{
    (void)state;
    struct session session = open_session(
        "$AS exec 'trap \"stty size\" WINCH; trap \"echo resumed\" CONT; trap \"exit 8\" INT; "
        ": >ticks; echo up; while :; do echo >>ticks; sleep .02; done'; "
        "until a=$(wc -l <ticks); sleep .3; [ $a = $(wc -l <ticks) ]; do :; done; echo still; fg");
    expect(&session, "up");
    assert_int_equal(ioctl(session.master, TIOCSWINSZ, &(struct winsize){41, 101, 0, 0}), 0);
    expect(&session, "41 101");
    type(&session, "\032");
    expect(&session, "still\r\n");
    expect(&session, "resumed\r\n");
    type(&session, "\003");
    close_session(&session, 8);
}

static void a_job_can_have_a_terminal_of_its_own(void **state)
{
    (void)state;
    struct session session = open_session("$AS exec --tty 'stty size; read x </dev/tty; echo "
                                          "\"<$x>\"; trap \"stty size\" WINCH; echo armed; "
                                          "while :; do sleep .02; done'");
    expect(&session, "30 90");
    type(&session, "typed\r");
    expect(&session, "<typed>");
    expect(&session, "armed");
    assert_int_equal(ioctl(session.master, TIOCSWINSZ, &(struct winsize){41, 101, 0, 0}), 0);
    expect(&session, "41 101");
    type(&session, "\003");
    close_session(&session, 130);
}

static void a_terminal_passes_on_all_output_and_the_end_of_input(void **state)
{
    (void)state;
    assert_run(run_host("$AS exec --tty 'seq 50000' | tr -d '\\r' | cmp - <(seq 50000)"), 0, "");
    assert_run(run_host("printf 'a\\nb' | $AS exec --tty 'cat >f' >/dev/null; cat f"), 0, "a\nb");
    assert_run(SANDBOX("exec", "--tty", "tty -s && cat"), 0, "");
}

static void a_background_job_does_not_get_the_terminal(void **state)
{
    (void)state;
    struct session session =
        open_session("$AS exec 'cat; cat <&1; cat <&2; echo ended' & wait; "
                     "$AS exec 'exec >stolen; echo up >&2; cat'; bg; echo ask; read x; "
                     "echo \"<$x>\"; kill %+; "
                     "while kill -CONT $!; do sleep .05; done; cmp stolen /dev/null");
    expect(&session, "ended");
    expect(&session, "up\r");
    await_rest();
    type(&session, "\032");
    expect(&session, "ask\r");
    await_rest();
    type(&session, "mine\n");
    expect(&session, "<mine>");
    close_session(&session, 0);
}

static void ctrl_c_ends_the_callers_loop(void **state)
{
    (void)state;
    struct session session =
        open_session("bash -c 'for i in 1 2; do $AS exec \"echo up; sleep 99\"; touch next; done'");
    expect(&session, "up\r");
    type(&session, "\003");
    close_session(&session, 130);
    assert_null(read_file("next"));
}

static void modes_are_restored_after_a_substitution(void **state)
{
    (void)state;
    struct session session = open_session("v=$($AS exec 'stty -echo')");
    close_session(&session, 0);
}

static void a_terminal_never_waits_for_what_cannot_come(void **state)
{
    (void)state;
    assert_run(run_host("$AS exec --tty --timeout 60 yes | head -1; [ ${PIPESTATUS[0]} != 124 ]"),
               0, "y\r\n");
    assert_run(run_host("$AS exec --tty --timeout 60 'cat; cat' 0>/dev/null"), 0, "");
    assert_run(
        run_host("seq 3000 | $AS exec --tty --timeout 60 'sleep .3; wc -l >f' >/dev/null; cat f"),
        0, "3000\n");
    assert_run(run_host("printf '%09000d\\n' 0 | $AS exec --tty 'wc -c >f' >/dev/null; cat f"), 0,
               "9001\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_passed_terminal_is_one_but_does_not_control),
        SCRATCH_TEST(resizes_stops_and_interrupts_are_relayed),
        SCRATCH_TEST(a_job_can_have_a_terminal_of_its_own),
        SCRATCH_TEST(a_terminal_passes_on_all_output_and_the_end_of_input),
        SCRATCH_TEST(a_background_job_does_not_get_the_terminal),
        SCRATCH_TEST(ctrl_c_ends_the_callers_loop),
        SCRATCH_TEST(modes_are_restored_after_a_substitution),
        SCRATCH_TEST(a_terminal_never_waits_for_what_cannot_come),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
