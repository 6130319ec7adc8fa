#include "process/usage.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "process/tree.h"

enum {
    PATH_BYTES = 64,
    SMALL_FILE_BYTES = 512,
    FILE_BYTES = 64 * 1024, /* a status lists every group */
    RECOUNT_MS = 10,
    WALK_LIMIT_MS = 500,
    PIDS_FOR_EACH_TASK = 4, /* how far back usage_count_session looks */
    MOST_FILES = 256,
    BLOCK_BYTES = 512,
};

struct member {
    pid_t pid, parent;
    struct usage_memory memory;
};

#define EACH_MEMBER(member, usage)                                                                 \
    for (size_t at = 0; at < (usage)->members.length && clock_now_us() < (usage)->until_us &&      \
                        memcpy(&(member), (usage)->members.data + at, sizeof(member));             \
         at += sizeof(member))

static uint64_t number_after(const char *text, const char *key, uint64_t otherwise)
{
    const char *found = strstr(text, key);

    if (!found)
        return otherwise;
    found += strlen(key);
    found += strspn(found, " \t");
    return isdigit((unsigned char)*found) ? strtoull(found, NULL, 10) : otherwise;
}

/* Always on the stack: a status has a job's words, and the next shell inherits a keeper's heap. */
struct text {
    char bytes[FILE_BYTES];
};

static const char *read_text(struct text *text, int directory_fd, const char *path)
{
    tree_read_start(directory_fd, path, text->bytes, sizeof(text->bytes));
    return text->bytes;
}

uint64_t usage_read_number(int directory_fd, const char *path, const char *key, uint64_t otherwise)
{
    char text[SMALL_FILE_BYTES];

    tree_read_start(directory_fd, path, text, sizeof(text));
    return number_after(text, key, otherwise);
}

static const char *proc_path(char path[PATH_BYTES], pid_t pid, const char *file)
{
    snprintf(path, PATH_BYTES, "/proc/%d/%s", pid, file);
    return path;
}

static uint64_t bytes_after(const char *text, const char *key)
{
    return number_after(text, key, 0) * 1024;
}

uint64_t usage_count_session(uint64_t most)
{
    struct text text;
    const char *load = read_text(&text, AT_FDCWD, "/proc/loadavg");
    pid_t self = getpid();
    uint64_t count = 0;

    if (number_after(load, "/", 0) <= most)
        return 0;
    uint64_t pid = number_after(strrchr(load, ' '), " ", 0);
    uint64_t end = usage_read_number(AT_FDCWD, USAGE_PID_MAX_PATH, "", 0);
    for (uint64_t left = MIN(end, PIDS_FOR_EACH_TASK * most); left > 1 && count <= most; left--) {
        count += (pid_t)pid != self && getsid((pid_t)pid) == self;
        pid = pid > 1 ? pid - 1 : end - 1;
    }
    return count;
}

static void add_member(struct usage *usage, const struct tree_process *process, struct text *text)
{
    char path[PATH_BYTES];
    const char *status = read_text(text, AT_FDCWD, proc_path(path, process->pid, "status"));

    /* Once its first thread has exited, only the others show a process's memory. */
    if (process->threads > 1 && !strstr(status, "\nRssAnon:")) {
        DIR *tasks = opendir(proc_path(path, process->pid, "task"));

        for (const struct dirent *task;
             tasks && !strstr(status, "\nRssAnon:") && (task = readdir(tasks));) {
            snprintf(path, sizeof(path), "%.20s/status", task->d_name);
            status = read_text(text, dirfd(tasks), path);
        }
        if (tasks)
            closedir(tasks);
    }
    struct usage_memory memory = {bytes_after(status, "\nRssAnon:") +
                                      bytes_after(status, "\nVmSwap:") +
                                      bytes_after(status, "\nVmPTE:"),
                                  bytes_after(status, "\nRssShmem:")};
    usage->tasks += process->threads;
    usage->cpu_us += process->cpu_ticks * 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    usage->memory.private_bytes += memory.private_bytes;
    usage->memory.shared_bytes += memory.shared_bytes;
    usage->largest_bytes = MAX(usage->largest_bytes, memory.private_bytes + memory.shared_bytes);
    buffer_append(&usage->members, &(struct member){process->pid, process->parent, memory},
                  sizeof(struct member));
}

