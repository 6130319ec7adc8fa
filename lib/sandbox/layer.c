/* A layer is a copy of the supervisor's mount namespace in which the host's files are read-only,
 * and an overlay lies on each directory that a view would show as writable. Views are built from
 * that copy by the usual code, so every rule and cover is applied above the overlays.
 *
 * An overlay needs user attributes in its upper directory: without them it mounts, and then fails
 * to replace a directory. A tmpfs has none before Linux 6.6, so there the upper ones are on disk.
 */
#include "sandbox/layer.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "sandbox/files.h"
#include "sandbox/host.h"
#include "sandbox/lasting.h"
#include "sandbox/mounts.h"
#include "sandbox/overlay.h"
#include "sandbox/stores.h"

#define UPPER "upper" /* in the stage */

struct layer {
    struct sandbox inner; /* whose own namespace is the copy */
    struct arena arena;
    int fds[LAYER_SLOTS];
    struct list overlaid; /* paths; the upper directory of number N is UPPER/N */
    struct list places;
    const char *disk; /* the directory that is mounted on UPPER, if any */
    int disk_fd;      /* from lasting_make_scratch */
    struct layer *next;
};

/* The upper directory that takes the changes to `path`, or NULL. */
static const char *upper_of(struct layer *layer, const char *path)
{
    for (size_t i = 0; i < layer->overlaid.count; i++) {
        const char *top = layer->overlaid.items[i];

        if (path_within(path, top))
            return text_printf(&layer->arena, UPPER "/%zu%s", i, path + strlen(top));
    }
    return NULL;
}

/* Takes over `copy`, which may be an error. */
static int attach(int copy, const char *path)
{
    int target = copy < 0 ? copy : path_open(AT_FDCWD, path, O_PATH);
    int rc = target < 0 ? target : mounts_attach(copy, target);

    io_close_all((int[]){copy, target}, 2);
    return rc;
}

static int overlay_directory(struct layer *layer, int fd, const char *upper)
{
    const char *work = text_printf(&layer->arena, "%s.work", upper);
    const char *lower = text_printf(&layer->arena, "/proc/self/fd/%d", fd);
    const char *options = text_printf(
        &layer->arena, "lowerdir=%s,upperdir=%s,workdir=%s,userxattr,volatile,index=off,xino=off",
        lower, upper, work);
    struct statvfs beneath;

    if (fstatvfs(fd, &beneath) < 0 || mkdir(upper, 0700) < 0 || mkdir(work, 0700) < 0 ||
        mount("overlay", lower, "overlay", beneath.f_flag & ST_NOEXEC ? MS_NOEXEC : 0, options) < 0)
        return -errno;
    return 0;
}

/* A file that is granted by itself can have no overlay. */
static int copy_file(const char *path, const char *upper)
{
    int rc = files_copy(AT_FDCWD, path, AT_FDCWD, upper);

    return rc < 0 ? rc : attach(mounts_copy(AT_FDCWD, upper, MOUNTS_WRITABLE, &(mode_t){0}), path);
}

/* What is missing stays so, and a device, socket or FIFO holds no writes. */
static int overlay(struct layer *layer, const char *path)
{
    const char *upper = text_printf(&layer->arena, UPPER "/%zu", layer->overlaid.count);
    struct stat status = {0};

    if (upper_of(layer, path))
        return 0;
    int fd = path_open(AT_FDCWD, path, O_PATH);
    if (fd < 0)
        return path_is_missing(fd) ? 0 : fd;
    int rc = fstat(fd, &status) < 0    ? -errno
             : S_ISDIR(status.st_mode) ? overlay_directory(layer, fd, upper)
             : S_ISREG(status.st_mode) ? copy_file(path, upper)
                                       : 1;
    io_close(&fd);
    if (rc != 0)
        return MIN(rc, 0);
    list_add(&layer->arena, &layer->overlaid, path);
    /* An owner that is not mapped here cannot be given. */
    if ((chown(upper, status.st_uid, status.st_gid) < 0 && errno != EINVAL) ||
        chmod(upper, status.st_mode & ALLPERMS) < 0 ||
        utimensat(AT_FDCWD, upper, (struct timespec[]){status.st_atim, status.st_mtim}, 0) < 0)
        return -errno;
    return 0;
}

