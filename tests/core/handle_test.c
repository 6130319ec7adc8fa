/* What hosts do with a job's handle. Each test runs on an embedded sandbox and on a daemon's. */
#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <uv.h>

#include "../daemon/routes.h"

static int await_status(struct execd_job *job)
{
    struct execd_result *result;

    assert_int_equal(execd_job_wait(job, -1, &result, NULL), 0);
    int status = result->status;
    execd_result_free(result);
    return status;
}

static void a_job_gets_its_callers_umask(void **state)
{
    mode_t before = umask(077);

    (void)state;
    expect_line(sandbox, "umask", 0, "0077\n");
    umask(0);
    expect_line(sandbox, "umask", 0, "0000\n");
    struct execd_result *result = run_line(sandbox, "umask", OPTIONS(.umask = EXECD_UMASK(027)));
    assert_string_equal(result->out.data, "0027\n");
    execd_result_free(result);
    umask(before);
}

static void a_directory_keeps_its_bytes(void **state)
{
    (void)state;
    assert_int_equal(mkdir("caf\xe9", 0700), 0);
    struct execd_result *result = run_line(sandbox, "cd caf*", NULL);
    char *json = execd_result_json(result);
    assert_string_equal(strrchr(result->cwd, '/'), "/caf\xe9");
    assert_contains(json, "/caf\xef\xbf\xbd\"");
    assert_contains(json, "\"held\":[]");
    free(json);
    execd_result_free(result);
}

static void literal_words_run_a_program(void **state)
{
    static const struct {
        const char *argv[4];
        int status;
    } cases[] = {
        {{"printf", "-va[$(touch hit)]", "x"}, 0},
        {{"test", "-v", "a[$(touch hit)]"}, 2},
        {{"eval", "touch hit"}, EXECD_STATUS_NOT_FOUND},
        {{"./my prog"}, 7},
    };

    (void)state;
    write_file("my prog", "exit 7");
    chmod("my prog", 0700);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct execd_job *job;

        assert_int_equal(execd_job_start_argv(sandbox, cases[i].argv, NULL, &job, NULL), 0);
        assert_int_equal(await_status(job), cases[i].status);
        execd_job_free(job);
    }
    assert_int_equal(access("hit", F_OK), -1);
}

static void started_means_entered_and_parsed(void **state)
{
    static const struct {
        const char *line, *cwd;
        int waited, started;
    } cases[] = {
        {":", NULL, 0, 0},        {"", NULL, 0, 0},
        {"none", NULL, 0, 0},     {":", "/none", -ENOENT, -EAGAIN},
        {"fi", NULL, 0, -EAGAIN}, {":\nfi", NULL, 0, -EAGAIN},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct execd_job *job =
            start(cases[i].line, OPTIONS(.cwd = cases[i].cwd, .announce = true));
        struct execd_result *result;

        assert_int_equal(execd_job_wait(job, -1, &result, NULL), cases[i].waited);
        assert_int_equal(execd_job_started(job, &(struct execd_started){0}), cases[i].started);
        execd_result_free(result);
        execd_job_free(job);
    }
}

static void stages_keep_a_head_and_a_tail(void **state)
{
    struct execd_result *result = run_line(
        sandbox, "for i in {1..999}; do : $i; done; sh -c 'kill $$'; sh -c 'exit 143'; false",
        NULL);
    const struct execd_stage *const *stages = result->stages;

    (void)state;
    assert_int_equal(result->stage_count, 1002);
    assert_string_equal(stages[63]->argv[1], "64");
    assert_string_equal(stages[64]->argv[1], "939");
    assert_int_equal(stages[125]->status, 143);
    assert_int_equal(stages[125]->signal, SIGTERM);
    assert_int_equal(stages[126]->status, 143);
    assert_int_equal(stages[126]->signal, 0);
    assert_int_equal(stages[127]->status, 1);
    assert_null(stages[EXECD_MAX_STAGES]);
    execd_result_free(result);

    result = run_line(sandbox, "set -e; for i in {1..5000}; do [ $i = x ] || [ $i != 4000 ]; done",
                      NULL);
    assert_int_equal(result->stage_count, 8001);
    assert_string_equal(result->stages[127]->argv[1], "4000");
    assert_int_equal(result->stages[127]->status, 1);
    execd_result_free(result);

    result = run_line(sandbox, "/bin/sh -c 'kill -KILL $$'", NULL); /* in the shell's place */
    assert_int_equal(result->stages[0]->signal, SIGKILL);
    execd_result_free(result);
}

