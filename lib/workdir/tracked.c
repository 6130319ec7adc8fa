/* What git's index has to do with the places. */
#include <errno.h>
#include <sha2.h>

#include "policy/hash.h"
#include "workdir/history.h"
#include "workdir/index.h"
#include "workdir/places.h"

enum {
    GITLINKS = 3 /* a memo's topic */
};

struct query {
    struct scan *scan;
    struct place **places; /* of one checkout */
    size_t count;
    const char *prefix;
    struct list found;
    size_t hash_bytes;
    struct place_entry **cleared;
    size_t cleared_count;
};

static bool collect_gitlink(void *context, const struct index_entry *item)
{
    struct query *query = context;

    if ((item->mode & S_IFMT) == INDEX_GITLINK && *item->name)
        list_add(query->scan->arena, &query->found,
                 text_printf(query->scan->arena, "%s", item->name));
    return false;
}

static const char *const *ask(struct query *query, const char *gitdir, uint64_t topic,
                              index_visit_fn *collect)
{
    struct scan *scan = query->scan;
    const char *path = path_join(scan->arena, gitdir, "index");
    struct stat status;
    mode_t type = scan_look(scan, path, &status);
    struct memo *memo = type ? scan_memo(scan, path, topic, &status) : NULL;

    if (!memo)
        return list_texts(&query->found);
    events_watch(scan->events, path, EVENTS_ALL);
    if (!memo->names || type == S_IFLNK) {
        int rc = index_read(scan->arena, gitdir, collect, query);

        scan->rc = rc < 0 ? rc : scan->rc;
        memo->names = list_texts(&query->found);
    }
    return memo->names;
}

const char *const *tracked_gitlinks(struct scan *scan, const char *gitdir)
{
    return ask(&(struct query){.scan = scan}, gitdir, GITLINKS, collect_gitlink);
}

static bool collect_first(void *context, const struct index_entry *item)
{
    struct query *query = context;

    if (!query->found.count && path_within(item->name, query->prefix))
        list_add(query->scan->arena, &query->found, query->prefix);
    return false;
}

bool tracked_beneath(struct scan *scan, const struct place *place, const char *name)
{
    struct query query = {scan, .prefix = history_prefix(place)};

    if (query.prefix && *name)
        query.prefix = path_join(scan->arena, query.prefix, name);
    return query.prefix &&
           (index_read(scan->arena, place->gitdir, collect_first, &query) < 0 || query.found.count);
}

/* The place that holds a path of the index, and the name there. */
static struct place *place_of(const struct query *query, const char *path, const char **name)
{
    for (size_t i = 0; i < query->count; i++) {
        const char *prefix = query->places[i]->path + strlen(query->places[i]->top) + 1;

        if (*path == *prefix && path_within(path, prefix)) {
            *name = path + strlen(prefix);
            *name += !!**name;
            return query->places[i];
        }
    }
    return NULL;
}

static bool collect_in_places(void *context, const struct index_entry *item)
{
    struct query *query = context;
    const char *name;

    if (place_of(query, item->name, &name))
        list_add(query->scan->arena, &query->found,
                 text_printf(query->scan->arena, "%s", item->name));
    return false;
}

static void mark(struct query *query, const char *path)
{
    const char *name = "";
    struct place *place = place_of(query, path, &name);

    for (size_t length = strlen(name); place;) {
        struct place_entry *entry = place_entry(place, text_copy(query->scan->arena, name, length));

        if (entry && entry->tracked)
            break;
        if (entry) {
            entry->tracked = true;
            query->scan->tracks_bulk |=
                entry->host[0] == CONTENT_BULK && entry->host[1] == CONTENT_DIRECTORY;
        }
        if (!length)
            break;
        while (--length && name[length] != '/')
            continue;
    }
}

/* A job has staged its version, and the host's file still has the user's. `git commit -a` there
 * would take that for an edit, and commit it over the job's work. A job that sees its own version
 * must have the bit off, or its further edits would not be committed. */
static bool wants_bit(const struct scan *scan, const struct place *place,
                      const struct place_entry *entry)
{
    return entry_is_held(entry) && entry->tracked && !entry->outdated &&
           (!place->covered ||
            (scan->moment == SCAN_DURING_JOB ? entry->skipped : scan->moment != SCAN_BEFORE_JOB));
}

