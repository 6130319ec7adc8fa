/* Job control through the program. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "fixture.h"

/* A line that waits between its two parts until the file "go" exists. */
static const char *gated(const char *before, const char *after)
{
    return format("%s; until [ -e go ]; do sleep 0.05; done; %s", before, after);
}

/* The id of the newest job, once there is one. */
static char *newest_job(void)
{
    const char *script = "set -e; id=$($AS jobs | tail -n 1 | cut -c 1-8); $AS status $id >&2; "
                         "echo $id";

    EVENTUALLY(run_host(script).status == 0);
    return line_of(run_host(script));
}

static void kill_client(pid_t pid)
{
    kill(pid, SIGKILL);
    assert_int_equal(finish(pid), 128 + SIGKILL);
}

static void test_background_job_from_start_to_end(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND(gated("echo one", "echo two >&2; exit 3"));
    assert_int_equal(strlen(id), 8);
    EVENTUALLY(log_holds(id, "one\n"));
    assert_true(in_state(id, "running"));
    assert_contains(SANDBOX("jobs").out,
                    format("%s  running     -       background  echo one", id));
    assert_int_equal(SANDBOX("wait", id, "--timeout", "50ms").status, 124);
    assert_run(run_host(format("$AS logs %s --follow | { head -n 1; touch go; cat; }", id)), 0,
               "one\ntwo\n");

    assert_run(SANDBOX("wait", id), 3, "");
    assert_contains(SANDBOX("wait", "--json", id).out, "\"outcome\":\"exited\"");
    assert_contains(SANDBOX("status", id).out, "state: finished\nstatus: 3\noutcome: exited\n");
    assert_contains(SANDBOX("jobs", "--json").out, "\"log_bytes\":8,\"end\":{\"status\":3,");
    assert_run(SANDBOX("attach", id), 3, "one\ntwo\n");
    assert_run(SANDBOX("stop", id), 0, "");
    assert_fault(SANDBOX("signal", id, "TERM"), "has finished");
}

static void test_wrong_arguments_are_named(void **state)
{
    (void)state;
    assert_fault(SANDBOX("jobs"), "exec daemon is not available");
    serve();
    const char *id = BACKGROUND(sleeper(1));
    assert_fault(SANDBOX("status"), "usage: agent-sandbox status ID");
    assert_fault(SANDBOX("status", "abc"), "has no job abc");
    assert_fault(SANDBOX("logs", "../x"), "not a job's id");
    assert_fault(SANDBOX("signal", id, "NOPE"), "not a signal");
    assert_fault(SANDBOX("stop", id, "--grace", "soon"), "--grace");
    assert_fault(SANDBOX("wait", id, "--follow"), "--follow");
    assert_fault(SANDBOX("attach", id, "--input-only"), "takes no input");
    assert_fault(SANDBOX("exec", "--background", "--max-output", "1K", ":"), "log's cap");
}

static void test_a_job_that_cannot_start_gets_no_id(void **state)
{
    (void)state;
    SERVE("--audit", "../audit");
    struct run run = SANDBOX("exec", "--background", "touch ran; if");
    assert_run(run, 2, "");
    assert_string_equal(run.err, SANDBOX("exec", "touch ran; if").err);
    run = SANDBOX("exec", "--background", "--cwd", "/no/such", "--", "touch", "ran");
    assert_run(run, 125, "");
    assert_contains(run.err, "cannot enter /no/such");
    assert_run(SANDBOX("jobs"), 0, "");
    assert_false(file_exists("ran"));
    assert_run(SANDBOX("wait", BACKGROUND("--", "echo", "(")), 0, "");
    assert_run(SANDBOX("wait", BACKGROUND("")), 0, "");
    assert_run(run_host("wc -l <../audit"), 0, "5\n"); /* a line for each, and for no other */
}

static void test_a_line_that_only_looks_malformed_runs_once(void **state)
{
    const char *aliased = "shopt -s expand_aliases; alias begin={\nbegin echo aliased >>ran; }";

    (void)state;
    serve();
    assert_run(SANDBOX("wait", BACKGROUND("echo quoted >>ran; : `if`")), 0, "");
    assert_run(SANDBOX("wait", BACKGROUND(aliased)), 0, "");
    assert_string_equal(read_file("ran"), "quoted\naliased\n");
}

