/* The public job API. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include "base/buffer.h"
#include "jobs.h"

static struct execd_sandbox *sandbox;

static int setup(void **state)
{
    int rc = scratch_setup(state);

    sandbox = open_sandbox(false);
    return rc;
}

static int teardown(void **state)
{
    execd_sandbox_close(sandbox);
    return scratch_teardown(state);
}

static struct execd_job *start(const char *line, const struct execd_job_options *options)
{
    struct execd_job *job;

    assert_int_equal(execd_job_start(sandbox, line, options, &job, NULL), 0);
    return job;
}

static void expect_job(struct execd_job *job, int status, enum execd_outcome outcome,
                       const char *out)
{
    struct execd_result *result = await_job(job);

    assert_int_equal(result->status, status);
    assert_int_equal(result->outcome, outcome);
    assert_string_equal(result->out.data, out);
    execd_result_free(result);
    execd_job_free(job);
}

static void capture_carries_lengths(void **state)
{
    (void)state;
    struct execd_result *result =
        run_line(sandbox, "cat; echo e >&2; exit 3", OPTIONS(.input = "a\0b", .input_length = 3));
    assert_int_equal(result->status, 3);
    assert_int_equal(result->out.length, 3);
    assert_memory_equal(result->out.data, "a\0b", 4);
    assert_string_equal(result->err.data, "e\n");
    assert_false(result->truncated);
    execd_result_free(result);

    /* Around the sizes at which it moves from a message to a mapping, and fills a page. */
    for (size_t size = 20479; size < 24578; size += size % 4096 == 1 ? 4094 : 1) {
        result = run_line(sandbox, format("yes | head -c %zu", size), NULL);
        assert_int_equal(result->out.length, size);
        assert_int_equal(strlen(result->out.data), size);
        execd_result_free(result);
    }
}

static void capture_is_capped_by_default(void **state)
{
    static const char line[] = "echo first; head -c 40000000 /dev/zero; echo last";

    (void)state;
    struct execd_result *result = run_line(sandbox, line, NULL);
    assert_true(result->truncated);
    assert_int_equal(result->out.length, EXECD_CAPTURE_BYTES);
    assert_int_equal(result->out.length + result->out.dropped, 40000011);
    assert_string_equal(result->out.data, "first\n");
    assert_string_equal(result->out.data + result->out.length - 5, "last\n");
    execd_result_free(result);

    result = run_line(sandbox, line, OPTIONS(.max_output_bytes = EXECD_UNLIMITED));
    assert_int_equal(result->out.length, 40000011);
    assert_string_equal(result->out.data + 40000006, "last\n");
    execd_result_free(result);
}

static void a_captured_job_does_not_wait_for_its_host(void **state)
{
    (void)state;
    struct execd_job *job = start("seq 500000 >&2; touch done", NULL);
    await_file("done");
    expect_job(job, 0, EXECD_EXITED, "");
}

static void a_job_is_a_line_an_argv_or_a_script(void **state)
{
    const char *const env[] = {"A=b c", NULL};
    const char *const argv[] = {"sh", "-c", "echo $A $PWD", NULL};
    struct execd_job *job;

    (void)state;
    assert_int_equal(
        execd_job_start_argv(sandbox, argv, OPTIONS(.env = env, .cwd = "/usr"), &job, NULL), 0);
    expect_job(job, 0, EXECD_EXITED, "b c /usr\n");
    write_file("s", "echo $1$A");
    assert_int_equal(execd_job_start_script(sandbox, "s", argv, NULL, &job, NULL), 0);
    expect_job(job, 0, EXECD_EXITED, "sh\n");
}

static void a_jobs_own_git_settings_come_before_ours(void **state)
{
    const char *const env[] = {"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=a.b", "GIT_CONFIG_VALUE_0=c",
                               NULL};
    struct execd_job *job;

    (void)state;
    assert_int_equal(execd_job_start(sandbox, "git config a.b; git config gc.autoDetach",
                                     OPTIONS(.env = env), &job, NULL),
                     0);
    expect_job(job, 0, EXECD_EXITED, "c\nfalse\n");
}

