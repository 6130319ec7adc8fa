/* Policy-controlled commands behave as if no shim were there, within their limits. */
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "jobs.h"
#include "process/launch.h"
#include "sandbox/sandbox.h"

static const char *profile;

/* `bash` stands for any tool: it may write ../other, which the floor may not. */
static void write_profile(const char *top, const char *sandbox)
{
    profile = format("%s/profile.json", scratch_root());
    mkdir("../other", 0755);
    write_file(
        profile,
        format("{\"extends\": \"workspace\", %s \"command_policies\": {\"commands\": {"
               "\"git\": {\"from\": {\"session\": {\"sandbox\": {\"fs_write\": [\"$WORKDIR\"]}}}},"
               "\"bash\": {\"sandbox\": {%s \"exec_paths\": [\"/usr/bin\"],"
               "\"fs_write\": [\"$WORKDIR\", \"%s/other\"]}}}}}",
               top, sandbox, scratch_root()));
}

static struct run controlled(const char *line)
{
    return SANDBOX("exec", "--profile", profile, "--report", "r.json", "--timeout=90", LONG_DRAIN,
                   line);
}

static void the_git_pipeline_never_stalls(void **state)
{
    struct execd_sandbox *sandbox;

    (void)state;
    write_profile("", "");
    assert_run(
        run_host(
            "git init -q . && for i in 1 2 3; do git -c user.name=t -c user.email=t@example.com "
            "commit -q --allow-empty -m $i; done"),
        0, "");
    struct execd_sandbox_options options = {.size = sizeof(options), .profile = profile};
    assert_int_equal(execd_sandbox_open(&options, &sandbox, NULL), 0);
    for (int i = 0; i < 1000; i++) {
        struct execd_result *result =
            run_line(sandbox, "git log --format=%H | git cat-file --batch-check | wc -l",
                     OPTIONS(.drain_grace_ms = LONG_GRACE_MS));

        assert_string_equal(result->out.data, "3\n");
        assert_null(result->notes[0]);
        assert_string_equal(result->stages[1]->policy, "git");
        assert_true(result->duration_us < (uint64_t)SLACK_MS * 1000);
        execd_result_free(result);
    }
    execd_sandbox_close(sandbox);
}

static void every_route_gets_the_grants(void **state)
{
    static const char *const routes[] = {
        "%s",        "%s; :", "%s | cat", "x=$(%s)",
        "%s & wait", "(%s)",  "env %s",   "echo | xargs /usr/bin/%s"};

    (void)state;
    write_profile("", "");
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        const char *at = strstr(routes[i], "%s");

        assert_run(controlled(format("%.*sbash -c 'touch ../other/%zu'%s", (int)(at - routes[i]),
                                     routes[i], i, at + 2)),
                   0, "");
        assert_non_null(read_file(format("../other/%zu", i)));
        assert_contains(read_file("r.json"), "\"policy\":\"bash\"");
    }
    assert_run(controlled("bash -c :; touch ../other/x 2>/dev/null"), 1, "");
}

static void the_callers_state_passes_through(void **state)
{
    static const char *const prefixes[] = {"", "env"};

    (void)state;
    write_profile("", "");
    mkdir("sub", 0755);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        assert_run(controlled(format("cd sub; umask 027; trap '' HUP; echo in | %s bash -c "
                                     "'echo ${PWD##*/}; umask; trap; cat - /dev/fd/7 $0; exit 9' "
                                     "<(echo sub) 7<<<seven; echo $?",
                                     prefixes[i])),
                   0, "sub\n0027\ntrap -- '' SIGHUP\nin\nseven\nsub\n9\n");
        assert_run(controlled(format("%s bash -c 'kill -USR1 $$'", prefixes[i])), 138, "");
        assert_contains(read_file("r.json"), "\"outcome\":\"signaled\"");
    }
}

