/* `serve`, `up`, `down` and `ns-exec`. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/io.h"
#include "fixture.h"

#define AS_NOBODY "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
#define NS_EXEC(...) SANDBOX("ns-exec", "--socket", "../ns.sock", __VA_ARGS__)

static unsigned mode_of(const char *path)
{
    struct stat status;

    assert_int_equal(stat(path, &status), 0);
    return status.st_mode & 0777;
}

static int listen_at(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(listen(fd, 8), 0);
    return fd;
}

static void test_only_a_stale_socket_is_replaced(void **state)
{
    (void)state;
    write_file(socket_path(), "mine");
    assert_fault(SANDBOX("serve", "--socket", socket_path()), "is not a socket");
    assert_string_equal(read_file(socket_path()), "mine");
    unlink(socket_path());

    int live = listen_at(socket_path());
    assert_fault(SANDBOX("serve", "--socket", socket_path()), "already listens");
    close(live);
    mode_t mask = umask(0);
    serve();
    umask(mask);
    assert_int_equal(mode_of(socket_path()), 0600);
    assert_fault(SANDBOX("serve", "--socket", "../d.sock"), "already serves");
    assert_run(SANDBOX("exec", "echo still"), 0, "still\n");

    assert_int_equal(end_daemon(SIGTERM), 0);
    assert_false(file_exists(socket_path()));
    assert_run(run_host("ls ../run/*"), 0, "");
}

static void test_serve_names_what_is_wrong(void **state)
{
    (void)state;
    assert_fault(SANDBOX("serve"), "--socket");
    assert_fault(SANDBOX("serve", "--socket", "nowhere/s"), "nowhere/s");
    assert_fault(SANDBOX("serve", "--socket", format("%0200d", 0)), "107 bytes");
    assert_fault(SANDBOX("serve", "--socket", "s", "--ns-socket", "n"), "--private-mount-ns");
    assert_fault(SANDBOX("serve", "--socket", "s", "--cgroup", "."), "not a cgroup v2");
    assert_fault(SANDBOX("serve", "--socket", "s", "--profile", "absent.json"), "absent.json");
    assert_false(file_exists("s"));
    assert_int_equal(chmod("../run/agent-sandbox-daemons", 0777), 0);
    assert_fault(SANDBOX("serve", "--socket", "s"), "only you");
}

static void test_other_users_are_turned_away(void **state)
{
    (void)state;
    if (getuid() != 0)
        skip();
    serve();
    assert_int_equal(RUN("cp", program_path(), "../as").status, 0);
    assert_int_equal(chmod(scratch_root(), 0755), 0);
    assert_fault(RUN(AS_NOBODY, "../as", "exec", "touch ran"), "Permission denied");
    assert_int_equal(chmod(socket_path(), 0666), 0);
    assert_fault(RUN(AS_NOBODY, "../as", "exec", "touch ran"), "only its own user");
    assert_false(file_exists("ran"));
}

static void test_jobs_cannot_reach_the_daemon(void **state)
{
    const char *connect = "python3 -c 'import socket; socket.socket(1).connect(\"in.sock\")'";

    (void)state;
    setenv("AGENT_SANDBOX_EXECD_SOCKET", format("%s/work/in.sock", scratch_root()), 1);
    start_daemon("in.sock", (const char *const[]){program_path(), "serve", "--socket", "in.sock",
                                                  "--allow", "../run", NULL});
    BACKGROUND(sleeper(1));
    const char *token = line_of(run_host("ls $XDG_RUNTIME_DIR/*/*/*.token"));
    assert_int_equal(run_host(connect).status, 0);
    assert_contains(SANDBOX("exec", connect).err, "Error: [Errno");
    assert_run(SANDBOX("exec", format("touch ../run/granted && echo ok; cat %s", token)), 1,
               "ok\n");
    assert_int_not_equal(SANDBOX("exec", "rm -f in.sock || mv in.sock other").status, 0);
    assert_run(SANDBOX("exec", "env | grep -c EXECD_SOCKET"), 1, "0\n");
}

static void test_a_cwd_grants_nothing(void **state)
{
    (void)state;
    write_file("../home/secret", "mock");
    serve();
    struct run run = SANDBOX("exec", "--cwd", getenv("HOME"), "cat secret; touch new");
    assert_int_not_equal(run.status, 0);
    assert_string_equal(run.out, "");
    assert_false(file_exists("../home/new"));
}

static void test_socket_activation(void **state)
{
    const char *script =
        "LISTEN_PID=$$ LISTEN_FDS=1 exec \"$0\" serve --unconfined 3<&0 </dev/null";
    int fd = listen_at(socket_path());

    (void)state;
    for (int round = 0; round < 2; round++) {
        pid_t pid =
            start_argv((const char *const[]){"sh", "-c", script, program_path(), NULL}, fd, -1, -1);

        assert_run(SANDBOX("exec", "env | grep -c -e LISTEN_ -e EXECD_SOCKET"), 1, "0\n");
        assert_run(SANDBOX("down"), 0, "");
        assert_int_equal(finish(pid), 0);
    }
    close(fd);
    assert_fault(RUN("sh", "-c", script, program_path()), "listening unix stream socket");
}

static void test_up_reuses_until_the_profile_changes(void **state)
{
    (void)state;
    unsetenv("AGENT_SANDBOX_EXECD_SOCKET");
    write_file("p.json", "{\"extends\": \"workspace\"}");
    assert_run(run_host("for i in 1 2 3 4; do $AS up --profile p.json & done | uniq | wc -l"), 0,
               "1\n");
    const char *path = line_of(SANDBOX("up", "--profile", "./p.json"));
    assert_run(RUN("env", format("AGENT_SANDBOX_EXECD_SOCKET=%s", path), program_path(), "exec",
                   "echo hi"),
               0, "hi\n");
    assert_fault(SANDBOX("up", "--profile", "p.json", "--read", "../home"), "changed");
    write_file("p.json", "{\"extends\": \"default\"}");
    assert_fault(SANDBOX("up", "--profile", "p.json"), "changed");

    assert_string_not_equal(line_of(SANDBOX("up")), path);
    assert_string_equal(line_of(SANDBOX("up", "--profile", "workspace")), line_of(SANDBOX("up")));
    assert_fault(SANDBOX("down"), "several daemons");
    assert_int_equal(unlink("p.json"), 0);
    assert_run(SANDBOX("down", "--profile", "p.json"), 0, "");
    assert_run(SANDBOX("down"), 0, "");
    assert_run(run_host("ls ../run/*"), 0, "");
    assert_fault(SANDBOX("down"), "exec daemon is not available");

    line_of(SANDBOX("up", "--profile", "default"));
    assert_run(SANDBOX("down", "--profile", "default"), 0, "");
    write_file("p.json", "{\"colour\": 1}");
    assert_fault(SANDBOX("up", "--profile", "p.json"), "colour");
}

static void test_down_needs_force_while_jobs_run(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND(format("trap '' TERM; %s", sleeper(1)));
    BACKGROUND(sleeper(2));
    EVENTUALLY(process_exists(sleeper(1)));
    assert_fault(SANDBOX("down"), "2 jobs are still running");
    assert_true(in_state(id, "running"));
    BACKGROUND("--on-disconnect", "reconnect", sleeper(3));
    assert_run(SANDBOX("down", "--force"), 0, "");
    for (int i = 1; i <= 3; i++)
        assert_false(process_exists(sleeper(i)));
    assert_false(file_exists(socket_path()));
    assert_int_equal(end_daemon(0), 0);
}

static void test_up_does_not_reuse_a_daemon_that_is_going_down(void **state)
{
    (void)state;
    setenv("AGENT_SANDBOX_EXECD_SOCKET", line_of(SANDBOX("up")), 1);
    const char *id = BACKGROUND("--terminate-grace", "3s", format("trap '' TERM; %s", sleeper(1)));
    EVENTUALLY(process_exists(sleeper(1)));
    pid_t down = START("down", "--force");
    EVENTUALLY(!in_state(id, "running"));
    line_of(SANDBOX("up"));
    assert_run(SANDBOX("exec", "echo served"), 0, "served\n");
    assert_int_equal(finish(down), 0);
    assert_run(SANDBOX("down"), 0, "");
}

/* Starts a daemon with `up`, points the variable at it, and returns a pidfd of it. */
static int bring_up(void)
{
    const char *path = line_of(SANDBOX("up"));
    struct execd_daemon_info *info;
    struct execd_sandbox *sandbox;

    setenv("AGENT_SANDBOX_EXECD_SOCKET", path, 1);
    assert_int_equal(execd_sandbox_connect(path, &sandbox, NULL), 0);
    assert_int_equal(execd_daemon_describe(sandbox, &info, NULL), 0);
    int fd = open_process(info->pid);
    execd_daemon_info_free(info);
    execd_sandbox_close(sandbox);
    return fd;
}

