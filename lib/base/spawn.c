#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/io.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

enum {
    STACK_BYTES = 32 * 1024
};

struct child {
    int (*body)(void *context);
    void *context;
    int failure;
};

static int child_main(void *argument)
{
    struct child *child = argument;

    child->failure = child->body(child->context);
    return 127;
}

/* glibc's own entry point: ThreadSanitizer's wrapper takes every clone() for a fork. */
int __clone(int (*entry)(void *), void *stack, int flags, void *argument, ...);

pid_t spawn_child(int (*body)(void *context), void *context, int clone_flags, int *pidfd)
{
    _Alignas(16) char stack[STACK_BYTES];
    struct child child = {body, context, 0};
    sigset_t all, saved;
    int fd = -1;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    clone_flags |= CLONE_VM | CLONE_VFORK | SIGCHLD | (pidfd ? CLONE_PIDFD : 0);
    pid_t pid = __clone(child_main, stack + sizeof(stack), clone_flags, &child, &fd);
    if (pid < 0)
        pid = -errno;
#ifdef __SANITIZE_ADDRESS__
    ASAN_UNPOISON_MEMORY_REGION(stack, sizeof(stack)); /* the child's frames never returned */
#endif
    if (pid > 0 && child.failure) {
        waitid(pidfd ? P_PIDFD : P_PID, (id_t)(pidfd ? fd : pid), &(siginfo_t){0}, WEXITED);
        io_close(&fd);
        pid = child.failure;
    }
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    if (pidfd)
        *pidfd = fd;
    return pid;
}

void spawn_steer(pid_t child, bool here)
{
    cpu_set_t all, chosen = {0};

    if (sched_getaffinity(0, sizeof(all), &all) < 0)
        return;
    CPU_SET((size_t)sched_getcpu(), &chosen);
    if (!here)
        CPU_XOR(&chosen, &chosen, &all);
    if (sched_setaffinity(child, sizeof(chosen), &chosen) == 0)
        sched_setaffinity(child, sizeof(all), &all);
}

void spawn_reset_signals(void)
{
    /* Raw calls, since glibc refuses to touch the two signals that it keeps for itself. */
    static const uint64_t zeros[8];

    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, zeros, NULL, NSIG / 8);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, zeros, NULL, NSIG / 8);
}

int spawn_keep_awake(timer_t *timer)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    struct itimerspec each_second = {{1, 0}, {1, 0}};

    return timer_create(CLOCK_MONOTONIC, &event, timer) < 0
               ? -1
               : timer_settime(*timer, 0, &each_second, NULL);
}

int spawn_exec_helper(int program_fd, const char *name, int channel_fd, const char *const *envp)
{
    const char *argv[] = {name, NULL};

    if (program_fd == SPAWN_CHANNEL_FD)
        program_fd = fcntl(program_fd, F_DUPFD_CLOEXEC, SPAWN_CHANNEL_FD + 1);
    if (program_fd < 0 || setsid() < 0 || dup2(channel_fd, SPAWN_CHANNEL_FD) < 0 ||
        fcntl(SPAWN_CHANNEL_FD, F_SETFD, 0) < 0)
        return -errno;
    io_close_others((int[]){SPAWN_CHANNEL_FD, program_fd}, 2);
    close_range(STDIN_FILENO, STDERR_FILENO, 0);
    if (open("/dev/null", O_RDWR) != STDIN_FILENO || dup(STDIN_FILENO) < 0 || dup(STDIN_FILENO) < 0)
        return -errno;
    spawn_reset_signals();
    syscall(SYS_execveat, program_fd, "", argv, envp, AT_EMPTY_PATH);
    return -errno;
}
