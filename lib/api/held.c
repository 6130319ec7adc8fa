#include <execd/held.h>

#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/error.h"
#include "policy/handle.h"
#include "sandbox/mark.h"
#include "workdir/checkout.h"
#include "workdir/diff.h"
#include "workdir/places.h"

enum {
    PATIENCE_MS = 10000
};

/* Returns 1 with the record locked, 0 if no job has run here, or -errno. Unless it is `current`,
 * what jobs that still run have written since the last look is left out: nobody has seen that. */
static int begin(struct checkout *checkout, bool current, struct execd_error *error)
{
    if (mark_is_in_job())
        return error_set(error, EPERM,
                         "only the host can look at what is held, or settle it; this is a job");
    int rc = checkout->policy->state_dir ? checkout_attach(checkout, false) : -ENOENT;
    if (rc == -ENOENT)
        return 0;
    if (rc == 0 && (rc = checkout_lock(checkout, clock_after_ms(PATIENCE_MS))) == 0 &&
        (current || checkout->scan.alone) && (rc = checkout_scan(checkout, SCAN_REVIEW, true)) < 0)
        checkout_unlock(checkout);
    return rc < 0 ? checkout_explain(checkout, rc, error) : 1;
}

static void end(struct checkout *checkout, bool locked)
{
    if (locked)
        checkout_unlock(checkout);
    checkout_detach(checkout);
    arena_free(&checkout->arena);
}

static struct content content_of_values(struct arena *arena, const char *key,
                                        const struct list *values)
{
    struct key_change change = {key, .new = *values};

    if (!values->count)
        return (struct content){.data = ""};
    return content_of_text(keydiff_apply(arena, &(struct git_config){.text = ""},
                                         &(struct keydiff){&change, 1}, false));
}

/* What is too large was never stored. */
static struct content content_of_version(struct scan *scan, const struct held_item *item,
                                         const char *version)
{
    struct content content;
    int rc = tree_load(scan, item->place, item->entry, version, &content);

    if (rc < 0 && rc != -ENOENT)
        scan->rc = rc;
    return rc < 0 ? (struct content){CONTENT_ODD, "", 0, {0}} : content;
}

static struct execd_held describe(struct scan *scan, const struct held_item *item,
                                  struct buffer *diff)
{
    const struct place_entry *entry = item->entry;
    const char *key = item->change.key;
    struct content old = key ? content_of_values(scan->arena, key, &item->change.old)
                             : content_of_version(scan, item, entry->host);
    struct content new = key ? content_of_values(scan->arena, key, &item->change.new)
                             : content_of_version(scan, item, entry->held);

    diff_append(diff, item->name, &old, &new);
    return (struct execd_held){item->name,
                               entry_path(scan->arena, item->place->path, entry),
                               key,
                               !old.type  ? "added"
                               : new.type ? "modified"
                                          : "deleted",
                               text_printf(scan->arena, "%s", buffer_string(diff)),
                               entry->tracked,
                               entry->outdated};
}

static const char *place_text(char **next, const char *text)
{
    const char *copy = text ? *next : NULL;

    if (text)
        *next = stpcpy(*next, text) + 1;
    return copy;
}

static int export_list(struct scan *scan, struct held_list held, struct execd_held ***list)
{
    struct execd_held *items = arena_array(scan->arena, held.count + 1, sizeof(*items));
    size_t size = (held.count + 1) * sizeof(void *) + held.count * sizeof(*items);

    for (size_t i = 0; items && i < held.count; i++) {
        struct buffer diff = {0};

        items[i] = describe(scan, &held.items[i], &diff);
        scan->arena->failed |= diff.failed;
        buffer_free(&diff);
        size += strlen(items[i].name) + strlen(items[i].path) +
                strlen(text_or_empty(items[i].key)) + strlen(items[i].diff) + 4;
    }
    if (scan->rc < 0)
        return scan->rc;
    if (!items || scan->arena->failed || !(*list = calloc(1, size)))
        return -ENOMEM;
    struct execd_held *copies = (struct execd_held *)(*list + held.count + 1);
    char *next = (char *)(copies + held.count);
    for (size_t i = 0; i < held.count; i++) {
        copies[i] = items[i];
        copies[i].name = place_text(&next, items[i].name);
        copies[i].path = place_text(&next, items[i].path);
        copies[i].key = place_text(&next, items[i].key);
        copies[i].diff = place_text(&next, items[i].diff);
        (*list)[i] = &copies[i];
    }
    return 0;
}

