#include "sandbox/layout.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/hash.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "policy/settings.h"
#include "sandbox/files.h"
#include "sandbox/mounts.h"
#include "sandbox/place.h"
#include "sandbox/stores.h"
#include "sandbox/watch.h"

#define NOTES_NAME "notes" /* in the stage */

enum {
    MAX_COPIED_BYTES = 1 << 20
};

static int copy_file(struct layout *layout, const struct policy_rule *rule)
{
    struct buffer text = {0};

    if (rule->source)
        return place_copy_text(layout, rule->source, strlen(rule->source));
    int rc = path_read(rule->path, MAX_COPIED_BYTES, &text);
    if (rc == 0)
        rc = place_copy_text(layout, text.data, text.length);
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
        return place_copy_hollow(layout, rule->path, 0111);
    return geteuid() == 0 ? mounts_copy(AT_FDCWD, "/proc/1/fdinfo", MOUNTS_SHALLOW, &(mode_t){0})
                          : place_copy_hollow(layout, rule->path, 0);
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
    int target = place_open(layout, rule->path), rc = 0;

    if (target < 0)
        return path_is_missing(target) ? 0 : target;
    if (layout->mended_fd < 0 || !mounts_is_root(target))
        rc = place_attach(layout, copy_cover(layout, rule, target), target);
    io_close(&target);
    /* If it has just gone, the watch sees to whatever takes its place. */
    return rc == -ENOENT && watch_is_outdated(layout->sandbox->watch, rule->path) ? 0 : rc;
}

/* The latest copy of such a file keeps a name in the stage, by which mending finds it. */
static int copy_secret_settings(struct layout *layout, const char *path, const char *text)
{
    const char *name = place_stage_name(layout);
    const char *kept =
        text_printf(&layout->arena, "settings-%jx", (uintmax_t)hash_text(HASH_START, path));
    int stage_fd = layout->stage_fd, rc = 0;

    if (layout->mended_fd < 0 || faccessat(stage_fd, kept, F_OK, 0) < 0) {
        unlinkat(stage_fd, kept, 0);
        if ((rc = place_write_file(layout, name, text, strlen(text))) == 0 &&
            linkat(stage_fd, name, stage_fd, kept, 0) < 0)
            rc = -errno;
    } else if (linkat(stage_fd, kept, stage_fd, name, 0) < 0) {
        rc = -errno;
    }
    /* Nothing can be mounted over a mount whose source has lost its name. */
    return rc < 0 ? rc : mounts_copy(stage_fd, name, MOUNTS_SHALLOW, &(mode_t){0});
}

/* Mending only puts the last copy over the new file, until the next view: it is the supervisor's
 * work, and what that has read, its forks the shells could find in their memory. */
static int show_settings(struct layout *layout, const struct policy_rule *rule)
{
    struct arena *arena = &layout->arena;
    const char *path = rule->path,
               *direct = layout->level->shared ? NULL : place_backing(layout, path);
    bool visible = policy_reach(layout->grants, path_parent(arena, path)).access;
    struct settings settings = {.had_secret = true};

    if (layout->mended_fd >= 0
            ? !visible || !rule->secret || !watch_has_changed(layout->sandbox->watch, path)
            : !settings_read(arena, path, rule->detail, layout->grants->network.proxied, &settings))
        return 0;
    if (settings.fault && rule->detail != SETTINGS_SCRIPT && !layout->sandbox->policy->single_job)
        buffer_printf(&layout->notes, "%s%c", settings_note(arena, path, settings.fault), '\0');
    if (visible ? settings.text && !settings.had_secret && !rule->secret : !settings.text)
        return 0;
    const char *text = text_or_empty(settings.text);
    int rc = direct ? place_make(layout, path_parent(arena, path), S_IFDIR, NULL) : 0;
    if (rc == 0 && direct)
        rc = place_write_file(layout, direct, text, strlen(text));
    else if (rc == 0)
        rc = place_mount(layout,
                         visible && rule->secret ? copy_secret_settings(layout, path, text)
                                                 : place_copy_text(layout, text, strlen(text)),
                         S_IFREG, path);
    return visible && rc == -ENOENT ? 0 : rc;
}

