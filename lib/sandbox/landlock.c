/* Landlock rulesets: see the kernel's Documentation/userspace-api/landlock.rst. Distribution
 * headers stop at ABI 2, so the later parts are declared here. Nothing here allocates. */
#include <dirent.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "sandbox/landlock.h"

#define FS(name) LANDLOCK_ACCESS_FS_##name
#define FS_REFER (UINT64_C(1) << 13)
#define FS_TRUNCATE (UINT64_C(1) << 14)
#define FS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define FS_ON_FILES (FS(EXECUTE) | FS(WRITE_FILE) | FS(READ_FILE) | FS_TRUNCATE | FS_RESOLVE_UNIX)
#define FS_CHANGE                                                                                  \
    (FS(WRITE_FILE) | FS(REMOVE_DIR) | FS(REMOVE_FILE) | FS(MAKE_DIR) | FS(MAKE_REG) |             \
     FS(MAKE_SOCK) | FS(MAKE_FIFO) | FS(MAKE_SYM) | FS_REFER | FS_TRUNCATE)

enum {
    NET_BIND_TCP = 1,
    NET_CONNECT_TCP = 2,
    SCOPE_ABSTRACT_SOCKETS = 1,
    SCOPE_SIGNALS = 2,
    RULE_NET_PORT = 2,
};

struct ruleset_attributes {
    uint64_t files, network, scopes;
};

struct ruleset {
    int fd;
    uint64_t handled;
    const struct policy_grants *grants;
};

int landlock_abi(void)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

    return abi < 0 ? 0 : (int)abi;
}

int landlock_check(const struct policy *policy, int abi, struct execd_error *error)
{
    if (abi < 1)
        return error_set(
            error, ENOSYS,
            "this kernel offers no Landlock, which the sandbox needs: use Linux 5.13 or "
            "later, with landlock in the lsm= boot parameter and allowed by any "
            "container's seccomp profile");
    for (size_t i = 0; i < policy->grants_count; i++) {
        if (*policy->grants[i].network.tcp_connect_ports && abi < ABI_TCP)
            return error_set(error, EOPNOTSUPP,
                             "tcp_connect_ports needs Landlock ABI %d (Linux 6.7), and this kernel "
                             "has %d; use allow_domain or connect_port",
                             ABI_TCP, abi);
    }
    return 0;
}

static uint64_t handled_rights(int abi)
{
    return ((FS(MAKE_SYM) << 1) - 1) | (abi >= ABI_REFER ? FS_REFER : 0) |
           (abi >= ABI_TRUNCATE ? FS_TRUNCATE : 0) | (abi >= ABI_UNIX ? FS_RESOLVE_UNIX : 0);
}

static uint64_t rights_of(unsigned access)
{
    return (access & POLICY_READ ? FS(READ_FILE) | FS(READ_DIR) : 0) |
           (access & POLICY_WRITE ? FS_CHANGE : 0) | (access & POLICY_EXECUTE ? FS(EXECUTE) : 0) |
           (access & POLICY_CONNECT ? FS_RESOLVE_UNIX : 0);
}

static int allow_fd(const struct ruleset *ruleset, int fd, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {rights & ruleset->handled, fd};

    if (!rule.allowed_access ||
        syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0)
        return 0;
    if (errno == EINVAL && rights & ~FS_ON_FILES)
        return allow_fd(ruleset, fd, rights & FS_ON_FILES);
    return -errno;
}

/* What cannot be found is not granted. */
static int unless_missing(int rc)
{
    return path_is_missing(rc) ? 0 : rc;
}

static int allow_path(const struct ruleset *ruleset, int directory_fd, const char *path,
                      uint64_t rights)
{
    int fd = path_open(directory_fd, path, O_PATH);
    int rc = fd < 0 ? unless_missing(fd) : allow_fd(ruleset, fd, rights);

    io_close(&fd);
    return rc;
}

/* A denied path at or beneath the entry `name` of the directory that is `length` bytes of `path`.
 * With no name, one beneath that directory. */
static const char *denial_at(const struct ruleset *ruleset, const char *path, size_t length,
                             const char *name)
{
    for (size_t i = 0; i < ruleset->grants->rule_count; i++) {
        const struct policy_rule *rule = &ruleset->grants->rules[i];

        if (rule->kind != POLICY_DENY || strncmp(rule->path, path, length) != 0 ||
            rule->path[length] != '/')
            continue;
        const char *rest = name ? text_after(rule->path + length + 1, name) : "";
        if (rest && (!*rest || *rest == '/'))
            return rule->path;
    }
    return NULL;
}

