/* A program that was built against the last release's header runs on this library. */
#include <string.h>

#include "../support/support.h"
#include "release_0_1.h"

#define END_OF(object, last) (offsetof(__typeof__(object), last) + sizeof((object).last))

/* Clears the members alone: what follows them is padding, and then not the struct at all. */
static void clear(void *options, size_t members_size, size_t size)
{
    memset(options, 0xff, 2 * size);
    memset(options, 0, members_size);
    memcpy(options, &size, sizeof(size));
}

static void options_and_results_keep_their_layout(void **state)
{
    struct execd_sandbox_options opening[2];
    struct execd_job_options options[2];
    struct execd_sandbox *sandbox;
    struct execd_result *result;
    struct execd_started started;
    struct execd_job *job;

    (void)state;
    clear(opening, END_OF(*opening, single_job), sizeof(*opening));
    clear(options, END_OF(*options, announce), sizeof(*options));
    opening->env = (const char *const[]){"A=a", NULL};
    options->cwd = "/usr";
    options->env = (const char *const[]){"B=b", NULL};
    options->drain_grace_ms = EXECD_NO_GRACE;
    options->input = "in";
    options->input_length = 2;
    options->notes = EXECD_NOTES_REPORT;
    options->name = "old";
    options->announce = true;
    assert_int_equal(execd_sandbox_open(opening, &sandbox, NULL), 0);
    assert_int_equal(execd_job_start(sandbox, "cat; sleep 99 & echo $A$B >&2; cd lib; exit 3",
                                     options, &job, NULL),
                     0);
    assert_int_equal(execd_job_wait(job, -1, &result, NULL), 0);
    assert_int_equal(execd_job_started(job, &started), 0);
    assert_string_equal(execd_job_name(job), "old");
    assert_int_equal(started.started_us, result->started_us);
    assert_int_equal(result->status, 3);
    assert_int_equal(result->outcome, EXECD_EXITED);
    assert_string_equal(result->out.data, "in");
    assert_string_equal(result->err.data, "ab\n");
    assert_contains(result->notes[0], "stopped 1 leftover");
    assert_null(result->denials[0]);
    assert_true(result->leftovers[0]->pid > 0);
    assert_null(result->kept_job);
    assert_string_equal(result->cwd, "/usr/lib");
    assert_in_range(result->stage_count, 4, 5);
    assert_string_equal(result->stages[0]->argv[0], "cat");
    assert_string_equal(result->stages[0]->policy, "floor");
    assert_int_equal(result->stages[0]->status, 0);
    assert_true(result->stages[0]->interposed);
    assert_in_range(result->stages[0]->duration_us, 1, result->duration_us);
    execd_result_free(result);
    execd_job_free(job);
    execd_sandbox_close(sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {SCRATCH_TEST(options_and_results_keep_their_layout)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