/* An overlay lets none of the host's directories be renamed, so a layer needs no pins. */
static bool applies(const struct layout *layout, const struct policy_rule *rule)
{
    return rule->mounts && !(rule->kind == POLICY_PIN && layout->sandbox->outer) &&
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
        rc = place_attach(
            layout, mounts_copy(layout->stage_fd, "shm", MOUNTS_SHALLOW, &(mode_t){0}), target);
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
    int rc = place_mount(layout, copy, type, rule->path);
    if (rc == 0)
        rc = place_descend(layout, rule->path, NULL, false);
    if (rc == 0 && rule->writable)
        rc = pin_beneath(layout, rule, &pinned);
    return rc == 0 && pinned ? place_show(layout, rule->path, rule->path, flags) : rc;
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
            rc = place_attach(layout,
                              mounts_copy(layout->root_fd, paths[i], MOUNTS_SHALLOW, &(mode_t){0}),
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
        if (copy >= 0 && strcmp(rule->path, "/var/tmp") == 0)
            fchmodat(copy, ".", 01777, 0);
    }
    int rc = place_mount(layout, copy, S_IFDIR, rule->path);
    return rc < 0 ? rc : place_descend(layout, rule->path, rule->source, true);
}

static int show_store(struct layout *layout, const struct policy_rule *rule)
{
    int copy =
        stores_borrow(&layout->stores, &layout->arena, (size_t)(rule - layout->grants->rules));
    int rc = place_mount(layout, copy, S_IFDIR, rule->path);

    return path_is_missing(rc) ? 0 : rc;
}

static int show_private(struct layout *layout, const struct policy_rule *rule)
{
    bool kernel = !texts_have(WORDS("/dev/shm", "/dev/mqueue"), rule->path);
    const char *source = kernel ? rule->path : path_name(rule->path);
    /* Root owns the kernel's files there, and their modes are the host's too. But a wrapper must
     * write its id maps. */
    bool owned = strcmp(rule->path, "/proc") == 0 && geteuid() == 0;
    bool writable = !owned || layout->grants->wrapped;
    int rc = place_show(layout, source, rule->path,
                        (writable ? MOUNTS_WRITABLE : 0) | (kernel ? MOUNTS_DEVICES : 0) |
                            MOUNTS_SHALLOW);

    if (rc == 0 && owned && writable)
        rc = cover_kernel_settings(layout);
    return rc < 0 ? rc : place_descend(layout, rule->path, kernel ? NULL : source, true);
}

static int show_hollow(struct layout *layout, const char *path)
{
    int rc = place_make(layout, path, S_IFDIR, NULL);
    int target = rc < 0 ? rc : place_open(layout, path);

    rc =
        target == -ENOENT ? 0 : place_attach(layout, place_copy_hollow(layout, path, 0755), target);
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
    place_move_to(layout, rule->path);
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
        return place_make(layout, rule->path, S_IFDIR, rule->source);
    }
}

/* The broker's socket, the shim, the commands' names, and the directory for a command with nowhere
 * else to stand. */
static int add_own_files(struct layout *layout)
{
    char socket_name[32];
    int rc;

    place_move_to(layout, SANDBOX_NOWHERE_PATH);
    if ((rc = place_make(layout, SANDBOX_NOWHERE_PATH, S_IFDIR, NULL)) < 0 ||
        !layout->sandbox->policy->command_count)
        return rc;
    for (const char *const *link = layout->sandbox->policy->name_links; *link; link += 2) {
        if ((rc = place_make(layout, link[0], S_IFLNK, link[1])) < 0)
            return rc;
    }
    snprintf(socket_name, sizeof(socket_name), BROKER_NAME_FORMAT, layout->number);
    const char *stage = layout->sandbox->outer ? OUTER_STAGE_NAME : ".";
    rc = place_show(layout, path_join(&layout->arena, stage, socket_name), SANDBOX_BROKER_PATH, 0);
    return rc < 0 ? rc : place_show(layout, layout->sandbox->shim_path, SHIM_PATH, 0);
}