static void ignore_output(void *context, int stream, const char *data, size_t length)
{
    (void)context, (void)stream, (void)data, (void)length;
}

static void options_that_cannot_take_effect_are_refused(void **state)
{
    const struct {
        const struct execd_job_options *options;
        const char *complaint;
    } cases[] = {
        {OPTIONS(.in.fd = 2), "stdin"},
        {OPTIONS(.out.fd = 1), "stdout"},
        {OPTIONS(.err = {EXECD_STREAM_LOG, 2}), "stderr"},
        {OPTIONS(.in.kind = EXECD_STREAM_LOG), "stdin"},
        {OPTIONS(.on_output = ignore_output), "on_output"},
        {OPTIONS(.out.kind = EXECD_STREAM_CALLBACK), "on_output"},
        {OPTIONS(.rows = 50), "tty"},
        {OPTIONS(.umask = 022), "EXECD_UMASK"},
        {OPTIONS(.out.kind = EXECD_STREAM_LOG, .err.kind = EXECD_STREAM_LOG, .max_output_bytes = 9),
         "log"},
    };
    struct execd_result *result;
    struct execd_error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(execd_run(sandbox, ":", cases[i].options, &result, &error), -EINVAL);
        assert_contains(error.message, cases[i].complaint);
    }
    execd_result_free(run_line(sandbox, ":", OPTIONS(.out.fd = -1)));
}

static void a_forked_child_leaves_its_parents_jobs_alone(void **state)
{
    struct execd_job *job =
        start("until [ -e go ]; do sleep .01; done; exit 5",
              OPTIONS(.out.kind = EXECD_STREAM_CALLBACK, .on_output = ignore_output));
    int fd = execd_job_fd(job), status;
    struct execd_result *result;
    pid_t child = fork();

    (void)state;
    if (child == 0) {
        bool refused = execd_job_cancel(job) == -EPERM &&
                       execd_job_wait(job, 0, &result, NULL) == -EPERM &&
                       execd_run(sandbox, ":", NULL, &result, NULL) == -EPERM;

        execd_job_free(job);
        execd_sandbox_close(sandbox);
        _exit(!refused);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    write_file("go", "");
    do
        assert_int_equal(io_wait(fd, POLLIN, clock_after_ms(SLACK_MS)), POLLIN);
    while (execd_job_wait(job, 0, &result, NULL) == -EAGAIN);
    assert_int_equal(result->status, 5);
    execd_result_free(result);
    execd_job_free(job);
    expect_line(sandbox, "echo on", 0, "on\n");
}

static void free_job(void *context, int stream, const char *data, size_t length)
{
    struct execd_job **job = context;
    struct execd_result *result;

    (void)stream, (void)data, (void)length;
    assert_non_null(*job);
    assert_int_equal(execd_job_wait(*job, 0, &result, NULL), -EDEADLK);
    execd_job_free(*job);
    *job = NULL;
}

static void a_callback_may_free_its_job(void **state)
{
    const char *stray = marked_sleep();
    const char *lines[] = {"echo once", format("%s & yes >&2 & yes", stray)};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct execd_result *result;
        struct execd_job *job = NULL;

        job = start(lines[i],
                    OPTIONS(.out.kind = EXECD_STREAM_CALLBACK, .err.kind = EXECD_STREAM_CALLBACK,
                            .on_output = free_job, .context = (void *)&job));
        assert_true(execd_job_fd(job) >= 0);
        assert_int_equal(execd_job_wait(job, -1, &result, NULL), -ECANCELED);
        assert_null(result);
        assert_null(job);
    }
    assert_false(process_exists(stray));
}

static void *signal_then_cancel(void *job)
{
    while (access("ready", F_OK) < 0)
        usleep(1000);
    execd_job_signal(job, SIGUSR1);
    while (access("signalled", F_OK) < 0)
        usleep(1000);
    execd_job_cancel(job);
    return NULL;
}

static void *cancel_until_over(void *job)
{
    while (execd_job_cancel(job) == 0)
        usleep(50);
    return NULL;
}