int execd_held_list(const struct execd_policy *handle, struct execd_held ***list,
                    struct execd_error *error)
{
    struct checkout checkout = checkout_of(handle->policy);
    int locked = begin(&checkout, true, error), rc = MIN(locked, 0);

    *list = NULL;
    checkout.scan.arena = &checkout.arena;
    if (rc == 0 && (rc = export_list(&checkout.scan, held_list(&checkout.scan), list)) < 0)
        error_system(error, rc, "cannot read what is held in %s", checkout.path);
    end(&checkout, locked > 0);
    return rc;
}

static bool is_named(struct scan *scan, const struct held_item *item, const char *name)
{
    const char *path = entry_path(scan->arena, item->place->path, item->entry),
               *key = item->change.key;
    const char *colon = key ? text_after(name, scan_name(scan, path)) : NULL;

    if (key && strcasecmp(colon && *colon == ':' ? colon + 1 : name, key) == 0)
        return true;
    return *name && (*name == '/' || scan->workdir) &&
           path_within(path,
                       path_simplify(scan->arena, path_join(scan->arena, scan->workdir, name)));
}

static int settle_named(struct scan *scan, const char *const *names, bool accept,
                        struct execd_error *error)
{
    struct held_list held = held_list(scan);
    bool *chosen = arena_array(scan->arena, held.count + 1, sizeof(*chosen));
    int count = 0;

    if (!chosen || scan->rc < 0)
        return error_system(error, chosen ? scan->rc : ENOMEM, "cannot read what is held");
    for (const char *const *name = names; name && *name; name++) {
        bool found = false;

        for (size_t i = 0; i < held.count; i++) {
            if (is_named(scan, &held.items[i], *name))
                found = chosen[i] = true;
        }
        if (!found)
            return error_set(error, ENOENT, "nothing is held under the name %.200s", *name);
    }
    /* Backwards, so that a directory is empty before a file takes its place. */
    for (size_t i = held.count; i--;) {
        /* The user's later edit gives way only to a version that is asked for by its own name. */
        if ((names && *names && !chosen[i]) ||
            (accept && held.items[i].entry->outdated && !texts_have(names, held.items[i].name)))
            continue;
        int rc = (accept ? held_accept : held_drop)(scan, &held.items[i]);
        if (rc == -EAGAIN || rc == -EBUSY)
            return error_set(error, rc, "%s is being changed; look at it again",
                             held.items[i].name);
        if (rc < 0)
            return error_system(error, rc, "cannot %s %s", accept ? "accept" : "drop",
                                held.items[i].name);
        count++;
    }
    return count;
}

static int settle(const struct execd_policy *handle, const char *const *names, bool accept,
                  struct execd_error *error)
{
    struct checkout checkout = checkout_of(handle->policy);
    int locked = begin(&checkout, false, error);

    checkout.scan.arena = &checkout.arena;
    int count = locked < 0 ? locked : settle_named(&checkout.scan, names, accept, error);
    int rc = locked > 0 ? checkout_scan(&checkout, SCAN_REVIEW, true) : 0;
    /* A scan only keeps in memory a record that it cannot save. */
    if (locked > 0 && rc == 0)
        rc = scan_save(&checkout.scan);
    if (rc < 0 && count >= 0)
        count = checkout_explain(&checkout, rc, error);
    end(&checkout, locked > 0);
    return count;
}

int execd_held_accept(const struct execd_policy *handle, const char *const *names,
                      struct execd_error *error)
{
    return settle(handle, names, true, error);
}

int execd_held_drop(const struct execd_policy *handle, const char *const *names,
                    struct execd_error *error)
{
    return settle(handle, names, false, error);
}
