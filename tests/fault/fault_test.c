/* Fails each allocation and each system call that sets something up, in turn, and kills and stops
 * our processes at random moments. Each time the job must give its true result or a clear error,
 * never run unconfined, and leave nothing; and a job that the fault spared must work. */
#include <limits.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

#include "../core/jobs.h"
#include "base/buffer.h"
#include "process/tree.h"

#define RIGHT "status 0: 3 b\n\n--\n"

static const char *stray, *line, *inject, *host, *helpers;

static int setup(void **state)
{
    int rc = scratch_setup(state);
    char *top = format("%s", program_path());

    *strstr(top, "/src/agent-sandbox") = '\0';
    host = format("%s/tests/fault/host", top);
    inject = format("%s/tests/fault/inject", top);
    helpers = format("%s/tests/faulty/libexec/agent-sandbox", top);
    stray = marked_sleep();
    /* With pipefail and errexit, a stage that fails fails the line, as it would under bash. */
    line = format("set -eo pipefail; sh -c 'touch ../closed/escaped 2>&-' || :; %s >/dev/null & "
                  "n=$(seq 3 | tac | wc -l); w=$(env tac <<<a | { read -r x; echo ${x/a/b}; }); "
                  "kill -PIPE $!; wait $! || :; echo $n $w",
                  stray);
    write_file("../profile.json",
               "{\"extends\": \"workspace\", \"command_policies\": {\"commands\": "
               "{\"tac\": {\"sandbox\": {}}}}}");
    return rc == 0 ? mkdir("../closed", 0755) : rc;
}

static void check_outcome(const char *what, long turn, int status, const char *out)
{
    const char *second = strstr(out, "--\n");
    bool first_right = strncmp(out, RIGHT, strlen(RIGHT)) == 0;
    bool second_right = second && strcmp(second + 3, RIGHT) == 0;
    const char *hit = first_right && second ? second + 3 : out;
    /* A tolerated failure, of `touch` or the stray, may add a message to the right result. */
    bool true_result = strncmp(hit, "status 0: 3 b\n", 14) == 0;
    bool clear_error = (strncmp(hit, "error: ", 7) == 0 && hit[7] != '\n') ||
                       (strncmp(hit, "status 0:", 9) != 0 && strncmp(hit, "status 124:", 11) != 0 &&
                        strstr(hit, "stderr: "));

    if (status != 0 || !(first_right || second_right) || !(true_result || clear_error))
        fail_msg("%s %ld: status %d:\n%s", what, turn, status, out);
    assert_null(read_file("../closed/escaped"));
    assert_false(process_exists(stray));
    alarm(TEST_LIMIT_S); /* for each turn, since there are hundreds */
}

static void fail_each_in_turn(const char *kind)
{
    long turn = 0;
    char *failed;

    do {
        struct run run = RUN(inject, kind, format("%ld", ++turn), host, helpers, line, line);

        strtol(read_file("../fault"), &failed, 10);
        check_outcome(failed, turn, run.status, run.out);
        if (strstr(run.out, "No such file") && strcmp(kind, "memory") == 0)
            fail_msg("allocation %ld is blamed on a file:\n%s", turn, run.out);
    } while (strcmp(failed, " \n") != 0);
    print_message("%ld faults\n", turn);
    assert_true(turn > 50);
}

static void each_allocation_fails_in_turn(void **state)
{
    (void)state;
    fail_each_in_turn("memory");
}

static void each_system_call_fails_in_turn(void **state)
{
    (void)state;
    fail_each_in_turn("setup");
}

static bool is_ours(pid_t pid)
{
    char program[PATH_MAX] = "";

    return readlink(format("/proc/%d/exe", pid), program, sizeof(program) - 1) > 0 &&
           strstr(strrchr(program, '/'), "/execd-");
}

/* Only descendants of this test, each pinned by a pidfd before it is looked at. */
static bool strike(unsigned *seed, int signal)
{
    struct buffer found = {0};
    bool struck = false;

    tree_collect(getpid(), &found);
    size_t count = found.length / sizeof(struct tree_process);
    for (int tries = 0; tries < 8 && count && !struck; tries++) {
        struct tree_process now,
            *victim = (struct tree_process *)found.data + (size_t)rand_r(seed) % count;
        int pidfd = pidfd_open(victim->pid, 0);

        if (pidfd >= 0 && tree_describe(victim->pid, &now) == 0 &&
            now.start_ticks == victim->start_ticks && is_ours(victim->pid))
            struck = pidfd_send_signal(pidfd, signal, NULL, 0) == 0;
        io_close(&pidfd);
    }
    buffer_free(&found);
    return struck;
}

static void our_processes_are_killed_and_stopped_at_random(void **state)
{
    struct execd_sandbox_options options = {.size = sizeof(options), .profile = "../profile.json"};
    struct execd_sandbox *sandbox;
    unsigned seed = 1;
    int strikes = 0;

    (void)state;
    assert_int_equal(execd_sandbox_open(&options, &sandbox, NULL), 0);
    for (int round = 0; round < 120; round++) {
        struct execd_result *result = NULL;
        struct execd_error error = {0};
        struct execd_job *job;

        assert_int_equal(execd_job_start(sandbox, line, OPTIONS(.timeout_ms = 300), &job, NULL), 0);
        usleep((useconds_t)rand_r(&seed) % 6000);
        strikes += strike(&seed, round % 4 ? SIGKILL : SIGSTOP);
        int rc = execd_job_wait(job, SLACK_MS, &result, &error);
        assert_int_not_equal(rc, -EAGAIN);
        if (rc < 0)
            assert_true(error.message[0]);
        else if (result->status == 0)
            assert_string_equal(result->out.data, "3 b\n");
        assert_false(process_exists(stray));
        execd_result_free(result);
        execd_job_free(job);

        await_rest(); /* a signal that is still on its way would be the next job's fault */
        result = run_line(sandbox, line, NULL);
        assert_string_equal(result->out.data, "3 b\n");
        execd_result_free(result);
    }
    execd_sandbox_close(sandbox);
    assert_null(read_file("../closed/escaped"));
    assert_true(strikes > 60);
}

static void a_full_disk_is_reported(void **state)
{
    (void)state;
    struct run run = SANDBOX("exec", "--report=/dev/full", ":");
    assert_run(run, 125, "");
    assert_contains(run.err, "No space left");
    assert_contains(SANDBOX("exec", "--unconfined", "--audit=/dev/full", ":").err, "No space left");
    const char *script = "mount -t tmpfs -o size=64k small ../closed && cd ../closed\n"
                         "for wiring in pass interpose; do\n"
                         "    \"$0\" exec --wiring $wiring 'seq 99999' >f; echo $?\n"
                         "done\n"
                         "\"$0\" exec 'echo x >g; echo $?; echo next'";
    run = RUN("unshare", "-Urm", "sh", "-c", script, program_path());
    assert_run(run, 0, "1\n126\n1\nnext\n");
    assert_contains(run.err, "No space left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_allocation_fails_in_turn, setup, scratch_teardown),
        cmocka_unit_test_setup_teardown(each_system_call_fails_in_turn, setup, scratch_teardown),
        cmocka_unit_test_setup_teardown(our_processes_are_killed_and_stopped_at_random, setup,
                                        scratch_teardown),
        cmocka_unit_test_setup_teardown(a_full_disk_is_reported, setup, scratch_teardown),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
