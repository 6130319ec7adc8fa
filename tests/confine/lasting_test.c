/* One sandbox over many jobs, while the host changes the files beneath it. */
#include <execd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/support.h"

static struct execd_sandbox *sandbox;

static void host(const char *script)
{
    assert_run(run_host(format("set -e; %s", script)), 0, "");
}

static void open_with(const char *profile, struct execd_sandbox_options options)
{
    struct execd_error error;

    write_file("../p.json", profile);
    options.size = sizeof(options);
    options.profile = "../p.json";
    if (execd_sandbox_open(&options, &sandbox, &error) < 0)
        fail_msg("%s", error.message);
}

static void open_workspace(const char *more)
{
    open_with(format("{\"extends\": \"workspace\", %s}", more), (struct execd_sandbox_options){0});
}

static int close_sandbox(void **state)
{
    execd_sandbox_close(sandbox);
    sandbox = NULL;
    return scratch_teardown(state);
}

static struct execd_job *start(const char *line)
{
    struct execd_job_options options = {.size = sizeof(options),
                                        .timeout_ms = UINT64_C(5) * SLACK_MS};
    struct execd_error error;
    struct execd_job *job = NULL;

    if (execd_job_start(sandbox, line, &options, &job, &error) < 0)
        fail_msg("%s", error.message);
    return job;
}

static struct run end(struct execd_job *job)
{
    struct execd_result *result = NULL;
    struct execd_error error;
    struct run run = {0};

    if (execd_job_wait(job, -1, &result, &error) < 0)
        fail_msg("%s", error.message);
    else
        run = (struct run){result->status, format("%s", result->out.data),
                           format("%s", result->err.data), result->out.length, 0};
    execd_result_free(result);
    execd_job_free(job);
    return run;
}

#define assert_job(line, status, out) assert_run(end(start(line)), status, out)
#define AWAIT(file) "until [ -e " file " ]; do sleep .02; done; "

static void a_denied_file_that_the_host_saves_by_rename_stays_denied(void **state)
{
    (void)state;
    host("mkdir d; echo 0 | tee .env >d/key");
    open_workspace("\"filesystem\": {\"deny\": [\".env\", \"d/key\", \"later\"]}");
    for (int round = 0; round < 20; round++) {
        write_file("new", "secret");
        assert_int_equal(rename("new", ".env"), 0);
        assert_job("cat .env", 1, "");
    }
    host("rm -r d; mkdir d; echo 1 | tee later >d/key");
    assert_job("cat d/key || cat later || mv d e", 1, "");
}

static void a_running_job_gets_the_protection_back(void **state)
{
    (void)state;
    for (int single_job = 0; single_job < 2; single_job++) {
        host("rm -f ready saved; echo old >.env");
        open_with("{\"filesystem\": {\"allow\": [\".\"], \"deny\": [\".env\"]}}",
                  (struct execd_sandbox_options){.single_job = single_job});
        struct execd_job *job =
            start("touch ready; " AWAIT("saved") "while cat .env >/dev/null; do sleep .02; done");
        host(AWAIT("ready") "echo new >n; mv n .env; touch saved");
        assert_run(end(job), 0, "");
        execd_sandbox_close(sandbox);
        sandbox = NULL;
    }
}

static void a_grant_that_the_host_replaces_is_seen_anew(void **state)
{
    (void)state;
    open_workspace("\"filesystem\": {\"allow\": [\"../out\"]}");
    assert_job("git config a.b", 1, "");
    for (int round = 0; round < 3; round++) {
        host(format("git config --global a.b %d; rm -rf ../out; mkdir ../out", round));
        assert_job("git config a.b; touch ../out/f", 0, format("%d\n", round));
        assert_int_equal(access("../out/f", F_OK), 0);
    }
    host("rm -r ../out ~/.cache; mkdir ~/private; touch ~/private/f; ln -s ~/private ../out");
    assert_job("touch /tmp/f && ! cat ../out/f", 0, "");
}

static void settings_that_the_host_adds_between_jobs_get_copies(void **state)
{
    (void)state;
    open_workspace("");
    assert_job("true", 0, "");
    host("git init -q; mkdir .claude; echo mine >.claude/settings.json; git config core.pager p");
    assert_job("cat .claude/settings.json; git config core.pager; mv .git g", 1, "mine\np\n");
    assert_job("echo x >.claude/settings.json; sleep .1; cat .claude/settings.json", 0, "x\n");
    assert_string_equal(read_file(".claude/settings.json"), "mine\n");
}

/* In a run of jobs that change nothing, only inotify says when to look. */
static void no_change_is_missed_in_a_run_of_quiet_jobs(void **state)
{
    static const char *const lines[] = {
        "echo '[core]pager=x' >>.git/config",
        "echo '[core]pager=x' >.git/config.worktree",
        "echo x >a/one/.git/hooks/post-merge",
        "git init -q a/b; echo x >a/b/.git/hooks/post-merge",
    };

    (void)state;
    host("git init -q; git init -q a/one; mkdir a/b");
    open_workspace("");
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        for (int round = 0; round < 100; round++)
            assert_job(":", 0, "");
        assert_contains(end(start(lines[i])).err, "held");
    }
    for (int round = 0; round < 100; round++)
        assert_job(":", 0, "");
    write_file("a/one/.git/hooks/pre-push", "mine");
    assert_job("cat a/one/.git/hooks/pre-push", 0, "mine");
}