/* Landlock cannot take a path out of a grant, so with no mounts to do it, this grants the siblings
 * of what is denied. */
static int allow_around(const struct ruleset *ruleset, int parent_fd, const char *name,
                        const char *path, size_t length, uint64_t rights)
{
    _Alignas(struct dirent64) char entries[512];
    int fd = path_open(parent_fd, name, O_RDONLY | O_DIRECTORY);
    int rc = fd < 0 ? unless_missing(fd) : allow_fd(ruleset, fd, rights & FS(READ_DIR));

    for (ssize_t got; fd >= 0 && rc == 0 && (got = getdents64(fd, entries, sizeof(entries))) > 0;) {
        for (const struct dirent64 *entry = (void *)entries;
             rc == 0 && (char *)entry < entries + got;
             entry = (void *)((char *)entry + entry->d_reclen)) {
            const char *child = entry->d_name, *denied = denial_at(ruleset, path, length, child);
            size_t end = length + 1 + strlen(child);

            if (denied && denied[end])
                rc = allow_around(ruleset, fd, child, denied, end, rights);
            else if (!denied && strcmp(child, ".") != 0 && strcmp(child, "..") != 0)
                rc = allow_path(ruleset, fd, child, rights);
        }
    }
    io_close(&fd);
    return rc;
}

/* A view shows only what is granted, so one rule on its root stands for every right to read. */
static unsigned access_everywhere(const struct sandbox *sandbox, const struct policy_grants *grants)
{
    if (sandbox->policy->isolation != POLICY_NAMESPACES)
        return 0;
    for (size_t i = 0; i < grants->rule_count; i++) {
        if ((grants->rules[i].access & (POLICY_READ | POLICY_WRITE)) == POLICY_WRITE)
            return 0;
    }
    return POLICY_READ | (grants->command ? 0 : POLICY_EXECUTE);
}

static int allow_in(const struct ruleset *ruleset, int root_fd, const char *path, uint64_t rights)
{
    if (root_fd == AT_FDCWD)
        return allow_path(ruleset, root_fd, path, rights);
    return path[1] ? allow_path(ruleset, root_fd, path + 1, rights)
                   : allow_fd(ruleset, root_fd, rights);
}

static int allow_files(const struct sandbox *sandbox, const struct ruleset *ruleset, int root_fd)
{
    const struct policy *policy = sandbox->policy;
    unsigned everywhere = access_everywhere(sandbox, ruleset->grants);
    int rc = allow_in(ruleset, root_fd, "/", rights_of(everywhere));

    for (size_t i = 0; rc == 0 && i < ruleset->grants->rule_count; i++) {
        const struct policy_rule *rule = &ruleset->grants->rules[i];
        size_t length = rule->path[1] ? strlen(rule->path) : 0;

        if (!(rule->access & ~everywhere))
            continue;
        if (policy->isolation == POLICY_LANDLOCK && denial_at(ruleset, rule->path, length, NULL))
            rc = allow_around(ruleset, AT_FDCWD, rule->path, rule->path, length,
                              rights_of(rule->access));
        else
            rc = allow_in(ruleset, root_fd, rule->path, rights_of(rule->access));
    }
    /* The shim may always run, since it is the broker that refuses, and gives the reason. */
    if (rc == 0 && policy->command_count)
        rc = allow_in(ruleset, root_fd, SHIM_PATH, rights_of(POLICY_READ | POLICY_EXECUTE));
    if (rc == 0 && policy->command_count)
        rc = allow_in(ruleset, root_fd, SANDBOX_BROKER_PATH, FS_RESOLVE_UNIX);
    return rc;
}

static int allow_port(int ruleset_fd, uint64_t port)
{
    uint64_t rule[2] = {NET_CONNECT_TCP, port};

    return syscall(SYS_landlock_add_rule, ruleset_fd, RULE_NET_PORT, rule, 0) < 0 ? -errno : 0;
}

static int create(const struct ruleset_attributes *handled)
{
    return io_own((int)syscall(SYS_landlock_create_ruleset, handled, sizeof(*handled), 0));
}

int landlock_create(const struct sandbox *sandbox, size_t grants)
{
    const struct policy_grants *set = &sandbox->policy->grants[grants];
    struct ruleset_attributes handled = {
        .files = set->wrapped ? 0 : handled_rights(sandbox->abi),
        .network = *set->network.tcp_connect_ports ? NET_BIND_TCP | NET_CONNECT_TCP : 0,
    };

    /* Scopes also part one job from the next, so they are used only where no namespace serves. */
    if (sandbox->abi >= ABI_SCOPES && sandbox->policy->isolation == POLICY_LANDLOCK)
        handled.scopes = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    else if (sandbox->abi >= ABI_SCOPES && policy_shares_network(&set->network))
        handled.scopes = SCOPE_ABSTRACT_SOCKETS;
    if (sandbox->abi >= ABI_SCOPES && sandbox->ephemeral)
        handled.scopes |= SCOPE_SIGNALS;
    if (!handled.files && !handled.network && !handled.scopes)
        return -ENOMSG;
    return create(&handled);
}

