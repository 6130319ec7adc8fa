/* Runs each argument as a line, all at once, from one thread's poll loop. Output is printed as it
 * comes. libevent, libuv or epoll would watch the same descriptors.
 *
 *     cc event_loop.c -o event_loop $(pkg-config --cflags --libs libexecd)
 *     ./event_loop 'sleep 1; echo slow' 'echo quick'
 */
#include <errno.h>
#include <execd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_LINES = 64
};

struct task {
    int number;
    struct execd_job *job;
};

static void print_output(void *context, int stream, const char *data, size_t length)
{
    FILE *file = stream == 1 ? stdout : stderr;

    fprintf(file, "[%d] ", ((struct task *)context)->number);
    fwrite(data, 1, length, file);
    fflush(file);
}

/* The sandbox ends with its host, so exiting leaves nothing behind. */
static void fail(const char *message)
{
    fprintf(stderr, "event_loop: %s\n", message);
    exit(EXECD_STATUS_FAULT);
}

/* Returns the descriptor to watch. */
static int start(struct execd_sandbox *sandbox, const char *line, struct task *task)
{
    struct execd_job_options options = {.size = sizeof(options),
                                        .out.kind = EXECD_STREAM_CALLBACK,
                                        .err.kind = EXECD_STREAM_CALLBACK,
                                        .on_output = print_output,
                                        .context = task};
    struct execd_error error;

    if (execd_job_start(sandbox, line, &options, &task->job, &error) < 0)
        fail(error.message);
    int fd = execd_job_fd(task->job);
    if (fd < 0)
        fail("cannot watch the job");
    return fd;
}

/* Returns whether the job has ended. */
static bool advance(struct task *task)
{
    struct execd_result *result;
    struct execd_error error;
    int rc = execd_job_wait(task->job, 0, &result, &error);

    if (rc == -EAGAIN)
        return false;
    if (rc < 0)
        fail(error.message);
    printf("[%d] status %d\n", task->number, result->status);
    fflush(stdout);
    execd_result_free(result);
    execd_job_free(task->job);
    return true;
}

int main(int argc, char **argv)
{
    struct task tasks[MAX_LINES];
    struct pollfd watched[MAX_LINES];
    struct execd_sandbox *sandbox;
    struct execd_error error;
    int count = argc - 1;

    if (count < 1 || count > MAX_LINES)
        fail("give 1 to 64 lines");
    if (execd_sandbox_open(NULL, &sandbox, &error) < 0)
        fail(error.message);
    for (int i = 0; i < count; i++) {
        tasks[i].number = i + 1;
        watched[i] =
            (struct pollfd){.fd = start(sandbox, argv[i + 1], &tasks[i]), .events = POLLIN};
    }
    for (int running = count; running;) {
        if (poll(watched, (nfds_t)count, -1) < 0 && errno != EINTR)
            fail("poll failed");
        for (int i = 0; i < count; i++) {
            if (watched[i].fd >= 0 && watched[i].revents && advance(&tasks[i])) {
                watched[i].fd = -1;
                running--;
            }
        }
    }
    execd_sandbox_close(sandbox);
    return 0;
}
