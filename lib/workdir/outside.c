#include "workdir/outside.h"

#include "policy/git.h"
#include "policy/settings.h"

static bool may_show(const struct scan *scan, const char *real)
{
    bool allowed = real && !scan_is_writable(scan, real) && !path_within(real, "/proc") &&
                   !path_within(real, "/dev");

    for (const char *const *denied = scan->policy->closed; allowed && *denied; denied++)
        allowed = !path_within(real, *denied) && !path_within(*denied, real);
    return allowed;
}

/* A view may lack the links on the way, or have them. */
static void add_covers(struct scan *scan, const char *named, const char *real,
                       struct policy_cover cover)
{
    const char *paths[] = {real, path_simplify(scan->arena, named)};

    for (size_t i = 0; scan->mounts && i < COUNT_OF(paths); i++) {
        cover.path = paths[i];
        if (scan_is_first_visit(scan, "outside", cover.path))
            scan_cover(scan, cover);
    }
}

void outside_show(struct scan *scan, const char *named, const char *real, const char *gitdir)
{
    mode_t type = may_show(scan, real) ? scan_look(scan, real, NULL) : 0;

    if (type == S_IFREG || (type == S_IFDIR && !path_within(gitdir, real)))
        add_covers(scan, named, real, (struct policy_cover){.source = real, .along_with = gitdir});
}

/* An object of the store that holds `text`, or NULL. */
static const char *stored(struct scan *scan, const char *text)
{
    struct content content = content_of_text(text);
    const char *version = content_version(scan->arena, &content);

    return storage_put(&scan->storage, version, &content) < 0
               ? NULL
               : storage_object_path(&scan->storage, version);
}

void outside_show_config(struct scan *scan, const char *named, const char *real, const char *gitdir)
{
    struct content file;

    if (!may_show(scan, real) || !scan->mounts || texts_have(scan->policy->git_configs, real))
        return;
    events_watch(scan->events, real, EVENTS_ALL);
    if (disk_read(scan->arena, real, GIT_MAX_CONFIG_BYTES, &file) < 0 ||
        !content_has_data(file.type))
        return;
    struct settings kept = settings_filter(scan->arena, file.data, file.length, SETTINGS_GIT,
                                           scan->policy->grants[POLICY_FLOOR].network.proxied);
    const char *source = kept.text ? stored(scan, kept.text) : NULL;
    if (source)
        add_covers(scan, named, real,
                   (struct policy_cover){.source = source, .along_with = gitdir});
    else
        scan_note(scan, "jobs do not get %s, which git's configuration includes: %s", real,
                  kept.text ? "no copy can be made" : kept.fault);
}

void outside_keep_worktree(struct scan *scan, const char *named, const char *real,
                           const char *gitdir)
{
    struct arena *arena = scan->arena;
    const char *back =
        scan_look(scan, real, NULL) ? git_read_pointer(arena, real, "gitdir: ", NULL) : NULL;

    /* A job can write any path there, and must not learn what exists. */
    if (!scan->mounts || !back || strcmp(back, gitdir) != 0 ||
        (scan_is_writable(scan, real) && strcmp(named, real) == 0))
        return;
    add_covers(
        scan, named, real,
        (struct policy_cover){.source = "/dev/null", .along_with = gitdir, .or_else = gitdir});
}
