#include "workdir/pid_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/io.h"

enum {
    MAX_FILE_BYTES = 16384
};

/* Servers that lock their files need no row: a lock reaches across namespaces. */
const struct pid_file pid_files[] = {
    {"postmaster.pid", WORDS("postgres", "postmaster", "pg_ctl")},
    {"server.pid", WORDS("rails", "puma*", "ruby*")},
    {"unicorn.pid", WORDS("unicorn*", "ruby*")},
    {"puma.pid", WORDS("puma*", "ruby*")},
    {"gunicorn.pid", WORDS("gunicorn*", "python*")},
    {"twistd.pid", WORDS("twistd*", "python*")},
    {"celerybeat.pid", WORDS("celery*")},
    {NULL, NULL},
};

const struct pid_file *pid_file_find(const char *name)
{
    const struct pid_file *row = pid_files;

    while (row->name && strcmp(row->name, name) != 0)
        row++;
    return row->name ? row : NULL;
}

bool pid_files_may_be_in(const char *name)
{
    return texts_match(WORDS(".pg*", ".postgres*", ".data", ".db", ".database", ".tmp", ".local",
                             ".direnv", ".devenv", "var"),
                       name, 0);
}

struct process {
    unsigned long uid;
    long own_pid; /* in its innermost namespace */
};

/* The value of a line of /proc/PID/status, or "". */
static const char *field(struct arena *arena, const char *status, const char *label)
{
    const char *line = strstr(status, label);

    line = line ? line + strlen(label) : "";
    return text_copy(arena, line, strcspn(line, "\n"));
}

static bool read_process(int proc_fd, const char *pid, struct process *process)
{
    struct arena arena = {0};
    struct buffer text = {0};
    bool found = buffer_read_file(&text, proc_fd, text_printf(&arena, "%s/status", pid),
                                  MAX_FILE_BYTES) == 0;
    const char *status = buffer_string(&text), *pids = field(&arena, status, "\nNSpid:");

    *process = (struct process){.uid = strtoul(field(&arena, status, "\nUid:"), NULL, 10)};
    process->own_pid = strrchr(pids, '\t') ? strtol(strrchr(pids, '\t'), NULL, 10) : 0;
    found &= *field(&arena, status, "\nState:\t") != 'Z';
    buffer_free(&text);
    arena_free(&arena);
    return found;
}

static bool is_one_of(int proc_fd, const char *pid, const char *const *programs)
{
    char path[NAME_MAX + sizeof("/comm")];
    struct buffer name = {0};

    snprintf(path, sizeof(path), "%s/comm", pid);
    bool found = buffer_read_file(&name, proc_fd, path, MAX_FILE_BYTES) == 0 && name.length;
    name.length -= found; /* its newline */
    found = found && texts_match(programs, buffer_string(&name), 0);
    buffer_free(&name);
    return found;
}

/* A container or another sandbox numbers its processes itself, and small numbers repeat. So there
 * the program's name must fit too. */
static bool runs_in_a_namespace(int proc_fd, long pid, const struct pid_file *row)
{
    int fd = openat(proc_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    struct process process;
    bool found = false;

    for (const struct dirent *entry; stream && !found && (entry = readdir(stream));)
        found = is_one_of(proc_fd, entry->d_name, row->programs) &&
                read_process(proc_fd, entry->d_name, &process) && process.own_pid == pid;
    if (stream)
        closedir(stream);
    else
        io_close(&fd);
    return found;
}

static long read_pid(const char *path)
{
    struct buffer text = {0};
    /* PostgreSQL's is negative in single-user mode. */
    long pid =
        path_read(path, MAX_FILE_BYTES, &text) == 0 ? strtol(buffer_string(&text), NULL, 10) : 0;

    buffer_free(&text);
    return pid > -INT32_MAX ? labs(pid) : 0;
}

void pid_file_protect(struct scan *scan, const char *path)
{
    struct process process;
    struct stat status;

    if (!scan->mounts || scan_look(scan, path, &status) != S_IFREG)
        return;
    /* It is created empty. */
    events_watch(scan->events, path, EVENTS_ALL);
    long pid = read_pid(path);
    const char *number = text_printf(scan->arena, "%ld", pid);
    /* A server of this sandbox's must be able to remove its own. */
    if (!pid || (pid > 1 && path_exists(path_join(scan->arena, "/proc", number))))
        return;
    if ((pid > 1 && read_process(scan->host_proc_fd, number, &process) &&
         process.uid == status.st_uid) ||
        runs_in_a_namespace(scan->host_proc_fd, pid, pid_file_find(path_name(path)))) {
        scan_cover(scan, (struct policy_cover){path, path, .writable = false});
        list_add(scan->arena, &scan->live_pid_files, path);
    }
}

bool pid_file_concerns(const char *path, const char *const *argv)
{
    const struct pid_file *row = pid_file_find(path_name(path));
    bool named = false;

    for (; row && *argv; argv++)
        named |= strcmp(path_name(*argv), row->name) == 0 ||
                 texts_match(row->programs, path_name(*argv), 0);
    return named;
}
