/* An overlay costs as much as twenty other mounts. So one, which no job sees whole, lies over the
 * home directory and serves all the stores there. Only a store elsewhere gets its own. */
#include "sandbox/stores.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/hash.h"
#include "policy/path.h"
#include "policy/rules.h"
#include "policy/stamp.h"
#include "sandbox/files.h"
#include "sandbox/lasting.h"
#include "sandbox/mounts.h"
#include "sandbox/overlay.h"
#include "sandbox/projects.h"
#include "sandbox/watch.h"

#define TARGET_FORMAT STAGE_PATH "/store-%zu"
#define MIRROR_SUFFIX ".mirror"

struct base {
    const char *path;
    const char *mounted; /* NULL if that failed */
};

struct shown {
    const char *path;
    const char *source;
    uint64_t stamp; /* of the user's directory */
};

struct stores {
    struct arena arena;
    struct base *bases;
    size_t base_count;
    unsigned projects;
    struct shown *shown;
    size_t shown_count;
    uint64_t lasting; /* the stamp of the file that holds the lasting directory */
};

static const struct policy_grants *floor_of(const struct sandbox *sandbox)
{
    return &sandbox->policy->grants[POLICY_FLOOR];
}

/* Jobs may have filled a store's place before it had an overlay, which would now hide that. */
static void absorb(struct sandbox *sandbox, const struct overlay *overlay, const char *base)
{
    const struct policy_grants *floor = floor_of(sandbox);

    for (const struct policy_rule *rule = floor->rules; rule < floor->rules + floor->rule_count;
         rule++) {
        if (rule->kind != POLICY_STORE || !(rule->detail & sandbox->stores->projects) ||
            !path_within(rule->path, base) || !files_has_entries(AT_FDCWD, rule->source) ||
            !path_exists(rule->path) || lasting_is_shared(sandbox->lasting_fd))
            continue;
        const char *place =
            text_printf(&sandbox->stores->arena, "%s%s", overlay->top, rule->path + strlen(base));
        if (files_make(overlay->directory_fd, place, NULL) == 0)
            files_merge(AT_FDCWD, rule->source, overlay->directory_fd, place);
    }
}

/* On success the lock stays open until the supervisor ends. */
static int mount_layers(struct sandbox *sandbox, const char *directory, const char *base,
                        const char *target)
{
    struct arena *arena = &sandbox->stores->arena;
    struct overlay overlay;
    int rc = overlay_claim(arena, directory, &overlay);
    int base_fd = rc < 0 ? rc : path_open(AT_FDCWD, base, O_PATH | O_DIRECTORY);

    /* One lower layer may not lie in another, but it may in what another is a mirror of. */
    if (base_fd >= 0 && *overlay.beneath && path_within(directory, base))
        base_fd = overlay_mirror(arena, base_fd, text_printf(arena, "%s" MIRROR_SUFFIX, target));
    rc = base_fd < 0 ? base_fd : overlay_mount(arena, &overlay, base_fd, target);
    /* Nothing has been looked up in the overlay yet, so its layer can still be changed. */
    if (rc == 0 && !sandbox->ready && !path_within(directory, STAGE_PATH))
        absorb(sandbox, &overlay, base);
    if (rc < 0)
        io_close(&overlay.lock_fd);
    io_close(&overlay.directory_fd);
    io_close(&base_fd);
    return chdir("/") < 0 ? -errno : rc;
}

/* Where the overlay of `path` is, or NULL if it cannot have one. */
static const char *overlay_of(struct sandbox *sandbox, const char *path)
{
    const struct policy_network *network = &floor_of(sandbox)->network;
    struct stores *stores = sandbox->stores;
    struct arena *arena = &stores->arena;

    for (size_t i = 0; i < stores->base_count; i++) {
        if (strcmp(stores->bases[i].path, path) == 0)
            return stores->bases[i].mounted;
    }
    const char *target = text_printf(arena, TARGET_FORMAT, stores->base_count);
    const char *layers = text_printf(arena, "%s/stores/%016jx", sandbox->policy->state_dir,
                                     (uintmax_t)hash_text(HASH_START, path));
    int rc = mkdir(target, 0700) < 0 ? -errno : mount_layers(sandbox, layers, path, target);
    /* Some file systems cannot hold a layer. With no network to download from, the user's copy is
     * worth more than a store that lasts, so the layer is then kept in memory. */
    if (rc == -EINVAL && !policy_shares_network(network) && !*network->allow_domains)
        rc = mount_layers(sandbox, text_printf(arena, "%s.layers", target), path, target);
    LIST_PUSH(arena, stores->bases, stores->base_count, {path, rc == 0 ? target : NULL});
    return rc == 0 ? target : NULL;
}

/* 0 if it is no directory. */
static uint64_t mount_of(const char *path)
{
    struct statx status;

    return statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_MNT_ID, &status) == 0 &&
                   S_ISDIR(status.stx_mode)
               ? status.stx_mnt_id
               : 0;
}

static const char *mount_store(struct sandbox *sandbox, const char *path)
{
    const char *home = text_or_empty(sandbox->policy->home);
    uint64_t mount = mount_of(path);

    if (!mount)
        return NULL;
    /* The kernel refuses a directory that has mounts beneath it. */
    const char *whole =
        path_within(path, home) && mount == mount_of(home) ? overlay_of(sandbox, home) : NULL;
    return whole ? text_printf(&sandbox->stores->arena, "%s/%s", whole, path + strlen(home))
                 : overlay_of(sandbox, path);
}