static void test_a_job_whose_id_is_lost_is_cancelled(void **state)
{
    (void)state;
    serve();
    assert_fault(
        run_host(format("$AS exec --background " LONG_GRACE " '%s' >/dev/full", sleeper(1))),
        "cancelled");
    assert_int_equal(SANDBOX("wait", newest_job()).status, 143);
}

static void test_a_listed_foreground_job_can_be_stopped(void **state)
{
    (void)state;
    serve();
    pid_t client = START("exec", LONG_GRACE, sleeper(1));
    assert_run(SANDBOX("stop", newest_job()), 0, "");
    assert_int_equal(finish(client), 143);
    assert_run(SANDBOX("jobs"), 0, "");
    assert_run(run_host("find ../run -name '*.token'"), 0, "");
}

static void test_a_command_stays_text_in_listings(void **state)
{
    (void)state;
    serve();
    BACKGROUND(format(": '\033[2J\n\xff' %0300d", 0));
    assert_contains(SANDBOX("jobs").out, ": '\\x1b[2J\\n\xef\xbf\xbd' 000");
    assert_contains(SANDBOX("jobs").out, "000...\n");
}

static void test_signal_reaches_only_its_job(void **state)
{
    (void)state;
    serve();
    const char *other = BACKGROUND(sleeper(1));
    const char *id = BACKGROUND(gated("trap 'exit 9' USR1; echo ready", ":"));
    EVENTUALLY(log_holds(id, "ready"));
    assert_run(SANDBOX("signal", id, "sigusr1"), 0, "");
    assert_int_equal(SANDBOX("wait", id).status, 9);
    assert_true(in_state(other, "running"));
    assert_run(SANDBOX("signal", other, "9"), 0, "");
    assert_int_equal(SANDBOX("wait", other).status, 137);
}

static void test_stop_escalates_and_cannot_be_undone(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND(format("trap '' TERM; %s", sleeper(1)));
    EVENTUALLY(process_exists(sleeper(1)));
    pid_t patient = START("stop", id, "--grace", "10m");
    EVENTUALLY(in_state(id, "cancelling"));
    assert_fault(SANDBOX("attach", id), "cannot be undone");
    assert_true(process_exists(sleeper(1)));

    struct run run = SANDBOX("stop", id, "--grace", "300ms");
    assert_run(run, 0, "");
    assert_true(run.elapsed_ms >= 300);
    assert_false(process_exists(sleeper(1)));
    assert_int_equal(finish(patient), 0);
    assert_contains(SANDBOX("status", id).out, "status: 137\noutcome: cancelled\n");
}

static void test_disconnection_cancels_or_keeps(void **state)
{
    (void)state;
    serve();
    write_file("line", sleeper(1));
    pid_t client = START("exec", "-f", "line");
    EVENTUALLY(process_exists(sleeper(1)));
    kill_client(client);
    EVENTUALLY(SANDBOX("jobs").out[0] == '\0');
    assert_false(process_exists(sleeper(1)));

    client = START("exec", "--on-disconnect", "keep", gated(":", "exit 4"));
    const char *id = newest_job();
    kill_client(client);
    assert_contains(SANDBOX("status", id).out, "state: running\nmode: foreground\n");
    write_file("go", "");
    assert_int_equal(SANDBOX("wait", id).status, 4);

    id = BACKGROUND("--on-disconnect", "cancel", LONG_GRACE, sleeper(2));
    assert_int_equal(SANDBOX("wait", id).status, 143);
}