static int refuse(struct execd_error *error, int rc, const char *path)
{
    return error_set(error, -rc, "an ephemeral job needs an overlay on %s, which fails: %s%s", path,
                     strerrordesc_np(-rc),
                     rc == -ENODEV   ? "; load the kernel's module `overlay`"
                     : rc == -EINVAL ? "; something is mounted beneath it, or its file system "
                                       "cannot lie under an overlay"
                                     : "");
}

static void add_place(struct layer *layer, const char *path, const char *source)
{
    const char *upper = upper_of(layer, source);

    if (upper)
        list_add_all(&layer->arena, &layer->places, WORDS(path, source, upper));
}

static int compare_paths(const void *left, const void *right)
{
    return path_compare(*(const char *const *)left, *(const char *const *)right);
}

static int overlay_grants(struct layer *layer, struct execd_error *error)
{
    const struct policy *policy = layer->inner.policy;
    struct list paths = {0};

    for (size_t i = 0; i < policy->grants_count; i++) {
        const struct policy_grants *grants = &policy->grants[i];

        for (const struct policy_rule *rule = grants->rules;
             rule < grants->rules + grants->rule_count; rule++) {
            if (rule->kind == POLICY_GRANT
                    ? rule->mounts && rule->writable && !path_within(rule->path, "/dev")
                    : rule->kind == POLICY_STORE && i == POLICY_FLOOR &&
                          stores_source(&layer->inner, rule))
                list_add(&layer->arena, &paths, rule->path);
        }
    }
    if (paths.count)
        qsort((void *)paths.items, paths.count, sizeof(*paths.items), compare_paths);
    for (size_t i = 0; i < paths.count; i++) {
        int rc = overlay(layer, paths.items[i]);

        if (rc < 0)
            return refuse(error, rc, paths.items[i]);
    }
    for (size_t i = 0; i < layer->overlaid.count; i++)
        add_place(layer, layer->overlaid.items[i], layer->overlaid.items[i]);
    return 0;
}

/* Their sources lie side by side, so one overlay serves several. */
static int overlay_covers(struct layer *layer, struct execd_error *error)
{
    const struct policy_covers *covers = &layer->inner.covers;

    for (const struct policy_cover *cover = covers->items; cover < covers->items + covers->count;
         cover++) {
        if (!cover->writable || strcmp(cover->path, cover->source) == 0)
            continue;
        const char *source = text_printf(&layer->arena, "%s", cover->source);
        const char *folder = path_parent(&layer->arena, source);
        int rc = overlay(layer, folder);
        if (rc < 0)
            return refuse(error, rc, folder);
        add_place(layer, text_printf(&layer->arena, "%s", cover->path), source);
    }
    return 0;
}

/* Leaves the working directory in the new stage. */
static int mount_own_systems(struct layer *layer)
{
    struct mount_attr closed = {.attr_set = MOUNT_ATTR_RDONLY, .propagation = MS_PRIVATE};
    struct mount_attr opened = {.attr_clr = MOUNT_ATTR_RDONLY};
    bool brokered = layer->inner.policy->command_count;
    int outer = brokered ? mounts_copy(AT_FDCWD, STAGE_PATH, MOUNTS_SHALLOW, &(mode_t){0}) : -1;
    /* Landlock lets a job trace only its own processes, so it sees no others. */
    int rc = host_mount_proc("hidepid=ptraceable");

    if (rc == 0 &&
        (mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &closed, sizeof(closed)) < 0 ||
         mount_setattr(AT_FDCWD, "/proc", 0, &opened, sizeof(opened)) < 0 ||
         mount_setattr(AT_FDCWD, "/dev/pts", 0, &opened, sizeof(opened)) < 0 ||
         mount("agent-sandbox", STAGE_PATH, "tmpfs", MS_NOSUID | MS_NODEV, "mode=0755") < 0 ||
         chdir(STAGE_PATH) < 0 || (brokered && mkdir(OUTER_STAGE_NAME, 0700) < 0)))
        rc = -errno;
    if (rc == 0 && brokered)
        rc = attach(io_take(&outer), OUTER_STAGE_NAME);
    io_close(&outer);
    if (rc == 0)
        rc = layer->fds[LAYER_FILES] = path_open(AT_FDCWD, ".", O_PATH);
    return rc < 0 ? rc : stage_furnish(rc);
}

static bool lacks_attributes(const char *path)
{
    return getxattr(path, "user.overlay.opaque", NULL, 0) < 0 && errno == EOPNOTSUPP;
}

