#include "support.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/spawn.h"
#include "process/tree.h"

enum {
    PATIENCE_MS = 120000
};

static struct arena memory;
static const char *root;
static bool leaping;

static char *keep(struct buffer *text)
{
    char *kept = arena_copy(&memory, text->data, text->length);

    assert_false(text->failed);
    buffer_free(text);
    return kept;
}

char *format(const char *pattern, ...)
{
    struct buffer text = {0};
    va_list args;

    va_start(args, pattern);
    buffer_vprintf(&text, pattern, args);
    va_end(args);
    return keep(&text);
}

const char *program_path(void)
{
    static char paths[2][PATH_MAX];
    const char *name = leaping ? "tests/leaping/src/agent-sandbox" : "src/agent-sandbox";
    char *path = paths[leaping];

    if (!path[0]) {
        char directory[PATH_MAX] = "";

        assert_true(readlink("/proc/self/exe", directory, sizeof(directory) - 1) > 0);
        for (char *slash; (slash = strrchr(directory, '/'));) {
            *slash = '\0';
            if (realpath(format("%s/%s", directory, name), path))
                return path;
        }
        fail_msg("%s is not built", name);
    }
    return path;
}

const char *scratch_root(void)
{
    return root;
}

int scratch_setup(void **state)
{
    static const char *const unset[] = {"XDG_CACHE_HOME",  "XDG_CONFIG_HOME",
                                        "XDG_STATE_HOME",  "XDG_DATA_HOME",
                                        "XDG_RUNTIME_DIR", "AGENT_SANDBOX_EXECD_SOCKET"};

    (void)state;
    leaping = false;
    alarm(TEST_LIMIT_S);
    if (fcntl(STDIN_FILENO, F_GETFD) < 0 && open("/dev/null", O_RDONLY) != STDIN_FILENO)
        return -1;
    root = mkdtemp(format("/var/tmp/execd-test.XXXXXX"));
    if (!root || mkdir(format("%s/home", root), 0700) || mkdir(format("%s/work", root), 0755))
        return -1;
    for (size_t i = 0; i < COUNT_OF(unset); i++)
        unsetenv(unset[i]);
    setenv("HOME", format("%s/home", root), 1);
    setenv("PWD", format("%s/work", root), 1);
    setenv("PATH", "/usr/local/bin:/usr/bin:/bin:/usr/sbin", 1);
    setenv("LANG", "C.UTF-8", 1);
    return chdir(format("%s/work", root));
}

int scratch_teardown(void **state)
{
    (void)state;
    if (chdir("/") < 0)
        return -1;
    int status = RUN("sh", "-c", "chmod -R u+rwX \"$0\"; rm -rf \"$0\"", root).status;
    arena_free(&memory);
    return status;
}

void write_file(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    assert_true(fd >= 0);
    assert_int_equal(io_write_all(fd, text, strlen(text)), 0);
    close(fd);
}

char *read_file(const char *path)
{
    struct buffer text = {0};

    if (buffer_read_file(&text, AT_FDCWD, path, SIZE_MAX) == 0)
        return keep(&text);
    buffer_free(&text);
    return NULL;
}

pid_t start_argv(const char *const *argv, int in, int out, int err)
{
    int streams[] = {in, out, err};
    pid_t pid = fork();

    assert_true(pid >= 0);
    if (pid > 0)
        return pid;
    for (int i = 0; i < 3; i++)
        dup2(streams[i] < 0 ? open("/dev/null", O_RDWR) : streams[i], i);
    io_close_others(NULL, 0);
    spawn_reset_signals();
    execvp(argv[0], (char *const *)argv);
    perror(argv[0]);
    _exit(127);
}