static void quoting_keeps_text_text(void **state)
{
    static const char *const texts[] = {"", "it's", "$(touch x) `y` \\ \"\n*", "''", "\xff"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        char *word = execd_quote(texts[i]);

        expect_line(sandbox, format("printf '<%%s>' %s", word), 0, format("<%s>", texts[i]));
        free(word);
    }
}

static void no_state_passes_between_jobs(void **state)
{
    static const char probe[] =
        "echo \"$x|$(pwd)|$(umask)|$-|$(ulimit -n)|$(trap)\"; type f; alias; echo >&5";
    static const char *const changes[] = {
        "x=1; export x; f() { :; }; alias a=b; set -fu",
        "cd /usr",
        "umask 077",
        "ulimit -n 50",
        "trap '' INT",
        "exec 5>&1",
        "exec >/dev/null 2>&1",
        "read -r x </etc/passwd",
    };

    (void)state;
    struct execd_result *before = run_line(sandbox, probe, NULL);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        expect_line(sandbox, changes[i], 0, "");
        struct execd_result *after = run_line(sandbox, probe, NULL);
        assert_string_equal(after->out.data, before->out.data);
        assert_string_equal(after->err.data, before->err.data);
        execd_result_free(after);
    }
    execd_result_free(before);
}

static void collect(void *streams, int stream, const char *data, size_t length)
{
    buffer_append((struct buffer *)streams + stream - 1, data, length);
}

static void output_streams_into_an_event_loop(void **state)
{
    struct buffer streams[2] = {{0}, {0}};
    struct execd_result *result = NULL;

    (void)state;
    struct execd_job *job =
        start("echo one; until [ -e go ]; do sleep .01; done; seq 200000 >&2",
              OPTIONS(.out.kind = EXECD_STREAM_CALLBACK, .err.kind = EXECD_STREAM_CALLBACK,
                      .on_output = collect, .context = streams));
    for (int rc = -EAGAIN; rc == -EAGAIN;) {
        assert_int_equal(io_wait(execd_job_fd(job), POLLIN, clock_after_ms(SLACK_MS)), POLLIN);
        rc = execd_job_wait(job, 0, &result, NULL);
        if (strcmp(buffer_string(&streams[0]), "one\n") == 0)
            write_file("go", "");
    }
    assert_non_null(result);
    assert_string_equal(buffer_string(&streams[1]), RUN("seq", "200000").out);
    assert_int_equal(io_wait(execd_job_fd(job), POLLIN, 0), 0);
    execd_result_free(result);
    execd_job_free(job);
    buffer_free(&streams[0]);
    buffer_free(&streams[1]);
}

static void jobs_are_signalled_and_cancelled(void **state)
{
    struct execd_result *result;
    const char *stray = marked_sleep();

    (void)state;
    struct execd_job *job =
        start("trap 'echo got; exit 1' USR1; touch a; while :; do :; done", NULL);
    await_file("a");
    assert_int_equal(execd_job_wait(job, 20, &result, NULL), -EAGAIN);
    assert_int_equal(execd_job_signal(job, SIGUSR1), 0);
    expect_job(job, 1, EXECD_EXITED, "got\n");

    job = start("sleep 99", OPTIONS(.terminate_grace_ms = LONG_GRACE_MS));
    assert_int_equal(execd_job_cancel(job), 0);
    expect_job(job, 143, EXECD_CANCELLED, "");

    job = start("trap '' TERM; touch b; sleep 99", OPTIONS(.terminate_grace_ms = 99000));
    await_file("b");
    assert_int_equal(execd_job_cancel(job), 0);
    assert_int_equal(execd_job_stop(job, 10), 0);
    expect_job(job, 137, EXECD_CANCELLED, "");

    job = start(format("setsid %s & touch c; wait", stray), NULL);
    await_file("c");
    execd_job_free(job);
    assert_false(process_exists(stray));
}

