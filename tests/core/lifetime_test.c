/* A call comes back on time, and leaves nothing running. Each test runs confined and unconfined. */
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include "jobs.h"

static const char *mode;

/* Starts the program on a pipe that nobody reads, with an input that stays silent. */
struct started {
    pid_t pid;
    int in, out;
};

static struct started start(const char *first, const char *second, const char *line)
{
    int in[2], out[2];

    assert_int_equal(io_pipe(in), 0);
    assert_int_equal(io_pipe(out), 0);
    pid_t pid =
        start_argv((const char *[]){program_path(), "exec", mode, first, second, line, NULL}, in[0],
                   out[1], out[1]);
    io_close_all((int[]){in[0], out[1]}, 2);
    return (struct started){pid, in[1], out[0]};
}

static struct started start_plain(const char *line)
{
    struct started job = start("--notes=stderr", "--", line);

    await_file("ready");
    unlink("ready");
    return job;
}

static void expect_end(struct started job, int status, uint64_t eof_within_ms)
{
    assert_int_equal(finish(job.pid), status);
    assert_true(io_wait(job.out, 0, clock_after_ms(eof_within_ms)) & POLLHUP);
    io_close_all((int[]){job.in, job.out}, 2);
}

static void a_timeout_keeps_the_output_so_far(void **state)
{
    (void)state;
    struct run run = SANDBOX("exec", mode, "--timeout=1s", LONG_DRAIN, "sleep 99 & sleep 99");
    assert_run(run, 124, "");
    assert_string_equal(run.err, "agent-sandbox: command timed out after 1000ms\n");
    assert_in_range(run.elapsed_ms, 1000, 1000 + SLACK_MS);
    assert_run(
        run_leaping(format("$AS exec %s --timeout $T 'printf step1; >ready; sleep 99'", mode)), 124,
        "step1");
}

static void a_timeout_fires_wherever_the_job_is(void **state)
{
    static const char *const lines[] = {
        "read x",
        "rm -f q; mkfifo q; read x <q",
        "while :; do :; done",
        "yes",
        "kill -STOP $$",
        "x=$(yes | sleep 99)",
        "trap '' TERM; while :; do sleep 1; done",
    };
    static const char *const wirings[] = {"--wiring=pass", "--wiring=interpose"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines) * COUNT_OF(wirings); i++) {
        uint64_t deadline_us = clock_after_ms(400 + SLACK_MS);

        expect_end(start("--timeout=150ms", wirings[i % 2], lines[i / 2]), 124, 0);
        assert_true(clock_now_us() < deadline_us);
    }
}

static void output_that_a_slow_reader_never_got_is_a_timeout(void **state)
{
    (void)state;
    expect_end(start("--timeout=500ms", "--wiring=interpose", "head -c 100000 /dev/zero"), 124, 0);
}

static void nothing_escapes_a_timeout(void **state)
{
    const char *stray = marked_sleep();

    (void)state;
    write_file("deaf", format("sh -c 'trap \"\" TERM; echo up; >ready; setsid %s; :'", stray));
    assert_run(run_leaping(format("$AS exec %s --timeout $T -f deaf", mode)), 124, "up\n");
    write_file(
        "hidden",
        format("(setsid sh -c '%s &' &); python3 -c 'import os, threading\n"
               "threading.Thread(target=os.system, args=[\"echo up; >ready; setsid %s\"]).start()'",
               stray, stray));
    assert_run(run_leaping(format("$AS exec %s --timeout $T -f hidden", mode)), 124, "up\n");
    assert_false(process_exists(stray));
}

static void sigterm_comes_first_and_once(void **state)
{
    (void)state;
    write_file(
        "job",
        "setsid -w sh -c 'trap \"sleep .3 && echo bye; exit\" TERM; sleep 99 & >ready; wait'");
    assert_run(run_leaping(format("$AS exec %s --timeout $T --terminate-grace 60 -f job", mode)),
               124, "bye\n");
}

static void leftovers_get_the_drain_grace_and_a_note(void **state)
{
    (void)state;
    struct run run = SANDBOX("exec", mode, "(while :; do echo t; sleep .05; done) & echo ok");
    assert_int_equal(run.status, 0);
    assert_contains(run.out, "ok\n");
    assert_contains(run.err, "leftover");
    assert_in_range(run.elapsed_ms, 2000, 2200 + SLACK_MS);

    run = SANDBOX("exec", mode, LONG_DRAIN, "(sleep .3; echo late) & exit 4");
    assert_run(run, 4, "late\n");
    assert_string_equal(run.err, "");
    assert_true(run.elapsed_ms < 300 + SLACK_MS);
}

static void a_deadline_after_the_line_only_cuts_the_grace(void **state)
{
    const char *stray = marked_sleep();

    (void)state;
    assert_run(
        run_leaping(format("$AS exec %s --timeout $T --drain-grace 10m '%s & >ready; exit 7' 2>&1",
                           mode, stray)),
        7, format("agent-sandbox: stopped 1 leftover process: %s\n", stray));
    assert_false(process_exists(stray));
}