/* The test's other role: a shim that says it is in `cwd`, which no getcwd() need have given. */
static int ask_from(const char *cwd)
{
    static const struct sockaddr_un broker = {AF_UNIX, SANDBOX_BROKER_PATH};
    int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    struct launch_facts facts = {.stage = -1};
    struct buffer body = {0};

    memset(facts.limits, 0xff, sizeof(facts.limits));
    pack_bytes(&body, &facts, sizeof(facts));
    pack_string(&body, "/usr/bin/bash");
    pack_string(&body, cwd);
    pack_strings(&body, (const char *[]){"bash", "-c", "pwd -P", NULL});
    pack_strings(&body, (const char *[]){NULL});
    pack_number(&body, STDOUT_FILENO);
    if (connect(connection, (const struct sockaddr *)&broker, sizeof(broker)) < 0 ||
        message_send(connection, WIRE_LAUNCH, &body, &(int){STDOUT_FILENO}, 1) < 0)
        return 1;
    return launch_wait(connection) != 0;
}

static void a_commands_directory_is_reached_through_no_link(void **state)
{
    (void)state;
    write_profile("", "");
    assert_run(RUN("cp", format("/proc/%d/exe", getpid()), "ask"), 0, "");
    assert_run(controlled("./ask /usr; ./ask /proc/self/root/usr"), 0,
               "/usr\n" SANDBOX_NOWHERE_PATH "\n");
}

static void signals_reach_the_command_once(void **state)
{
    static const char counter[] =
        "bash -c 'trap \"echo term; n=1\" TERM; touch up ready; until [ $n ]; "
        "do sleep .02; done; sleep .1'";
    const char *stray = marked_sleep();

    (void)state;
    write_profile("", "");
    assert_run(controlled(format("%s & until [ -e up ]; do :; done; kill $!; wait $!", counter)), 0,
               "term\n");
    write_file("counter", counter);
    assert_run(
        run_leaping(
            "$AS exec --profile ../profile.json --timeout $T --terminate-grace 60 -f counter"),
        124, "term\n");
    struct run run = controlled(format(
        "rm up; bash -c 'touch up; exec %s' & until [ -e up ]; do :; done; kill -9 $!", stray));
    assert_run(run, 0, "");
    assert_string_equal(run.err, "");
}

static void a_commands_children_belong_to_the_job(void **state)
{
    const char *stray = marked_sleep();

    (void)state;
    write_profile("", "");
    struct run run = SANDBOX("exec", "--profile", profile, "--drain-grace=0.3",
                             format("bash -c 'setsid %s & echo hi' | cat", stray));
    assert_run(run, 0, "hi\n");
    assert_contains(run.err, "bash left a process holding its output");
    assert_false(process_exists(stray));
}

static void many_at_once_are_all_served(void **state)
{
    (void)state;
    write_profile("", "");
    assert_run(controlled("seq 300 | xargs -P 300 -n 1 bash -c 'echo $0' | sort -u | wc -l"), 0,
               "300\n");
}

static void a_terminal_passes_through(void **state)
{
    (void)state;
    write_profile("", "");
    assert_run(SANDBOX("exec", "--profile", profile, "--tty",
                       "env bash -c 'echo a >/dev/tty'; bash -c 'tty -s && echo b >/dev/tty'"),
               0, "a\r\nb\r\n");
}

static void stdio_limits_truncate_or_stop(void **state)
{
    (void)state;
    write_profile("", "\"stdio\": {\"stdout\": {\"max_bytes\": 4, \"on_limit\": \"truncate\"},"
                      "\"stderr\": {\"max_bytes\": 9, \"on_limit\": \"terminate\"}},");
    struct run run = controlled("bash -c 'seq 99999; exit 5'");
    assert_run(run, 5, "1\n2\n");
    assert_contains(run.err, "588884 bytes dropped");
    run = controlled("bash -c 'yes >&2; :' 2>f; echo $?; wc -c <f");
    assert_run(run, 0, "126\n9\n");
    assert_contains(run.err, "stdio limit");
}

static void resource_limits_hold(void **state)
{
    (void)state;
    write_profile("", "\"resources\": {\"cpu_seconds\": 7, \"max_output_bytes\": 20,"
                      "\"max_file_size_bytes\": 2048, \"memory_bytes\": 104857600},");
    assert_run(controlled("bash -c 'ulimit -Ht; ulimit -Hf; ulimit -Hd'"), 0, "8\n2\nunlimited\n");
    assert_run(controlled("bash -c yes | wc -c"), 0, "20\n");
    write_profile("", "\"resources\": {\"wall_time_seconds\": 1},");
    assert_run(controlled("bash -c 'sleep 99; :'; echo $?"), 0, "124\n");
}

