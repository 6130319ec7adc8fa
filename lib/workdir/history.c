#include "workdir/history.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>

#include "policy/git.h"
#include "workdir/objects.h"

#define TIPS_FORMAT "tips 1\n"

enum {
    WALK_MS = 1000, /* the newest commits come first */
    MAX_TIPS_BYTES = 256 << 20,
    ENOUGH_COMMITS = 500,
    MAX_JOBS_COMMITS = 1000,
};

/* A walk through commits, from some of them back. */
struct walk {
    struct objects *objects;
    struct list queue;
    size_t next;
    void *seen;
};

/* The user's commits that the checkout stands on, as last worked out. */
struct history {
    const char *gitdir, *prefix;
    bool exactly;         /* HEAD is itself one of them */
    struct list listings; /* for each, what it has beneath the prefix: "\n", and a line a file */
};

const char *history_prefix(const struct place *place)
{
    const char *rest = place->top && place->gitdir ? text_after(place->path, place->top) : NULL;

    return rest && *rest == '/' && !path_within(place->path, place->gitdir) &&
                   !path_within(rest, "/.git")
               ? rest + 1
               : NULL;
}

static const char *tips_path(struct scan *scan, const char *common)
{
    struct arena *arena = scan->arena;

    return text_printf(arena, "%s/" STORAGE_REPOSITORIES "/%016" PRIx64,
                       path_parent(arena, scan->policy->state_dir),
                       disk_identity(AT_FDCWD, common));
}

void history_meet(struct scan *scan, const char *common)
{
    const char *path = tips_path(scan, common);

    if (path_exists(path))
        return;
    const char *const *tips =
        scan_was_writable(scan, common) ? NULL : objects_name(scan, common, WORDS("--all", "HEAD"));
    struct content file = content_of_text(text_printf(
        scan->arena, TIPS_FORMAT "%s\n", tips ? texts_join(scan->arena, tips, "\n") : ""));

    if (!scan->arena->failed)
        disk_put(scan->arena, path, &file, &(struct stat){0});
}

static const char *const *read_tips(struct scan *scan, const char *common)
{
    struct content file;

    disk_read(scan->arena, tips_path(scan, common), MAX_TIPS_BYTES, &file);
    return text_split(scan->arena, text_after(file.data, TIPS_FORMAT), "\n");
}

/* The name that the file has in any checkout, so that a copy or a new worktree may have it too. */
static const char *subject_of(struct arena *arena, const char *place, const char *name)
{
    return text_printf(arena, "%s/%s", path_name(place), name);
}

void history_remember(struct scan *scan, const struct place *place, const char *name,
                      const char *version)
{
    if (content_has_data((enum content_type) * version))
        storage_remember(&scan->storage, subject_of(scan->arena, place->path, name), version);
}