int landlock_fill(const struct sandbox *sandbox, size_t grants, int root_fd, int ruleset_fd)
{
    const struct policy_grants *set = &sandbox->policy->grants[grants];
    const uint16_t *port = set->network.tcp_connect_ports;
    struct ruleset ruleset = {ruleset_fd, handled_rights(sandbox->abi), set};
    int rc = set->wrapped ? 0 : allow_files(sandbox, &ruleset, root_fd);

    if (rc == 0 && *port)
        rc = allow_port(ruleset_fd, POLICY_DNS_PORT);
    for (; rc == 0 && *port; port++)
        rc = allow_port(ruleset_fd, *port);
    return rc;
}

int landlock_ruleset(const struct sandbox *sandbox, size_t grants)
{
    int fd = landlock_create(sandbox, grants);
    int rc = fd < 0 ? fd : landlock_fill(sandbox, grants, AT_FDCWD, fd);

    if (rc < 0)
        io_close(&fd);
    return rc < 0 ? rc : fd;
}

static bool is_anonymous_pipe(int fd)
{
    struct statfs system;

    return fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC;
}

int landlock_needs_rule(int fd)
{
    struct stat status;
    int flags = fcntl(fd, F_GETFL);

    if (flags < 0 && errno == EBADF)
        return 0;
    if (flags < 0 || fstat(fd, &status) < 0)
        return -errno;
    if (S_ISDIR(status.st_mode) || flags & O_PATH)
        return -EISDIR;
    if (S_ISCHR(status.st_mode))
        return status.st_rdev != makedev(1, 3); /* /dev/null */
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode))
        return 1;
    /* Landlock leaves pipes and sockets alone, but not a FIFO that has a name. */
    return S_ISFIFO(status.st_mode) && !is_anonymous_pipe(fd);
}

static int allow_passed(const struct ruleset *ruleset, const int *fds, size_t fd_count)
{
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < fd_count; i++) {
        if (fds[i] == ruleset->fd || (rc = landlock_needs_rule(fds[i])) <= 0)
            continue;
        int mode = fcntl(fds[i], F_GETFL) & O_ACCMODE;
        rc = allow_fd(ruleset, fds[i],
                      (mode == O_RDONLY || mode == O_RDWR ? FS(READ_FILE) : 0) |
                          (mode == O_WRONLY || mode == O_RDWR ? FS(WRITE_FILE) | FS_TRUNCATE : 0));
        rc = rc == -EBADFD ? 0 : rc; /* a memfd */
    }
    return rc;
}

int landlock_allow_passed(const struct sandbox *sandbox, int ruleset_fd, const int *fds,
                          size_t fd_count)
{
    return allow_passed(&(struct ruleset){ruleset_fd, handled_rights(sandbox->abi), NULL}, fds,
                        fd_count);
}

int landlock_view_only(const struct sandbox *sandbox, const int *fds, size_t fd_count)
{
    struct ruleset_attributes handled = {.files = handled_rights(sandbox->abi) &
                                                  (FS(WRITE_FILE) | FS_TRUNCATE | FS_REFER)};
    bool needed = false;

    for (size_t i = 0; !needed && i < fd_count; i++)
        needed = (fcntl(fds[i], F_GETFL) & O_ACCMODE) == O_RDONLY && landlock_needs_rule(fds[i]);
    if (!needed)
        return -ENOMSG;
    struct ruleset ruleset = {create(&handled), handled.files, NULL};
    int rc = ruleset.fd < 0 ? ruleset.fd : allow_path(&ruleset, AT_FDCWD, "/", handled.files);
    if (rc == 0) /* mq_open reaches it by no path from the root */
        rc = allow_path(&ruleset, AT_FDCWD, "/dev/mqueue", handled.files);
    if (rc == 0)
        rc = allow_passed(&ruleset, fds, fd_count);
    if (rc < 0)
        io_close(&ruleset.fd);
    return rc < 0 ? rc : ruleset.fd;
}

int landlock_apply(int ruleset_fd)
{
    return syscall(SYS_landlock_restrict_self, ruleset_fd, 0) < 0 ? -errno : 0;
}
