#include "sandbox/layout.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "policy/settings.h"
#include "sandbox/files.h"
#include "sandbox/mounts.h"
#include "sandbox/stores.h"
#include "sandbox/watch.h"

enum {
    MAX_COPIED_BYTES = 1 << 20
};

/* A mount on the way to the rule in hand. */
struct level {
    const char *path;
    const char *backing; /* where mount points are made for it; NULL if it shows the host's files */
    bool shared;         /* jobs can write there */
    struct level *above;
};

struct layout {
    struct sandbox *sandbox;
    const struct policy_grants *grants;
    size_t number;
    struct arena arena;
    int root_fd;
    int stage_fd;  /* as this namespace has it; relative names start there */
    int mended_fd; /* the namespace, if this is not its first layout */
    struct level *level;
    const char *path; /* for the error */
};

static const char *stage_name(struct layout *layout)
{
    return text_printf(&layout->arena, "%u", layout->sandbox->staged++);
}

static int descend(struct layout *layout, const char *path, const char *backing, bool shared)
{
    struct level *level = ARENA_NEW(&layout->arena, struct level);

    if (!level)
        return -ENOMEM;
    *level = (struct level){path, backing, shared, layout->level};
    layout->level = level;
    return 0;
}

static void move_to(struct layout *layout, const char *path)
{
    while (layout->level->above && !path_within(path, layout->level->path))
        layout->level = layout->level->above;
    layout->path = path;
}

/* Where `path` is made, or NULL if the host's own file is there. */
static const char *backing_of(struct layout *layout, const char *path)
{
    const struct level *level = layout->level;
    const char *rest = path + (level->path[1] ? strlen(level->path) : 0);

    return level->backing ? text_printf(&layout->arena, "%s%s", level->backing, rest) : NULL;
}

static int create(int stage_fd, const char *path, mode_t type, const char *link_text)
{
    int rc = link_text         ? symlinkat(link_text, stage_fd, path)
             : type == S_IFDIR ? mkdirat(stage_fd, path, 0755)
                               : mknodat(stage_fd, path, S_IFREG, 0);

    return rc < 0 && errno != EEXIST ? -errno : 0;
}

static int open_target(const struct layout *layout, const char *path)
{
    return path_open(layout->root_fd, path[1] ? path + 1 : ".", O_PATH | O_NOFOLLOW);
}

/* What is made in a directory of the jobs' stays there. So a file is mounted on a link that leads
 * nowhere, which a later sandbox without that mount does not take for an empty file. */
static int make_shared_place(struct layout *layout, const char *path, mode_t type,
                             const char *link_text)
{
    const char *rest = path + strlen(layout->level->path);
    int fd = link_text ? -ENOENT : open_target(layout, path);
    struct stat status;
    bool fits = fd >= 0 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode) == (type == S_IFDIR);

    io_close(&fd);
    if (fits || !*rest)
        return 0;
    if (!link_text && type != S_IFDIR)
        link_text = text_printf(&layout->arena, "%.200s.own", path_name(path));
    fd = open_target(layout, layout->level->path);
    int rc = fd < 0 ? fd : files_make(fd, rest + 1, link_text);
    io_close(&fd);
    return rc;
}

/* Makes a mount point of that type, or a link. */
static int make_place(struct layout *layout, const char *path, mode_t type, const char *link_text)
{
    const char *place = backing_of(layout, path);
    int stage_fd = layout->stage_fd;

    if (!place)
        return 0;
    if (layout->level->shared)
        return make_shared_place(layout, path, type, link_text);
    int rc = create(stage_fd, place, type, link_text);
    if (rc == -ENOENT && (rc = path_make(stage_fd, path_parent(&layout->arena, place), 0755)) == 0)
        rc = create(stage_fd, place, type, link_text);
    return rc;
}

/* Takes over `copy`, which may be an error. */
static int attach(struct layout *layout, int copy, int target)
{
    int rc = copy < 0 ? copy : target < 0 ? target : 0;

    /* Copies are made in the supervisor's namespace, which alone has their sources. */
    if (rc == 0 && layout->mended_fd >= 0 && setns(layout->mended_fd, CLONE_NEWNS) < 0)
        rc = -errno;
    if (rc == 0)
        rc = mounts_attach(copy, target);
    if (layout->mended_fd >= 0)
        view_leave(layout->sandbox);
    io_close(&copy);
    return rc;
}