static void test_orphans_are_reclaimed_stopped_or_cancelled(void **state)
{
    (void)state;
    serve();
    pid_t client = START("exec", "--on-disconnect", "reconnect", gated(":", "exit 4"));
    const char *reclaimed = newest_job();
    assert_true(in_state(reclaimed, "running"));
    for (int round = 0; round < 2; round++) {
        kill_client(client);
        EVENTUALLY(in_state(reclaimed, "orphaned"));
        client = START("attach", reclaimed);
        EVENTUALLY(in_state(reclaimed, "running"));
    }

    const char *stopped = BACKGROUND("--on-disconnect", "reconnect", sleeper(1));
    EVENTUALLY(in_state(stopped, "orphaned"));
    assert_run(SANDBOX("stop", stopped), 0, "");
    const char *ending =
        BACKGROUND("--on-disconnect", "reconnect", "until [ -e end ]; do sleep 0.05; done; exit 6");
    write_file("end", "");
    assert_int_equal(SANDBOX("wait", ending).status, 6);

    uint64_t began_us = clock_now_us();
    const char *abandoned = BACKGROUND("--on-disconnect", "reconnect", LONG_GRACE, sleeper(2));
    assert_int_equal(SANDBOX("wait", abandoned).status, 143);
    assert_true((clock_now_us() - began_us) / 1000 >= EXECD_RECONNECT_WINDOW_MS - 50);

    write_file("go", "");
    assert_int_equal(finish(client), 4);
}

static void test_leftovers_become_a_job(void **state)
{
    (void)state;
    serve();
    struct run run = SANDBOX("exec", "--leftovers", "keep",
                             format("(%s; %s) & echo early", gated(":", "echo late"), sleeper(1)));
    assert_run(run, 0, "early\n");
    const char *id = newest_job();
    assert_contains(run.err, format("`agent-sandbox logs %s`", id));
    assert_contains(run.err, format("`agent-sandbox stop %s`", id));
    assert_contains(SANDBOX("status", id).out, "state: running\nmode: background\n");
    write_file("go", "");
    EVENTUALLY(log_holds(id, "late\n") && process_exists(sleeper(1)));
    assert_run(SANDBOX("stop", id), 0, "");
    assert_false(process_exists(sleeper(1)));
    assert_run(SANDBOX("logs", id), 0, "late\n");
    assert_contains(SANDBOX("jobs").out, id);
}

static void test_a_background_job_keeps_the_status_of_its_line(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND("--leftovers", "keep", format("(%s) & exit 3", gated(":", ":")));
    EVENTUALLY(log_holds(id, "left running"));
    assert_true(in_state(id, "running"));
    write_file("go", "");
    assert_int_equal(SANDBOX("wait", id).status, 3);
    assert_contains(SANDBOX("status", id).out, "status: 3\noutcome: exited\n");

    id = BACKGROUND("--leftovers", "keep", LONG_GRACE, format("%s & exit 3", sleeper(1)));
    EVENTUALLY(log_holds(id, "left running"));
    assert_run(SANDBOX("stop", id), 0, "");
    assert_contains(SANDBOX("status", id).out, "status: 143\noutcome: cancelled\n");
}

static void test_a_dead_daemon_leaves_only_kept_jobs_and_they_are_lost(void **state)
{
    (void)state;
    serve();
    const char *kept = BACKGROUND("--on-disconnect", "keep", gated(":", "echo hi; touch done"));
    struct execd_sandbox *present = connect_daemon();
    struct execd_job_options reconnect = {.size = sizeof(reconnect),
                                          .on_disconnect = EXECD_DISCONNECT_RECONNECT};
    struct execd_job *job;
    assert_int_equal(execd_job_start(present, sleeper(1), &reconnect, &job, NULL), 0);
    const char *reclaimable = format("%s", execd_job_name(job));
    EVENTUALLY(process_exists(sleeper(1))); /* so that it is listed ahead of the next ones */
    write_file("line", sleeper(2));
    pid_t client = START("exec", "-f", "line");
    assert_run(SANDBOX("exec", "--leftovers", "keep", format("%s &", sleeper(3))), 0, "");
    for (int i = 2; i <= 3; i++)
        EVENTUALLY(process_exists(sleeper(i)));

    int supervisor = open_supervisor();
    assert_int_equal(end_daemon(SIGKILL), 128 + SIGKILL);
    execd_job_free(job);
    execd_sandbox_close(present);
    assert_int_equal(finish(client), 125);
    for (int i = 1; i <= 3; i++)
        EVENTUALLY(!process_exists(sleeper(i)));

    serve();
    assert_true(in_state(kept, "lost"));
    assert_run(run_host("$AS jobs | grep -c ' lost '"), 0, "3\n");
    assert_run(run_host("$AS jobs | sed -n 2,3p | cut -c 1-8"), 0,
               format("%s\n%s\n", kept, reclaimable));
    assert_fault(SANDBOX("wait", kept), "is lost");
    assert_fault(SANDBOX("down"), "still running");
    write_file("go", "");
    await_end(supervisor);
    assert_true(file_exists("done"));
}

