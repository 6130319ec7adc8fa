/* The guard's work for jobs that died with their supervisor. They may have had another policy than
 * ours, or have changed what ours is made from, so every stock file of the workdir is looked at. */
#include "base/io.h"
#include "sandbox/stock.h"

static void grant_all(struct arena *arena, struct policy_grants *grants, const char *const *paths)
{
    for (; *paths; paths++)
        LIST_PUSH(arena, grants->rules, grants->rule_count,
                  {POLICY_GRANT, *paths, .access = POLICY_WRITE});
}

/* Takes the jobs to have been able to write all that the inventory was about. */
static bool enforce(const struct policy *ours, struct stock *stock, sandbox_note_fn *note,
                    void *context)
{
    struct policy theirs = *ours;
    struct policy_grants grants = {0};

    theirs.checkouts = stock->inventory.checkouts;
    theirs.guarded = stock->inventory.guarded;
    theirs.grants = &grants;
    theirs.grants_count = 1;
    grant_all(&stock->arena, &grants, theirs.checkouts);
    grant_all(&stock->arena, &grants, theirs.guarded);
    if (!stock->arena.failed)
        survey_enforce(&(struct sandbox){.policy = &theirs}, &stock->inventory, note, context);
    return !stock->arena.failed;
}

static void recover(const struct policy *policy, struct stock *stock, bool lost,
                    sandbox_note_fn *note, void *context)
{
    bool alone = stock_lock(stock->fd, F_OFD_SETLK, F_WRLCK) == 0;

    if ((!alone && (!lost || stock_lock(stock->fd, F_OFD_SETLKW, F_RDLCK) < 0)) ||
        !stock_is_unsettled(stock->fd))
        return;
    if (!stock_load(stock) || !enforce(policy, stock, note, context))
        note(context, STOCK_UNREADABLE);
    if (alone && !stock->arena.failed)
        stock_mark(stock->fd, false);
}

int recovery_run(const struct policy *policy, bool lost, sandbox_note_fn *note, void *context)
{
    struct arena arena = {0};
    struct list names = {0};

    int rc = path_list(&arena, policy->state_dir, &names);
    for (size_t i = 0; rc == 0 && i < names.count; i++) {
        if (!text_after(names.items[i], STOCK_PREFIX))
            continue;
        const char *path = path_join(&arena, policy->state_dir, names.items[i]);
        struct stock stock = {.fd = path_open(AT_FDCWD, path, O_RDWR)};

        rc = MIN(stock.fd, 0);
        if (rc == 0 && stock_is_unsettled(stock.fd)) {
            recover(policy, &stock, lost, note, context);
            /* A child that another thread has forked would keep the lock past our close. */
            stock_lock(stock.fd, F_OFD_SETLK, F_UNLCK);
        }
        if (arena.failed || stock.arena.failed)
            rc = -ENOMEM;
        stock_forget(&stock);
        io_close(&stock.fd);
    }
    arena_free(&arena);
    return path_is_missing(rc) ? 0 : rc;
}

void sandbox_recover(const struct policy *policy, sandbox_note_fn *note, void *context)
{
    if (policy->isolation != POLICY_UNCONFINED && recovery_run(policy, true, note, context) < 0)
        note(context, STOCK_UNREADABLE);
}