static void kept_leftovers_write_on_into_the_log(void **state)
{
    const char *stray = marked_sleep();
    struct execd_log_chunk chunk = {0};
    char text[16];

    (void)state;
    struct execd_job *job = start(
        format("(until [ -e go ]; do sleep .01; done; echo later; exec %s) & echo now", stray),
        OPTIONS(.leftovers = EXECD_LEFTOVERS_KEEP, .name = "web"));
    struct execd_result *result = await_job(job);
    assert_string_equal(result->out.data, "now\n");
    assert_string_equal(result->kept_job, "web");
    assert_contains(result->notes[0], "job web");
    execd_result_free(result);

    write_file("go", "");
    while (execd_job_read_log(job, 0, text, sizeof(text), &chunk) == 0 && chunk.length == 0) {
        assert_int_equal(io_wait(execd_job_fd(job), POLLIN, clock_after_ms(SLACK_MS)), POLLIN);
        assert_int_equal(execd_job_wait(job, 0, &result, NULL), -EAGAIN);
    }
    assert_int_equal(chunk.length, 6);
    assert_memory_equal(text, "later\n", 6);

    execd_job_free(job);
    expect_line(sandbox, format("until pgrep -fx '%s' >/dev/null; do :; done", stray), 0, "");
    execd_sandbox_close(sandbox);
    sandbox = NULL;
    assert_false(process_exists(stray));
}

static void bad_requests_are_errors(void **state)
{
    struct {
        struct execd_job_options options;
        uint64_t from_the_future;
    } newer = {.options.size = sizeof(newer)};
    struct execd_result *result;
    struct execd_error error;

    (void)state;
    execd_result_free(run_line(sandbox, ":", &newer.options));
    execd_result_free(run_line(
        sandbox, ":", &(struct execd_job_options){.size = sizeof(size_t), .cwd = "/none"}));
    newer.from_the_future = 1;
    assert_int_equal(execd_run(sandbox, ":", &newer.options, &result, &error), -E2BIG);
    assert_int_equal(execd_run(sandbox, ":", &(struct execd_job_options){0}, &result, &error),
                     -EINVAL);
    assert_int_equal(
        execd_run(sandbox, ":", OPTIONS(.in = {EXECD_STREAM_FD, 999}), &result, &error), -EBADF);
    assert_int_equal(execd_run(sandbox, ":", OPTIONS(.cwd = "/none"), &result, &error), -ENOENT);
    assert_contains(error.message, "/none");
    expect_line(sandbox, "echo fine", 0, "fine\n");
}

static void a_line_has_a_limit(void **state)
{
    (void)state;
    expect_line(sandbox, format("echo ok #%0*d", (int)EXECD_MAX_LINE_BYTES - 9, 0), 0, "ok\n");
    struct execd_result *result =
        run_line(sandbox, format("echo ok #%0*d", (int)EXECD_MAX_LINE_BYTES, 0), NULL);
    assert_int_equal(result->status, EXECD_STATUS_SYNTAX);
    assert_contains(result->err.data, "limit");
    execd_result_free(result);
}

static void notes_displace_no_captured_output(void **state)
{
    (void)state;
    struct execd_result *result =
        run_line(sandbox, "seq 1000 >&2", OPTIONS(.max_output_bytes = 100));
    assert_int_equal(result->err.dropped, 3793);
    assert_contains(result->err.data, "999\n1000\nagent-sandbox: output capped: 3793 bytes");
    assert_int_equal(result->err.length, strlen(result->err.data));
    execd_result_free(result);
}

static void unknown_choices_are_refused(void **state)
{
    struct execd_result *result;

    (void)state;
    assert_int_equal(execd_run(sandbox, ":", OPTIONS(.leftovers = 5), &result, NULL), -EINVAL);
    assert_int_equal(execd_run(sandbox, ":", OPTIONS(.background = true), &result, NULL), -EINVAL);
}