static int place(struct layout *layout, int copy, mode_t type, const char *path)
{
    int rc = copy < 0 ? copy : make_place(layout, path, type, NULL);
    int target = rc < 0 ? rc : open_target(layout, path);

    rc = attach(layout, copy, target);
    io_close(&target);
    return rc;
}

static int show(struct layout *layout, const char *source, const char *path, unsigned flags)
{
    mode_t type = 0;
    int copy = mounts_copy(layout->stage_fd, source, flags, &type);

    return place(layout, copy, type, path);
}

/* A new directory in the stage, which becomes the current level. */
static int copy_hollow(struct layout *layout, const char *path, mode_t mode)
{
    const char *backing = stage_name(layout);
    int rc = mkdirat(layout->stage_fd, backing, mode) < 0 ? -errno
                                                          : descend(layout, path, backing, false);

    return rc < 0 ? rc : mounts_copy(layout->stage_fd, backing, MOUNTS_SHALLOW, &(mode_t){0});
}

static int write_file(struct layout *layout, const char *name, const char *text, size_t length)
{
    int fd = io_own(openat(layout->stage_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
    int rc = fd < 0 ? fd : io_write_all(fd, text, length);

    io_close(&fd);
    return rc;
}

static int copy_text(struct layout *layout, const char *text, size_t length)
{
    const char *name = stage_name(layout);
    int rc = write_file(layout, name, text, length);

    return rc < 0 ? rc : mounts_copy(layout->stage_fd, name, MOUNTS_SHALLOW, &(mode_t){0});
}

static int copy_file(struct layout *layout, const struct policy_rule *rule)
{
    struct buffer text = {0};

    if (rule->source)
        return copy_text(layout, rule->source, strlen(rule->source));
    int rc = path_read(rule->path, MAX_COPIED_BYTES, &text);
    if (rc == 0)
        rc = copy_text(layout, text.data, text.length);
    buffer_free(&text);
    return rc;
}

static bool shows_beneath(const struct layout *layout, const struct policy_rule *above)
{
    const struct policy_rule *end = layout->grants->rules + layout->grants->rule_count;

    for (const struct policy_rule *rule = above + 1;
         rule < end && path_within(rule->path, above->path); rule++) {
        if (rule->mounts)
            return true;
    }
    return false;
}

/* A denied directory must not pass for an empty one, or git would take its files for deleted. No
 * mode stops root, but this directory refuses whoever may not trace the supervisor. */
static int copy_closed_directory(struct layout *layout, const struct policy_rule *rule)
{
    if (shows_beneath(layout, rule))
        return copy_hollow(layout, rule->path, 0111);
    return geteuid() == 0 ? mounts_copy(AT_FDCWD, "/proc/1/fdinfo", MOUNTS_SHALLOW, &(mode_t){0})
                          : copy_hollow(layout, rule->path, 0);
}

/* What goes over `target` for a rule that takes something away. */
static int copy_cover(struct layout *layout, const struct policy_rule *rule, int target)
{
    struct stat status;

    if (rule->kind == POLICY_COPY)
        return copy_file(layout, rule);
    if (rule->kind != POLICY_DENY)
        return mounts_copy(AT_FDCWD, rule->path,
                           MOUNTS_LINK | (rule->kind == POLICY_PIN ? MOUNTS_WRITABLE : 0),
                           &(mode_t){0});
    if (fstat(target, &status) < 0)
        return -errno;
    /* Not even root can open a device on a mount that forbids devices. */
    return S_ISDIR(status.st_mode) ? copy_closed_directory(layout, rule)
                                   : mounts_copy(AT_FDCWD, "/dev/null", 0, &(mode_t){0});
}

static int cover(struct layout *layout, const struct policy_rule *rule)
{
    int target = open_target(layout, rule->path), rc = 0;

    if (target < 0)
        return path_is_missing(target) ? 0 : target;
    if (layout->mended_fd < 0 || !mounts_is_root(target))
        rc = attach(layout, copy_cover(layout, rule, target), target);
    io_close(&target);
    /* If it has just gone, the watch sees to whatever takes its place. */
    return rc == -ENOENT && watch_is_outdated(layout->sandbox->watch, rule->path) ? 0 : rc;
}

/* Mending only hides the new file, until the next view: it is the supervisor's work, and what that
 * has read, its forks the shells could find in their memory. */
static int show_settings(struct layout *layout, const struct policy_rule *rule)
{
    struct arena *arena = &layout->arena;
    const char *path = rule->path,
               *direct = layout->level->shared ? NULL : backing_of(layout, path);
    bool visible = policy_reach(layout->grants, path_parent(arena, path)).access;
    struct settings settings = {.had_secret = true};

    if (layout->mended_fd >= 0
            ? !visible || !rule->secret || !watch_has_changed(layout->sandbox->watch, path)
            : !settings_read(arena, path, rule->detail, layout->grants->network.proxied, &settings))
        return 0;
    if (visible ? settings.text && !settings.had_secret && !rule->secret : !settings.text)
        return 0;
    const char *text = text_or_empty(settings.text);
    int rc = direct ? make_place(layout, path_parent(arena, path), S_IFDIR, NULL) : 0;
    if (rc == 0)
        rc = direct ? write_file(layout, direct, text, strlen(text))
                    : place(layout, copy_text(layout, text, strlen(text)), S_IFREG, path);
    return visible && rc == -ENOENT ? 0 : rc;
}

static bool applies(const struct layout *layout, const struct policy_rule *rule)
{
    return rule->mounts &&
           (!rule->when_idle || watch_is_adopted(layout->sandbox->watch, rule->path));
}

/* A mount point cannot be renamed, through whichever mount it is reached. So the pins go on one
 * copy of the grant and a second copy hides them, where they would make every rename across them
 * fail. */
static int pin_beneath(struct layout *layout, const struct policy_rule *grant, bool *pinned)
{
    const struct policy_rule *end = layout->grants->rules + layout->grants->rule_count;
    const struct policy_rule *rule = grant;
    int rc = 0;

    while (rule + 1 < end && path_within(rule[1].path, grant->path))
        rule++;
    for (; rc == 0 && rule > grant; rule--) {
        if (rule->kind != POLICY_PIN || !applies(layout, rule))
            continue;
        int target = path_open(layout->root_fd, rule->path + 1, O_PATH | O_DIRECTORY);
        if (path_is_missing(target))
            continue;
        rc = attach(layout, mounts_copy(layout->stage_fd, "shm", MOUNTS_SHALLOW, &(mode_t){0}),
                    target);
        io_close(&target);
        *pinned = true;
    }
    return rc;
}

static int show_grant(struct layout *layout, const struct policy_rule *rule)
{
    unsigned flags = (rule->writable ? MOUNTS_WRITABLE : 0) |
                     (path_within(rule->path, "/dev") ? MOUNTS_DEVICES : 0);
    bool pinned = false;
    mode_t type = 0;
    int copy = mounts_copy(AT_FDCWD, rule->path, flags, &type);

    if (path_is_missing(copy))
        return 0;
    int rc = place(layout, copy, type, rule->path);
    if (rc == 0)
        rc = descend(layout, rule->path, NULL, false);
    if (rc == 0 && rule->writable)
        rc = pin_beneath(layout, rule, &pinned);
    return rc == 0 && pinned ? show(layout, rule->path, rule->path, flags) : rc;
}

/* These files belong to the host's root, and ask for no capability. */
static int cover_kernel_settings(struct layout *layout)
{
    static const char *const paths[] = {
        "proc/sys",  "proc/sysrq-trigger", "proc/irq",  "proc/bus",    "proc/fs",
        "proc/acpi", "proc/driver",        "proc/scsi", "proc/asound", "proc/dynamic_debug",
    };
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < COUNT_OF(paths); i++) {
        int target = path_open(layout->root_fd, paths[i], O_PATH);

        if (target != -ENOENT)
            rc =
                attach(layout, mounts_copy(layout->root_fd, paths[i], MOUNTS_SHALLOW, &(mode_t){0}),
                       target);
        io_close(&target);
    }
    return rc;
}

/* A tool's home is made when it is first shown, and again if a job has put something in its way. */
static int show_lasting(struct layout *layout, const struct policy_rule *rule)
{
    const char *top = layout->sandbox->policy->state_dir;
    int copy =
        mounts_copy(AT_FDCWD, rule->source, MOUNTS_WRITABLE | MOUNTS_DIRECTORY, &(mode_t){0});

    if (path_is_missing(copy)) {
        int fd = path_open(AT_FDCWD, top, O_PATH);

        if ((copy = fd < 0 ? fd : files_make(fd, rule->source + strlen(top) + 1, NULL)) == 0)
            copy = mounts_copy(AT_FDCWD, rule->source, MOUNTS_WRITABLE, &(mode_t){0});
        io_close(&fd);
    }
    int rc = place(layout, copy, S_IFDIR, rule->path);
    return rc < 0 ? rc : descend(layout, rule->path, rule->source, true);
}

static int show_store(struct layout *layout, const struct policy_rule *rule)
{
    const char *source = stores_source(layout->sandbox, rule);
    int rc = source ? show(layout, source, rule->path, MOUNTS_WRITABLE | MOUNTS_SHALLOW) : 0;

    return path_is_missing(rc) ? 0 : rc; /* the user has deleted it */
}

static int show_private(struct layout *layout, const struct policy_rule *rule)
{
    bool kernel = !texts_have(WORDS("/dev/shm", "/dev/mqueue"), rule->path);
    const char *source = kernel ? rule->path : path_name(rule->path);
    /* Root owns the kernel's files there, and their modes are the host's too. But a wrapper must
     * write its id maps. */
    bool owned = strcmp(rule->path, "/proc") == 0 && geteuid() == 0;
    bool writable = !owned || layout->grants->wrapped;
    int rc =
        show(layout, source, rule->path,
             (writable ? MOUNTS_WRITABLE : 0) | (kernel ? MOUNTS_DEVICES : 0) | MOUNTS_SHALLOW);

    if (rc == 0 && owned && writable)
        rc = cover_kernel_settings(layout);
    return rc < 0 ? rc : descend(layout, rule->path, kernel ? NULL : source, true);
}

static int show_hollow(struct layout *layout, const char *path)
{
    int rc = make_place(layout, path, S_IFDIR, NULL);
    int target = rc < 0 ? rc : open_target(layout, path);

    rc = target == -ENOENT ? 0 : attach(layout, copy_hollow(layout, path, 0755), target);
    io_close(&target);
    return rc;
}

/* Whether the rule's path lies in a mount whose pins were hidden. */
static bool is_pinned_already(const struct layout *layout, const struct policy_rule *rule)
{
    if (layout->mended_fd >= 0)
        return !watch_has_changed(layout->sandbox->watch, rule->path);
    return layout->level->above != NULL;
}

static int apply_rule(struct layout *layout, const struct policy_rule *rule)
{
    if (!applies(layout, rule) || !rule->path[1])
        return 0;
    move_to(layout, rule->path);
    if (rule->kind == POLICY_SETTINGS)
        return show_settings(layout, rule);
    if (rule->kind >= POLICY_PIN)
        return rule->kind == POLICY_PIN && is_pinned_already(layout, rule) ? 0
                                                                           : cover(layout, rule);
    if (layout->mended_fd >= 0)
        return 0;
    switch (rule->kind) {
    case POLICY_HOLLOW:
        return show_hollow(layout, rule->path);
    case POLICY_PRIVATE:
        return rule->source ? show_lasting(layout, rule) : show_private(layout, rule);
    case POLICY_STORE:
        return show_store(layout, rule);
    case POLICY_GRANT:
        return show_grant(layout, rule);
    default:
        return make_place(layout, rule->path, S_IFDIR, rule->source);
    }
}

/* The broker's socket, the shim, the commands' names, and the directory for a command with nowhere
 * else to stand. */
static int add_own_files(struct layout *layout)
{
    char socket_name[32];
    int rc;

    move_to(layout, SANDBOX_NOWHERE_PATH);
    if ((rc = make_place(layout, SANDBOX_NOWHERE_PATH, S_IFDIR, NULL)) < 0 ||
        !layout->sandbox->policy->command_count)
        return rc;
    for (const char *const *link = layout->sandbox->policy->name_links; *link; link += 2) {
        if ((rc = make_place(layout, link[0], S_IFLNK, link[1])) < 0)
            return rc;
    }
    snprintf(socket_name, sizeof(socket_name), BROKER_NAME_FORMAT, layout->number);
    if (linkat(layout->stage_fd, socket_name, layout->stage_fd,
               text_or_empty(backing_of(layout, SANDBOX_BROKER_PATH)), 0) < 0)
        return -errno;
    return show(layout, layout->sandbox->shim_path, SHIM_PATH, 0);
}

static int add_shim(struct layout *layout, const char *path)
{
    const struct policy *policy = layout->sandbox->policy;
    const char *own = layout->grants->command;

    if (!path || !policy_reach(layout->grants, path).access ||
        (own && strcmp(path, text_or_empty(policy_command(policy, own)->executable)) == 0))
        return 0;
    layout->path = path;
    int target = open_target(layout, path), rc = 0;
    if (target < 0)
        return path_is_missing(target) ? 0 : target;
    if (layout->mended_fd < 0 || !mounts_is_root(target))
        rc = attach(layout, mounts_copy(AT_FDCWD, layout->sandbox->shim_path, 0, &(mode_t){0}),
                    target);
    io_close(&target);
    return rc;
}

static int apply_rules(struct layout *layout)
{
    const struct policy *policy = layout->sandbox->policy;
    bool own_files_due = layout->mended_fd < 0;
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < layout->grants->rule_count; i++) {
        const struct policy_rule *rule = &layout->grants->rules[i];

        if (own_files_due && path_compare(rule->path, SANDBOX_NOWHERE_PATH) > 0) {
            own_files_due = false;
            rc = add_own_files(layout);
        }
        if (rc == 0)
            rc = apply_rule(layout, rule);
    }
    for (size_t i = 0; rc == 0 && i < policy->command_count; i++)
        rc = add_shim(layout, policy->commands[i].executable);
    return rc;
}

