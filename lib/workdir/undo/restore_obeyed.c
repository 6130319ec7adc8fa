/* The real files get only what the host has had, or what would cross from a job. */
#include "policy/obeyed.h"
#include "workdir/harmless.h"
#include "workdir/history.h"
#include "workdir/places.h"
#include "workdir/undo/restore.h"

static const char *absolute(struct restore *restore, const char *path)
{
    return path_join(restore->arena, restore->scan->workdir, path);
}

static struct place *place_of(struct restore *restore, const char *path, const char **name)
{
    const struct record *record = &restore->scan->record;

    for (size_t i = 0; i < record->place_count; i++) {
        struct place *place = record->places[i];

        if (!path_within(path, place->path))
            continue;
        *name = path + strlen(place->path);
        *name += **name == '/';
        if (!listing_shares_worktrees(place) || !path_within(*name, "worktrees"))
            return place;
    }
    return NULL;
}

static bool is_config(const char *path)
{
    return version_gitdir_length(path) && !strstr(path, "/refs/") &&
           texts_match(WORDS("*/config", "*/config.worktree", "*/sequencer/opts"), path, 0);
}

/* For a place that is gone, or is yet to be. */
static bool has_obeyed_name(struct arena *arena, const char *path)
{
    const char *inner = path + version_gitdir_length(path);

    for (const char *const *name = text_split(arena, path, "/"); *name; name++) {
        const struct obeyed *row = obeyed_find(*name);

        if (row && !(row->has_worktrees && name[1] && strcmp(name[1], "worktrees") == 0))
            return true;
    }
    return inner != path && !strstr(inner, "/refs/") &&
           (!*inner || is_config(path) ||
            texts_match(WORDS("*/hooks", "*/hooks/*", "*/remotes/*", "*/branches/*", "*/commondir",
                              "*/git-rebase-todo", "*/strategy"),
                        inner, 0));
}

/* Such a path could lead the host elsewhere, if it were a link. */
static bool is_above_a_place(struct restore *restore, const char *path)
{
    const struct record *record = &restore->scan->record;
    bool above = false;

    for (size_t i = 0; i < record->place_count; i++)
        above |= path_within(record->places[i]->path, path);
    return above;
}

static struct content content_of(struct restore *restore, const struct version *version)
{
    struct content content = {.type = version->kind == VERSION_DIRECTORY ? CONTENT_DIRECTORY
                                      : version->kind == VERSION_LINK    ? CONTENT_LINK
                                      : version->mode & S_IXUSR          ? CONTENT_PROGRAM
                                      : version->kind                    ? CONTENT_FILE
                                                                         : CONTENT_ABSENT,
                              .data = ""};

    if (content_has_data(content.type) &&
        undo_store_read(restore->store, restore->arena, version->hash, &content.data,
                        &content.length) < 0)
        content = (struct content){.type = CONTENT_ODD, .data = ""};
    return content;
}

static bool are_harmless_settings(struct restore *restore, const struct place *place,
                                  const struct content *old, const struct content *new)
{
    struct git_config host, next;

    if (new->type != CONTENT_FILE || (old->type && old->type != CONTENT_FILE) ||
        git_config_parse(restore->arena, old->data, old->length, &host) < 0 ||
        git_config_parse(restore->arena, new->data, new->length, &next) < 0)
        return false;
    struct keydiff changes = keydiff_compare(restore->arena, &host, &next);
    bool all = true;
    harmless_settings(restore->scan, place, &host, &changes);
    for (size_t i = 0; i < changes.count; i++)
        all &= changes.items[i].crosses;
    return all && !restore->arena->failed;
}

static struct place new_config(struct arena *arena, const char *path)
{
    const char *gitdir = path_parent(arena, path);

    return (struct place){path, PLACE_CONFIG, gitdir, path_parent(arena, gitdir), .gitdir = gitdir};
}

static bool is_known(struct restore *restore, const struct place *place, const char *name,
                     const struct version *version)
{
    struct content content = content_of(restore, version);

    return place && content_has_data(content.type) &&
           history_has(restore->scan, place, name, content_version(restore->arena, &content));
}

/* Whether a job's change from the one version to the other would cross. */
static bool would_cross(struct restore *restore, const struct place *place, const char *name,
                        const struct delta *delta)
{
    const char *path = absolute(restore, delta->path);
    struct content old = content_of(restore, &delta->before);
    struct content new = content_of(restore, &delta->after);

    if (is_known(restore, place, name, &delta->after))
        return true;
    if (place ? place->kind != PLACE_CONFIG : !is_config(delta->path))
        return harmless_file(restore->scan, path, &old, &new);
    struct place config = place ? *place : new_config(restore->arena, path);
    config.made |= !place || (!old.type && delta->after.settled);
    return are_harmless_settings(restore, &config, &old, &new);
}

