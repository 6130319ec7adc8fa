/* Finds what the host's git or an agent would obey, by following what they follow: see
 * gitrepository-layout(5). Each place is settled before it is followed, so that only what the host
 * may obey leads on. */
#include <errno.h>
#include <fcntl.h>

#include "policy/obeyed.h"
#include "workdir/divert.h"
#include "workdir/harmless.h"
#include "workdir/history.h"
#include "workdir/outside.h"
#include "workdir/pid_files.h"
#include "workdir/places.h"

enum {
    MAX_DEPTH = 48, /* of repositories, links and includes within each other */
    MAX_LINKS = 40,
};

struct walk {
    struct scan *scan;
    struct arena *arena;
    struct list users_hooks; /* each core.hooksPath of the user's own configuration */
    int depth;
};

static void visit_checkout(struct walk *walk, const char *top, enum coverage coverage);
static void visit_repository(struct walk *walk, const char *gitdir, const char *top,
                             enum coverage coverage);
static void visit_tree(struct walk *walk, const char *path, struct project project);

/* What was not read may lead to more places. Returns whether it was. */
static bool check_read(struct walk *walk, int rc)
{
    if (path_has_failed(rc))
        walk->scan->rc = rc;
    return rc == 0;
}

static bool descend(struct walk *walk, const char *role, const char *path)
{
    if (!path || walk->scan->rc < 0 || !scan_is_first_visit(walk->scan, role, path))
        return false;
    if (walk->depth >= MAX_DEPTH) {
        scan_note(walk->scan, "%s lies too deep to be checked; look at it before you run git here",
                  scan_name(walk->scan, path));
        return false;
    }
    walk->depth++;
    return true;
}

static struct place *visit_file(struct walk *walk, const char *path, enum place_kind kind,
                                struct project project)
{
    if (!scan_is_writable(walk->scan, path) || place_around(walk->scan, path)) {
        scan_look(walk->scan, path, NULL);
        return NULL;
    }
    return place_visit(walk->scan, path, kind, &project);
}

/* The canonical path, once each link on the way has been settled. */
static const char *follow(struct walk *walk, const char *path, struct project project)
{
    for (int round = 0; path && round < MAX_LINKS; round++) {
        struct list links = {0};
        const char *real = path_resolve(walk->arena, path, &links);
        size_t at = 0;

        while (at < links.count && !scan_is_first_visit(walk->scan, "link", links.items[at]))
            at += 2;
        if (at >= links.count)
            return real;
        if (!divert_is_linked(walk->arena, links.items[at]))
            visit_file(walk, links.items[at], PLACE_FILE, project);
    }
    return NULL;
}

static const char *follow_parent(struct walk *walk, const char *path, struct project project)
{
    const char *parent = path ? follow(walk, path_parent(walk->arena, path), project) : NULL;

    return parent ? path_join(walk->arena, parent, path_name(path)) : NULL;
}

static const char *follow_pointer(struct walk *walk, const char *file, const char *prefix,
                                  struct project project)
{
    const char *real = follow(walk, file, project);

    if (real)
        visit_file(walk, real, PLACE_FILE, project);
    return follow(walk, git_pointer_text(walk->arena, file, prefix), project);
}

/* ---- Directories ---- */

static void follow_links_of(struct walk *walk, const struct place *place, struct project project)
{
    for (size_t i = 0; place && i < place->count; i++) {
        if (*place->entries[i].host != CONTENT_LINK)
            continue;
        const char *target =
            follow(walk, entry_path(walk->arena, place->path, &place->entries[i]), project);
        if (target && scan_look(walk->scan, target, NULL) == S_IFDIR)
            visit_tree(walk, target, project);
        else if (target)
            visit_file(walk, target, PLACE_FILE, project);
    }
}

/* Whether a directory holds the project or a grant, and so cannot be a place as a whole. */
static bool is_too_wide(const struct walk *walk, const char *path, struct project project)
{
    const struct list *roots = &walk->scan->record.roots;
    bool wide = (project.top && path_within(project.top, path)) ||
                (project.gitdir && path_within(project.gitdir, path));

    for (size_t i = 0; i < roots->count; i++)
        wide |= path_within(roots->items[i], path);
    return wide;
}

static void visit_tree(struct walk *walk, const char *path, struct project project)
{
    /* Such as .husky/_, which is part of the place around it. */
    for (const char *above = path; project.top && path_within(above, project.top) && above[1];
         above = path_parent(walk->arena, above)) {
        if (obeyed_find(path_name(above)) && strcmp(above, project.top) != 0)
            path = above;
    }
    if (is_too_wide(walk, path, project) || !descend(walk, "tree", path))
        return;
    follow_links_of(walk, visit_file(walk, path, PLACE_TREE, project), project);
    walk->depth--;
}