int finish(pid_t pid)
{
    int status;

    assert_int_equal(waitpid(pid, &status, 0), pid);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

struct running {
    const char *name;
    pid_t pid;
    int out, err;
    uint64_t started_us;
};

static struct running begin_run(const char *const *argv)
{
    uint64_t started_us = clock_now_us();
    int out[2], err[2];

    assert_int_equal(io_pipe(out), 0);
    assert_int_equal(io_pipe(err), 0);
    pid_t pid = start_argv(argv, -1, out[1], err[1]);
    close(out[1]);
    close(err[1]);
    return (struct running){argv[0], pid, out[0], err[0], started_us};
}

static struct run end_run(struct running running)
{
    struct pollfd pipes[] = {{.fd = running.out, .events = POLLIN},
                             {.fd = running.err, .events = POLLIN}};
    struct buffer texts[2] = {{0}, {0}};
    uint64_t deadline_us = clock_after_ms(getenv("EMULATED") ? 4 * PATIENCE_MS : PATIENCE_MS);

    while (pipes[0].fd >= 0 || pipes[1].fd >= 0) {
        if (poll(pipes, 2, clock_timeout_ms(deadline_us)) == 0) {
            kill(running.pid, SIGKILL);
            fail_msg("%s hung; stderr: %s", running.name, buffer_string(&texts[1]));
        }
        for (int i = 0; i < 2; i++) {
            char chunk[65536];
            ssize_t got = pipes[i].revents ? read(pipes[i].fd, chunk, sizeof(chunk)) : -1;

            if (got > 0)
                buffer_append(&texts[i], chunk, (size_t)got);
            else if (got == 0)
                io_close(&pipes[i].fd);
        }
    }
    struct run run = {.status = finish(running.pid), .out_length = texts[0].length};
    run.elapsed_ms = (clock_now_us() - running.started_us) / 1000;
    run.out = keep(&texts[0]);
    run.err = keep(&texts[1]);
    return run;
}

struct run run_argv(const char *const *argv)
{
    return end_run(begin_run(argv));
}

struct run run_host(const char *script)
{
    return RUN("env", format("AS=%s", program_path()), "bash", "-c", script);
}

bool process_exists(const char *text)
{
    glob_t found;
    bool exists = false;

    assert_int_equal(glob("/proc/[0-9]*/cmdline", GLOB_NOSORT, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc && !exists; i++) {
        struct buffer line = {0};

        buffer_read_file(&line, AT_FDCWD, found.gl_pathv[i], SIZE_MAX);
        for (size_t at = 0; at < line.length; at++) {
            if (!line.data[at])
                line.data[at] = ' ';
        }
        exists = strstr(buffer_string(&line), text) != NULL;
        buffer_free(&line);
    }
    globfree(&found);
    return exists;
}

/* The number of descendants, or -1 if one of them has work to do. */
static long count_resting(void)
{
    struct buffer found = {0};

    tree_collect(getpid(), &found);
    const struct tree_process *processes = (const void *)found.data;
    long count = (long)(found.length / sizeof(*processes));
    for (long i = 0; i < count; i++) {
        if (processes[i].state != 'S' && processes[i].state != 'T')
            count = -1;
    }
    buffer_free(&found);
    return count;
}

/* One look is not atomic: a process may wake another that has been looked at, and then sleep. */
void await_rest(void)
{
    uint64_t deadline_us = clock_after_ms(PATIENCE_MS);

    for (long before = -1, alike = 0; alike < 3; usleep(3000)) {
        long count = count_resting();

        alike = count >= 0 && count == before ? alike + 1 : 0;
        before = count;
        assert_true(clock_now_us() < deadline_us);
    }
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("expected to find: %s\nin: %s\n", part, text ? text : "(nothing)");
    _fail(file, line);
}

void check_run(struct run run, int status, const char *out, const char *file, int line)
{
    if (run.status == status && strcmp(run.out, out) == 0)
        return;
    print_error("expected status %d and: %s\ngot status %d and: %s\nstderr: %s\n", status, out,
                run.status, run.out, run.err);
    _fail(file, line);
}

void await_file(const char *path)
{
    for (uint64_t deadline_us = clock_after_ms(PATIENCE_MS); access(path, F_OK) < 0; usleep(2000)) {
        if (clock_now_us() > deadline_us)
            fail_msg("%s never appeared", path);
    }
}

void use_leaping_clock(void)
{
    leaping = true;
    unlink("ready");
    unlink("leapt");
}

void leap_keepers(void)
{
    struct buffer found = {0};

    await_file("ready");
    await_rest();
    tree_collect(getpid(), &found);
    const struct tree_process *processes = (const void *)found.data;
    for (size_t i = 0; i < found.length / sizeof(*processes); i++) {
        const char *name = read_file(format("/proc/%d/comm", processes[i].pid));

        if (name && strcmp(name, "execd-keeper\n") == 0) {
            kill(processes[i].pid, LEAP_SIGNAL);
            kill(processes[i].pid, SIGCHLD); /* which wakes it */
        }
    }
    buffer_free(&found);
    await_rest();
    write_file("leapt", "");
}

struct run run_leaping(const char *script)
{
    bool before = leaping;

    use_leaping_clock();
    struct running running =
        begin_run((const char *const[]){"env", format("AS=%s", program_path()),
                                        format("T=%d", LEAP_S), "bash", "-c", script, NULL});
    leaping = before;
    leap_keepers();
    running.started_us = clock_now_us();
    struct run run = end_run(running);
    assert_true(run.elapsed_ms < SLACK_MS);
    return run;
}