static void another_thread_may_cancel_during_a_wait(void **state)
{
    struct execd_job *job = start("trap '>signalled' USR1; >ready; while :; do sleep .01; done",
                                  OPTIONS(.terminate_grace_ms = LONG_GRACE_MS));
    pthread_t thread;

    (void)state;
    assert_int_equal(pthread_create(&thread, NULL, signal_then_cancel, job), 0);
    assert_int_equal(await_status(job), 143);
    pthread_join(thread, NULL);
    execd_job_free(job);

    /* A cancellation that comes too late must not reach the next job on that connection. */
    for (int round = 0; round < 100; round++) {
        job = start(":", NULL);
        assert_int_equal(pthread_create(&thread, NULL, cancel_until_over, job), 0);
        await_status(job);
        expect_line(sandbox, "echo next", 0, "next\n");
        pthread_join(thread, NULL);
        execd_job_free(job);
    }
}

static void on_signal(int number)
{
    (void)number;
}

static void a_signal_interrupts_only_a_wait_that_asks(void **state)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    struct itimerspec often = {{0, 2000000}, {0, 2000000}};
    struct execd_result *result;
    sigset_t blocked, open;
    timer_t timer;

    (void)state;
    sigaction(SIGUSR1, &action, NULL);
    struct execd_job *job = start("until [ -e go ]; do sleep .01; done; sleep .1; exit 5", NULL);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    timer_settime(timer, 0, &often, NULL);
    assert_int_equal(execd_job_pwait(job, -1, NULL, &result, NULL), -EINTR);
    write_file("go", "");
    assert_int_equal(await_status(job), 5);
    timer_delete(timer);
    execd_job_free(job);

    /* One that came before the wait is not lost, even among endless output. */
    job = start(">ready; yes",
                OPTIONS(.out.kind = EXECD_STREAM_CALLBACK, .on_output = ignore_output));
    await_file("ready");
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    sigprocmask(SIG_BLOCK, &blocked, &open);
    raise(SIGUSR1);
    assert_int_equal(execd_job_pwait(job, SLACK_MS, &open, &result, NULL), -EINTR);
    sigprocmask(SIG_SETMASK, &open, NULL);
    execd_job_free(job);
}

struct watched {
    uv_poll_t poll;
    struct execd_job *job;
    size_t bytes;
    int status;
};

static void count_output(void *context, int stream, const char *data, size_t length)
{
    (void)stream, (void)data;
    ((struct watched *)context)->bytes += length;
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct watched *watched = (struct watched *)poll;
    struct execd_result *result;

    (void)events;
    assert_int_equal(status, 0);
    if (execd_job_wait(watched->job, 0, &result, NULL) == -EAGAIN)
        return;
    watched->status = result->status;
    uv_close((uv_handle_t *)poll, NULL);
    execd_result_free(result);
    execd_job_free(watched->job);
}

static void jobs_run_side_by_side_under_libuv(void **state)
{
    static const char *const lines[] = {"cat meet; exit 1", "seq 99999 | tee meet; exit 2"};
    struct watched jobs[COUNT_OF(lines)] = {0};
    uv_loop_t loop;

    (void)state;
    assert_int_equal(mkfifo("meet", 0600), 0);
    assert_int_equal(uv_loop_init(&loop), 0);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        jobs[i].job = start(lines[i], OPTIONS(.out.kind = EXECD_STREAM_CALLBACK,
                                              .on_output = count_output, .context = &jobs[i]));
        assert_int_equal(uv_poll_init(&loop, &jobs[i].poll, execd_job_fd(jobs[i].job)), 0);
        assert_int_equal(uv_poll_start(&jobs[i].poll, UV_READABLE, on_readable), 0);
    }
    assert_int_equal(uv_run(&loop, UV_RUN_DEFAULT), 0);
    assert_int_equal(uv_loop_close(&loop), 0);
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        assert_int_equal(jobs[i].status, i + 1);
        assert_int_equal(jobs[i].bytes, 588888);
    }
}

#define BOTH(test)                                                                                 \
    cmocka_unit_test_setup_teardown(test, embed, teardown),                                        \
    {                                                                                              \
#test " (daemon)", test, connect_to_daemon, teardown, NULL                                 \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        BOTH(a_job_gets_its_callers_umask),
        BOTH(a_directory_keeps_its_bytes),
        BOTH(literal_words_run_a_program),
        BOTH(started_means_entered_and_parsed),
        BOTH(stages_keep_a_head_and_a_tail),
        BOTH(options_that_cannot_take_effect_are_refused),
        BOTH(a_forked_child_leaves_its_parents_jobs_alone),
        BOTH(a_callback_may_free_its_job),
        BOTH(another_thread_may_cancel_during_a_wait),
        BOTH(a_signal_interrupts_only_a_wait_that_asks),
        BOTH(jobs_run_side_by_side_under_libuv),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