static void visit_hooks(struct walk *walk, const char *named, struct project project)
{
    const char *path = follow(walk, named, project);

    if (!path)
        return;
    if (!scan_is_writable(walk->scan, path))
        outside_show(walk->scan, named, path, project.gitdir);
    else if (!is_too_wide(walk, path, project))
        visit_tree(walk, path, project);
    else
        for (const char *const *name = obeyed_hooks; *name; name++)
            follow_links_of(
                walk, visit_file(walk, path_join(walk->arena, path, *name), PLACE_FILE, project),
                project);
}

static void visit_row(struct walk *walk, const char *directory, const struct obeyed *row,
                      struct project project)
{
    const char *path = path_join(walk->arena, directory, row->name);

    if (row->dormant && walk->scan->moment == SCAN_DURING_JOB)
        list_add(walk->arena, &walk->scan->put_off, path);
    else if (row->directory)
        visit_tree(walk, path, project);
    else
        follow_links_of(walk, visit_file(walk, path, PLACE_FILE, project), project);
}

/* ---- Configuration ---- */

static const char *home_of(const struct walk *walk)
{
    return texts_value(walk->scan->policy->environment, "HOME");
}

/* Git runs most hooks at the top of the checkout, and those of a push in the git directory. */
static void visit_hooks_setting(struct walk *walk, const char *value, struct project project)
{
    if (project.top)
        visit_hooks(walk, git_config_path(walk->arena, value, home_of(walk), project.top), project);
    visit_hooks(walk, git_config_path(walk->arena, value, home_of(walk), project.gitdir), project);
}

/* A push runs the hooks of the repository that it goes to. */
static void visit_remote(struct walk *walk, const char *url, struct project project)
{
    const char *local = text_after(url, "file://") ? url + strlen("file://") : url;
    const char *path = harmless_is_network_url(url)
                           ? NULL
                           : git_config_path(walk->arena, local, home_of(walk),
                                             project.top ? project.top : project.gitdir);

    for (int suffixed = 0; path && suffixed < 2; suffixed++) {
        const char *real =
            follow(walk, suffixed ? text_printf(walk->arena, "%s.git", path) : path, project);

        if (!real || !scan_is_writable(walk->scan, real))
            continue;
        if (scan_look(walk->scan, path_join(walk->arena, real, ".git"), NULL))
            visit_checkout(walk, real, COVER_USERS);
        if (scan_look(walk->scan, path_join(walk->arena, real, "HEAD"), NULL))
            visit_repository(walk, real, NULL, COVER_USERS);
    }
}

static void visit_config(struct walk *walk, const char *named, struct project project);

static void follow_setting(struct walk *walk, const char *file, const struct git_setting *setting,
                           struct project project)
{
    struct arena *arena = walk->arena;
    const char *key = setting->key, *value = setting->value;

    if (!value)
        return;
    if (git_is_include(key)) {
        project.coverage = COVER_NEVER; /* git may track it, and must be able to unlink it */
        visit_config(walk, git_config_path(arena, value, home_of(walk), path_parent(arena, file)),
                     project);
    } else if (strcmp(key, "core.hookspath") == 0) {
        visit_hooks_setting(walk, value, project);
    } else if (texts_match(WORDS("remote.*.url", "remote.*.pushurl"), key, 0)) {
        visit_remote(walk, value, project);
    } else if (git_names_file(key)) {
        const char *named = git_config_path(arena, value, home_of(walk),
                                            project.top ? project.top : project.gitdir);

        outside_show(walk->scan, named, follow(walk, named, project), project.gitdir);
    }
}

static void visit_config(struct walk *walk, const char *named, struct project project)
{
    struct arena *arena = walk->arena;
    const char *path = follow_parent(walk, named, project);
    struct git_config config;

    if (!descend(walk, project.top ? project.top : project.gitdir, path))
        return;
    visit_file(walk, path, PLACE_CONFIG, project);
    const char *real = divert_is_linked(arena, path) ? path : follow(walk, path, project);
    if (real && strcmp(real, path) != 0)
        visit_file(walk, real, PLACE_CONFIG,
                   (struct project){project.top, project.gitdir, project.anchor, COVER_NEVER});
    if (real && !scan_is_writable(walk->scan, real))
        outside_show_config(walk->scan, named, real, project.gitdir);
    if (check_read(walk, git_config_read(arena, path, &config))) {
        for (size_t i = 0; i < config.count; i++)
            follow_setting(walk, named, &config.settings[i], project);
    }
    walk->depth--;
}

