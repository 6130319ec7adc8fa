/* The guard, over one keeper's jobs. The stock file's lock, and the file offset that says a job is
 * running, belong to an open file description that the keeper shares with the supervisor, and so
 * outlast the keeper. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "sandbox/stock.h"
#include "sandbox/watch.h"

enum {
    BETWEEN_JOBS,
    IN_JOB,
};

enum {
    CALM_LOOKS = 4, /* before it pays to watch the inventory's directories */
    CALM_MS = 100,  /* inotify misses what another machine does to a shared file system */
};

/* A run of looks at one inventory, between which no watched directory has changed. */
struct calm {
    uint64_t lull, serial, ends_us;
    unsigned looks;
    bool watched; /* so are all that the inventory depends on */
};

struct sandbox_guard {
    struct sandbox *sandbox;
    struct stock stock;
    bool begun; /* by this process */
    struct calm calm;
    struct buffer held_notes;
};

bool guard_is_idle(struct sandbox *sandbox)
{
    if (sandbox->stock_fd < 0)
        sandbox->stock_fd = stock_open(sandbox->policy);
    return stock_lock(sandbox->stock_fd, F_OFD_GETLK, F_WRLCK) == F_UNLCK &&
           !stock_is_unsettled(sandbox->stock_fd);
}

void guard_hold_note(void *buffer, const char *text)
{
    buffer_printf(buffer, "after an earlier job that was lost: %s%c", text, '\0');
}

static void release_notes(struct buffer *held, sandbox_note_fn *note, void *context)
{
    for (size_t at = 0; at < held->length; at += strlen(held->data + at) + 1)
        note(context, held->data + at);
    buffer_free(held);
}

static bool lock_alone(const struct sandbox_guard *guard)
{
    return stock_lock(guard->stock.fd, F_OFD_SETLK, F_WRLCK) == 0;
}

static void unlock(const struct sandbox_guard *guard)
{
    stock_lock(guard->stock.fd, F_OFD_SETLK, F_UNLCK);
}

/* Whether no file has come or gone since the last look. */
static bool has_same_names(struct sandbox_guard *guard)
{
    struct calm *calm = &guard->calm;
    uint64_t lull = watch_lull(guard->sandbox->watch);

    if (!lull || lull != calm->lull || guard->stock.serial != calm->serial ||
        clock_now_us() >= calm->ends_us)
        *calm = (struct calm){lull, guard->stock.serial, .ends_us = clock_after_ms(CALM_MS)};
    else if (calm->watched)
        return true;
    else if (++calm->looks == CALM_LOOKS)
        calm->watched = survey_watch(guard->sandbox, &guard->stock.inventory);
    return false;
}

/* Whether the same things are nested in the workdir as before. Most changes to its directories
 * leave them so, and are not worth a new survey, which reads git's whole index. */
static bool keeps_nested(struct sandbox_guard *guard, bool may_store)
{
    struct inventory updated = guard->stock.inventory;
    struct arena arena = {0};

    nested_search(guard->sandbox->policy, &arena, &updated.nested);
    bool same = strcmp(texts_join(&arena, updated.nested.found, "\n"),
                       texts_join(&arena, guard->stock.inventory.nested.found, "\n")) == 0 &&
                !arena.failed;
    if (same && may_store)
        stock_store(guard->stock.fd, &updated, clock_read_us(CLOCK_REALTIME));
    arena_free(&arena);
    return same && (!may_store || stock_load(&guard->stock));
}

static bool is_current(struct sandbox_guard *guard, bool may_store)
{
    const struct inventory *inventory = &guard->stock.inventory;
    bool same_names = has_same_names(guard);
    bool same_files = survey_is_current(guard->sandbox, inventory, same_names);

    if (same_files && (same_names || nested_is_current(&inventory->nested)))
        return true;
    guard->calm = (struct calm){0};
    return same_files && keeps_nested(guard, may_store);
}

static void enforce(struct sandbox_guard *guard, sandbox_note_fn *note, void *context)
{
    if (!is_current(guard, false))
        survey_enforce(guard->sandbox, &guard->stock.inventory, note, context);
}