static void pacing_spaces_launches_and_obeys_the_timeout(void **state)
{
    (void)state;
    write_profile(
        "\"launch_pacing\": {\"burst\": 2, \"interval_ms\": 400, \"applies_to\": \"all\"},", "");
    struct run run = controlled("for i in 1 2 3 4; do bash -c \"echo $i\"; done");
    assert_run(run, 0, "1\n2\n3\n4\n");
    assert_in_range(run.elapsed_ms, 800, 800 + SLACK_MS);

    write_profile(
        "\"launch_pacing\": {\"burst\": 1, \"interval_ms\": 99000, \"applies_to\": \"all\"},", "");
    assert_run(run_leaping("$AS exec --profile ../profile.json --timeout $T "
                           "\"bash -c 'echo 1'; >ready; bash -c 'echo 2'\""),
               124, "1\n");
}

static void the_audit_file_gets_jobs_and_decisions(void **state)
{
    (void)state;
    write_profile("", "");
    assert_run(SANDBOX("exec", "--profile", profile, "--audit", "../audit",
                       "bash -c 'git --version' 2>/dev/null"),
               126, "");
    assert_run(
        run_host("python3 -c 'import json\nfor r in map(json.loads, open(\"../audit\")):"
                 " print(r[\"event\"], r.get(\"caller\"), r.get(\"allowed\"), r.get(\"status\"))'"),
        0, "command session True None\ncommand bash False None\njob None None 126\n");
}

static void limits_and_priority_pass_through(void **state)
{
    (void)state;
    write_profile("", "");
    assert_run(
        controlled(format(
            "ulimit -n 50; ulimit -St 7; ulimit -Sc hard; bash -c 'ulimit -n; ulimit -t; "
            "ulimit -Hc'; "
            "[ $(nice -n 1 bash -c nice) = $(nice -n 1 nice) ] && taskset -c %d bash -c nproc",
            sched_getcpu())),
        0, "50\n7\n0\n1\n");
}

static void a_signal_to_the_group_reaches_the_commands_children(void **state)
{
    static const char *const killers[] = {"sh alarmed", "sh alarmed -s KILL",
                                          "setsid -w sh alarmed"};

    (void)state;
    write_profile("", "");
    /* SIGALRM tells `timeout` that its time is up. */
    write_file("alarmed", "echo $$ >pid; exec timeout \"$@\"");
    for (size_t i = 0; i < COUNT_OF(killers); i++) {
        struct run run = controlled(format("%s 10m bash -c '%s & echo up; wait' | "
                                           "{ read -r up; kill -ALRM $(<pid); cat; echo $up; }",
                                           killers[i], marked_sleep()));

        assert_run(run, 0, "up\n");
        assert_contains(read_file("r.json"), "\"notes\":[]");
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_git_pipeline_never_stalls),
        SCRATCH_TEST(every_route_gets_the_grants),
        SCRATCH_TEST(the_callers_state_passes_through),
        SCRATCH_TEST(a_commands_directory_is_reached_through_no_link),
        SCRATCH_TEST(signals_reach_the_command_once),
        SCRATCH_TEST(a_commands_children_belong_to_the_job),
        SCRATCH_TEST(many_at_once_are_all_served),
        SCRATCH_TEST(a_terminal_passes_through),
        SCRATCH_TEST(stdio_limits_truncate_or_stop),
        SCRATCH_TEST(resource_limits_hold),
        SCRATCH_TEST(pacing_spaces_launches_and_obeys_the_timeout),
        SCRATCH_TEST(the_audit_file_gets_jobs_and_decisions),
        SCRATCH_TEST(limits_and_priority_pass_through),
        SCRATCH_TEST(a_signal_to_the_group_reaches_the_commands_children),
    };

    if (argc == 2)
        _exit(ask_from(argv[1]));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