/* Returns a mount for UPPER, or -errno. */
static int open_disk(struct layer *layer, struct execd_error *error)
{
    const char *state_dir = layer->inner.policy->state_dir;
    int rc = layer->disk_fd = lasting_make_scratch(&layer->arena, state_dir, &layer->disk);

    if (rc >= 0 && lacks_attributes(layer->disk))
        return error_set(error, EOPNOTSUPP,
                         "before Linux 6.6 an ephemeral job needs user attributes in %s; set "
                         "XDG_CACHE_HOME to a directory on a local disk",
                         state_dir);
    if (rc >= 0)
        rc = mounts_copy(AT_FDCWD, layer->disk, MOUNTS_WRITABLE, &(mode_t){0});
    return rc < 0 ? error_system(error, rc, "cannot make a layer in %s", state_dir) : rc;
}

/* That can take seconds, which other jobs must not wait for. What a child has not removed when the
 * sandbox closes is removed then. */
static void remove_disk(struct layer *layer)
{
    io_close(&layer->disk_fd);
    layer->inner.outer->littered = true;
    if (layer->inner.policy->single_job || fork() != 0)
        return;
    io_close_others(NULL, 0);
    _exit(files_remove(AT_FDCWD, layer->disk) < 0);
}

/* A layout makes the tool homes that it misses. */
static int empty_lasting_directory(const struct policy *policy)
{
    if (mkdir("lasting", 0700) < 0 || mkdir("lasting/tmp", 0700) < 0 ||
        chmod("lasting/tmp", 01777) < 0)
        return -errno;
    return attach(mounts_copy(AT_FDCWD, "lasting", MOUNTS_WRITABLE, &(mode_t){0}),
                  policy->state_dir);
}

static int open_namespace(const char *path)
{
    return io_own(open(path, O_RDONLY | O_CLOEXEC));
}

/* Runs in the new namespaces. */
static int furnish(struct layer *layer, struct execd_error *error)
{
    int rc, disk = -1;

    /* While the host's files can still be written. */
    if (lacks_attributes(STAGE_PATH) && (disk = open_disk(layer, error)) < 0)
        return disk;
    if ((rc = layer->fds[LAYER_MOUNTS] = open_namespace("/proc/self/ns/mnt")) < 0 ||
        (rc = layer->fds[LAYER_IPC] = open_namespace("/proc/self/ns/ipc")) < 0 ||
        (rc = mount_own_systems(layer)) < 0 || (rc = path_make(AT_FDCWD, UPPER, 0700)) < 0 ||
        (disk >= 0 && (rc = attach(io_take(&disk), UPPER)) < 0)) {
        io_close(&disk);
        return error_system(error, rc, "cannot prepare the mounts of an ephemeral job");
    }
    layer->inner.own_mount_fd = layer->fds[LAYER_MOUNTS];
    if ((rc = overlay_grants(layer, error)) < 0 || (rc = overlay_covers(layer, error)) < 0)
        return rc;
    if ((rc = empty_lasting_directory(layer->inner.policy)) < 0)
        return error_system(error, rc, "cannot make the /tmp of an ephemeral job");
    return layer->arena.failed ? error_no_memory(error) : 0;
}

static struct layer *create(struct sandbox *sandbox)
{
    struct layer *layer = malloc(sizeof(*layer));
    size_t count = sandbox->policy->grants_count;

