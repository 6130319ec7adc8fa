/* The library's job calls, on a daemon. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "fixture.h"

#define OPTIONS(...)                                                                               \
    (&(struct execd_job_options){.size = sizeof(struct execd_job_options), __VA_ARGS__})
#define LOGGED .out.kind = EXECD_STREAM_LOG, .err.kind = EXECD_STREAM_LOG

static struct execd_job *start(struct execd_sandbox *sandbox, const char *line,
                               const struct execd_job_options *options)
{
    struct execd_error error;
    struct execd_job *job;

    if (execd_job_start(sandbox, line, options, &job, &error) < 0)
        fail_msg("%s", error.message);
    return job;
}

static struct execd_result *await(struct execd_job *job)
{
    struct execd_result *result;
    struct execd_error error = {0};

    if (execd_job_wait(job, FIXTURE_PATIENCE_MS, &result, &error) < 0)
        fail_msg("no result: %s", error.message);
    return result;
}

static struct execd_result *await_and_free(struct execd_job *job)
{
    struct execd_result *result = await(job);

    execd_job_free(job);
    return result;
}

static int final_status(struct execd_job *job)
{
    struct execd_result *result = await_and_free(job);
    int status = result->status;

    execd_result_free(result);
    return status;
}

static void test_what_a_daemon_cannot_take_is_refused(void **state)
{
    const struct {
        const char *line;
        const struct execd_job_options *options;
        const char *complaint;
    } cases[] = {
        {":", OPTIONS(.env = (const char *const[]){"A=1", NULL}), "environment"},
        {":", OPTIONS(.cgroup = "/"), "cgroup"},
        {":", OPTIONS(.max_output_bytes = EXECD_UNLIMITED), "64 MiB"},
        {":", OPTIONS(.kept_hint = format("%*s", 8 << 20, "")), "8 MiB"},
    };
    struct execd_sandbox *sandbox;
    struct execd_error error;
    struct execd_job *job;

    (void)state;
    assert_int_equal(execd_sandbox_connect(socket_path(), &sandbox, &error), -ENOENT);
    serve();
    sandbox = connect_daemon();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(execd_job_start(sandbox, cases[i].line, cases[i].options, &job, &error) < 0);
        assert_contains(error.message, cases[i].complaint);
    }
    execd_sandbox_close(sandbox);
}

static void test_the_longest_line_fits_whatever_its_bytes(void **state)
{
    static const char start[] = "exit 7 #";
    char *line = format("%-*s", (int)EXECD_MAX_LINE_BYTES, start);
    struct execd_result *result;

    (void)state;
    memset(line + strlen(start), '\1', EXECD_MAX_LINE_BYTES - strlen(start));
    serve();
    struct execd_sandbox *sandbox = connect_daemon();
    size_t before = descriptor_count(getpid());
    assert_int_equal(execd_run(sandbox, line, NULL, &result, NULL), 0);
    assert_int_equal(result->status, 7);
    assert_int_equal(descriptor_count(getpid()), before);
    execd_result_free(result);
    execd_sandbox_close(sandbox);

    write_file("count", "echo $# ${#9}");
    assert_run(run_host("w=$(printf %0120000d 0); $AS exec -f count $w $w $w $w $w $w $w $w $w"), 0,
               "9 120000\n");
}

static void test_the_descriptor_wakes_for_the_start_the_log_and_the_end(void **state)
{
    struct execd_result *result;
    struct execd_started started;
    struct execd_log_chunk chunk;
    char bytes[16];
    int input[2];

    (void)state;
    serve();
    assert_int_equal(io_pipe(input), 0);
    struct execd_sandbox *sandbox = connect_daemon();
    struct execd_job *job =
        start(sandbox, "cat", OPTIONS(LOGGED, .in = {EXECD_STREAM_FD, input[0]}, .announce = true));
    int fd = execd_job_fd(job);
    assert_true(io_wait(fd, POLLIN, clock_after_ms(FIXTURE_PATIENCE_MS)) > 0);
    assert_int_equal(execd_job_wait(job, 0, &result, NULL), -EAGAIN);
    assert_int_equal(execd_job_started(job, &started), 0);
    assert_int_equal(kill(started.pid, 0), 0);
    for (uint64_t offset = 0; offset < 3; offset++) {
        assert_int_equal(execd_job_read_log(job, offset, bytes, sizeof(bytes), &chunk), 0);
        assert_int_equal(chunk.length, 0);
        assert_int_equal(io_wait(fd, POLLIN, clock_after_ms(30)), 0);
        assert_int_equal(write(input[1], "x", 1), 1);
        assert_true(io_wait(fd, POLLIN, clock_after_ms(FIXTURE_PATIENCE_MS)) > 0);
        assert_int_equal(execd_job_wait(job, 0, &result, NULL), -EAGAIN);
    }
    io_close_all(input, 2);
    execd_result_free(await(job));
    assert_int_equal(execd_job_read_log(job, 0, bytes, sizeof(bytes), &chunk), 0);
    assert_int_equal(chunk.length, 3);
    assert_memory_equal(bytes, "xxx", 3);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
}

static void test_what_outlives_a_handle_and_a_sandbox(void **state)
{
    (void)state;
    serve();
    struct execd_sandbox *sandbox = connect_daemon();
    struct execd_job *jobs[] = {
        start(sandbox, sleeper(0), NULL),
        start(sandbox, sleeper(1), OPTIONS(.background = true)),
        start(sandbox, format("%s &", sleeper(2)),
              OPTIONS(.background = true, .leftovers = EXECD_LEFTOVERS_KEEP)),
        start(sandbox, sleeper(3), OPTIONS(.on_disconnect = EXECD_DISCONNECT_KEEP)),
    };
    const char *id = format("%s", execd_job_name(jobs[3]));
    const char *token = format("%s", execd_job_token(jobs[3]));
    execd_result_free(await(jobs[2]));
    for (int i = 0; i < 4; i++) {
        EVENTUALLY(process_exists(sleeper(i)));
        execd_job_free(jobs[i]);
    }
    /* The daemon has seen those connections close by the time that it has run another job. */
    execd_result_free(await_and_free(start(sandbox, ":", NULL)));
    struct execd_snapshot *list;
    assert_int_equal(execd_daemon_jobs(sandbox, &list, NULL), 0);
    for (const struct execd_snapshot *job = list; job; job = job->next)
        assert_int_equal(job->state, EXECD_JOB_RUNNING);
    execd_snapshot_free(list);
    for (int i = 0; i < 4; i++)
        assert_int_equal(process_exists(sleeper(i)), i > 0);
    execd_sandbox_close(sandbox);
    EVENTUALLY(!process_exists(sleeper(1)) && !process_exists(sleeper(2)));

    sandbox = connect_daemon();
    assert_int_equal(execd_job_attach(sandbox, id, "x", 0, &jobs[3], NULL), -EACCES);
    assert_int_equal(execd_job_attach(sandbox, id, token, 0, &jobs[3], NULL), 0);
    assert_int_equal(execd_job_signal(jobs[3], SIGHUP), 0);
    assert_int_equal(final_status(jobs[3]), 129);
    execd_sandbox_close(sandbox);
}

