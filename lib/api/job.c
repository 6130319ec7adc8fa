/* The public job calls, over either backend. */
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/job_streams.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"

static int check_descriptors(const struct job_spec *spec, struct execd_error *error)
{
    static const char *const names[] = {"stdin", "stdout", "stderr"};
    const struct execd_stream streams[] = {spec->options.in, spec->options.out, spec->options.err};
    struct stat file;

    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        if (streams[i].kind == EXECD_STREAM_FD && fcntl(streams[i].fd, F_GETFD) < 0)
            return error_set(error, EBADF, "descriptor %d, given for %s, is not open",
                             streams[i].fd, names[i]);
    }
    for (size_t i = 0, count = job_passed_count(spec); i < count; i++) {
        int fd = job_passed_fd(spec, i), number = spec->options.pass_fds[i];

        if (fstat(fd, &file) < 0)
            return error_set(error, EBADF, "descriptor %d is not open, and cannot be passed",
                             number);
        if (S_ISDIR(file.st_mode) || fcntl(fd, F_GETFL) & O_PATH)
            return error_set(error, EINVAL,
                             "descriptor %d is a directory or a bare path, and cannot be passed",
                             number);
    }
    if (spec->script && fstat(spec->script_fd, &file) < 0)
        return error_system(error, errno, "%s", spec->script);
    if (spec->script && S_ISDIR(file.st_mode))
        return error_system(error, EISDIR, "%s", spec->script);
    return 0;
}

/* umask() changes it for a moment, so a host with other threads takes the slow way, which gives 0
 * without a /proc. */
static uint32_t own_umask(void)
{
    static const char key[] = "\nUmask:";
    char text[256] = "";

    if (__libc_single_threaded) {
        mode_t mask = umask(0077);

        umask(mask);
        return EXECD_UMASK(mask);
    }
    int fd = open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strstr(text, key) : NULL;

    io_close(&fd);
    return line ? EXECD_UMASK(strtoul(line + strlen(key), NULL, 8)) : 0;
}

int job_start_spec(struct execd_sandbox *sandbox, const struct job_spec *spec,
                   struct execd_job **job, struct execd_error *error)
{
    struct job_spec own = *spec;
    struct job_streams *streams = NULL;
    int given[] = {-1, -1, -1};
    int rc = check_owner(sandbox->owner, error);

    *job = NULL;
    own.cwd_is_default = own.options.session && (own.cwd_is_default || !own.options.cwd);
    if (!own.options.umask)
        own.options.umask = own_umask();
    if (own.options.env && !own.options.env[0])
        own.options.env = NULL;
    if (rc == 0)
        rc = job_spec_check(spec, error);
    if (rc == 0)
        rc = check_descriptors(spec, error);
    if (rc == 0)
        rc = job_streams_open(&own.options, given, &streams, error);
    if (rc == 0)
        rc = sandbox->backend->start(sandbox, &own, job, error);
    io_close_all(given, COUNT_OF(given));
    if (rc != 0) {
        job_streams_free(streams, -1);
        return rc;
    }
    (*job)->streams = streams;
    return 0;
}

/* Makes `save_changes` absolute, in `path`, and opens what exists of it. */
static int open_way_to_save(struct job_spec *spec, char path[PATH_MAX], struct execd_error *error)
{
    const char *given = spec->options.save_changes;
    char above[PATH_MAX] = "";

    if (*given != '/' && !getcwd(above, sizeof(above)))
        return error_system(error, errno, "cannot name the current directory");
    if (snprintf(path, PATH_MAX, "%s%s%s", above, *above ? "/" : "", given) >= PATH_MAX)
        return error_system(error, ENAMETOOLONG, "cannot save changes");
    memcpy(above, path, PATH_MAX);
    while ((spec->save_fd = io_own(open(above, O_PATH | O_DIRECTORY | O_CLOEXEC))) == -ENOENT &&
           above[1]) {
        char *slash = strrchr(above, '/');

        slash[slash == above] = '\0';
    }
    spec->options.save_changes = path;
    spec->has_save_fd = spec->save_fd >= 0;
    return spec->has_save_fd
               ? 0
               : error_system(error, spec->save_fd, "cannot save changes in %s", path);
}

static int start(struct execd_sandbox *sandbox, struct job_spec spec,
                 const struct execd_job_options *options, struct execd_job **job,
                 struct execd_error *error)
{
    int rc = options_import(&spec.options, sizeof(spec.options), options, error);
    char save_path[PATH_MAX];

