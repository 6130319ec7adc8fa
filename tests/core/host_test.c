/* The library leaves its host alone, whatever state that is in. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "jobs.h"

static int count_descriptors(void)
{
    int count = 0;

    for (int fd = 0; fd < 1024; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static char *signal_state(void)
{
    char *text = strstr(read_file("/proc/thread-self/status"), "SigBlk");

    *strstr(text, "CapInh") = '\0';
    return text;
}

static void nothing_is_leaked_or_stolen(void **state)
{
    int descriptors = count_descriptors();
    const char *signals = signal_state();
    pid_t own_child = start_argv((const char *[]){"false", NULL}, -1, -1, -1);
    struct execd_sandbox *sandbox = open_sandbox(false);

    (void)state;
    for (int i = 0; i < 20; i++)
        execd_result_free(
            run_line(sandbox, "cat | seq 50000", OPTIONS(.input = "x", .input_length = 1)));
    assert_string_equal(signal_state(), signals);
    execd_sandbox_close(sandbox);
    assert_int_equal(count_descriptors(), descriptors);
    assert_int_equal(finish(own_child), 1);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

static void the_host_may_ignore_signals_and_close_stdin(void **state)
{
    int saved = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 10);

    (void)state;
    signal(SIGCHLD, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    close(STDIN_FILENO);
    struct execd_sandbox *sandbox = open_sandbox(false);
    expect_line(sandbox, "cat; yes | head -1; echo ${PIPESTATUS[0]}; exit 6", 6, "y\n141\n");
    assert_int_equal(fcntl(STDIN_FILENO, F_GETFD), -1);
    execd_sandbox_close(sandbox);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    dup2(saved, STDIN_FILENO);
    close(saved);
}

static void *open_in_thread(void *sandbox)
{
    execd_sandbox_open(NULL, sandbox, NULL);
    return NULL;
}

static void *run_many(void *sandbox)
{
    for (int i = 0; i < 40; i++) {
        char line[80], expected[40];
        struct execd_result *result;

        snprintf(expected, sizeof(expected), "%p.%d", (void *)line, i);
        snprintf(line, sizeof(line), "printf %s%s", expected, i % 2 ? "" : " | cat");
        bool right = execd_run(sandbox, line, NULL, &result, NULL) == 0 &&
                     strcmp(result->out.data, expected) == 0;
        execd_result_free(result);
        if (!right)
            return NULL;
    }
    return sandbox;
}

static void threads_share_a_sandbox_whose_opener_has_gone(void **state)
{
    struct execd_sandbox *sandbox = NULL;
    pthread_t threads[12];

    (void)state;
    assert_int_equal(pthread_create(&threads[0], NULL, open_in_thread, &sandbox), 0);
    pthread_join(threads[0], NULL);
    assert_non_null(sandbox);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_many, sandbox), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *outcome;

        pthread_join(threads[i], &outcome);
        assert_non_null(outcome);
    }
    execd_sandbox_close(sandbox);
}

static void the_next_job_works_after_any_of_our_processes_dies(void **state)
{
    static const int signals[] = {SIGKILL, SIGSTOP};
    struct execd_sandbox *sandbox = open_sandbox(false);

    (void)state;
    for (size_t i = 0; i < COUNT_OF(signals) * 3; i++) {
        static const char *const names[] = {"execd-superv", "execd-keeper", "execd-shell"};

        expect_line(sandbox, "echo before", 0, "before\n");
        signal_helper(names[i / 2], signals[i % 2]);
        await_rest();
        expect_line(sandbox, "echo after", 0, "after\n");
    }
    execd_sandbox_close(sandbox);
}

static void running_out_of_descriptors_is_a_clear_error(void **state)
{
    struct execd_sandbox *sandbox = open_sandbox(false);
    int descriptors = count_descriptors(), filler[64];
    struct rlimit limit;
    int successes = 0, failures = 0;

    (void)state;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (int room = 0; room < 8; room++) {
        struct execd_result *result;
        struct execd_error error;
        int filled = 0;

        setrlimit(RLIMIT_NOFILE, &(struct rlimit){COUNT_OF(filler), limit.rlim_max});
        while ((filler[filled] = dup(STDERR_FILENO)) >= 0)
            filled++;
        io_close_all(filler, (size_t)room);
        int rc = execd_run(sandbox, "seq 99999", OPTIONS(.input = "x", .input_length = 1), &result,
                           &error);
        io_close_all(filler, (size_t)filled);
        setrlimit(RLIMIT_NOFILE, &limit);
        if (rc == 0)
            assert_int_equal(result->out.length, 588888);
        else
            assert_contains(error.message, "Too many open files");
        ++*(rc == 0 ? &successes : &failures);
        execd_result_free(result);
    }
    assert_true(successes && failures);
    assert_true(count_descriptors() <= descriptors + 1);
    execd_sandbox_close(sandbox);
}

static void an_unconfined_sandbox_cannot_close_a_path(void **state)
{
    struct execd_sandbox_options options = {
        .size = sizeof(options), .unconfined = true, .closed = (const char *const[]){"/usr", NULL}};
    struct execd_sandbox *opened;
    struct execd_error error;

    (void)state;
    assert_int_equal(execd_sandbox_open(&options, &opened, &error), -EINVAL);
    assert_contains(error.message, "cannot go with closed paths");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(nothing_is_leaked_or_stolen),
        SCRATCH_TEST(the_host_may_ignore_signals_and_close_stdin),
        SCRATCH_TEST(threads_share_a_sandbox_whose_opener_has_gone),
        SCRATCH_TEST(the_next_job_works_after_any_of_our_processes_dies),
        SCRATCH_TEST(running_out_of_descriptors_is_a_clear_error),
        SCRATCH_TEST(an_unconfined_sandbox_cannot_close_a_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