static void test_a_sandbox_outlasts_a_restart_of_its_daemon(void **state)
{
    struct execd_result *result;

    (void)state;
    serve();
    struct execd_sandbox *sandbox = connect_daemon();
    struct execd_job *job = start(sandbox, sleeper(1), OPTIONS(.background = true));
    end_daemon(SIGKILL);
    assert_int_equal(execd_job_wait(job, -1, &result, NULL), -ECONNRESET);
    execd_job_free(job);
    serve();
    job = start(sandbox, "exit 4", OPTIONS(.background = true));
    assert_int_equal(final_status(job), 4);
    execd_sandbox_close(sandbox);
}

static size_t count_jobs(struct execd_sandbox *sandbox, const char *command)
{
    struct execd_snapshot *list;
    size_t count = 0;

    assert_int_equal(execd_daemon_jobs(sandbox, &list, NULL), 0);
    for (const struct execd_snapshot *job = list; job; job = job->next)
        count += strcmp(job->command, command) == 0;
    execd_snapshot_free(list);
    return count;
}

static void run_many(struct execd_sandbox *sandbox, int count, const char *line,
                     const struct execd_job_options *options)
{
    while (count--)
        execd_result_free(await_and_free(start(sandbox, line, options)));
}

static void test_finished_records_and_logs_stay_within_their_caps(void **state)
{
    const char *flood = "head -c 9000000 /dev/zero";

    (void)state;
    serve();
    struct execd_sandbox *sandbox = connect_daemon();
    run_many(sandbox, 1, "echo wanted", OPTIONS(LOGGED));
    run_many(sandbox, 300, ": plain", NULL);
    run_many(sandbox, 300, ": small", OPTIONS(.background = true));
    assert_int_equal(count_jobs(sandbox, ": plain"), 0);
    assert_int_equal(count_jobs(sandbox, ": small"), 255);
    assert_int_equal(count_jobs(sandbox, "echo wanted"), 1);
    run_many(sandbox, 300, "echo newer", OPTIONS(LOGGED));
    assert_int_equal(count_jobs(sandbox, "echo newer"), 256);
    run_many(sandbox, 34, flood, OPTIONS(LOGGED));
    assert_int_equal(count_jobs(sandbox, flood), 32);
    execd_sandbox_close(sandbox);
}