    *job = NULL;
    if (!spec.command && !spec.argv && !spec.script)
        return error_set(error, EINVAL, "there is nothing to run");
    if (rc == 0 && spec.options.save_changes && *spec.options.save_changes)
        rc = open_way_to_save(&spec, save_path, error);
    if (rc == 0)
        rc = job_start_spec(sandbox, &spec, job, error);
    if (spec.has_save_fd)
        close(spec.save_fd);
    return rc;
}

int execd_job_start(struct execd_sandbox *sandbox, const char *line,
                    const struct execd_job_options *options, struct execd_job **job,
                    struct execd_error *error)
{
    return start(sandbox, (struct job_spec){.command = line}, options, job, error);
}

int execd_job_start_argv(struct execd_sandbox *sandbox, const char *const *argv,
                         const struct execd_job_options *options, struct execd_job **job,
                         struct execd_error *error)
{
    return start(sandbox, (struct job_spec){.argv = argv}, options, job, error);
}

int execd_job_start_script_fd(struct execd_sandbox *sandbox, int fd, const char *path,
                              const char *const *args, const struct execd_job_options *options,
                              struct execd_job **job, struct execd_error *error)
{
    return start(sandbox, (struct job_spec){.script = path, .args = args, .script_fd = fd}, options,
                 job, error);
}

int execd_job_start_script(struct execd_sandbox *sandbox, const char *path, const char *const *args,
                           const struct execd_job_options *options, struct execd_job **job,
                           struct execd_error *error)
{
    /* Opening a FIFO would wait for its writer, with no deadline yet. */
    int fd = io_own(open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));

    *job = NULL;
    if (fd < 0)
        return error_system(error, fd, "%s", path);
    fcntl(fd, F_SETFL, 0);
    int rc = execd_job_start_script_fd(sandbox, fd, path, args, options, job, error);
    close(fd);
    return rc;
}

static size_t list_descriptors(const struct execd_job *job, struct pollfd fds[3])
{
    size_t count = 0;

    if (!job->over)
        fds[count++] = (struct pollfd){.fd = job->fd, .events = POLLIN};
    for (size_t i = 0; job->streams && i < JOB_STREAMS_OUTPUTS; i++) {
        if (job->streams->outputs[i] >= 0)
            fds[count++] = (struct pollfd){.fd = job->streams->outputs[i], .events = POLLIN};
    }
    return count;
}

int execd_job_fd(struct execd_job *job)
{
    struct pollfd fds[3];

    if (job->poll_fd >= 0)
        return job->poll_fd;
    int set = io_own(epoll_create1(EPOLL_CLOEXEC));
    for (size_t i = 0, count = list_descriptors(job, fds); set >= 0 && i < count; i++) {
        if (epoll_ctl(set, EPOLL_CTL_ADD, fds[i].fd, &(struct epoll_event){.events = EPOLLIN}) <
            0) {
            io_close(&set);
            return -errno;
        }
    }
    if (set >= 0)
        job->poll_fd = set;
    return set;
}

void job_retire(struct execd_job *job)
{
    if (atomic_exchange(&job->over, true))
        return;
    while (job->senders)
        sched_yield();
    if (job->poll_fd >= 0)
        epoll_ctl(job->poll_fd, EPOLL_CTL_DEL, job->fd, NULL);
}

/* Returns whether a signal handler ran. */
static bool await_work(const struct execd_job *job, uint64_t deadline_us, const sigset_t *mask)
{
    int ms = clock_timeout_ms(deadline_us);
    struct timespec time = {ms / 1000, ms % 1000 * 1000000L};
    struct pollfd fds[3];

    /* A descriptor that is ready comes before a signal, so endless output would hide one. */
    if (mask && ppoll(NULL, 0, &(struct timespec){0}, mask) < 0)
        return true;
    return ms != 0 && ppoll(fds, list_descriptors(job, fds), ms < 0 ? NULL : &time, mask) < 0 &&
           errno == EINTR;
}

static int freed_by_callback(struct execd_result **result, struct execd_error *error)
{
    execd_result_free(*result);
    *result = NULL;
    return error_set(error, ECANCELED, "the job was freed by its callback");
}

