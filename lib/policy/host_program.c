#include "policy/host_program.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/spawn.h"
#include "policy/list.h"

enum {
    MAX_ANSWER_BYTES = 1 << 20,
    ANSWER_MS = 2000,
};

struct question {
    const char *const *argv;
    char *const *envp;
    int answer_fd;
};

static int exec_program(void *context)
{
    const struct question *question = context;

    if (dup2(question->answer_fd, STDOUT_FILENO) < 0)
        return -errno;
    close_range(STDERR_FILENO, ~0U, 0);
    spawn_reset_signals();
    execve(*question->argv, (char *const *)question->argv, question->envp);
    return -errno;
}

void host_program_run(const char *const *argv, char *const *envp, struct buffer *output)
{
    int pidfd = -1, answer_fd = io_memfd("answer", "", 0);
    struct question question = {argv, envp, answer_fd};

    if (answer_fd >= 0 && spawn_child(exec_program, &question, 0, &pidfd) > 0) {
        if (io_wait(pidfd, POLLIN, clock_after_ms(ANSWER_MS)) <= 0)
            pidfd_send_signal(pidfd, SIGKILL, NULL, 0);
        while (waitid(P_PIDFD, (id_t)pidfd, &(siginfo_t){0}, WEXITED) < 0 && errno == EINTR)
            continue;
        if (lseek(answer_fd, 0, SEEK_SET) == 0)
            buffer_read_fd(output, answer_fd, MAX_ANSWER_BYTES);
    }
    io_close(&pidfd);
    io_close(&answer_fd);
}

/* A static program cannot load the name service's modules. Neither PATH nor the environment is
 * used, since they may lead to what a job has written. */
void host_program_getent(const char *database, unsigned id, struct buffer *entry)
{
    char number[16];

    snprintf(number, sizeof(number), "%u", id);
    host_program_run(WORDS("/usr/bin/getent", database, number), (char *[]){NULL}, entry);
}