static void test_a_stopped_daemon_goes_on(void **state)
{
    int daemon = bring_up();

    (void)state;
    for (int round = 0; round < 2; round++) {
        signal_process(daemon, SIGSTOP);
        assert_run(SANDBOX("exec", "exit 3"), 3, "");
    }
    close(daemon);
}

static void test_a_daemon_whose_socket_is_gone_ends_after_its_jobs(void **state)
{
    int daemon = bring_up();

    (void)state;
    BACKGROUND("until [ -e go ]; do sleep 0.05; done");
    assert_run(RUN("rm", "-r", "../run/agent-sandbox-daemons"), 0, "");
    assert_int_equal(io_wait(daemon, POLLIN, clock_after_ms(1500)), 0);

    line_of(SANDBOX("up"));
    write_file("go", "");
    await_end(daemon);
    assert_run(SANDBOX("wait", BACKGROUND("exit 3")), 3, "");
}

static void test_a_daemon_whose_workdir_is_gone_ends_after_its_jobs(void **state)
{
    (void)state;
    assert_run(RUN("git", "init", "-q"), 0, "");
    int daemon = open_process(serve());
    const char *id = BACKGROUND(sleeper(1));
    assert_int_equal(chdir(".."), 0);
    assert_run(RUN("rm", "-rf", "work"), 0, "");
    assert_int_equal(io_wait(daemon, POLLIN, clock_after_ms(1500)), 0);
    assert_run(SANDBOX("stop", id), 0, "");
    await_end(daemon);
    assert_int_equal(end_daemon(0), 0);
    assert_false(file_exists(socket_path()));
}