static int wait_for_end(struct execd_job *job, int timeout_ms, bool interruptible,
                        const sigset_t *mask, struct execd_result **result,
                        struct execd_error *error)
{
    uint64_t deadline_us = timeout_ms < 0 ? CLOCK_NEVER : clock_after_ms((uint64_t)timeout_ms);
    struct job_streams *streams = job->streams;
    bool block = timeout_ms < 0 && !streams && !interruptible;
    int rc = check_owner(job->owner, error);

    *result = NULL;
    if (rc < 0)
        return rc;
    if (streams && streams->calling)
        return error_set(error, EDEADLK, "a job's callback cannot wait for that job");
    if (job->over)
        return error_set(error, ESRCH, "the job is over, and its result has been taken");
    do {
        if (!block && await_work(job, deadline_us, mask) && interruptible)
            return error_set(error, EINTR, "a signal came, and the job is still running");
        if (streams && !job_streams_pump(streams, job->poll_fd))
            return freed_by_callback(result, error);
        rc = job->backend->step(job, block, result, error);
    } while (rc == -EAGAIN && clock_now_us() < deadline_us);
    if (rc == -EAGAIN)
        return error_set(error, EAGAIN, "the job is still running");
    if (rc < 0 || !(*result)->kept_job)
        job_retire(job);
    if (streams && !job_streams_finish(streams, job->poll_fd))
        return freed_by_callback(result, error);
    job->streams = NULL;
    return rc;
}

int execd_job_wait(struct execd_job *job, int timeout_ms, struct execd_result **result,
                   struct execd_error *error)
{
    return wait_for_end(job, timeout_ms, false, NULL, result, error);
}

int execd_job_pwait(struct execd_job *job, int timeout_ms, const sigset_t *mask,
                    struct execd_result **result, struct execd_error *error)
{
    return wait_for_end(job, timeout_ms, true, mask, result, error);
}

int execd_run(struct execd_sandbox *sandbox, const char *line,
              const struct execd_job_options *options, struct execd_result **result,
              struct execd_error *error)
{
    struct execd_job *job;
    int rc = execd_job_start(sandbox, line, options, &job, error);

    *result = NULL;
    if (rc == 0)
        rc = execd_job_wait(job, -1, result, error);
    execd_job_free(job);
    return rc;
}

/* The count keeps job_retire, in the waiting thread, from handing the descriptor to another job.
 * end_sending must follow in any case. */
static int begin_sending(struct execd_job *job)
{
    job->senders++;
    return job->over ? -ESRCH : check_owner(job->owner, NULL);
}

static int end_sending(struct execd_job *job, int rc)
{
    job->senders--;
    return rc;
}

int execd_job_signal(struct execd_job *job, int signal)
{
    if (signal <= 0 || signal >= NSIG)
        return -EINVAL;
    int rc = begin_sending(job);
    return end_sending(job, rc < 0 ? rc : job->backend->signal(job, signal));
}

static int stop(struct execd_job *job, int64_t grace_ms)
{
    int rc = begin_sending(job);

    return end_sending(job, rc < 0 ? rc : job->backend->stop(job, grace_ms));
}

int execd_job_cancel(struct execd_job *job)
{
    return stop(job, -1);
}

int execd_job_stop(struct execd_job *job, uint64_t grace_ms)
{
    return stop(job, (int64_t)MIN(grace_ms, INT64_MAX));
}

int execd_job_resize(struct execd_job *job, uint16_t rows, uint16_t columns)
{
    int rc = begin_sending(job);

    return end_sending(job, rc < 0 ? rc : job->backend->resize(job, rows, columns));
}

int execd_job_started(const struct execd_job *job, struct execd_started *started)
{
    return job->backend->started(job, started);
}

const char *execd_job_name(const struct execd_job *job)
{
    return job->backend->name(job);
}

int execd_job_read_log(struct execd_job *job, uint64_t offset, void *data, size_t size,
                       struct execd_log_chunk *chunk)
{
    int rc = check_owner(job->owner, NULL);

    return rc < 0 ? rc : job->backend->read_log(job, offset, data, size, chunk);
}

void execd_job_free(struct execd_job *job)
{
    if (!job)
        return;
    /* First, and with no change to the set, which a fork shares with its parent. */
    io_close(&job->poll_fd);
    job_streams_free(job->streams, -1);
    job->backend->free_job(job, job->owner != getpid());
}

void execd_sandbox_close(struct execd_sandbox *sandbox)
{
    if (sandbox)
        sandbox->backend->close(sandbox);
}