void history_remember_added(struct scan *scan, const struct place *place, const char *name,
                            const char *version)
{
    if (content_has_data((enum content_type)version[0]))
        storage_remember(&scan->storage, subject_of(scan->arena, place->path, name), "added");
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void keep(void *text)
{
    (void)text;
}

static bool is_new(struct walk *walk, const char *key)
{
    const char **stored = tsearch(key, &walk->seen, compare_texts);

    return stored && *stored == key;
}

static void enqueue(struct walk *walk, const char *name, size_t length)
{
    struct arena *arena = walk->objects->scan->arena;
    const char *copy = text_copy(arena, name, length);

    if (is_new(walk, copy))
        list_add(arena, &walk->queue, copy);
}

/* Reads a commit or a tag, and queues what it leads to. Returns a commit's tree, or NULL. */
static const char *step(struct walk *walk, const char *name, bool onward)
{
    struct content object;
    const char *type = objects_read(walk->objects, name, &object), *tree = NULL, *rest;
    size_t digits = 2 * walk->objects->hash_bytes;

    if (!type || !texts_have(WORDS("commit", "tag"), type))
        return NULL;
    for (const char *line = object.data;
         (rest = strchr(line, ' ')) && strcspn(++rest, "\n") == digits && rest[digits];
         line = rest + digits + 1) {
        if (text_after(line, "tree "))
            tree = text_copy(walk->objects->scan->arena, rest, digits);
        else if (onward && (text_after(line, "parent ") || text_after(line, "object ")))
            enqueue(walk, rest, digits);
    }
    return tree;
}

typedef void found_fn(struct walk *walk, void *context, const char *path, const char *id,
                      unsigned long mode);

/* Finds the files at or beneath `prefix`. With `once`, what was met before is passed over. */
static void descend(struct walk *walk, const char *tree, const char *path, const char *prefix,
                    bool once, found_fn *found, void *context)
{
    struct objects *objects = walk->objects;
    struct arena *arena = objects->scan->arena;
    struct arena_mark mark = arena_mark(&objects->arena);
    struct content object = {0};
    const char *type = strlen(path) < PATH_MAX ? objects_read(objects, tree, &object) : NULL;
    size_t wanted = strcspn(prefix, "/");

    for (const char *at = object.data, *end = at + object.length;
         type && strcmp(type, "tree") == 0 && at < end;) {
        const char *name = strchr(at, ' '), *id = at + strlen(at) + 1;
        unsigned long mode = strtoul(at, NULL, 8);

        if (!name || (size_t)(end + 1 - id) <= objects->hash_bytes)
            break;
        name++;
        at = id + objects->hash_bytes;
        if (strchr(name, '/') ||
            (wanted && (strlen(name) != wanted || memcmp(name, prefix, wanted) != 0)))
            continue;
        const char *child = *path ? path_join(arena, path, name) : text_printf(arena, "%s", name);
        const char *hex = text_hex(arena, id, objects->hash_bytes), *rest = prefix + wanted;
        if (once && !is_new(walk, text_printf(arena, "%s %lo %s", hex, mode, child)))
            continue;
        if (S_ISDIR(mode))
            descend(walk, hex, child, rest + !!*rest, once, found, context);
        else if (!*rest)
            found(walk, context, child, hex, mode);
    }
    arena_release(&objects->arena, mark);
}

static void learn_version(struct walk *walk, void *prefix, const char *path, const char *id,
                          unsigned long mode)
{
    struct scan *scan = walk->objects->scan;
    const char *name = path + strlen(prefix);
    struct content blob;

    if ((!S_ISREG(mode) && !S_ISLNK(mode)) || !objects_read(walk->objects, id, &blob))
        return;
    blob.type = S_ISLNK(mode) ? CONTENT_LINK : mode & S_IXUSR ? CONTENT_PROGRAM : CONTENT_FILE;
    const char *subject = subject_of(scan->arena, prefix, name + !!*name);
    const char *version = content_version(scan->arena, &blob);
    storage_remember(&scan->storage, subject, version);
    storage_remember(&scan->storage, subject, text_printf(scan->arena, "committed %s", version));
}

/* Walks the user's commits. With a prefix, remembers each version beneath it. */
static void walk_users(struct walk *walk, const char *const *tips, const char *prefix)
{
    struct objects *objects = walk->objects;

    for (; *tips; tips++)
        enqueue(walk, *tips, strlen(*tips));
    while (walk->next < walk->queue.count && objects->socket >= 0) {
        struct arena_mark mark = arena_mark(&objects->arena);
        const char *tree = step(walk, walk->queue.items[walk->next++], true);

        if (tree && prefix)
            descend(walk, tree, "", prefix, true, learn_version, (void *)prefix);
        arena_release(&objects->arena, mark);
    }
}

static void learn(struct scan *scan, const char *gitdir, const char *prefix)
{
    const char *common = git_common_directory(scan->arena, gitdir), *done = tips_path(scan, common);
    struct objects objects;
    struct walk walk = {.objects = &objects};

    if (storage_knows(&scan->storage, done, prefix))
        return;
    const char *const *tips = read_tips(scan, common);
    if (!*tips)
        return;
    if (objects_open(&objects, scan, common, WALK_MS) == 0)
        walk_users(&walk, tips, prefix);
    /* On a machine so busy that git has hardly answered, try again next time. */
    if (walk.next > ENOUGH_COMMITS || objects.socket >= 0)
        storage_remember(&scan->storage, done, prefix);
    tdestroy(walk.seen, keep);
    objects_close(&objects);
}

bool history_has(struct scan *scan, const struct place *place, const char *name,
                 const char *version)
{
    const char *subject = subject_of(scan->arena, place->path, name),
               *prefix = history_prefix(place);

    if (storage_knows(&scan->storage, subject, version))
        return true;
    if (!prefix || !content_has_data((enum content_type) * version))
        return false;
    learn(scan, place->gitdir, prefix);
    /* It may be in a job's clone of the workdir. */
    const char *own = scan->workdir ? git_checkout_at(scan->arena, scan->workdir).dir : NULL;
    if (own && !storage_knows(&scan->storage, subject, version))
        learn(scan, own, prefix);
    return storage_knows(&scan->storage, subject, version);
}

static void list_file(struct walk *walk, void *listing, const char *path, const char *id,
                      unsigned long mode)
{
    (void)walk;
    (void)id;
    (void)mode;
    buffer_printf(listing, "%s\n", path);
}

static void add_listing(struct history *history, struct walk *walk, const char *tree)
{
    struct arena *arena = walk->objects->scan->arena;
    struct content object;
    struct buffer listing = {0};

    buffer_append_byte(&listing, '\n');
    descend(walk, tree, "", history->prefix, false, list_file, &listing);
    if (!listing.failed && objects_read(walk->objects, tree, &object))
        list_add(arena, &history->listings, text_printf(arena, "%s", buffer_string(&listing)));
    buffer_free(&listing);
}

static void find_footing(struct scan *scan, struct history *history)
{
    const char *common = git_common_directory(scan->arena, history->gitdir);
    const char *const *tips = read_tips(scan, common);
    const char *const *head = *tips ? objects_name(scan, history->gitdir, WORDS("HEAD")) : NULL;
    struct objects objects;
    struct walk users = {.objects = &objects}, jobs = {.objects = &objects};

    if (!head || !*head)
        return;
    if (objects_open(&objects, scan, common, WALK_MS) == 0 && !texts_have(tips, *head))
        walk_users(&users, tips, NULL);
    objects_close(&objects);
    enqueue(&jobs, *head, strlen(*head));
    objects_open(&objects, scan, common, WALK_MS);
    while (jobs.next < MIN(jobs.queue.count, MAX_JOBS_COMMITS)) {
        const char *name = jobs.queue.items[jobs.next++];
        bool reached =
            users.seen ? !!tfind(name, &users.seen, compare_texts) : texts_have(tips, name);
        const char *tree = step(&jobs, name, !reached);

        history->exactly |= reached && jobs.next == 1;
        if (tree && reached)
            add_listing(history, &jobs, tree);
    }
    tdestroy(users.seen, keep);
    tdestroy(jobs.seen, keep);
    objects_close(&objects);
}

bool history_lacks(struct scan *scan, const struct place *place, const char *name,
                   const char *version)
{
    struct arena *arena = scan->arena;
    const char *prefix = history_prefix(place);
    struct history *history = scan->history;

    if (!prefix)
        return false;
    /* An untracked file is in no commit, so its absence from one says nothing. */
    learn(scan, place->gitdir, prefix);
    const char *subject = subject_of(arena, place->path, name);
    bool committed =
        storage_knows(&scan->storage, subject, text_printf(arena, "committed %s", version));
    if (!committed && !storage_knows(&scan->storage, subject, "added"))
        return false;
    if (!history || strcmp(history->gitdir, place->gitdir) != 0 ||
        strcmp(history->prefix, prefix) != 0) {
        if (!(history = scan->history = ARENA_NEW(arena, struct history)))
            return false;
        *history = (struct history){place->gitdir, prefix, false, {0}};
        find_footing(scan, history);
    }
    const char *line = text_printf(arena, "\n%s%s%s\n", prefix, *name ? "/" : "", name);
    /* All work since stands on commits that lack a file which was added later. */
    for (size_t i = 0; (committed || history->exactly) && i < history->listings.count; i++) {
        if (!strstr(history->listings.items[i], line))
            return true;
    }
    return false;
}