static void test_jobs_run_again_after_the_supervisor_is_killed(void **state)
{
    (void)state;
    serve();
    const char *id = BACKGROUND(sleeper(1));
    EVENTUALLY(process_exists(sleeper(1)));
    int supervisor = open_supervisor();
    signal_process(supervisor, SIGKILL);
    await_end(supervisor);
    assert_fault(SANDBOX("wait", id), "was lost with its");
    assert_fault(SANDBOX("logs", id), "was lost with its");
    assert_contains(SANDBOX("status", id).out, "status: 125\noutcome: the job was lost with its");
    EVENTUALLY(!process_exists(sleeper(1)));
    assert_run(SANDBOX("exec", "touch new && echo again"), 0, "again\n");
}

/* Skips the test if this user cannot make one. */
static const char *make_cgroup(void)
{
    const char *root = run_host("findmnt -n -t cgroup2 -o TARGET | head -n 1 | tr -d '\\n'").out;
    const char *ours = format("%s/execd-test-%d", root, getpid());

    if (!root[0] || mkdir(ours, 0755) < 0)
        skip();
    return ours;
}

static void test_a_cgroup_that_jobs_cannot_enter_is_refused(void **state)
{
    if (getuid() != 0)
        skip();
    const char *ours = make_cgroup();
    const char *const serving[] = {
        AS_NOBODY, "../src/agent-sandbox", "serve", "--socket=s", "--cgroup", ours, NULL};

    (void)state;
    const char *copy = format("cd $(dirname $AS)/.. && cp --parents src/agent-sandbox "
                              "libexec/agent-sandbox/execd-* %s && chown -R 65534 %s",
                              scratch_root(), scratch_root());
    assert_run(run_host(copy), 0, "");
    struct run foreign = run_argv(serving);
    assert_run(RUN("chown", "-R", "65534", ours), 0, "");
    struct run outside = run_argv(serving);
    assert_int_equal(rmdir(ours), 0);
    assert_fault(foreign, "not delegated to you");
    assert_fault(outside, "must itself run in the delegated subtree");
}

static void test_each_job_gets_a_cgroup(void **state)
{
    const char *ours = make_cgroup();

    (void)state;
    SERVE("--cgroup", ours);
    const char *id = BACKGROUND(format("trap '' TERM; setsid %s & wait", sleeper(1)));
    const char *child = format("%s/job-%s", ours, id);
    EVENTUALLY(RUN("pgrep", "-xf", sleeper(1)).status == 0);
    assert_run(RUN("grep", "-cx", line_of(RUN("pgrep", "-xf", sleeper(1))),
                   format("%s/cgroup.procs", child)),
               0, "1\n");
    assert_run(SANDBOX("stop", id), 0, "");
    assert_false(process_exists(sleeper(1)));
    assert_false(file_exists(child));
    assert_run(SANDBOX("exec", "echo next | cat"), 0, "next\n");

    /* The next daemon removes what a dead one left. */
    id = BACKGROUND("--on-disconnect", "reconnect", sleeper(2));
    end_daemon(SIGKILL);
    EVENTUALLY(strstr(read_file(format("%s/cgroup.events", ours)), "populated 0"));
    SERVE("--cgroup", ours);
    assert_true(in_state(id, "lost"));
    assert_int_equal(rmdir(ours), 0);
}

