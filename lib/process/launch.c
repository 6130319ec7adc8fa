#include "process/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"

static int add_descriptor(struct launch_request *request, int fd, int target)
{
    if (request->fd_count == LAUNCH_MAX_FDS)
        return -EMFILE;
    request->fds[request->fd_count] = fd;
    request->targets[request->fd_count++] = target;
    return 0;
}

static int gather_descriptors(struct launch_request *request, int stdin_fd, int stdout_fd)
{
    _Alignas(8) char entries[2048];
    int directory = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int rc = directory < 0 ? -errno : 0;
    ssize_t got = 0;

    request->fd_count = 0;
    if (stdin_fd >= 0)
        add_descriptor(request, stdin_fd, STDIN_FILENO);
    if (stdout_fd >= 0)
        add_descriptor(request, stdout_fd, STDOUT_FILENO);
    while (rc == 0 && (got = getdents64(directory, entries, sizeof(entries))) > 0) {
        const struct dirent64 *entry;

        for (ssize_t at = 0; rc == 0 && at < got; at += entry->d_reclen) {
            entry = (const void *)(entries + at);
            int fd = (int)strtol(entry->d_name, NULL, 10);
            bool replaced =
                fd == STDIN_FILENO ? stdin_fd >= 0 : fd == STDOUT_FILENO && stdout_fd >= 0;

            if (entry->d_name[0] != '.' && !replaced && fcntl(fd, F_GETFD) == 0)
                rc = add_descriptor(request, fd, fd);
        }
    }
    io_close(&directory);
    return got < 0 ? -errno : rc;
}

static void gather_facts(struct launch_facts *facts)
{
    facts->umask = umask(0);
    umask(facts->umask);
    facts->pgid = getpgrp();
    facts->leads = facts->stands_in && facts->pgid == getpid();
    facts->nice = getpriority(PRIO_PROCESS, 0);
    sched_getaffinity(0, sizeof(facts->cpus), &facts->cpus);
    for (__rlimit_resource_t resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &facts->limits[resource]);
}

int launch_send(int connection, struct launch_request *request, int stdin_fd, int stdout_fd)
{
    char cwd[PATH_MAX];
    struct buffer body = {0};
    int rc = gather_descriptors(request, stdin_fd, stdout_fd);

    if (rc < 0)
        return rc;
    gather_facts(&request->facts);
    pack_bytes(&body, &request->facts, sizeof(request->facts));
    pack_string(&body, request->executable);
    pack_string(&body, getcwd(cwd, sizeof(cwd)));
    pack_strings(&body, request->argv);
    pack_strings(&body, request->envp);
    for (size_t i = 0; i < request->fd_count; i++)
        pack_number(&body, (uint64_t)request->targets[i]);
    rc = message_send(connection, WIRE_LAUNCH, &body, request->fds, request->fd_count);
    buffer_free(&body);
    return rc;
}

int launch_unpack(struct message *message, struct arena *arena, struct launch_request *request)
{
    struct unpack *in = &message->body;

    if (message->type != WIRE_LAUNCH || message->fd_count > LAUNCH_MAX_FDS)
        return -EPROTO;
    unpack_struct(in, &request->facts, sizeof(request->facts));
    request->executable = unpack_string(in);
    request->cwd = unpack_string(in);
    request->argv = unpack_strings(in, arena);
    request->envp = unpack_strings(in, arena);
    request->fd_count = message->fd_count;
    for (size_t i = 0; i < request->fd_count; i++) {
        uint64_t target = unpack_number(in);

        in->failed |= target >= INT_MAX;
        request->fds[i] = message->fds[i];
        request->targets[i] = (int)target;
    }
    return in->failed || !request->argv[0] ? -EPROTO : 0;
}

/* Returns the command's wait status, or -EAGAIN if it has only started. */
static int hear(int connection, struct arena *arena)
{
    struct message message;

    arena_release(arena, (struct arena_mark){0});
    int rc = message_receive(connection, arena, &message, 0);
    if (rc < 0) {
        dprintf(STDERR_FILENO, "agent-sandbox: cannot hear from the broker: %s\n",
                rc == -EPIPE ? "it hung up" : strerror(-rc));
        return W_EXITCODE(EXECD_STATUS_FAULT, 0);
    }
    int number = (int)unpack_number(&message.body);
    if (message.type != WIRE_LAUNCHED)
        return number;
    if (number)
        setpgid(0, 0);
    /* From here on the keeper reports any failure: the arena has its memory. */
    close(STDERR_FILENO);
    return -EAGAIN;
}

int launch_wait(int connection)
{
    struct arena arena = {0};
    int status = hear(connection, &arena);

    arena_free(&arena);
    return status;
}

static void take_default_action(int number)
{
    sigset_t one;

    sigemptyset(&one);
    sigaddset(&one, number);
    signal(number, SIG_DFL);
    kill(getpid(), number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    sigprocmask(SIG_BLOCK, &one, NULL);
}

static _Noreturn void relay_signals(int connection, int signals)
{
    struct pollfd watched[] = {{.fd = connection, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    struct arena arena = {0};
    int status = -EAGAIN;

    while (status == -EAGAIN) {
        struct signalfd_siginfo info;
        int ready = poll(watched, 2, -1);

        if (ready < 0 && errno == EINTR)
            continue;
        if (ready < 0 || watched[0].revents)
            status = hear(connection, &arena);
        if (!watched[1].revents || read(signals, &info, sizeof(info)) != sizeof(info))
            continue;
        int number = (int)info.ssi_signo;
        wire_send_numbers(connection, WIRE_RELAYED_SIGNAL, info.ssi_signo,
                          info.ssi_code == SI_KERNEL ? 0 : info.ssi_pid);
        if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
            take_default_action(number);
    }
    if (WIFSIGNALED(status)) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        take_default_action(WTERMSIG(status));
    }
    _exit(WEXITSTATUS(status));
}

int launch_stand_in(int connection, struct launch_request *request, int stdin_fd, int stdout_fd)
{
    sigset_t all, saved;

    sigfillset(&all);
    sigdelset(&all, SIGCHLD);
    sigprocmask(SIG_BLOCK, &all, &saved);
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&saved, number) == 1)
            request->facts.blocked_signals |= (uint64_t)1 << (number - 1);
    }
    request->facts.stands_in = true;

    int signals = io_own(signalfd(-1, &all, SFD_CLOEXEC));
    int rc = signals < 0 ? signals : launch_send(connection, request, stdin_fd, stdout_fd);
    if (rc < 0) {
        io_close(&signals);
        sigprocmask(SIG_SETMASK, &saved, NULL);
        return rc;
    }
    /* A command that closes a pipe must be heard at the other end. */
    io_close_others((int[]){connection, signals}, 2);
    close_range(STDIN_FILENO, STDOUT_FILENO, 0);
    relay_signals(connection, signals);
}
