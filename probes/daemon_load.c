/* Starts a daemon, loads it with jobs at once and then with jobs in a row, and fails unless the
 * memory and the descriptors of its processes stay flat.
 *
 *     daemon_load AGENT_SANDBOX [AT_ONCE [IN_A_ROW]]      1,000 and 100,000 by default
 */
#include <bsd/stdlib.h>
#include <err.h>
#include <execd/daemon.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/limit.h"

enum {
    SAMPLES = 10,
    MAX_PROCESSES = 65536,
    MEMORY_SLACK_KIB = 2048,
    DESCRIPTOR_SLACK = 16,
    START_PATIENCE_MS = 10000,
};

struct usage {
    long processes, descriptors, memory_kib;
};

static const char *read_proc(struct buffer *text, pid_t pid, const char *name)
{
    char path[96];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    text->length = 0;
    buffer_read_file(text, AT_FDCWD, path, SIZE_MAX);
    return buffer_string(text);
}

/* Of the daemon and all its descendants. Memory is the proportional set size. */
static struct usage measure(pid_t daemon)
{
    static pid_t queue[MAX_PROCESSES];
    struct usage usage = {.processes = 1};
    struct buffer text = {0};

    queue[0] = daemon;
    for (long i = 0; i < usage.processes; i++) {
        const char *memory = strstr(read_proc(&text, queue[i], "smaps_rollup"), "\nPss:");
        char name[64], *at;
        glob_t found = {0};

        usage.memory_kib += memory ? strtol(memory + strlen("\nPss:"), NULL, 10) : 0;
        snprintf(name, sizeof(name), "/proc/%d/fd/*", queue[i]);
        glob(name, GLOB_NOSORT, NULL, &found);
        usage.descriptors += (long)found.gl_pathc;
        globfree(&found);
        snprintf(name, sizeof(name), "task/%d/children", queue[i]);
        at = (char *)read_proc(&text, queue[i], name);
        for (long pid; usage.processes < MAX_PROCESSES && (pid = strtol(at, &at, 10)) > 0;)
            queue[usage.processes++] = (pid_t)pid;
    }
    buffer_free(&text);
    return usage;
}

static struct usage report(pid_t daemon, const char *label, long count, uint64_t began_us)
{
    double seconds = (double)(clock_now_us() - began_us) / 1e6;
    struct usage usage = measure(daemon);

    printf("%7ld %-9s %8.2f %10ld %12ld %11ld\n", count, label, seconds, usage.processes,
           usage.descriptors, usage.memory_kib);
    fflush(stdout);
    return usage;
}

static struct execd_job *start(struct execd_sandbox *sandbox, const char *line,
                               const struct execd_job_options *options)
{
    struct execd_error error;
    struct execd_job *job;

    if (execd_job_start(sandbox, line, options, &job, &error) < 0)
        errx(1, "%s", error.message);
    return job;
}

static void finish(struct execd_job *job, int status)
{
    struct execd_result *result;
    struct execd_error error;

    if (execd_job_wait(job, -1, &result, &error) < 0)
        errx(1, "%s", error.message);
    if (result->status != status)
        errx(1, "status %d, not %d: %s", result->status, status, result->err.data);
    execd_result_free(result);
    execd_job_free(job);
}

/* Each job says that it runs, and then waits until all have said so. */
static void run_at_once(struct execd_sandbox *sandbox, pid_t daemon, long count)
{
    struct execd_job **jobs = calloc((size_t)count, sizeof(struct execd_job *));
    uint64_t began_us = clock_now_us();
    int gate[2], roll[2];

    if (!jobs || io_pipe(gate) < 0 || io_pipe(roll) < 0)
        err(1, "cannot prepare");
    struct execd_job_options options = {.size = sizeof(options),
                                        .in = {EXECD_STREAM_FD, gate[0]},
                                        .out = {EXECD_STREAM_FD, roll[1]}};
    for (long i = 0; i < count; i++)
        jobs[i] = start(sandbox, "echo; cat; exit 7", &options);
    io_close(&roll[1]);
    for (long i = 0; i < count; i++) {
        if (read(roll[0], &(char){0}, 1) != 1)
            errx(1, "only %ld jobs ran", i);
    }
    report(daemon, "at once", count, began_us);
    io_close_all(gate, 2);
    for (long i = 0; i < count; i++)
        finish(jobs[i], 7);
    report(daemon, "ended", count, began_us);
    io_close(&roll[0]);
    free(jobs);
}

/* One in a hundred is a pipeline in the background, whose record and log stay. */
static bool run_in_a_row(struct execd_sandbox *sandbox, pid_t daemon, long count)
{
    struct execd_job_options logged = {
        .size = sizeof(logged), .out.kind = EXECD_STREAM_LOG, .background = true};
    struct usage middle = {0}, last = {0};
    uint64_t began_us = clock_now_us();
    long done = 0;

    for (int sample = 1; sample <= SAMPLES; sample++) {
        for (; done < count * sample / SAMPLES; done++)
            finish(done % 100 ? start(sandbox, ":", NULL) : start(sandbox, "echo x | cat", &logged),
                   0);
        last = report(daemon, "in a row", done, began_us);
        if (sample == SAMPLES / 2)
            middle = last;
    }
    return last.memory_kib <= middle.memory_kib + MEMORY_SLACK_KIB &&
           last.descriptors <= middle.descriptors + DESCRIPTOR_SLACK;
}

static struct execd_sandbox *serve(const char *program, long max_jobs, pid_t *pid)
{
    static const char path[] = "../daemon.sock";
    uint64_t deadline_us = clock_after_ms(START_PATIENCE_MS);
    struct execd_sandbox *sandbox;
    struct execd_error error;
    char cap[24];

    snprintf(cap, sizeof(cap), "%ld", max_jobs);
    *pid = fork();
    if (*pid < 0)
        err(1, "fork");
    if (*pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execl(program, program, "serve", "--socket", path, "--max-jobs", cap, NULL);
        err(1, "%s", program);
    }
    while (execd_sandbox_connect(path, &sandbox, &error) < 0) {
        if (clock_now_us() > deadline_us)
            errx(1, "%s", error.message);
        usleep(10000);
    }
    return sandbox;
}

int main(int argc, char **argv)
{
    long at_once = argc > 2 ? strtonum(argv[2], 1, MAX_PROCESSES / 4, NULL) : 1000;
    long in_a_row = argc > 3 ? strtonum(argv[3], 1, INT32_MAX, NULL) : 100000;
    struct execd_error error;
    pid_t daemon;

    if (argc < 2 || !at_once || !in_a_row)
        errx(2, "usage: daemon_load AGENT_SANDBOX [AT_ONCE [IN_A_ROW]]");
    struct execd_sandbox *sandbox = serve(argv[1], at_once, &daemon);
    limit_raise_descriptors();
    puts("   jobs            seconds  processes  descriptors  memory KiB");
    run_at_once(sandbox, daemon, at_once);
    bool flat = run_in_a_row(sandbox, daemon, in_a_row);
    puts(flat ? "flat over the second half" : "grew over the second half");
    if (execd_daemon_down(sandbox, false, &error) < 0)
        errx(1, "%s", error.message);
    execd_sandbox_close(sandbox);
    waitpid(daemon, NULL, 0);
    return !flat;
}