static pid_t serve_namespace(void)
{
    return SERVE("--private-mount-ns", "--ns-socket", "../ns.sock");
}

static void test_ns_exec_joins_and_drops_ids(void **state)
{
    const char *inside = format("%s/work/m", scratch_root());

    (void)state;
    if (getuid() != 0)
        skip();
    serve_namespace();
    assert_int_equal(mkdir("m", 0755), 0);
    assert_run(NS_EXEC("--", "sh", "-c", "mount -t tmpfs none $0 && echo here >$0/marker", inside),
               0, "");
    assert_false(file_exists("m/marker"));
    assert_run(NS_EXEC("--directory", inside, "--uid", "65534", "--gid", "65534", "--", "sh", "-c",
                       "cat marker; id -u; id -G; [ $(ps -o sid= $$) = $$ ]"),
               0, "here\n65534\n65534\n");

    /* Once the program has moved on, nothing of ours holds the mount. */
    assert_run(NS_EXEC("--directory", inside, "--", "sh", "-c", "cd / && umount $0", inside), 0,
               "");
}

static void test_ns_exec_runs_in_the_served_namespace_or_not_at_all(void **state)
{
    const char *ran = format("%s/work/ran", scratch_root());

    (void)state;
    assert_fault(NS_EXEC("--", "touch", ran), "ns.sock");
    pid_t pid = serve_namespace();
    assert_int_equal(mode_of("../ns.sock"), 0600);
    const char *served = line_of(NS_EXEC("--", "readlink", "/proc/self/ns/mnt"));
    assert_string_not_equal(served, line_of(RUN("readlink", "/proc/self/ns/mnt")));
    assert_string_equal(served, line_of(RUN("readlink", format("/proc/%d/ns/mnt", pid))));
    assert_null(strstr(read_file(format("/proc/%d/mountinfo", pid)), " shared:"));
    assert_run(NS_EXEC("--", "sh", "-c", "pwd; exit 3"), 3, "/\n");
    assert_run(SANDBOX("exec", "echo confined"), 0, "confined\n");

    assert_fault(NS_EXEC("--directory", "/no/such", "--", "touch", ran), "/no/such");
    assert_fault(NS_EXEC("--directory", "tmp", "--", "touch", ran), "absolute");
    assert_fault(NS_EXEC("--uid", "1", "--", "touch", ran), "--gid");
    assert_fault(SANDBOX("ns-exec", "--socket", socket_path(), "--", "touch", ran), "--ns-socket");
    assert_fault(SANDBOX("down", "--socket", "../ns.sock"), "serves a namespace");
    assert_fault(RUN("unshare", "-Urpf", program_path(), "ns-exec", "--socket", "../ns.sock", "--",
                     "touch", ran),
                 "PID namespace");
    if (getuid() != 0)
        assert_int_equal(NS_EXEC("--uid", "1", "--gid", "1", "--", "touch", ran).status, 125);
    assert_false(file_exists(ran));

    write_file("line", format("exec %s", sleeper(1)));
    pid_t client = START("ns-exec", "--socket", "../ns.sock", "--", "sh",
                         format("%s/work/line", scratch_root()));
    EVENTUALLY(process_exists(sleeper(1)));
    kill(client, SIGKILL);
    finish(client);
    EVENTUALLY(!process_exists(sleeper(1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(test_only_a_stale_socket_is_replaced),
        DAEMON_TEST(test_serve_names_what_is_wrong),
        DAEMON_TEST(test_other_users_are_turned_away),
        DAEMON_TEST(test_jobs_cannot_reach_the_daemon),
        DAEMON_TEST(test_a_cwd_grants_nothing),
        DAEMON_TEST(test_socket_activation),
        DAEMON_TEST(test_up_reuses_until_the_profile_changes),
        DAEMON_TEST(test_down_needs_force_while_jobs_run),
        DAEMON_TEST(test_up_does_not_reuse_a_daemon_that_is_going_down),
        DAEMON_TEST(test_a_stopped_daemon_goes_on),
        DAEMON_TEST(test_a_daemon_whose_socket_is_gone_ends_after_its_jobs),
        DAEMON_TEST(test_a_daemon_whose_workdir_is_gone_ends_after_its_jobs),
        DAEMON_TEST(test_jobs_run_again_after_the_supervisor_is_killed),
        DAEMON_TEST(test_a_cgroup_that_jobs_cannot_enter_is_refused),
        DAEMON_TEST(test_each_job_gets_a_cgroup),
        DAEMON_TEST(test_ns_exec_joins_and_drops_ids),
        DAEMON_TEST(test_ns_exec_runs_in_the_served_namespace_or_not_at_all),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