static void read_users_configuration(struct walk *walk)
{
    struct git_config config;

    for (const char *const *path = walk->scan->policy->git_configs; *path; path++) {
        scan_look(walk->scan, *path, NULL);
        events_watch(walk->scan->events, *path, EVENTS_ALL);
        check_read(walk, git_config_read(walk->arena, *path, &config));
        for (size_t i = 0; i < config.count; i++) {
            const char *value = config.settings[i].value;

            if (value && !strchr("/~", *value) &&
                strcmp(config.settings[i].key, "core.hookspath") == 0)
                list_add_new(walk->arena, &walk->users_hooks, value);
        }
    }
}

/* ---- Repositories ---- */

static struct list children(struct walk *walk, const char *directory, struct project project)
{
    struct list names = {0}, paths = {0};
    const char *real =
        scan_look(walk->scan, directory, NULL) ? follow(walk, directory, project) : NULL;

    if (!real || !scan_is_writable(walk->scan, real))
        return paths;
    events_watch(walk->scan->events, real, EVENTS_ALL);
    check_read(walk, disk_list(walk->arena, real, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *path = follow(walk, path_join(walk->arena, real, names.items[i]), project);

        if (path && path_type(path) == S_IFDIR)
            list_add(walk->arena, &paths, path);
    }
    return paths;
}

/* A submodule's name may hold slashes. */
static void visit_modules(struct walk *walk, const char *directory, struct project project)
{
    struct list paths = children(walk, directory, project);

    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];

        if (scan_look(walk->scan, path_join(walk->arena, path, "HEAD"), NULL)) {
            visit_repository(walk, path, NULL, MIN(project.coverage, COVER_USERS));
        } else if (descend(walk, "modules", path)) {
            visit_modules(walk, path, project);
            walk->depth--;
        }
    }
}

static void visit_worktrees(struct walk *walk, const char *common, struct project project)
{
    struct arena *arena = walk->arena;
    struct list paths = children(walk, path_join(arena, common, "worktrees"), project);

    for (size_t i = 0; i < paths.count; i++) {
        const char *file = path_join(arena, paths.items[i], "gitdir");

        scan_look(walk->scan, file, NULL);
        events_watch(walk->scan->events, file, EVENTS_ALL);
        const char *named = git_pointer_text(arena, file, "");
        const char *gitfile = named ? path_resolve(arena, named, NULL) : NULL;
        if (gitfile && scan_is_writable(walk->scan, gitfile))
            visit_checkout(walk, path_parent(arena, gitfile), COVER_NEVER);
        if (gitfile)
            outside_keep_worktree(walk->scan, named, gitfile, paths.items[i]);
        visit_repository(walk, paths.items[i], NULL, COVER_NEVER);
    }
}

/* The mounts stop a job's `rm -r` just short of the end. The next job finds none in its way. */
static void notice_removal(struct walk *walk, const char *common)
{
    struct scan *scan = walk->scan;
    bool gutted = !scan_look(scan, path_join(walk->arena, common, "HEAD"), NULL), covered = false;

    for (size_t i = 0; scan->moment != SCAN_DURING_JOB && i < scan->record.place_count; i++) {
        struct place *place = scan->record.places[i];

        if (strcmp(path_parent(walk->arena, place->path), common) != 0)
            continue;
        covered |= gutted && !place->gutted && place->covered && scan->busy;
        place->made |= gutted && scan->busy;
        place->gutted = gutted;
    }
    if (covered)
        scan_note(scan,
                  "%s was not removed whole, since its configuration and hooks are the host's; "
                  "remove the rest on the host",
                  scan_name(scan, common));
}

static void visit_state(struct walk *walk, struct project project)
{
    static const struct {
        const char *folder, *name;
        enum place_kind kind;
    } rows[] = {
        {"rebase-merge", "strategy", PLACE_FILE},
        {"rebase-apply", "strategy", PLACE_FILE},
        {"sequencer", "opts", PLACE_CONFIG},
    };

    rebase_settle(walk->scan, project.gitdir);
    project.coverage = COVER_NEVER;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct project state = project;

        state.anchor = path_join(walk->arena, project.gitdir, rows[i].folder);
        const char *folder =
            scan_look(walk->scan, state.anchor, NULL) ? follow(walk, state.anchor, project) : NULL;
        if (folder)
            visit_file(walk, path_join(walk->arena, folder, rows[i].name), rows[i].kind, state);
    }
}