static bool differs_from_host(struct query *query, const struct place_entry *entry,
                              const struct index_entry *item)
{
    unsigned char id[SHA256_DIGEST_LENGTH];
    struct content host;

    if (storage_get(&query->scan->storage, entry->host, &host) < 0 || !content_has_data(host.type))
        return true;
    index_hash_object(query->hash_bytes, "blob", host.data, host.length, id);
    return memcmp(id, item->id, query->hash_bytes) != 0 ||
           (host.type == CONTENT_PROGRAM) != !!(item->mode & S_IXUSR);
}

static bool set_bit(void *context, const struct index_entry *item)
{
    struct query *query = context;
    const char *name;
    const struct place *place = place_of(query, item->name, &name);
    struct place_entry *entry = place ? place_entry(place, name) : NULL;

    if (!entry)
        return false;
    bool has = item->skipped;
    bool wants = wants_bit(query->scan, place, entry) && differs_from_host(query, entry, item);
    entry->skipped &= has;
    if (has == wants || (has && !entry->skipped))
        return false;
    if (item->shared) {
        scan_note(query->scan,
                  "%s cannot be marked in a split index, so `git commit -a` on the host "
                  "would undo the job's version",
                  item->name);
        return false;
    }
    entry->skipped = true;
    /* The record must know of a bit for as long as the index may have it. */
    if (wants)
        scan_save(query->scan);
    else
        LIST_PUSH(query->scan->arena, query->cleared, query->cleared_count, entry);
    return true;
}

static void settle_checkout(struct query *query, const char *gitdir)
{
    struct scan *scan = query->scan;
    uint64_t topic = HASH_START;
    bool bits = false;

    for (size_t i = 0; i < query->count; i++) {
        topic = hash_text(topic, history_prefix(query->places[i]));
        for (size_t j = 0; j < query->places[i]->count; j++) {
            struct place_entry *entry = &query->places[i]->entries[j];

            entry->was_tracked = entry->tracked;
            entry->tracked = false;
        }
    }
    for (const char *const *path = ask(query, gitdir, topic, collect_in_places); *path; path++)
        mark(query, *path);
    for (size_t i = 0; i < query->count; i++) {
        struct place *place = query->places[i];

        for (struct place_entry *entry = place->entries; entry < place->entries + place->count;
             entry++) {
            if (entry->tracked && !entry->was_tracked && !scan->busy)
                history_remember_added(scan, place, entry->name, entry->host);
            entry->skipped &= entry->tracked;
            /* A deletion that is staged is no less pending. */
            entry->tracked |= entry->was_tracked && entry_is_held(entry) && !*entry->held;
            bits |= entry->skipped || wants_bit(scan, place, entry);
        }
    }
    if (!bits)
        return;
    query->hash_bytes = index_hash_bytes(scan->arena, gitdir);
    int rc = index_visit(scan->arena, gitdir, scan->moment == SCAN_DURING_JOB, set_bit, query);
    for (size_t i = 0; rc == 0 && i < query->cleared_count; i++)
        query->cleared[i]->skipped = false;
    scan->unfinished |= rc == -EAGAIN || rc == -EBUSY;
    if (rc < 0 && scan->moment != SCAN_DURING_JOB)
        scan_note(
            scan,
            "cannot mark the held files in %s/index (%s); check `git status` before you commit",
            scan_name(scan, gitdir), strerrordesc_np(-rc));
}

void tracked_settle(struct scan *scan)
{
    const struct record *record = &scan->record;

    for (size_t i = 0; i < record->place_count; i++) {
        const struct place *first = record->places[i];
        struct query query = {.scan = scan};

        if (!history_prefix(first) || !scan_is_first_visit(scan, "tracked", first->gitdir))
            continue;
        for (size_t j = i; j < record->place_count; j++) {
            struct place *place = record->places[j];

            if (history_prefix(place) && strcmp(place->gitdir, first->gitdir) == 0)
                LIST_PUSH(scan->arena, query.places, query.count, place);
        }
        settle_checkout(&query, first->gitdir);
    }
}