/* Returns its argument if every job gave its own output. */
static void *run_in_thread(void *sandbox)
{
    for (int i = 0; i < 100; i++) {
        struct execd_result *result;
        char line[64];

        snprintf(line, sizeof(line), "printf %d-%d", gettid(), i);
        if (execd_run(sandbox, line, OPTIONS(.background = i % 2), &result, NULL) < 0)
            return NULL;
        bool right = strcmp(result->out.data, line + strlen("printf ")) == 0;
        execd_result_free(result);
        if (!right)
            return NULL;
    }
    return sandbox;
}

static void test_threads_share_a_sandbox(void **state)
{
    pthread_t threads[8];
    void *returned;

    (void)state;
    serve();
    size_t before = descriptor_count(getpid());
    struct execd_sandbox *sandbox = connect_daemon();
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_in_thread, sandbox), 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_join(threads[i], &returned), 0);
        assert_non_null(returned);
    }
    execd_sandbox_close(sandbox);
    assert_int_equal(descriptor_count(getpid()), before);
}

static void test_a_daemon_describes_its_options(void **state)
{
    struct execd_daemon_info *info;

    (void)state;
    assert_int_equal(mkdir("../data", 0755), 0);
    pid_t pid = SERVE("--read", "../data", "--connect-port", "1");
    struct execd_sandbox *sandbox = connect_daemon();
    assert_int_equal(execd_daemon_describe(sandbox, &info, NULL), 0);
    assert_int_equal(info->pid, pid);
    assert_string_equal(info->options->workdir, format("%s/work", scratch_root()));
    assert_string_equal(info->options->read[0], format("%s/work/../data", scratch_root()));
    assert_string_equal(info->options->closed[1], socket_path());
    assert_memory_equal(info->options->connect_ports, ((uint16_t[]){1, 0}), 4);
    execd_daemon_info_free(info);
    execd_sandbox_close(sandbox);
}

static void test_a_descriptor_that_is_no_mount_namespace_runs_nothing(void **state)
{
    static const char *const paths[] = {"/proc/self/ns/net", "/dev/null"};
    struct execd_sandbox_options options = {.size = sizeof(options), .unconfined = true};
    const char *const words[] = {"touch", format("%s/work/ran", scratch_root()), NULL};
    struct execd_sandbox *sandbox;

    (void)state;
    assert_int_equal(execd_sandbox_open(&options, &sandbox, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct execd_namespace wrong = {.mount_fd = open(paths[i], O_RDONLY), .user_fd = -1};
        struct execd_result *result = NULL;
        struct execd_job *job = NULL;
        int rc =
            execd_job_start_argv(sandbox, words, OPTIONS(.mount_namespace = &wrong), &job, NULL);

        if (rc == 0)
            execd_job_wait(job, -1, &result, NULL);
        assert_int_equal(result ? result->status : EXECD_STATUS_FAULT, EXECD_STATUS_FAULT);
        execd_result_free(result);
        execd_job_free(job);
        close(wrong.mount_fd);
    }
    assert_false(file_exists("ran"));
    execd_sandbox_close(sandbox);
}

static void test_a_socket_that_has_only_just_appeared_is_given_time_to_listen(void **state)
{
    (void)state;
    struct sockaddr_un address = {AF_UNIX, "new"};
    struct execd_sandbox *sandbox;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    uint64_t start_us = clock_now_us();

    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(execd_sandbox_connect("new", &sandbox, NULL), -ECONNREFUSED);
    assert_true(clock_now_us() - start_us > 400000);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(test_what_a_daemon_cannot_take_is_refused),
        DAEMON_TEST(test_the_longest_line_fits_whatever_its_bytes),
        DAEMON_TEST(test_the_descriptor_wakes_for_the_start_the_log_and_the_end),
        DAEMON_TEST(test_what_outlives_a_handle_and_a_sandbox),
        DAEMON_TEST(test_a_sandbox_outlasts_a_restart_of_its_daemon),
        DAEMON_TEST(test_finished_records_and_logs_stay_within_their_caps),
        DAEMON_TEST(test_a_socket_that_has_only_just_appeared_is_given_time_to_listen),
        DAEMON_TEST(test_threads_share_a_sandbox),
        DAEMON_TEST(test_a_daemon_describes_its_options),
        DAEMON_TEST(test_a_descriptor_that_is_no_mount_namespace_runs_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