static void test_a_new_daemon_stops_a_job_that_survived(void **state)
{
    const char *deaf =
        format("trap 'touch term' TERM; setsid %s & while :; do sleep .05; done", sleeper(1));

    (void)state;
    serve();
    const char *id = BACKGROUND(deaf), *other = BACKGROUND(sleeper(2));
    const char *brief = BACKGROUND(gated(":", ":"));
    EVENTUALLY(process_exists(sleeper(1)) && process_exists(sleeper(2)));
    int supervisor = open_supervisor();
    for (int round = 0; round < 2; round++) {
        end_daemon(SIGKILL);
        write_file("go", "");
        serve();
    }
    pid_t patient = START("stop", id, "--grace", "10m");
    await_file("term");
    assert_fault(SANDBOX("wait", id), "still runs");
    assert_run(SANDBOX("stop", id, "--grace", "0"), 0, "");
    assert_int_equal(finish(patient), 0);
    assert_false(process_exists(sleeper(1)));
    assert_true(in_state(id, "lost"));
    assert_run(SANDBOX("stop", id), 0, "");
    assert_run(SANDBOX("stop", brief), 0, "");

    assert_true(in_state(other, "lost") && process_exists(sleeper(2)));
    assert_run(SANDBOX("down", "--force"), 0, "");
    assert_false(process_exists(sleeper(2)));
    assert_int_equal(end_daemon(0), 0);
    await_end(supervisor);
}

/* The first is as release 0.1.0 wrote it. The second names a pid that is now another process's. */
static void test_a_record_never_has_a_stranger_stopped(void **state)
{
    (void)state;
    serve();
    const char *directory = line_of(run_host("ls -d ../run/*/*.state"));
    const char *boot = line_of(RUN("cat", "/proc/sys/kernel/random/boot_id"));
    pid_t stranger = start_argv((const char *const[]){"sleep", "600", NULL}, -1, -1, -1);
    const char *traces[] = {
        "", format("\"trace\":{\"keeper\":%d,\"keeper_start_ticks\":1,\"boot_id\":\"%s\"},",
                   stranger, boot)};
    end_daemon(SIGKILL);
    for (int i = 0; i < 2; i++) {
        write_file(format("%s/0000000%d.job", directory, i),
                   format("{\"id\":\"0000000%d\",\"command\":\"make\",\"state\":\"running\","
                          "\"on_disconnect\":\"keep\",\"background\":true,\"tty\":false,\"pid\":%d,"
                          "\"pgid\":%d,\"started_us\":1798761600000000,\"log_bytes\":0,%s"
                          "\"format\":1,\"token\":\"ab\"}",
                          i, stranger, stranger, traces[i]));
        write_file(format("%s/0000000%d.token", directory, i), "{\"format\":1,\"token\":\"ab\"}");
    }
    serve();
    assert_contains(SANDBOX("jobs").out, "00000000  lost        -       background  make\n");
    assert_fault(SANDBOX("stop", "00000000"), "is lost");
    assert_run(SANDBOX("stop", "00000001"), 0, "");
    kill_client(stranger);
}

static const char *listening(const char *addresses)
{
    return format("python3 -c 'import socket, time\n"
                  "s = [socket.create_server(a) for a in [%s]]\n"
                  "c = socket.create_connection(s[0].getsockname()); time.sleep(600)'",
                  addresses);
}