static void visit_common(struct walk *walk, const char *common, struct project project)
{
    struct arena *arena = walk->arena;
    const char *hooks = path_join(arena, common, "hooks");

    notice_removal(walk, common);
    /* Or a hook that a job installs would be taken away before its first commit. */
    if (project.coverage == COVER_ALWAYS && walk->scan->moment == SCAN_BEFORE_JOB &&
        walk->scan->mounts && scan_is_writable(walk->scan, hooks) && !path_exists(hooks) &&
        git_is_repository(arena, common))
        disk_put(arena, hooks, &(struct content){.type = CONTENT_DIRECTORY}, &(struct stat){0});
    visit_hooks(walk, hooks, project);
    /* Files there define remotes. */
    project.coverage = COVER_NEVER;
    visit_tree(walk, path_join(arena, common, "remotes"), project);
    visit_tree(walk, path_join(arena, common, "branches"), project);
}

static void visit_submodules(struct walk *walk, struct project project)
{
    for (const char *const *name = tracked_gitlinks(walk->scan, project.gitdir); *name; name++) {
        const char *top = follow(walk, path_join(walk->arena, project.top, *name), project);

        if (top && scan_is_writable(walk->scan, top) &&
            scan_look(walk->scan, path_join(walk->arena, top, ".git"), NULL))
            visit_checkout(walk, top, MIN(project.coverage, COVER_USERS));
    }
}

static void visit_repository(struct walk *walk, const char *gitdir, const char *top,
                             enum coverage coverage)
{
    struct scan *scan = walk->scan;
    struct arena *arena = walk->arena;

    if (!gitdir || !descend(walk, top ? text_printf(arena, "under %s", top) : "bare", gitdir))
        return;
    struct project project = {top, gitdir, path_join(arena, gitdir, "HEAD"), coverage};
    const char *common = follow_pointer(walk, path_join(arena, gitdir, "commondir"), "", project);
    struct project shared = project;

    if (common) {
        shared.anchor = path_join(arena, common, "HEAD");
        shared.coverage = coverage == COVER_ALWAYS ? COVER_ALWAYS : COVER_USERS;
    }
    common = common ? common : gitdir;
    bool first = scan_is_first_visit(scan, "common", common);
    if (first && scan_is_writable(scan, common) && path_exists(shared.anchor))
        history_meet(scan, common);
    if (first)
        visit_common(walk, common, shared);
    visit_config(walk, path_join(arena, common, "config"), shared);
    visit_config(walk, path_join(arena, gitdir, "config.worktree"), project);
    for (size_t i = 0; i < walk->users_hooks.count; i++)
        visit_hooks_setting(walk, walk->users_hooks.items[i], project);
    if (top)
        visit_submodules(walk, project);
    if (scan_is_writable(scan, gitdir) && scan_is_first_visit(scan, "state", gitdir)) {
        visit_state(walk, project);
        visit_modules(walk, path_join(arena, gitdir, "modules"), project);
    }
    if (first)
        visit_worktrees(walk, common, shared);
    walk->depth--;
}

/* An agent works in these, whether or not the repository knows them. */
static void visit_agents_worktrees(struct walk *walk, const char *directory, struct project project)
{
    struct list paths = children(walk, directory, project);

    for (size_t i = 0; i < paths.count; i++)
        visit_checkout(walk, paths.items[i], COVER_NEVER);
}

static void visit_checkout(struct walk *walk, const char *top, enum coverage coverage)
{
    struct scan *scan = walk->scan;
    const char *entry = path_join(walk->arena, top, ".git");
    bool root = texts_have(scan->record.roots.items, top);

    if (!descend(walk, "checkout", top))
        return;
    struct project project = {top, NULL, root ? top : entry, root ? COVER_ALWAYS : coverage};
    mode_t type = scan_look(scan, entry, NULL);
    if (type)
        project.gitdir = path_type(entry) == S_IFDIR
                             ? follow(walk, entry, project)
                             : follow_pointer(walk, entry, "gitdir: ", project);
    coverage = project.coverage;
    /* Git removes a linked worktree or a submodule's checkout whole. */
    if (type == S_IFREG && !root)
        project.coverage = COVER_NEVER;
    for (const struct obeyed *row = obeyed_rows; row->name; row++)
        visit_row(walk, top, row, project);
    bool linked = project.gitdir &&
                  strcmp(path_name(path_parent(walk->arena, project.gitdir)), "worktrees") == 0;
    visit_repository(walk, project.gitdir, top, linked ? project.coverage : coverage);
    for (const struct obeyed *row = obeyed_rows; row->name; row++) {
        if (row->has_worktrees)
            visit_agents_worktrees(
                walk, text_printf(walk->arena, "%s/%s/worktrees", top, row->name), project);
    }
    walk->depth--;
}

