/* Limits where jobs share a sandbox or have a cgroup, and merged output. */
#include <sys/resource.h>

#include "jobs.h"

#define MIB ((uint64_t)1 << 20)

static void expect_verdict(struct execd_result *result, const char *limit)
{
    assert_int_equal(result->status, limit ? EXECD_STATUS_LIMIT : 0);
    assert_int_equal(result->outcome, limit ? EXECD_LIMIT : EXECD_EXITED);
    assert_string_equal(result->limit ? result->limit : "", limit ? limit : "");
    execd_result_free(result);
}

static void a_full_shm_ends_only_the_job_that_fills_it(void **state)
{
    struct rlimit former;
    struct execd_job *bystander;

    (void)state;
    getrlimit(RLIMIT_RSS, &former);
    setrlimit(RLIMIT_RSS, &(struct rlimit){192 * MIB, former.rlim_max});
    struct execd_sandbox *sandbox = open_sandbox(false);
    setrlimit(RLIMIT_RSS, &former);
    assert_int_equal(execd_job_start(sandbox, ">ready; until [ -e done ]; do sleep .01; done",
                                     OPTIONS(.max_memory_bytes = 64 * MIB), &bystander, NULL),
                     0);
    await_file("ready");
    expect_verdict(run_line(sandbox, "{ head -c 80M /dev/zero; sleep 60; } >/dev/shm/f", NULL),
                   "memory");
    expect_verdict(run_line(sandbox, "echo little >/dev/shm/g; sleep .1; >done", NULL), NULL);
    expect_verdict(await_job(bystander), NULL);
    execd_job_free(bystander);
    execd_sandbox_close(sandbox);
}

static void limits_hold_for_leftovers_and_not_for_the_next_job(void **state)
{
    struct execd_sandbox *sandbox = open_sandbox(false);
    struct execd_job *job;

    (void)state;
    assert_int_equal(execd_job_start(sandbox,
                                     "(until [ -e go ]; do sleep .01; done; for i in {1..9}; do "
                                     "sleep 60 & done; wait) &",
                                     OPTIONS(.max_processes = 5, .max_file_size_bytes = 1024,
                                             .leftovers = EXECD_LEFTOVERS_KEEP),
                                     &job, NULL),
                     0);
    expect_verdict(await_job(job), NULL);
    write_file("go", "");
    expect_verdict(await_job(job), "processes");
    execd_job_free(job);
    for (int i = 0; i < 3; i++)
        expect_line(sandbox, "seq 999 >f; for i in {1..9}; do sleep .05 & done; wait", 0, "");
    execd_sandbox_close(sandbox);
}

static void other_jobs_do_not_use_up_a_jobs_processes(void **state)
{
    struct execd_sandbox *sandbox = open_sandbox(false);
    struct execd_job *crowd;

    (void)state;
    assert_int_equal(execd_job_start(sandbox, "for i in {1..40}; do sleep 60 & done; >ready; wait",
                                     NULL, &crowd, NULL),
                     0);
    await_file("ready");
    for (int i = 0; i < 3; i++)
        expect_verdict(run_line(sandbox, "sleep .02 | sleep .02", OPTIONS(.max_processes = 3)),
                       NULL);
    execd_job_free(crowd);
    execd_sandbox_close(sandbox);
}

/* Plain files stand in for controllers, which a test cannot count on. The job plays the kernel. */
static void a_cgroup_gets_the_limits_and_gives_the_verdict(void **state)
{
    struct execd_sandbox *sandbox = open_sandbox(false);
    const struct execd_job_options *options =
        OPTIONS(.cgroup = ".", .max_memory_bytes = 256 * MIB, .max_processes = 50);

    (void)state;
    assert_run(run_host("touch cgroup.procs; echo max | tee memory.max >memory.swap.max; "
                        "echo 0 >memory.oom.group; echo 40 >pids.max; echo max 7 >pids.events; "
                        "printf 'max 9\\noom 1\\noom_kill 1\\n' >memory.events"),
               0, "");
    struct execd_result *result =
        run_line(sandbox, "head -qn1 memory.{max,swap.max,oom.group} pids.max", options);
    assert_string_equal(result->out.data, "268435456\n0\n1\n40\n");
    expect_verdict(result, NULL);
    assert_run(run_host("head -qn1 memory.{max,swap.max,oom.group}"), 0, "max\nmax\n0\n");
    expect_verdict(run_line(sandbox, "sed -i 's/oom 1/oom 2/' memory.events", options), "memory");
    expect_verdict(run_line(sandbox, "echo max 8 >pids.events; sleep 60", options), "processes");
    execd_sandbox_close(sandbox);
}

static void gather(void *context, int stream, const char *data, size_t length)
{
    assert_int_equal(stream, STDOUT_FILENO);
    buffer_append(context, data, length);
}

static void stderr_can_follow_stdout_in_order(void **state)
{
    const char *line = "for i in {1..2000}; do echo $i >&$((i % 2 + 1)); done";
    const char *expected = RUN("seq", "2000").out;
    struct execd_sandbox *sandbox = open_sandbox(false);
    struct buffer heard = {0};
    struct execd_result *result = run_line(sandbox, line, OPTIONS(.err.kind = EXECD_STREAM_STDOUT));

    (void)state;
    assert_string_equal(result->out.data, expected);
    assert_int_equal(result->err.length, 0);
    execd_result_free(result);
    execd_result_free(
        run_line(sandbox, line,
                 OPTIONS(.out.kind = EXECD_STREAM_CALLBACK, .err.kind = EXECD_STREAM_STDOUT,
                         .on_output = gather, .context = &heard)));
    assert_string_equal(buffer_string(&heard), expected);
    buffer_free(&heard);
    assert_int_equal(
        execd_run(sandbox, line, OPTIONS(.out.kind = EXECD_STREAM_STDOUT), &result, NULL), -EINVAL);
    execd_sandbox_close(sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_full_shm_ends_only_the_job_that_fills_it),
        SCRATCH_TEST(limits_hold_for_leftovers_and_not_for_the_next_job),
        SCRATCH_TEST(other_jobs_do_not_use_up_a_jobs_processes),
        SCRATCH_TEST(a_cgroup_gets_the_limits_and_gives_the_verdict),
        SCRATCH_TEST(stderr_can_follow_stdout_in_order),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