static void test_a_job_is_found_and_stopped_by_its_port(void **state)
{
    (void)state;
    serve();
    const char *quiet = BACKGROUND(sleeper(1));
    assert_string_equal(SANDBOX("exec", "ss -V >&- 2>&-").err, "");
    const char *id = BACKGROUND(
        listening("(\"127.0.0.1\", 8080), (\"127.0.0.1\", 3000), (\"127.0.0.2\", 3000)"));
    SANDBOX("exec", "--leftovers=keep", format("setsid %s &", listening("(\"127.0.0.2\", 8080)")));
    pid_t foreground = START("exec", LONG_GRACE, listening("(\"127.0.0.1\", 5000)"));
    EVENTUALLY(run_host("$AS jobs | grep -cE ' (3000,8080|8080|5000) +[ps]' | grep -x 3").status ==
               0);
    assert_contains(SANDBOX("jobs").out,
                    format("%s  running     -       background  -           sleep", quiet));
    assert_contains(SANDBOX("jobs", "--json").out, "\"ports\":[3000,8080]");
    assert_contains(SANDBOX("status", id).out, "ports: 3000,8080\n");

    const char *note = SANDBOX("exec", "kill $(lsof -ti:5000 2>&-) 2>&-").err;
    assert_contains(note, "`agent-sandbox jobs`");
    assert_contains(note, "`agent-sandbox stop --port 5000`");
    assert_contains(SANDBOX("exec", "--", "fuser", "-k", "8080/tcp").err, "stop --port 8080");
    assert_contains(SANDBOX("exec", "timeout 60 /bin/ss -ltnp").err, format("job %s listens", id));
    assert_string_equal(SANDBOX("exec", "echo ss lsof").err, "");

    assert_fault(SANDBOX("stop", "--port", "1234"), "no job listens on port 1234");
    assert_fault(SANDBOX("stop", "--port", "65536"), "--port");
    assert_fault(SANDBOX("stop", "--port", "8080", id), "usage");
    assert_run(SANDBOX("stop", "--port", "5000"), 0, "");
    assert_int_equal(finish(foreground), 143);
    assert_run(SANDBOX("stop", "--port", "8080"), 0, "");
    assert_int_equal(running_jobs(), 1);
    assert_null(strstr(SANDBOX("jobs").out, "PORTS"));
}

static void test_tokens_are_private_versioned_files(void **state)
{
    struct stat status;
    glob_t found;

    (void)state;
    serve();
    const char *id = BACKGROUND(sleeper(1));
    assert_int_equal(glob(format("../run/*/*/%s.token", id), 0, NULL, &found), 0);
    const char *path = format("%s", found.gl_pathv[0]);
    globfree(&found);
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_contains(read_file(path), "\"format\":1");

    write_file(path, "{\"format\":2,\"token\":\"x\"}");
    assert_fault(SANDBOX("stop", id), "format 1");
    unlink(path);
    assert_fault(SANDBOX("stop", id), "needs the token");
}

static void test_a_flood_keeps_a_head_and_a_tail(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND("echo first; yes | head -c 30000000; echo last");
    assert_int_equal(SANDBOX("wait", id).status, 0);
    struct run run = SANDBOX("logs", id);
    assert_in_range(run.out_length, EXECD_LOG_BYTES / 2, EXECD_LOG_BYTES);
    assert_memory_equal(run.out, "first\n", 6);
    assert_string_equal(run.out + run.out_length - 5, "last\n");
    assert_contains(run.err, format(" %zu bytes were dropped", 30000011 - run.out_length));
}

static void test_a_script_drives_a_prompt(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND("--tty", "while read x </dev/tty; do echo =$((x * 2)); done");
    for (int i = 21; i <= 22; i++) {
        assert_run(run_host(format("echo %d | $AS attach %s --input-only", i, id)), 0, "");
        EVENTUALLY(log_holds(id, format("=%d\r\n", 2 * i)));
    }
    assert_int_equal(run_host(format("printf '\\4' | $AS attach %s", id)).status, 0);
}

static bool is_raw(int terminal)
{
    struct termios modes;

    assert_int_equal(tcgetattr(terminal, &modes), 0);
    return !(modes.c_lflag & ICANON);
}