/* A job may have written a settled version where nothing was obeyed then, and so nothing vetted. */
static bool is_the_hosts(struct restore *restore, const struct place *place, const char *name,
                         struct delta delta)
{
    delta.before = delta.after;
    for (size_t at = restore->journal.count; delta.after.settled && at--;) {
        const struct journal_entry *entry = &restore->journal.entries[at];
        const struct delta *step = deltas_find(entry->deltas, delta.path);

        if ((entry->kind == ENTRY_JOB || entry->kind == ENTRY_APPLY) && step &&
            version_has_data(&delta.before) && version_is_same(&step->after, &delta.before) &&
            !is_known(restore, place, name, &delta.before))
            delta.before = step->before;
    }
    return delta.after.settled && (version_is_same(&delta.before, &delta.after) ||
                                   would_cross(restore, place, name, &delta));
}

bool restore_may_write(struct restore *restore, const struct delta *delta)
{
    const struct version *after = &delta->after;
    const char *path = absolute(restore, delta->path), *name = "";
    const struct place *place = place_of(restore, path, &name);

    if (place ? is_the_hosts(restore, place, name, *delta) : after->settled || !after->kind)
        return true;
    if (!place && !has_obeyed_name(restore->arena, delta->path) &&
        !version_is_hidden(restore->scan->policy->guarded, path))
        return after->kind != VERSION_LINK || !is_above_a_place(restore, path);
    return (!after->kind || after->mode & S_IRUSR) && would_cross(restore, place, name, delta);
}

bool restore_is_settled(struct restore *restore, const char *path)
{
    const char *name;
    const struct place *place =
        restore->scan->busy_us ? place_of(restore, absolute(restore, path), &name) : NULL;

    return !restore->scan->busy_us || (place && !scan_is_exposed(restore->scan, place));
}

bool restore_is_users_config(struct restore *restore, const struct delta *delta)
{
    const char *name;
    const struct place *place = place_of(restore, absolute(restore, delta->path), &name);

    return place && place->kind == PLACE_CONFIG && place->covered && delta->after.settled;
}

/* The configuration of a repository that comes back. */
static struct place *revive(struct restore *restore, const struct delta *delta)
{
    struct scan *scan = restore->scan;
    struct place config =
        new_config(scan->arena, path_join(scan->arena, scan->workdir,
                                          text_printf(scan->arena, "%s", delta->path)));
    struct place *place = NULL;

    if (is_config(delta->path) && delta->after.kind == VERSION_FILE &&
        is_the_hosts(restore, &config, "", *delta) &&
        (place = ARENA_NEW(scan->arena, struct place))) {
        *place = config;
        LIST_PUSH(scan->arena, place->entries, place->count, {"", "", "", .held = NULL});
        LIST_PUSH(scan->arena, scan->record.places, scan->record.place_count, place);
    }
    return place;
}

void restore_vouch(struct restore *restore, const struct delta *delta)
{
    struct scan *scan = restore->scan;
    const char *name;
    struct place *place = place_of(restore, absolute(restore, delta->path), &name);

    if (!place && (place = revive(restore, delta)))
        name = "";
    if (!place || !scan_is_exposed(scan, place))
        return;
    struct content content = content_of(restore, &delta->after);
    struct place_entry *entry = place_entry(place, name);
    const char *version = content_version(scan->arena, &content);
    if (!entry)
        history_remember(scan, place, name, version);
    else if (storage_put(&scan->storage, version, &content) == 0) {
        entry->host = version;
        entry->real_stamp = 0;
    }
}

void restore_name_held(struct restore *restore, uint64_t since_us)
{
    struct held_list held = held_list(restore->scan);

    for (const struct held_item *item = held.items; item < held.items + held.count; item++) {
        if (item->entry->held_us >= since_us)
            restore_omit(restore, (struct delta){item->name, .after.kind = VERSION_FILE},
                         "the host would obey it, so it is held", false);
    }
}

void restore_copies(struct restore *restore, uint64_t from_us, uint64_t to_us)
{
    struct held_list held = held_list(restore->scan);

    for (size_t i = held.count; i--;) {
        const struct place_entry *entry = held.items[i].entry;

        if (entry->held && !*entry->held && entry->held_us >= from_us && entry->held_us <= to_us)
            held_drop(restore->scan, &held.items[i]);
    }
}