/* Parents come first, so that a child that is waited for meanwhile is not counted twice. */
void usage_take(pid_t root, uint64_t most_tasks, uint64_t until_us, struct usage *usage)
{
    uint64_t recount_us = clock_after_ms(RECOUNT_MS);
    uint64_t deadline_us = MIN(until_us, clock_after_ms(WALK_LIMIT_MS)), in_session = 0;
    struct buffer pids = {0};
    struct text text;
    bool whole_session = root == getpid();

    *usage = (struct usage){.until_us = until_us};
    if (whole_session)
        tree_children(&pids);
    else
        buffer_append(&pids, &root, sizeof(root));
    for (size_t i = 0; i < pids.length / sizeof(pid_t); i++) {
        struct tree_process process;

        if (whole_session && clock_now_us() >= recount_us) {
            in_session = usage_count_session(most_tasks);
            recount_us = clock_after_ms(RECOUNT_MS);
        }
        if (MAX(usage->tasks, in_session) > most_tasks || clock_now_us() >= deadline_us)
            break;
        if (tree_describe(((const pid_t *)pids.data)[i], &process) < 0)
            continue;
        add_member(usage, &process, &text);
        tree_children_of(&process, &pids);
    }
    usage->tasks = MAX(usage->tasks, in_session);
    buffer_free(&pids);
}

void usage_free(struct usage *usage)
{
    buffer_free(&usage->members);
}

static bool has_memory(pid_t pid, struct text *text)
{
    char path[PATH_BYTES];
    const char *status = read_text(text, AT_FDCWD, proc_path(path, pid, "status"));

    return strstr(status, "\nRssAnon:") || number_after(status, "\nThreads:", 0) > 1;
}

struct usage_memory usage_apportion(const struct usage *usage)
{
    struct usage_memory sum = {0};
    struct text text;
    struct member member;
    char path[PATH_BYTES];

    EACH_MEMBER(member, usage)
    {
        /* Between vfork and exec, a child shows all of its parent's memory as its own. */
        if (syscall(SYS_kcmp, member.pid, member.parent, KCMP_VM, 0UL, 0UL) == 0)
            continue;
        const char *rollup =
            read_text(&text, AT_FDCWD, proc_path(path, member.pid, "smaps_rollup"));
        if (*rollup)
            member.memory = (struct usage_memory){bytes_after(rollup, "\nPss_Anon:") +
                                                      bytes_after(rollup, "\nSwapPss:"),
                                                  bytes_after(rollup, "\nPss_Shmem:")};
        else if (!has_memory(member.pid, &text)) /* else we may not inspect it, and all counts */
            continue;
        sum.private_bytes += member.memory.private_bytes;
        sum.shared_bytes += member.memory.shared_bytes;
    }
    return sum;
}

struct open_files {
    struct stat seen[MOST_FILES];
    size_t count;
    uint64_t bytes;
    bool writes_shm;
};

static bool begins(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void add_file(struct open_files *files, int directory_fd, const char *name)
{
    char target[PATH_BYTES] = "";
    struct stat link, file;

    if (readlinkat(directory_fd, name, target, sizeof(target) - 1) < 0)
        return;
    bool in_shm = begins(target, "/dev/shm/");
    /* The job's input is its caller's. A link's mode says how its file is open. */
    if ((!in_shm && (!begins(target, "/memfd:") || begins(target, "/memfd:input "))) ||
        fstatat(directory_fd, name, &link, AT_SYMLINK_NOFOLLOW) < 0 || !(link.st_mode & S_IWUSR) ||
        fstatat(directory_fd, name, &file, 0) < 0)
        return;
    files->writes_shm |= in_shm;
    for (size_t i = 0; i < files->count; i++) {
        if (files->seen[i].st_ino == file.st_ino && files->seen[i].st_dev == file.st_dev)
            return;
    }
    if (files->count < MOST_FILES)
        files->seen[files->count++] = file;
    files->bytes += (uint64_t)file.st_blocks * BLOCK_BYTES;
}

uint64_t usage_open_files(const struct usage *usage, bool *writes_shm)
{
    struct open_files files = {0};
    struct member member;
    char path[PATH_BYTES];

    EACH_MEMBER(member, usage)
    {
        DIR *fds = opendir(proc_path(path, member.pid, "fd"));

        if (!fds)
            continue;
        for (const struct dirent *fd; (fd = readdir(fds));)
            add_file(&files, dirfd(fds), fd->d_name);
        closedir(fds);
    }
    *writes_shm = files.writes_shm;
    return files.bytes;
}

void usage_offer_to_oom_killer(const struct usage *usage)
{
    struct member member;
    char path[PATH_BYTES];

    EACH_MEMBER(member, usage)
    {
        int fd = open(proc_path(path, member.pid, "oom_score_adj"), O_WRONLY | O_CLOEXEC);

        if (fd >= 0)
            io_write_all(fd, "1000", strlen("1000"));
        io_close(&fd);
    }
}