static int add_root(struct layout *layout)
{
    struct policy_reach reach = policy_reach(layout->grants, "/");
    int old_root = path_open(AT_FDCWD, "/", O_PATH);
    int rc = reach.access ? descend(layout, "/", NULL, false) : 0;

    if (reach.access)
        layout->root_fd = mounts_copy(
            AT_FDCWD, "/", reach.access & POLICY_WRITE ? MOUNTS_WRITABLE : 0, &(mode_t){0});
    else
        layout->root_fd = copy_hollow(layout, "/", 0755);
    /* Absolute paths still start beneath this mount, and so reach the host's files. */
    if (rc == 0)
        rc = layout->root_fd < 0 ? layout->root_fd
             : old_root < 0      ? old_root
                                 : mounts_attach(layout->root_fd, old_root);
    io_close(&old_root);
    return rc;
}

static int run(struct layout *layout, struct execd_error *error)
{
    mode_t mask = umask(0);
    int rc = layout->stage_fd = path_open(AT_FDCWD, STAGE_PATH, O_PATH);

    if (rc >= 0)
        rc = layout->mended_fd < 0 ? add_root(layout) : descend(layout, "/", NULL, false);
    if (rc == 0)
        rc = apply_rules(layout);
    io_close(&layout->stage_fd);
    umask(mask);
    if (layout->arena.failed)
        rc = error_no_memory(error);
    else if (rc < 0)
        rc = error_system(error, rc, "cannot mount %s in the sandbox", layout->path);
    arena_free(&layout->arena);
    return rc;
}

int layout_build(struct sandbox *sandbox, size_t grants, struct execd_error *error)
{
    struct layout layout = {sandbox,         &sandbox->policy->grants[grants],
                            grants,          .root_fd = -1,
                            .mended_fd = -1, .path = "/"};
    int rc = run(&layout, error);

    if (rc < 0)
        io_close(&layout.root_fd);
    return rc < 0 ? rc : layout.root_fd;
}

int layout_mend(struct sandbox *sandbox, size_t grants, int mount_fd, int root_fd,
                struct execd_error *error)
{
    struct layout layout = {sandbox,
                            &sandbox->policy->grants[grants],
                            grants,
                            .root_fd = root_fd,
                            .mended_fd = mount_fd,
                            .path = "/"};

    return run(&layout, error);
}