static void open_with_a_denied_command(const char *audit)
{
    struct execd_sandbox_options options = {
        .size = sizeof(options), .profile = "../profile.json", .audit = audit};

    write_file(options.profile,
               "{\"extends\": \"workspace\", \"command_policies\": {\"commands\": {"
               "\"dirname\": {\"sandbox\": {}},"
               "\"tac\": {\"from\": {\"session\": \"deny\"}}}}}");
    execd_sandbox_close(sandbox);
    assert_int_equal(execd_sandbox_open(&options, &sandbox, NULL), 0);
}

static void no_pattern_passes_the_daemons_variable(void **state)
{
    struct execd_sandbox_options options = {.size = sizeof(options),
                                            .env = (const char *[]){"AGENT_*", NULL}};

    (void)state;
    setenv("AGENT_SANDBOX_EXECD_SOCKET", "socket", true);
    setenv("AGENT_NAME", "name", true);
    execd_sandbox_close(sandbox);
    assert_int_equal(execd_sandbox_open(&options, &sandbox, NULL), 0);
    unsetenv("AGENT_SANDBOX_EXECD_SOCKET");
    expect_line(sandbox, "echo $AGENT_NAME $AGENT_SANDBOX_EXECD_SOCKET", 0, "name\n");
}

static void a_job_finds_no_data_of_an_earlier_one(void **state)
{
    static const char search[] = "python3 -IS search.py /proc/$$/maps </proc/$$/mem; :";
    static const char *const lines[] = {
        "/bin/true $SECRET mock-secret",
        "seq 200; echo $SECRET; seq 20000; seq 4000 >&2; cat",
        "env dirname $(seq 200) $SECRET; tac $SECRET",
        "cd /tmp; mkdir -p $SECRET; cd $SECRET; for i in {1..200}; do : $SECRET; done",
        "{ exec -a $SECRET sleep 99; } & 'a name that is long: mock-secret' | cat; sleep .05",
    };
    const char *const env[] = {"SECRET=a-long-way-before-the-mock-secret", NULL};
    int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const struct execd_job_options *ways[] = {
        OPTIONS(.env = env, .drain_grace_ms = EXECD_NO_GRACE, .input = env[0],
                .input_length = strlen(env[0])),
        OPTIONS(.env = env, .drain_grace_ms = EXECD_NO_GRACE, .out = {EXECD_STREAM_FD, null},
                .err = {EXECD_STREAM_FD, null}, .wiring = EXECD_WIRING_INTERPOSE),
    };

    (void)state;
#ifdef __SANITIZE_ADDRESS__ /* whose shadow memory is too large to search */
    close(null);
    skip();
#endif
    write_file("search.py", "import sys\n"
                            "memory = open(0, 'rb', 0)\n"
                            "for line in open(sys.argv[1]):\n"
                            "    start, end = (int(x, 16) for x in line.split()[0].split('-'))\n"
                            "    if ' rw' in line and memory.seek(start):\n"
                            "        if b'mock-secret' in memory.read(end - start): print(line)\n");
    struct execd_result *own = run_line(sandbox, search, ways[0]);
    assert_true(own->out.length > 0);
    execd_result_free(own);
    for (size_t way = 0; way <= COUNT_OF(ways); way++) {
        open_with_a_denied_command(way == COUNT_OF(ways) ? "../audit" : NULL);
        for (size_t i = 0; i < COUNT_OF(lines); i++) {
            execd_result_free(run_line(sandbox, lines[i], ways[way % COUNT_OF(ways)]));
            for (int keeper = 0; keeper < 2; keeper++)
                expect_line(sandbox, search, 0, "");
        }
    }
    close(null);
}

/* Returns how many bytes it holds. */
static size_t open_full_pipe(int ends[2])
{
    assert_int_equal(io_pipe(ends), 0);
    size_t size = (size_t)fcntl(ends[1], F_SETPIPE_SZ, 1);
    assert_int_equal(io_write_all(ends[1], format("%*s", (int)size, ""), size), 0);
    return size;
}