static void killing_the_caller_ends_the_job(void **state)
{
    const char *stray = marked_sleep();

    (void)state;
    struct started job =
        start_plain(format("sh -c 'trap \"\" TERM; touch ready; setsid %s | cat'", stray));
    kill(job.pid, SIGKILL);
    expect_end(job, 137, 1000 + SLACK_MS);
    await_gone(stray);
}

static void killing_our_own_processes_ends_the_job(void **state)
{
    const char *stray = marked_sleep();
    const char *line = format("setsid %s & touch ready; wait", stray);

    (void)state;
    struct started job = start_plain(line);
    signal_helper("execd-keeper", SIGKILL);
    expect_end(job, 125, 0);
    assert_false(process_exists(stray));

    job = start_plain(line);
    signal_helper("execd-superv", SIGKILL);
    int status = finish(job.pid);
    assert_true(status == 125 || status == 143);
    assert_false(process_exists(stray));
    io_close_all((int[]){job.in, job.out}, 2);
}

static void stopping_the_keeper_does_not_stop_the_clock(void **state)
{
    (void)state;
    assert_run(run_leaping(format(
                   "$AS exec %s --timeout $T 'kill -STOP $PPID; echo up; >ready; sleep 99'", mode)),
               124, "up\n");
}

static void the_first_interrupt_is_relayed_and_the_second_cancels(void **state)
{
    (void)state;
    struct started job = start_plain("trap 'exit 9' INT; touch ready; while :; do sleep .05; done");
    kill(job.pid, SIGINT);
    expect_end(job, 9, 0);

    job = start_plain("trap 'touch ready' INT TERM; touch ready; while :; do sleep .05; done");
    kill(job.pid, SIGINT);
    await_file("ready");
    kill(job.pid, SIGINT);
    expect_end(job, 137, 0);
}

static void kill_0_stays_inside_the_job(void **state)
{
    struct execd_sandbox *sandbox = open_sandbox(strcmp(mode, "--unconfined") == 0);

    (void)state;
    expect_line(sandbox, "kill 0", 143, "");
    expect_line(sandbox, "kill -9 0", 137, "");
    expect_line(sandbox, "echo next", 0, "next\n");
    execd_sandbox_close(sandbox);
}

/* Bounded in count, and only in the sandbox's PID namespace. */
static void a_fork_storm_is_ended(void **state)
{
    const char *stray = marked_sleep();

    (void)state;
    struct run run =
        SANDBOX("exec", "--timeout=300ms",
                format("trap '' TERM; f() { [ $1 = 0 ] || { f $(($1-1)) & f $(($1-1)) & }; "
                       "exec setsid %s; }; f 7 & sleep 99",
                       stray));
    assert_run(run, 124, "");
    assert_false(process_exists(stray));
}

static void a_signal_ends_a_job_that_only_waits_for_its_reader(void **state)
{
    (void)state;
    struct started job =
        start("--wiring=interpose", "--", ": >ready; read -r n; head -c $n /dev/zero");
    await_file("ready");
    dprintf(job.in, "%d\n", fcntl(job.out, F_GETPIPE_SZ) + 1);
    await_rest();
    kill(job.pid, SIGTERM);
    expect_end(job, 143, 0);
}

static void a_signal_that_ends_the_line_does_not_wait_for_the_reader(void **state)
{
    (void)state;
    struct started job = start("--wiring=interpose", "--", ": >ready; yes");
    await_file("ready");
    await_rest();
    kill(job.pid, SIGTERM);
    expect_end(job, 143, 0);
}

static void a_job_that_suspends_itself_goes_on(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec", mode, "--timeout=60", "sh -c 'kill -TSTP 0'; echo on"), 0, "on\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_timeout_keeps_the_output_so_far),
        SCRATCH_TEST(a_timeout_fires_wherever_the_job_is),
        SCRATCH_TEST(output_that_a_slow_reader_never_got_is_a_timeout),
        SCRATCH_TEST(nothing_escapes_a_timeout),
        SCRATCH_TEST(sigterm_comes_first_and_once),
        SCRATCH_TEST(leftovers_get_the_drain_grace_and_a_note),
        SCRATCH_TEST(a_deadline_after_the_line_only_cuts_the_grace),
        SCRATCH_TEST(killing_the_caller_ends_the_job),
        SCRATCH_TEST(killing_our_own_processes_ends_the_job),
        SCRATCH_TEST(stopping_the_keeper_does_not_stop_the_clock),
        SCRATCH_TEST(the_first_interrupt_is_relayed_and_the_second_cancels),
        SCRATCH_TEST(kill_0_stays_inside_the_job),
        SCRATCH_TEST(a_fork_storm_is_ended),
        SCRATCH_TEST(a_signal_ends_a_job_that_only_waits_for_its_reader),
        SCRATCH_TEST(a_signal_that_ends_the_line_does_not_wait_for_the_reader),
        SCRATCH_TEST(a_job_that_suspends_itself_goes_on),
    };

    mode = "--workdir=.";
    int failed = cmocka_run_group_tests_name("confined", tests, NULL, NULL);
    mode = "--unconfined";
    return failed + cmocka_run_group_tests_name("unconfined", tests, NULL, NULL);
}
