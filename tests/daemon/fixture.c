#include "fixture.h"

#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/io.h"

static pid_t daemon_pid;

const char *socket_path(void)
{
    return format("%s/d.sock", scratch_root());
}

int daemon_setup(void **state)
{
    if (scratch_setup(state) < 0)
        return -1;
    setenv("XDG_RUNTIME_DIR", format("%s/run", scratch_root()), 1);
    setenv("AGENT_SANDBOX_EXECD_SOCKET", socket_path(), 1);
    return mkdir("../run", 0700);
}

int daemon_teardown(void **state)
{
    glob_t found = {0};
    int status = daemon_pid ? end_daemon(SIGTERM) : 0;

    glob(format("%s/run/*/*.sock", scratch_root()), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        SANDBOX("down", "--force", "--socket", found.gl_pathv[i]);
    globfree(&found);
    return scratch_teardown(state) | status;
}

static bool answers(const char *path)
{
    struct execd_sandbox *sandbox = NULL;
    struct execd_daemon_info *info = NULL;
    bool ok = execd_sandbox_connect(path, &sandbox, NULL) == 0 &&
              execd_daemon_describe(sandbox, &info, NULL) == 0;

    execd_daemon_info_free(info);
    execd_sandbox_close(sandbox);
    return ok;
}

pid_t start_daemon(const char *path, const char *const *argv)
{
    daemon_pid = start_argv(argv, -1, -1, STDERR_FILENO);
    EVENTUALLY(answers(path));
    return daemon_pid;
}

pid_t serve(void)
{
    return SERVE("--workdir", ".");
}

int end_daemon(int signal)
{
    pid_t pid = daemon_pid;

    daemon_pid = 0;
    assert_true(pid > 0);
    kill(pid, signal);
    return finish(pid);
}

int open_process(pid_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);

    assert_true(fd >= 0);
    return fd;
}

int open_supervisor(void)
{
    const char *children = read_file(format("/proc/%d/task/%d/children", daemon_pid, daemon_pid));

    return open_process((pid_t)strtol(children, NULL, 10));
}

void signal_process(int pidfd, int signal)
{
    assert_int_equal(syscall(SYS_pidfd_send_signal, pidfd, signal, NULL, 0), 0);
}

void await_end(int pidfd)
{
    assert_true(io_wait(pidfd, POLLIN, clock_after_ms(FIXTURE_PATIENCE_MS)) > 0);
    close(pidfd);
}

struct execd_sandbox *connect_daemon(void)
{
    struct execd_sandbox *sandbox;

    assert_int_equal(execd_sandbox_connect(socket_path(), &sandbox, NULL), 0);
    return sandbox;
}

char *line_of(struct run run)
{
    size_t length = strcspn(run.out, "\n");

    assert_run(run, 0, format("%.*s\n", (int)length, run.out));
    return format("%.*s", (int)length, run.out);
}

const char *sleeper(int number)
{
    return format("sleep 60%d.%07d", number, getpid());
}

bool file_exists(const char *path)
{
    return lstat(path, &(struct stat){0}) == 0;
}

bool in_state(const char *id, const char *state)
{
    return strstr(SANDBOX("status", id).out, format("state: %s\n", state)) != NULL;
}

bool log_holds(const char *id, const char *text)
{
    return strstr(SANDBOX("logs", id).out, text) != NULL;
}

int running_jobs(void)
{
    struct run run = SANDBOX("jobs", "--json");
    int count = run.status ? -1 : 0;

    for (const char *at = run.out; (at = strstr(at, "\"state\":\"")); at++)
        count += strncmp(at + strlen("\"state\":\""), "finished", strlen("finished")) != 0;
    return count;
}

size_t descriptor_count(pid_t pid)
{
    glob_t found;

    assert_int_equal(glob(format("/proc/%d/fd/*", pid), GLOB_NOSORT, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

void pause_until(uint64_t deadline_us, const char *condition)
{
    if (clock_now_us() > deadline_us)
        fail_msg("never came true: %s", condition);
    usleep(20000);
}