    if (!layer)
        return NULL;
    *layer =
        (struct layer){*sandbox, .fds = {-1, -1, -1, -1}, .disk_fd = -1, .next = sandbox->layers};
    struct sandbox *inner = &layer->inner;
    inner->outer = sandbox;
    inner->ephemeral = true;
    inner->spaces = NULL;
    inner->maker = NULL;
    if (!(inner->views = arena_array(&layer->arena, count, sizeof(*inner->views)))) {
        free(layer);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        inner->views[i] = VIEW_NONE;
    return sandbox->layers = layer;
}

/* The floor's mounts take longest, and the supervisor serves other keepers meanwhile: a sandbox
 * that is not ready only starts them. layer_view tries again what fails here. */
static void begin_floor(struct layer *layer)
{
    struct sandbox *inner = &layer->inner;

    view_leave(inner);
    inner->ready = false;
    sandbox_view(inner, POLICY_FLOOR, &(struct sandbox_view){0}, NULL, NULL);
    inner->ready = true;
    if (inner->views[POLICY_FLOOR].channel >= 0)
        layer->fds[LAYER_BUILT] =
            io_own(fcntl(inner->views[POLICY_FLOOR].channel, F_DUPFD_CLOEXEC, 0));
    layer->fds[LAYER_BUILT] = MAX(layer->fds[LAYER_BUILT], -1);
}

int layer_open(struct sandbox *sandbox, struct layer **made, struct execd_error *error)
{
    if (sandbox->policy->isolation != POLICY_NAMESPACES)
        return error_set(error, EOPNOTSUPP,
                         "an ephemeral job needs mounts of its own, and there are none under %s",
                         sandbox->policy->isolation ? "--isolation landlock" : "--unconfined");
    struct layer *layer = create(sandbox);
    if (!layer)
        return error_no_memory(error);
    if (!sandbox->policy->single_job &&
        !policy_shares_network(&sandbox->policy->grants[POLICY_FLOOR].network))
        network_begin(&layer->inner.maker, false);
    int rc, ipc_fd = open_namespace("/proc/self/ns/ipc");
    if (ipc_fd < 0 || unshare(CLONE_NEWNS | CLONE_NEWIPC) < 0) {
        rc = error_system(error, errno, "cannot create the namespaces of an ephemeral job");
    } else {
        rc = furnish(layer, error);
        view_rejoin(ipc_fd, CLONE_NEWIPC);
        if (rc == 0 && !sandbox->policy->single_job)
            begin_floor(layer);
        view_leave(sandbox);
    }
    io_close(&ipc_fd);
    if (rc < 0)
        layer_close(layer);
    *made = rc < 0 ? NULL : layer;
    return rc;
}

const int *layer_fds(const struct layer *layer)
{
    return layer->fds;
}

const char *const *layer_places(const struct layer *layer)
{
    return list_texts(&layer->places);
}

int layer_view(struct layer *layer, size_t grants, struct sandbox_view *fds,
               struct execd_error *error)
{
    layer->inner.covers = layer->inner.outer->covers;
    view_leave(&layer->inner);
    /* The sweep after any keeper's death kills a builder too. It is then started again. */
    view_finish(&layer->inner, POLICY_FLOOR, NULL);
    int rc = sandbox_view(&layer->inner, grants, fds, NULL, error);
    view_leave(layer->inner.outer);
    return rc;
}

int layer_mend_all(struct sandbox *sandbox, struct execd_error *error)
{
    int rc = 0;

    for (struct layer *layer = sandbox->layers; layer && rc == 0; layer = layer->next) {
        /* A builder may have passed the path already. One that fails is started again. */
        layer->inner.covers = sandbox->covers;
        view_leave(&layer->inner);
        view_finish(&layer->inner, POLICY_FLOOR, NULL);
        /* A new cover would keep writes from the host, and none of a layer's get there. */
        layer->inner.covers = (struct policy_covers){0};
        for (size_t i = 0; i < layer->overlaid.count; i++)
            overlay_refresh(layer->overlaid.items[i]);
        rc = view_mend_all(&layer->inner, true, error);
        view_leave(sandbox);
    }
    return rc;
}

void layer_close(struct layer *layer)
{
    if (!layer)
        return;
    struct layer **link = &layer->inner.outer->layers;
    while (*link != layer)
        link = &(*link)->next;
    *link = layer->next;
    struct view *floor = &layer->inner.views[POLICY_FLOOR];
    if (floor->channel >= 0)
        io_close_all((int[]){floor->channel, floor->fds.mount_fd}, 2);
    if (layer->inner.maker)
        io_close(&(int){network_finish(&layer->inner.maker, NULL)});
    view_drop_all(&layer->inner);
    io_close_all(layer->fds, LAYER_SLOTS);
    if (layer->disk_fd >= 0)
        remove_disk(layer);
    arena_free(&layer->arena);
    free(layer);
}

int layer_open_root(const struct sandbox_view *view)
{
    int own = open_namespace("/proc/self/ns/mnt");

    if (own < 0)
        return own;
    int root = setns(view->mount_fd, CLONE_NEWNS) < 0 ? -errno : path_open(AT_FDCWD, "/", O_PATH);
    view_rejoin(own, CLONE_NEWNS);
    io_close(&own);
    return root;
}

int layer_switch(struct sandbox *sandbox, int ipc_fd, bool ephemeral)
{
    int left = open_namespace("/proc/self/ns/ipc");

    if (left >= 0 && setns(ipc_fd, CLONE_NEWIPC) < 0) {
        io_close(&left);
        return -errno;
    }
    sandbox->ephemeral = ephemeral;
    return left;
}