/* Runs a line with a full pipe for its stderr, and empties that a moment after the line. */
static const char *read_late(const char *line, struct execd_job_options *options)
{
    struct buffer text = {0};
    int ends[2];

    size_t size = open_full_pipe(ends);
    options->err = (struct execd_stream){EXECD_STREAM_FD, ends[1]};
    struct execd_job *job = start(format(">ready; %s", line), options);
    close(ends[1]);
    await_file("ready");
    unlink("ready");
    usleep(100000);
    assert_int_equal(buffer_read_fd(&text, ends[0], SIZE_MAX), 0);
    close(ends[0]);
    execd_job_free(job);
    const char *late = format("%s", buffer_string(&text) + size);
    buffer_free(&text);
    return late;
}

static void a_note_waits_for_room(void **state)
{
    (void)state;
    open_with_a_denied_command(NULL);
    assert_contains(read_late("sleep 99 &", OPTIONS(.drain_grace_ms = EXECD_NO_GRACE)), "leftover");
    assert_contains(read_late("sleep 99 &", OPTIONS(.leftovers = EXECD_LEFTOVERS_KEEP)),
                    "left running");
    assert_contains(read_late("tac", OPTIONS()), "tac: denied");
}

static void a_note_does_not_wait_for_ever(void **state)
{
    int ends[2];

    (void)state;
    open_full_pipe(ends);
    expect_job(start("sleep 99", OPTIONS(.err = {EXECD_STREAM_FD, ends[1]}, .timeout_ms = 1)),
               EXECD_STATUS_TIMEOUT, EXECD_TIMED_OUT, "");
    io_close_all(ends, 2);
}

static void a_job_is_not_charged_for_an_earlier_one(void **state)
{
    static const char *const light[] = {"/bin/true | cat", "exec /bin/true"};

    (void)state;
    struct execd_result *heavy =
        run_line(sandbox, "python3 -c 'x = bytearray(1 << 27); sum(x[::9])' | cat", NULL);
    assert_true(heavy->peak_memory_bytes > 1 << 27);
    for (size_t i = 0; i < COUNT_OF(light); i++) {
        struct execd_result *result = run_line(sandbox, light[i], NULL);

        assert_in_range(result->peak_memory_bytes, 1, 1 << 26);
        assert_true(result->user_us + result->system_us < heavy->user_us + heavy->system_us);
        execd_result_free(result);
    }
    execd_result_free(heavy);
}

static void large_output_is_captured_whole(void **state)
{
    (void)state;
    struct execd_result *result =
        run_line(sandbox, "seq 3000000", OPTIONS(.max_output_bytes = EXECD_UNLIMITED));
    struct run direct = RUN("seq", "3000000");
    assert_int_equal(result->out.length, direct.out_length);
    assert_true(strcmp(result->out.data, direct.out) == 0);
    execd_result_free(result);
}

#undef SCRATCH_TEST
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(capture_carries_lengths),
        SCRATCH_TEST(capture_is_capped_by_default),
        SCRATCH_TEST(a_captured_job_does_not_wait_for_its_host),
        SCRATCH_TEST(a_job_is_a_line_an_argv_or_a_script),
        SCRATCH_TEST(a_jobs_own_git_settings_come_before_ours),
        SCRATCH_TEST(quoting_keeps_text_text),
        SCRATCH_TEST(no_state_passes_between_jobs),
        SCRATCH_TEST(output_streams_into_an_event_loop),
        SCRATCH_TEST(jobs_are_signalled_and_cancelled),
        SCRATCH_TEST(kept_leftovers_write_on_into_the_log),
        SCRATCH_TEST(bad_requests_are_errors),
        SCRATCH_TEST(a_line_has_a_limit),
        SCRATCH_TEST(notes_displace_no_captured_output),
        SCRATCH_TEST(unknown_choices_are_refused),
        SCRATCH_TEST(no_pattern_passes_the_daemons_variable),
        SCRATCH_TEST(a_job_finds_no_data_of_an_earlier_one),
        SCRATCH_TEST(a_note_waits_for_room),
        SCRATCH_TEST(a_note_does_not_wait_for_ever),
        SCRATCH_TEST(a_job_is_not_charged_for_an_earlier_one),
        SCRATCH_TEST(large_output_is_captured_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