/* ---- Where the walk starts ---- */

/* The checkout around a directory that the search has reached. */
static struct project project_around(struct walk *walk, const char *directory)
{
    struct git_checkout checkout = git_checkout_around(walk->arena, directory);
    struct project project = {checkout.top, checkout.dir, directory, COVER_USERS};

    if (checkout.top && strcmp(checkout.top, walk->scan->workdir) != 0 &&
        path_within(checkout.top, walk->scan->workdir) &&
        path_type(path_join(walk->arena, checkout.top, ".git")) != S_IFDIR)
        project.coverage = COVER_NEVER;
    return project;
}

static void visit_found(struct walk *walk, const char *path)
{
    struct scan *scan = walk->scan;
    const char *directory = path_parent(walk->arena, path);
    const struct obeyed *row = obeyed_find(path_name(path));
    struct stat status;

    /* A search that was cut short may reach a project only now. */
    if (scan->record.search_was_cut && lstat(directory, &status) == 0 &&
        disk_changed_us(&status) < scan->busy_us)
        scan->users_before_us = scan->busy_us;
    if (row)
        visit_row(walk, directory, row, project_around(walk, directory));
    else if (pid_file_find(path_name(path)))
        pid_file_protect(scan, path);
    else if (strcmp(path_name(path), ".git") == 0)
        visit_checkout(walk, directory, COVER_USERS);
    /* Git takes such a directory for a bare repository when it is run inside. */
    else if (scan_look(scan, path_join(walk->arena, directory, "refs"), NULL) ||
             scan_look(scan, path_join(walk->arena, directory, "commondir"), NULL))
        visit_repository(walk, directory, NULL, COVER_USERS);
    scan->users_before_us = 0;
}

static void visit_root(struct walk *walk, const char *root)
{
    bool bare = scan_look(walk->scan, path_join(walk->arena, root, "HEAD"), NULL);

    if (!bare || path_exists(path_join(walk->arena, root, ".git")))
        visit_checkout(walk, root, COVER_ALWAYS);
    /* Where .git is broken, git takes the directory itself for a repository if it can. */
    if (bare && (scan_look(walk->scan, path_join(walk->arena, root, "refs"), NULL) ||
                 scan_look(walk->scan, path_join(walk->arena, root, "commondir"), NULL)))
        visit_repository(walk, root, NULL, COVER_ALWAYS);
    else if (bare)
        visit_checkout(walk, root, COVER_ALWAYS);
}

/* A job can make the repository forget a worktree, in which the user goes on working. */
static void visit_rest(struct walk *walk)
{
    struct scan *scan = walk->scan;

    for (size_t i = 0; i < scan->record.place_count; i++) {
        const char *path = scan->record.places[i]->path;

        if (!scan->record.places[i]->seen && strcmp(path_name(path), ".git") == 0 &&
            scan_is_writable(scan, path) && path_exists(path))
            visit_checkout(walk, path_parent(walk->arena, path), COVER_NEVER);
    }
    for (size_t i = 0; i < scan->record.place_count && scan->rc == 0; i++) {
        struct place *place = scan->record.places[i];

        if (!place->seen && !texts_have(scan->put_off.items, place->path))
            place_revisit(scan, place);
    }
}

void walk_all(struct scan *scan)
{
    struct walk walk = {scan, scan->arena, {0}, 0};
    struct record *record = &scan->record;

    read_users_configuration(&walk);
    bool searches = scan->workdir && texts_have(record->roots.items, scan->workdir);
    if (searches)
        visit_root(&walk, scan->workdir);
    for (size_t i = 0; i < record->roots.count; i++)
        visit_root(&walk, record->roots.items[i]);
    if (searches) {
        bool cut;
        struct list found = search_workdir(scan, &cut);

        for (size_t i = 0; i < found.count; i++)
            visit_found(&walk, found.items[i]);
        record->search_was_cut = cut || (scan->busy && record->search_was_cut);
    }
    for (size_t i = 0; i < record->guarded.count; i++) {
        struct project project = {.anchor = "/", .coverage = COVER_NEVER};
        const char *path = follow_parent(&walk, record->guarded.items[i], project);

        if (path)
            visit_tree(&walk, path, project);
    }
    visit_rest(&walk);
    if (scan->rc == 0 && (scan->moment != SCAN_DURING_JOB || held_list(scan).count))
        tracked_settle(scan);
    places_conclude(scan);
}
