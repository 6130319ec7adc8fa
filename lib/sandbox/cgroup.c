#include "sandbox/cgroup.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/io.h"
#include "process/tree.h"
#include "process/usage.h"

#define MOUNT_PATH "/sys/fs/cgroup"

enum {
    LIST_BYTES = 64 * 1024
};

/* `label` begins a line of /proc/self/cgroup, or follows its number. */
static bool find_own(const char *label, const char *mount, char path[PATH_MAX])
{
    struct buffer text = {0};

    buffer_read_file(&text, AT_FDCWD, "/proc/self/cgroup", LIST_BYTES);
    const char *own = strstr(buffer_string(&text), label);
    if (own) {
        own += strlen(label);
        snprintf(path, PATH_MAX, "%s%.*s", mount, (int)strcspn(own, "\n"), own);
    }
    buffer_free(&text);
    return own != NULL;
}

static bool go_up(char *path, const char *mount)
{
    char *slash = strrchr(path + strlen(mount), '/');

    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static void lower_to(uint64_t *most, const char *label, const char *mount, const char *file)
{
    char path[PATH_MAX];

    for (bool more = find_own(label, mount, path); more; more = go_up(path, mount)) {
        int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        uint64_t allowed = usage_read_number(fd, file, "", UINT64_MAX);

        *most = MIN(*most, allowed);
        io_close(&fd);
    }
}

void cgroup_lower_to_own(uint64_t *memory_bytes, uint64_t *processes)
{
    lower_to(memory_bytes, "0::", MOUNT_PATH, "memory.max");
    lower_to(processes, "0::", MOUNT_PATH, "pids.max");
    lower_to(memory_bytes, ":memory:", MOUNT_PATH "/memory", "memory.limit_in_bytes");
    lower_to(processes, ":pids:", MOUNT_PATH "/pids", "pids.max");
}

static bool is_delegated(const char *path)
{
    char mark;

    return getxattr(path, "user.delegate", &mark, 1) == 1 && mark == '1' && access(path, W_OK) == 0;
}

bool cgroup_find_delegated(char path[PATH_MAX])
{
    const char *mount =
        access(MOUNT_PATH "/unified", F_OK) == 0 ? MOUNT_PATH "/unified" : MOUNT_PATH;

    return find_own("0::", mount, path) &&
           (is_delegated(path) || (go_up(path, mount) && is_delegated(path)));
}

void cgroup_enable_controllers(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    /* In one write, which the kernel refuses whole where the cgroup has processes of its own. There
     * it would take `pids` alone, and new children could then hold no process. */
    tree_write_cgroup(fd, "cgroup.subtree_control", "+memory +pids");
    io_close(&fd);
}

bool cgroup_can_limit(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool can = faccessat(fd, "memory.max", F_OK, 0) == 0 &&
               faccessat(fd, "pids.max", F_OK, 0) == 0 &&
               usage_read_number(fd, "cgroup.procs", "", UINT64_MAX) == UINT64_MAX;

    io_close(&fd);
    return can;
}