static int add_shim(struct layout *layout, const char *path)
{
    const struct policy *policy = layout->sandbox->policy;
    const char *own = layout->grants->command;

    if (!path || !policy_reach(layout->grants, path).access ||
        (own && strcmp(path, text_or_empty(policy_command(policy, own)->executable)) == 0))
        return 0;
    layout->path = path;
    int target = place_open(layout, path), rc = 0;
    if (target < 0)
        return path_is_missing(target) ? 0 : target;
    if (layout->mended_fd < 0 || !mounts_is_root(target))
        rc = place_attach(
            layout, mounts_copy(AT_FDCWD, layout->sandbox->shim_path, 0, &(mode_t){0}), target);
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
    int rc = reach.access ? place_descend(layout, "/", NULL, false) : 0;

    if (reach.access)
        layout->root_fd = mounts_copy(
            AT_FDCWD, "/", reach.access & POLICY_WRITE ? MOUNTS_WRITABLE : 0, &(mode_t){0});
    else
        layout->root_fd = place_copy_hollow(layout, "/", 0755);
    /* Absolute paths still start beneath this mount, and so reach the host's files. */
    if (rc == 0)
        rc = layout->root_fd < 0 ? layout->root_fd
             : old_root < 0      ? old_root
                                 : mounts_attach(layout->root_fd, old_root);
    io_close(&old_root);
    return rc;
}

static int publish_notes(struct layout *layout)
{
    const char *name = place_stage_name(layout);

    if (layout->notes.failed)
        return -ENOMEM;
    if (!layout->notes.length)
        return unlinkat(layout->stage_fd, NOTES_NAME, 0) < 0 && errno != ENOENT ? -errno : 0;
    int rc = place_write_file(layout, name, layout->notes.data, layout->notes.length);
    return rc == 0 && renameat(layout->stage_fd, name, layout->stage_fd, NOTES_NAME) < 0 ? -errno
                                                                                         : rc;
}

const char *const *sandbox_notes(const struct sandbox *sandbox, struct arena *arena)
{
    struct buffer text = {0};
    struct list notes = {0};

    if (sandbox->watch && !sandbox->policy->single_job)
        buffer_read_file(&text, AT_FDCWD, STAGE_PATH "/" NOTES_NAME, MAX_COPIED_BYTES);
    for (size_t at = 0; at < text.length; at += strlen(text.data + at) + 1)
        list_add(arena, &notes, text_printf(arena, "%s", buffer_string(&text) + at));
    buffer_free(&text);
    return list_texts(&notes);
}

static int run(struct layout *layout, struct execd_error *error)
{
    mode_t mask = umask(0);
    int rc = layout->stage_fd = path_open(AT_FDCWD, STAGE_PATH, O_PATH);

    if (rc >= 0)
        rc = layout->mended_fd < 0 ? add_root(layout) : place_descend(layout, "/", NULL, false);
    if (rc == 0)
        rc = apply_rules(layout);
    if (rc == 0 && layout->mended_fd < 0 && layout->number == POLICY_FLOOR)
        rc = publish_notes(layout);
    buffer_free(&layout->notes);
    io_close(&layout->stage_fd);
    umask(mask);
    if (layout->arena.failed)
        rc = error_no_memory(error);
    else if (rc < 0)
        rc = error_system(error, rc, "cannot mount %s in the sandbox", layout->path);
    arena_free(&layout->arena);
    return rc;
}

int layout_build(struct sandbox *sandbox, size_t grants, int channel, struct execd_error *error)
{
    struct layout layout = {
        sandbox,         &sandbox->policy->grants[grants], grants,     .root_fd = -1,
        .mended_fd = -1, .stores.channel = channel,        .path = "/"};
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
