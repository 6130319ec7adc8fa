/* inject KIND TURN COMMAND...
 *
 * Runs the command, and fails the TURNth call of that kind that our programs make under it. The
 * file ../fault then has the number of such calls, and which one failed. The status is the
 * command's, or STATUS_BROKEN if one of our processes has crashed, or a process has survived or
 * hangs. If ONLY is set to a pattern, just the calls whose description matches it count. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../support/support.h"
#include "base/clock.h"
#include "base/io.h"
#include "policy/path.h"

enum {
    STATUS_BROKEN = 99,
    HANG_MS = 5 * SLACK_MS,
    KILL = 0, /* in the place of an error: the caller dies there */
};

static const struct fault {
    const char *kind, *calls;
    int code;
    bool on_files; /* only where the first argument is a regular file */
} faults[] = {
    {"memory", "sched_get_priority_max", ENOMEM, false}, /* see allocation.c */
    {"setup", "clone clone3 fork vfork", EAGAIN, false},
    {"setup", "pipe2 socketpair memfd_create pidfd_open landlock_create_ruleset", ENFILE, false},
    {"setup", "inotify_init1 timerfd_create fsopen socket accept4", ENFILE, false},
    {"setup", "mount open_tree move_mount fsmount mount_setattr pivot_root", ENOMEM, false},
    {"setup", "setns capset", ENOMEM, false},
    {"setup", "sendmsg", ENOBUFS, false},
    {"setup", "unshare inotify_add_watch", ENOSPC, false},
    {"setup", "landlock_restrict_self", E2BIG, false},
    {"read", "openat openat2", ENFILE, false},
    {"read", "getdents64", EIO, false},
    {"read", "read pread64", EIO, true},
    {"write", "write pwrite64 sendfile copy_file_range fallocate fdatasync", ENOSPC, true},
    {"write", "rename renameat renameat2 link linkat symlink symlinkat", ENOSPC, false},
    {"write", "mkdir mkdirat", ENOSPC, false},
    {"write", "unlink unlinkat", EIO, false},
    {"kill", "write pwrite64 sendfile", KILL, true},
    {"kill", "rename renameat renameat2 link linkat symlink symlinkat unlink unlinkat", KILL,
     false},
};

static const struct fault *by_call[1024];
static struct arena arena;

static _Noreturn void run_filtered(const char *kind, char **argv, int socket)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

    for (int number = 0; number < (int)COUNT_OF(by_call); number++) {
        if (by_call[number] || number == SYS_sched_get_priority_min)
            seccomp_rule_add(filter, SCMP_ACT_NOTIFY, number, 0);
    }
    if (strcmp(kind, "memory") != 0)
        setenv("LSAN_OPTIONS", "detect_leaks=0", 1); /* its own calls must not fail */
    /* To send the listener would be a call that waits for it. */
    int listener = seccomp_load(filter) == 0 ? seccomp_notify_fd(filter) : -1;
    if (listener >= 0 && send(socket, &listener, sizeof(listener), 0) > 0 &&
        recv(socket, &listener, 1, 0) == 0)
        execvp(*argv, argv);
    _exit(STATUS_BROKEN);
}

static int start(const char *kind, char **argv, pid_t *pid)
{
    int ends[2], listener = -1;

    for (const struct fault *row = faults; row < faults + COUNT_OF(faults); row++) {
        for (const char *const *name = text_split(&arena, row->calls, " "); *name; name++) {
            int number = seccomp_syscall_resolve_name(*name);

            if (number >= 0 && strcmp(row->kind, kind) == 0)
                by_call[number] = row;
        }
    }
    if (io_socket_pair(SOCK_STREAM, ends) < 0 || (*pid = fork()) < 0)
        return -1;
    close(ends[*pid != 0]);
    if (*pid == 0)
        run_filtered(kind, argv, ends[1]);
    if (recv(ends[0], &listener, sizeof(listener), 0) > 0)
        listener = pidfd_getfd(pidfd_open(*pid, 0), listener, 0);
    close(ends[0]);
    return listener;
}

static const char *link_of(const struct seccomp_notif *call, const char *name)
{
    char target[PATH_MAX];
    ssize_t length =
        readlink(text_printf(&arena, "/proc/%u/%s", call->pid, name), target, sizeof(target));

    return text_copy(&arena, target, (size_t)MAX(length, 0));
}

/* Messages go to files too, and nothing could tell of a failure there. */
static bool counts(const struct seccomp_notif *call)
{
    int fd = (int)call->data.args[0];

    return texts_match(WORDS("*/execd-*", "*/agent-sandbox", "*/fault/host"), link_of(call, "exe"),
                       0) &&
           (!by_call[call->data.nr]->on_files ||
            (fd != STDERR_FILENO &&
             path_type(text_printf(&arena, "/proc/%u/fd/%d", call->pid, fd)) == S_IFREG));
}

/* Names the call, with its path or its file. */
static const char *describe(const struct seccomp_notif *call)
{
    char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_NATIVE, call->data.nr), path[256] = "";
    int memory = open(text_printf(&arena, "/proc/%u/mem", call->pid), O_RDONLY | O_CLOEXEC);
    const char *file = link_of(call, text_printf(&arena, "fd/%d", (int)call->data.args[0]));

    for (int i = 0; i < 2 && !by_call[call->data.nr]->on_files && !*path; i++)
        (void)!pread(memory, path, sizeof(path) - 1, (off_t)call->data.args[i]);
    const char *text = text_printf(&arena, "%s %s %s", name, file, path);
    io_close(&memory);
    free(name);
    return text;
}

static bool is_chosen(const struct seccomp_notif *call)
{
    const char *only = getenv("ONLY");

    return !only || !*only || texts_match(WORDS(only), describe(call), 0);
}

int main(int argc, char **argv)
{
    const char *failed = "";
    uint64_t deadline_us = clock_after_ms(HANG_MS);
    int status = 0, ended;
    bool broken = false;
    long count = 0;
    pid_t pid, gone;

    prctl(PR_SET_CHILD_SUBREAPER, 1UL);
    int listener = argc > 3 ? start(argv[1], argv + 3, &pid) : -1;
    if (listener < 0)
        return STATUS_BROKEN;
    while ((gone = waitpid(-1, &ended, WNOHANG)) >= 0 && clock_now_us() < deadline_us) {
        struct seccomp_notif call = {0};

        if (gone == pid) {
            pid = -1;
            status = WIFSIGNALED(ended) ? 128 + WTERMSIG(ended) : WEXITSTATUS(ended);
            deadline_us = clock_after_ms(SLACK_MS);
        }
        if (gone || io_wait(listener, POLLIN, clock_after_ms(5)) != POLLIN ||
            ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
            continue;
        struct seccomp_notif_resp reply = {call.id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        const struct fault *fault = by_call[call.data.nr];
        broken |= !fault;
        if (fault && counts(&call) && is_chosen(&call) && ++count == strtol(argv[2], NULL, 10)) {
            failed = describe(&call);
            reply = (struct seccomp_notif_resp){call.id, .error = -fault->code};
            if (fault->code == KILL && seccomp_notify_id_valid(listener, call.id) == 0)
                kill((pid_t)call.pid, SIGKILL);
        }
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    if (pid > 0)
        kill(pid, SIGKILL);
    if (broken || gone >= 0)
        fprintf(stderr, "inject: a process has %s\n", broken ? "crashed" : "survived");
    int report = open("../fault", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return dprintf(report, "%ld %s\n", count, failed) < 0 || broken || gone >= 0 ? STATUS_BROKEN
                                                                                 : status;
}