/* An overlay goes on using directories that were deleted, so new ones need a new overlay. */
static void forget_if_replaced(struct sandbox *sandbox)
{
    struct stores *stores = sandbox->stores;
    struct stat status = {0};

    fstat(sandbox->lasting_fd, &status);
    bool replaced = stores->lasting != stamp_of(&status, false);
    for (size_t i = 0; !replaced && i < stores->shown_count; i++)
        replaced = stores->shown[i].stamp != stamp_path(stores->shown[i].path, false);
    if (!replaced)
        return;
    stores->lasting = stamp_of(&status, false);
    stores->shown = NULL;
    stores->shown_count = 0;
    for (size_t i = 0; i < stores->base_count; i++)
        stores->bases[i].path = "";
}

static const char *shown_at(const struct stores *stores, const char *path)
{
    for (size_t i = 0; i < stores->shown_count; i++) {
        if (strcmp(stores->shown[i].path, path) == 0)
            return stores->shown[i].source;
    }
    return NULL;
}

static int mount_stores(struct sandbox *sandbox)
{
    const struct policy_grants *floor = floor_of(sandbox);
    struct stores *stores = sandbox->stores;

    if (!stores && !(stores = sandbox->stores = calloc(1, sizeof(*stores))))
        return -ENOMEM;
    stores->projects |= projects_recall(sandbox->policy);
    forget_if_replaced(sandbox);
    for (size_t i = 0; i < floor->rule_count; i++) {
        const struct policy_rule *rule = &floor->rules[i];

        if (rule->kind != POLICY_STORE || !(rule->detail & stores->projects) ||
            shown_at(stores, rule->path))
            continue;
        /* This sandbox's jobs may be at work on what they have put there. */
        if (sandbox->ready && files_has_entries(AT_FDCWD, rule->source))
            continue;
        struct shown shown = {rule->path, .stamp = stamp_path(rule->path, false)};
        if ((shown.source = mount_store(sandbox, rule->path)))
            LIST_PUSH(&stores->arena, stores->shown, stores->shown_count, shown);
    }
    return stores->arena.failed ? -ENOMEM : 0;
}

int sandbox_review_projects(struct sandbox *sandbox, struct execd_error *error)
{
    const struct policy *policy = sandbox->policy;

    if (policy->single_job || policy->isolation == POLICY_UNCONFINED)
        return 0;
    int rc = projects_prepare(policy, false, error);
    if (rc == 0 && sandbox->stores && projects_recall(policy) & ~sandbox->stores->projects) {
        view_retire_all(sandbox);
        watch_announce_views(sandbox->watch);
    }
    return rc;
}

const char *stores_source(const struct sandbox *sandbox, const struct policy_rule *rule)
{
    const char *source = rule->kind == POLICY_STORE ? shown_at(sandbox->stores, rule->path) : NULL;

    return source && sandbox->outer ? rule->path : source; /* a layer has an overlay in place */
}

int stores_lend(struct sandbox *sandbox, int channel, struct execd_error *error)
{
    const struct policy_grants *floor = floor_of(sandbox);
    struct buffer numbers = {0};
    int copies[MESSAGE_MAX_FDS - 1], rc = sandbox->outer ? 0 : mount_stores(sandbox);
    size_t count = 0;

    for (size_t i = 0; rc == 0 && i < floor->rule_count && count < COUNT_OF(copies); i++) {
        const char *source = stores_source(sandbox, &floor->rules[i]);
        int copy =
            source ? mounts_copy(AT_FDCWD, source,
                                 MOUNTS_WRITABLE | MOUNTS_SHALLOW | MOUNTS_DIRECTORY, &(mode_t){0})
                   : -ENOENT;

        if (copy >= 0) {
            copies[count++] = copy;
            pack_number(&numbers, i);
        } else if (!path_is_missing(copy)) { /* else the user has deleted it */
            rc = copy;
        }
    }
    if (rc == 0)
        rc = message_send(channel, 0, &numbers, copies, count);
    io_close_all(copies, count);
    buffer_free(&numbers);
    /* A builder that has left needed none, or has said why. */
    return rc == 0 || rc == -EPIPE || rc == -ECONNRESET
               ? 0
               : error_system(error, rc, "cannot mount the tools' stores in the sandbox");
}

int stores_borrow(struct store_loan *loan, struct arena *arena, size_t rule)
{
    int rc = loan->received ? 0 : message_receive(loan->channel, arena, &loan->message, 0);
    struct unpack numbers = loan->message.body;

    loan->received = true;
    for (size_t i = 0; rc == 0 && i < loan->message.fd_count; i++) {
        if (unpack_number(&numbers) == rule)
            return io_take(&loan->message.fds[i]);
    }
    return rc < 0 ? rc : -ENOENT;
}

static bool refresh(size_t number, const char *suffix)
{
    char target[sizeof(TARGET_FORMAT MIRROR_SUFFIX "18446744073709551615")];

    snprintf(target, sizeof(target), TARGET_FORMAT "%s", number, suffix);
    return overlay_refresh(target);
}

/* A keeper may be older than some of the overlays, so it finds them by name. */
void sandbox_refresh_stores(const struct sandbox *sandbox)
{
    for (size_t i = 0; sandbox->stores && !sandbox->policy->single_job && refresh(i, ""); i++)
        refresh(i, MIRROR_SUFFIX);
}