/* Needs the write lock. */
static void settle(struct sandbox_guard *guard, sandbox_note_fn *note, void *context)
{
    if (!stock_is_unsettled(guard->stock.fd))
        return;
    if (stock_load(&guard->stock))
        enforce(guard, note, context);
    stock_mark(guard->stock.fd, false);
}

static int renew(struct sandbox_guard *guard, bool alone)
{
    struct stock *stock = &guard->stock;

    stock_forget(stock);
    int rc = survey_take(guard->sandbox, &stock->arena, &stock->inventory);
    if (rc < 0)
        return rc;
    stock->serial = clock_read_us(CLOCK_REALTIME);
    if (alone)
        stock_store(stock->fd, &stock->inventory, stock->serial);
    return 0;
}

static int take_stock(struct sandbox_guard *guard, bool alone)
{
    if (alone)
        settle(guard, guard_hold_note, &guard->held_notes);
    if (stock_load(&guard->stock) && (!alone || is_current(guard, true)))
        return 0;
    return renew(guard, alone);
}

int sandbox_guard_create(struct sandbox *sandbox, struct sandbox_guard **made)
{
    const struct policy *policy = sandbox->policy;
    struct sandbox_guard *guard = calloc(1, sizeof(*guard));
    int fd = -1;

    *made = NULL;
    if (!guard)
        return -ENOMEM;
    if ((*policy->checkouts || *policy->guarded) && (fd = stock_open(policy)) < 0) {
        free(guard);
        return fd;
    }
    *guard = (struct sandbox_guard){sandbox, .stock.fd = fd, .held_notes = sandbox->held_notes};
    sandbox->held_notes = (struct buffer){0};
    sandbox->latest_guard_fd = fd;
    *made = guard;
    return 0;
}

int sandbox_guard_begin(struct sandbox_guard *guard, struct execd_error *error)
{
    int fd = guard->stock.fd;

    if (fd < 0)
        return 0;
    bool alone = lock_alone(guard);
    int rc = alone ? 0 : stock_lock(fd, F_OFD_SETLKW, F_RDLCK);

    if (rc == 0)
        rc = take_stock(guard, alone);
    if (rc == 0 && alone)
        rc = stock_lock(fd, F_OFD_SETLK, F_RDLCK);
    if (rc == 0 && lseek(fd, IN_JOB, SEEK_SET) < 0)
        rc = -errno;
    guard->begun = rc == 0;
    if (rc < 0) {
        unlock(guard);
        return error_system(error, rc, "cannot take stock of git's configuration and hooks");
    }
    stock_mark(fd, true);
    return 0;
}

void sandbox_guard_check(struct sandbox_guard *guard, sandbox_note_fn *note, void *context)
{
    release_notes(&guard->held_notes, note, context);
    if (guard->begun)
        enforce(guard, note, context);
}

void sandbox_guard_end(struct sandbox_guard *guard, sandbox_note_fn *note, void *context)
{
    int fd = guard->stock.fd;

    if (fd >= 0 && !guard->begun && lseek(fd, 0, SEEK_CUR) == IN_JOB &&
        !(guard->begun = stock_load(&guard->stock)))
        note(context, STOCK_UNREADABLE);
    bool last = guard->begun && lock_alone(guard);
    sandbox_guard_check(guard, note, context);
    if (fd < 0)
        return;
    if (last)
        stock_mark(fd, false);
    lseek(fd, BETWEEN_JOBS, SEEK_SET);
    unlock(guard);
    /* Two jobs that end together each see the other's lock. */
    if (guard->begun && !last && lock_alone(guard)) {
        settle(guard, note, context);
        unlock(guard);
    }
    guard->begun = false;
}

void sandbox_guard_destroy(struct sandbox_guard *guard)
{
    if (!guard)
        return;
    if (guard->sandbox->latest_guard_fd == guard->stock.fd)
        guard->sandbox->latest_guard_fd = -1;
    io_close(&guard->stock.fd);
    stock_forget(&guard->stock);
    buffer_free(&guard->held_notes);
    free(guard);
}