static void test_attach_types_resizes_and_detaches(void **state)
{
    int master, slave;

    (void)state;
    serve();
    const char *id = BACKGROUND("--tty", "while read x; do stty size; done");
    assert_int_equal(openpty(&master, &slave, NULL, NULL, &(struct winsize){33, 77, 0, 0}), 0);
    pid_t client =
        start_argv((const char *const[]){program_path(), "attach", id, NULL}, slave, slave, slave);
    EVENTUALLY(is_raw(slave));
    EVENTUALLY(write(master, "\r", 1) == 1 && log_holds(id, "33 77"));
    assert_int_equal(ioctl(master, TIOCSWINSZ, &(struct winsize){50, 120, 0, 0}), 0);
    kill(client, SIGWINCH);
    EVENTUALLY(write(master, "\r", 1) == 1 && log_holds(id, "50 120"));

    assert_int_equal(write(master, "\x1d", 1), 1);
    assert_int_equal(finish(client), 0);
    assert_false(is_raw(slave));
    assert_true(in_state(id, "running"));
    close(master);
    close(slave);
}

static void test_a_job_that_can_outlive_its_caller_gets_no_terminal(void **state)
{
    static const char line[] = "for i in 0 1 2; do [ -t $i ] && n=$((n + 1)); done; exit ${n:-0}";
    static const struct {
        const char *policy, *option;
        int status;
    } cases[] = {
        {"cancel", "--", 3}, {"keep", "--", 0}, {"reconnect", "--", 0}, {"keep", "--tty", 125}};
    int master, slave;

    (void)state;
    serve();
    assert_int_equal(openpty(&master, &slave, NULL, NULL, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *const argv[] = {
            program_path(), "exec", "--on-disconnect", cases[i].policy, cases[i].option,
            line,           NULL};

        assert_int_equal(finish(start_argv(argv, slave, slave, slave)), cases[i].status);
    }
    close(master);
    close(slave);
}

static void test_attach_relays_one_interrupt_and_cancels_at_the_second(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND(LONG_GRACE, gated("trap 'echo caught' INT; echo ready", ":"));
    int out = open("out", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    pid_t client =
        start_argv((const char *const[]){program_path(), "attach", id, NULL}, -1, out, -1);
    EVENTUALLY(strstr(read_file("out"), "ready"));
    kill(client, SIGINT);
    EVENTUALLY(strstr(read_file("out"), "caught"));
    kill(client, SIGINT);
    assert_int_equal(finish(client), 143);
    close(out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(test_background_job_from_start_to_end),
        DAEMON_TEST(test_wrong_arguments_are_named),
        DAEMON_TEST(test_a_job_that_cannot_start_gets_no_id),
        DAEMON_TEST(test_a_line_that_only_looks_malformed_runs_once),
        DAEMON_TEST(test_a_job_whose_id_is_lost_is_cancelled),
        DAEMON_TEST(test_a_listed_foreground_job_can_be_stopped),
        DAEMON_TEST(test_a_command_stays_text_in_listings),
        DAEMON_TEST(test_signal_reaches_only_its_job),
        DAEMON_TEST(test_stop_escalates_and_cannot_be_undone),
        DAEMON_TEST(test_disconnection_cancels_or_keeps),
        DAEMON_TEST(test_orphans_are_reclaimed_stopped_or_cancelled),
        DAEMON_TEST(test_leftovers_become_a_job),
        DAEMON_TEST(test_a_background_job_keeps_the_status_of_its_line),
        DAEMON_TEST(test_a_dead_daemon_leaves_only_kept_jobs_and_they_are_lost),
        DAEMON_TEST(test_a_new_daemon_stops_a_job_that_survived),
        DAEMON_TEST(test_a_record_never_has_a_stranger_stopped),
        DAEMON_TEST(test_a_job_is_found_and_stopped_by_its_port),
        DAEMON_TEST(test_tokens_are_private_versioned_files),
        DAEMON_TEST(test_a_flood_keeps_a_head_and_a_tail),
        DAEMON_TEST(test_a_script_drives_a_prompt),
        DAEMON_TEST(test_attach_types_resizes_and_detaches),
        DAEMON_TEST(test_a_job_that_can_outlive_its_caller_gets_no_terminal),
        DAEMON_TEST(test_attach_relays_one_interrupt_and_cancels_at_the_second),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
