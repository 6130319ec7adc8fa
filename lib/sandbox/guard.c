/* The inventory that jobs are held to must date from a time when none ran, or a job could have its
 * own additions taken for the user's. So it is kept in a file that all sandboxes of one workdir
 * share: each running job holds a read lock on it, and only the holder of the write lock renews it.
 *
 * The lock, and the file offset that says a job is running, belong to an open file description that
 * a keeper shares with the supervisor, and so outlast the keeper. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "policy/hash.h"
#include "sandbox/survey.h"

enum {
    BETWEEN_JOBS,
    IN_JOB,
};

struct header {
    uint64_t serial; /* 0 is none */
    uint64_t length;
    uint64_t checksum;
};

struct sandbox_guard {
    struct sandbox *sandbox;
    int fd;
    bool begun;      /* by this process */
    uint64_t serial; /* of `inventory`; 0 is none */
    struct inventory inventory;
    struct arena arena;
};

static int open_record(const struct policy *policy)
{
    uint64_t name = hash_number(HASH_START, policy->isolation);
    struct buffer path = {0};

    for (const char *const *root = policy->checkouts; *root; root++)
        name = hash_text(name, *root);
    for (const char *const *file = policy->guarded; *file; file++)
        name = hash_text(name, *file);
    buffer_printf(&path, "%s/guard-%016jx", policy->state_dir, (uintmax_t)name);
    int fd =
        path.failed
            ? -ENOMEM
            : io_own(open(buffer_string(&path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    buffer_free(&path);
    return fd;
}

static int lock(int fd, int command, short type)
{
    struct flock whole = {.l_type = type, .l_whence = SEEK_SET};

    while (fcntl(fd, command, &whole) < 0) {
        if (errno != EINTR)
            return -errno;
    }
    return command == F_OFD_GETLK ? whole.l_type : 0;
}

bool guard_is_idle(struct sandbox *sandbox)
{
    if (sandbox->record_fd < 0)
        sandbox->record_fd = open_record(sandbox->policy);
    return lock(sandbox->record_fd, F_OFD_GETLK, F_WRLCK) == F_UNLCK;
}

static uint64_t checksum(const char *data, size_t length)
{
    uint64_t hash = HASH_START;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)data[i]) * HASH_PRIME;
    return hash;
}

static void forget(struct sandbox_guard *guard)
{
    arena_free(&guard->arena);
    guard->serial = 0;
}

static bool unpack_inventory(struct unpack *in, struct arena *arena, struct inventory *inventory)
{
    *inventory = (struct inventory){.coverage = unpack_number(in)};
    inventory->findings = unpack_strings(in, arena);
    while (inventory->findings[inventory->finding_count])
        inventory->finding_count++;
    inventory->witness_count = unpack_count(in);
    inventory->witnesses = arena_array(arena, inventory->witness_count + 1, sizeof(struct witness));
    for (size_t i = 0; inventory->witnesses && i < inventory->witness_count; i++) {
        inventory->witnesses[i].path = unpack_string(in);
        inventory->witnesses[i].stamp = unpack_number(in);
        inventory->witnesses[i].content = unpack_number(in);
    }
    return !in->failed && !arena->failed;
}

/* Returns whether the guard now has the record's inventory. */
static bool load(struct sandbox_guard *guard)
{
    struct header header;

    if (pread(guard->fd, &header, sizeof(header), 0) != sizeof(header) || header.length > INT32_MAX)
        return false;
    if (header.serial == guard->serial)
        return guard->serial != 0;
    forget(guard);
    char *body = arena_alloc(&guard->arena, header.length);
    if (body && pread(guard->fd, body, header.length, sizeof(header)) == (ssize_t)header.length &&
        checksum(body, header.length) == header.checksum &&
        unpack_inventory(&(struct unpack){body, header.length, false}, &guard->arena,
                         &guard->inventory))
        guard->serial = header.serial;
    return guard->serial != 0;
}

/* A full disk must not stop the job that would free it: this keeper still has the inventory. */
static void store(const struct sandbox_guard *guard)
{
    const struct inventory *inventory = &guard->inventory;
    struct header header = {.serial = guard->serial};
    struct buffer out = {0};

    buffer_append(&out, &header, sizeof(header));
    pack_number(&out, inventory->coverage);
    pack_strings(&out, inventory->findings);
    pack_number(&out, inventory->witness_count);
    for (size_t i = 0; i < inventory->witness_count; i++) {
        pack_string(&out, inventory->witnesses[i].path);
        pack_number(&out, inventory->witnesses[i].stamp);
        pack_number(&out, inventory->witnesses[i].content);
    }
    if (!out.failed) {
        header.length = out.length - sizeof(header);
        header.checksum = checksum(out.data + sizeof(header), header.length);
        memcpy(out.data, &header, sizeof(header));
        (void)!pwrite(guard->fd, out.data, out.length, 0);
    }
    buffer_free(&out);
}

static int renew(struct sandbox_guard *guard, bool alone)
{
    forget(guard);
    int rc = survey_take(guard->sandbox, &guard->arena, &guard->inventory);
    if (rc < 0)
        return rc;
    guard->serial = clock_read_us(CLOCK_REALTIME);
    if (alone)
        store(guard);
    return 0;
}

int sandbox_guard_create(struct sandbox *sandbox, struct sandbox_guard **made)
{
    const struct policy *policy = sandbox->policy;
    struct sandbox_guard *guard = calloc(1, sizeof(*guard));

    if (!(*made = guard))
        return -ENOMEM;
    guard->sandbox = sandbox;
    guard->fd = -1;
    if ((*policy->checkouts || *policy->guarded) && (guard->fd = open_record(policy)) < 0) {
        int rc = guard->fd;

        free(guard);
        *made = NULL;
        return rc;
    }
    sandbox->latest_guard_fd = guard->fd;
    return 0;
}

int sandbox_guard_begin(struct sandbox_guard *guard, struct execd_error *error)
{
    if (guard->fd < 0)
        return 0;
    bool alone = lock(guard->fd, F_OFD_SETLK, F_WRLCK) == 0;
    int rc = alone ? 0 : lock(guard->fd, F_OFD_SETLKW, F_RDLCK);

    if (rc == 0 &&
        (!load(guard) || (alone && !survey_is_current(guard->sandbox, &guard->inventory))))
        rc = renew(guard, alone);
    if (rc == 0 && alone)
        rc = lock(guard->fd, F_OFD_SETLK, F_RDLCK);
    if (rc == 0 && lseek(guard->fd, IN_JOB, SEEK_SET) < 0)
        rc = -errno;
    guard->begun = rc == 0;
    if (rc == 0)
        return 0;
    lock(guard->fd, F_OFD_SETLK, F_UNLCK);
    return error_system(error, rc, "cannot take stock of git's configuration and hooks");
}

void sandbox_guard_check(struct sandbox_guard *guard, sandbox_note_fn *note, void *context)
{
    if (guard->begun && !survey_is_current(guard->sandbox, &guard->inventory))
        survey_enforce(guard->sandbox, &guard->inventory, note, context);
}

void sandbox_guard_end(struct sandbox_guard *guard, sandbox_note_fn *note, void *context)
{
    if (guard->fd < 0)
        return;
    if (!guard->begun && lseek(guard->fd, 0, SEEK_CUR) == IN_JOB && !(guard->begun = load(guard)))
        note(context, "could not check git's configuration and hooks; look at them before you run "
                      "git here");
    sandbox_guard_check(guard, note, context);
    guard->begun = false;
    lseek(guard->fd, BETWEEN_JOBS, SEEK_SET);
    lock(guard->fd, F_OFD_SETLK, F_UNLCK);
}

void sandbox_guard_destroy(struct sandbox_guard *guard)
{
    if (!guard)
        return;
    if (guard->sandbox->latest_guard_fd == guard->fd)
        guard->sandbox->latest_guard_fd = -1;
    io_close(&guard->fd);
    arena_free(&guard->arena);
    free(guard);
}