static void a_command_stays_controlled_after_an_upgrade(void **state)
{
    (void)state;
    host("mkdir ../bin; cp /bin/cat ../bin/tool; echo secret >../secret");
    open_workspace("\"filesystem\": {\"read\": [\"../bin\"]}, \"command_policies\": {\"commands\": "
                   "{\"tool\": {\"executable\": \"../bin/tool\","
                   "\"sandbox\": {\"fs_read_file\": [\"../secret\"]}}}}");
    for (int round = 0; round < 3; round++) {
        assert_job("cd ..; bin/tool secret; sh -c 'bin/tool secret'", 0, "secret\nsecret\n");
        host("cp /bin/cat ../bin/new; mv ../bin/new ../bin/tool");
    }
}

static void jobs_reach_each_others_servers(void **state)
{
    (void)state;
    open_workspace("");
    struct execd_job *server = start(
        "exec python3 -c 'import os, socket, time\n"
        "unix = socket.socket(socket.AF_UNIX); unix.bind(\"/tmp/s\"); unix.listen()\n"
        "abstract = socket.socket(socket.AF_UNIX); abstract.bind(\"\\0s\"); abstract.listen()\n"
        "tcp = socket.create_server((\"localhost\", 8000))\n"
        "print(os.getpid(), file=open(\"p\", \"w\"), flush=True); os.rename(\"p\", \"pid\")\n"
        "time.sleep(600)'");
    assert_job(
        AWAIT("pid") "python3 -c 'from socket import *\n"
                     "socket(AF_UNIX).connect(\"/tmp/s\"); socket(AF_UNIX).connect(\"\\0s\")\n"
                     "create_connection((\"localhost\", 8000))' && kill $(cat pid)",
        0, "");
    assert_int_equal(end(server).status, 143);
}

static void closed_paths_hold_whatever_is_granted(void **state)
{
    (void)state;
    open_with("{\"filesystem\": {\"allow\": [\"..\", \"state/logs\"]}}",
              (struct execd_sandbox_options){.closed = (const char *[]){"state", "token", NULL}});
    assert_job("true", 0, "");
    host("mkdir -p state/logs; echo s | tee token >state/logs/1");
    assert_job("cat token || cat state/logs/1 || mv state s", 1, "");
}

static void a_passed_file_is_granted_to_that_job_alone(void **state)
{
    struct execd_job_options options = {.size = sizeof(options)};
    struct execd_result *result = NULL;

    (void)state;
    open_with("{\"isolation\": \"landlock\"}", (struct execd_sandbox_options){0});
    write_file("../secret", "s");
    FILE *file = fopen("../secret", "r");
    assert_non_null(file);
    options.in = (struct execd_stream){EXECD_STREAM_FD, fileno(file)};
    assert_int_equal(execd_run(sandbox, "cat /dev/stdin", &options, &result, NULL), 0);
    assert_string_equal(result->out.data, "s");
    execd_result_free(result);
    fclose(file);
    assert_job("cat ../secret", 1, "");
}

/* Its shell adds the file to the view's own ruleset. */
static void a_single_jobs_file_is_not_granted_to_a_second(void **state)
{
    struct execd_job_options options = {.size = sizeof(options)};
    struct execd_result *result = NULL;

    (void)state;
    host("mkdir ../drop; printf s >../drop/secret");
    open_with("{\"filesystem\": {\"allow\": [\".\"], \"write\": [\"../drop\"]}}",
              (struct execd_sandbox_options){.single_job = true});
    FILE *file = fopen("../drop/secret", "r");
    assert_non_null(file);
    options.in = (struct execd_stream){EXECD_STREAM_FD, fileno(file)};
    assert_int_equal(execd_run(sandbox, "cat ../drop/secret", &options, &result, NULL), 0);
    assert_string_equal(result->out.data, "s");
    execd_result_free(result);
    fclose(file);
    assert_job("cat ../drop/secret", 1, "");
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, close_sandbox)
    const struct CMUnitTest tests[] = {
        TEST(a_denied_file_that_the_host_saves_by_rename_stays_denied),
        TEST(a_running_job_gets_the_protection_back),
        TEST(a_grant_that_the_host_replaces_is_seen_anew),
        TEST(settings_that_the_host_adds_between_jobs_get_copies),
        TEST(no_change_is_missed_in_a_run_of_quiet_jobs),
        TEST(a_command_stays_controlled_after_an_upgrade),
        TEST(jobs_reach_each_others_servers),
        TEST(closed_paths_hold_whatever_is_granted),
        TEST(a_passed_file_is_granted_to_that_job_alone),
        TEST(a_single_jobs_file_is_not_granted_to_a_second),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
