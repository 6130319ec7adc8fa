#include "process/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/io.h"
#include "base/utf8.h"

enum {
    PATH_BYTES = 64,
    NAME_BYTES = 60,
    CHILDREN_FILE_BYTES = 64 * 1024 * 1024,
    /* A fork storm outgrows any walk. What a walk misses, the rounds of SIGKILL get. */
    WALK_LIMIT_MS = 250,
    STAT_PARENT = 4, /* field numbers in proc(5) */
    STAT_GROUP = 5,
    STAT_FIRST_TIME = 14,
    STAT_LAST_TIME = 17,
    STAT_THREADS = 20,
    STAT_START = 22,
};

#define OWN_CHILDREN "/proc/thread-self/children"

int tree_check(struct execd_error *error)
{
    char self[PATH_BYTES] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_set(error, ENOENT,
                         "/proc does not show this PID namespace, so a job's processes could not "
                         "be found; mount a /proc for it");
    if (access(OWN_CHILDREN, R_OK) < 0)
        return error_set(error, ENOSYS,
                         "this kernel lacks CONFIG_PROC_CHILDREN, so a job's processes could not "
                         "be found");
    return 0;
}

ssize_t tree_read_start(int directory_fd, const char *path, char *text, size_t size)
{
    int fd = openat(directory_fd, path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : read(fd, text, size - 1);
    io_close(&fd);
    text[MAX(got, 0)] = '\0';
    return got;
}

static ssize_t read_start(pid_t pid, const char *file, char *text, size_t size)
{
    char path[PATH_BYTES];

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    return tree_read_start(AT_FDCWD, path, text, size);
}

int tree_describe(pid_t pid, struct tree_process *process)
{
    char text[1024];
    unsigned long long fields[STAT_START + 1];

    read_start(pid, "stat", text, sizeof(text));
    /* The name, in parentheses, may itself hold anything. */
    char *next = strrchr(text, ')');
    if (!next || strlen(next) < 4)
        return -ESRCH;
    char state = next[2];
    next += 3;
    for (int i = STAT_PARENT; i <= STAT_START; i++)
        fields[i] = strtoull(next, &next, 10);
    /* A process whose first thread has exited reads as a zombie. */
    if (state == 'Z' && fields[STAT_THREADS] > 1)
        state = 'S';
    *process = (struct tree_process){pid,   (pid_t)fields[STAT_PARENT], (pid_t)fields[STAT_GROUP],
                                     state, fields[STAT_START],         fields[STAT_THREADS],
                                     0};
    for (int i = STAT_FIRST_TIME; i <= STAT_LAST_TIME; i++)
        process->cpu_ticks += fields[i];
    return 0;
}

static int read_pids(int directory, const char *path, struct buffer *pids)
{
    struct buffer text = {0};
    int rc = buffer_read_file(&text, directory, path, CHILDREN_FILE_BYTES);
    char *next = (char *)buffer_string(&text);

    for (pid_t pid; (pid = (pid_t)strtol(next, &next, 10)) > 0;)
        buffer_append(pids, &pid, sizeof(pid));
    buffer_free(&text);
    return pids->failed ? -ENOMEM : rc;
}

int tree_children(struct buffer *pids)
{
    return read_pids(AT_FDCWD, OWN_CHILDREN, pids);
}

/* Each thread lists only the children that it made. */
void tree_children_of(const struct tree_process *parent, struct buffer *pids)
{
    char path[PATH_BYTES];

    if (parent->threads == 1) {
        snprintf(path, sizeof(path), "/proc/%d/task/%d/children", parent->pid, parent->pid);
        read_pids(AT_FDCWD, path, pids);
        return;
    }
    snprintf(path, sizeof(path), "/proc/%d/task", parent->pid);
    DIR *tasks = opendir(path);
    if (!tasks)
        return;
    for (const struct dirent *task; (task = readdir(tasks));) {
        snprintf(path, sizeof(path), "%.20s/children", task->d_name);
        if (task->d_name[0] != '.')
            read_pids(dirfd(tasks), path, pids);
    }
    closedir(tasks);
}

static bool is_same_process(const struct tree_process *process)
{
    struct tree_process now;

    return tree_describe(process->pid, &now) == 0 && now.start_ticks == process->start_ticks;
}

static bool is_listed(const struct buffer *processes, pid_t pid)
{
    const struct tree_process *list = (const void *)processes->data;

    for (size_t i = 0; i < processes->length / sizeof(*list); i++) {
        if (list[i].pid == pid)
            return true;
    }
    return false;
}

/* A pid that was recycled while it was being listed has another parent, or its parent has. */
static void add_children(const struct tree_process *parent, pid_t self, struct buffer *processes)
{
    struct buffer pids = {0};
    size_t before = processes->length;

    tree_children_of(parent, &pids);
    for (size_t i = 0; i < pids.length / sizeof(pid_t); i++) {
        pid_t pid = ((const pid_t *)pids.data)[i];
        struct tree_process child;

        if (!is_listed(processes, pid) && tree_describe(pid, &child) == 0 && child.state != 'Z' &&
            (child.parent == parent->pid || child.parent == self))
            buffer_append(processes, &child, sizeof(child));
    }
    if (processes->length > before && parent->pid != self && !is_same_process(parent))
        processes->length = before;
    buffer_free(&pids);
}

void tree_collect(pid_t root, struct buffer *processes)
{
    uint64_t deadline_us = clock_after_ms(WALK_LIMIT_MS);
    struct tree_process top, parent;
    pid_t self = getpid();
    size_t visited = 0;

    if (tree_describe(root, &top) < 0)
        return;
    /* The second pass finds those whose parent died during the first. */
    for (int pass = 0; pass < 2; pass++) {
        add_children(&top, self, processes);
        for (; visited < processes->length && clock_now_us() < deadline_us;
             visited += sizeof(parent)) {
            memcpy(&parent, processes->data + visited, sizeof(parent));
            add_children(&parent, self, processes);
        }
    }
}

void tree_signal(pid_t root, pid_t group, int signal)
{
    struct buffer processes = {0};

    /* Collect first: once parents start dying, children move. */
    tree_collect(root, &processes);
    if (group > 0)
        kill(-group, signal);

    const struct tree_process *list = (const void *)processes.data;
    for (size_t i = 0; i < processes.length / sizeof(*list); i++) {
        int pidfd = list[i].pgid == group ? -1 : pidfd_open(list[i].pid, 0);

        if (pidfd >= 0 && is_same_process(&list[i]))
            pidfd_send_signal(pidfd, signal, NULL, 0);
        io_close(&pidfd);
    }
    buffer_free(&processes);
}

/* A group cannot be recycled while an unreaped child is in it, nor be joined from another session.
 */
void tree_kill_child(pid_t child)
{
    kill(child, SIGKILL);
    pid_t group = getpgid(child);
    if (group > 1 && group != getpgrp())
        kill(-group, SIGKILL);
}

void tree_kill(pid_t group)
{
    struct buffer pids = {0};

    if (group > 0)
        kill(-group, SIGKILL);
    /* Children first, and the newest of them, to catch a process that keeps forking and exiting. */
    tree_children(&pids);
    for (size_t i = pids.length / sizeof(pid_t); i-- > 0;)
        tree_kill_child(((const pid_t *)pids.data)[i]);
    buffer_free(&pids);
    tree_signal(getpid(), 0, SIGKILL);
}

int tree_write_cgroup(int directory_fd, const char *file, const char *text)
{
    if (directory_fd < 0)
        return 0;
    int fd = openat(directory_fd, file, O_WRONLY | O_CLOEXEC);
    int rc = fd < 0 ? -errno : io_write_all(fd, text, strlen(text));
    io_close(&fd);
    return rc;
}

void tree_name(pid_t pid, struct buffer *name)
{
    char text[NAME_BYTES + 2];
    /* Reading a command line takes the process's memory lock; its name does not. */
    struct tree_process process;
    bool stuck = tree_describe(pid, &process) == 0 && process.state == 'D';
    ssize_t got = stuck ? 0 : read_start(pid, "cmdline", text, sizeof(text));

    if (got <= 0)
        got = read_start(pid, "comm", text, sizeof(text));
    if (got <= 0 || strcmp(text, program_invocation_name) == 0) {
        buffer_append_string(name, got <= 0 ? "?" : "a subshell");
        return;
    }
    size_t length = (size_t)got - 1;
    length -= utf8_unfinished(text, length);
    for (size_t i = 0; i < length; i++)
        buffer_append_byte(name, (char)(text[i] ? text[i] : ' '));
    if (got > NAME_BYTES)
        buffer_append_string(name, "...");
}
