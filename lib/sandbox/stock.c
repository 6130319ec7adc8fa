#include "sandbox/stock.h"

#include <stddef.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/hash.h"

struct header {
    uint64_t unsettled;
    uint64_t serial; /* 0 is none */
    uint64_t length;
    uint64_t checksum;
};

int stock_open(const struct policy *policy)
{
    uint64_t name = hash_number(HASH_START, policy->isolation);
    struct buffer path = {0};

    for (const char *const *root = policy->checkouts; *root; root++)
        name = hash_text(name, *root);
    for (const char *const *file = policy->guarded; *file; file++)
        name = hash_text(name, *file);
    buffer_printf(&path, "%s/" STOCK_PREFIX "%016jx", policy->state_dir, (uintmax_t)name);
    int fd =
        path.failed
            ? -ENOMEM
            : io_own(open(buffer_string(&path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
    buffer_free(&path);
    return fd;
}

int stock_lock(int fd, int command, short type)
{
    struct flock whole = {.l_type = type, .l_whence = SEEK_SET};

    while (fcntl(fd, command, &whole) < 0) {
        if (errno != EINTR)
            return -errno;
    }
    return command == F_OFD_GETLK ? whole.l_type : 0;
}

bool stock_is_unsettled(int fd)
{
    uint64_t mark = 0;

    return pread(fd, &mark, sizeof(mark), offsetof(struct header, unsettled)) > 0 && mark;
}

void stock_mark(int fd, bool unsettled)
{
    uint64_t mark = unsettled;

    (void)!pwrite(fd, &mark, sizeof(mark), offsetof(struct header, unsettled));
}

static uint64_t checksum(const char *data, size_t length)
{
    uint64_t hash = HASH_START;

    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (unsigned char)data[i]) * HASH_PRIME;
    return hash;
}

void stock_forget(struct stock *stock)
{
    arena_free(&stock->arena);
    stock->serial = 0;
}

static bool unpack_inventory(struct unpack *in, struct arena *arena, struct inventory *inventory)
{
    *inventory = (struct inventory){.coverage = unpack_number(in)};
    inventory->checkouts = unpack_strings(in, arena);
    inventory->guarded = unpack_strings(in, arena);
    inventory->nested.found = unpack_strings(in, arena);
    inventory->nested.searched = unpack_strings(in, arena);
    inventory->nested.stamp = unpack_number(in);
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

bool stock_load(struct stock *stock)
{
    struct header header;

    if (pread(stock->fd, &header, sizeof(header), 0) != sizeof(header) || header.length > INT32_MAX)
        return false;
    if (header.serial == stock->serial)
        return stock->serial != 0;
    stock_forget(stock);
    char *body = arena_alloc(&stock->arena, header.length);
    if (body && pread(stock->fd, body, header.length, sizeof(header)) == (ssize_t)header.length &&
        checksum(body, header.length) == header.checksum &&
        unpack_inventory(&(struct unpack){body, header.length, false}, &stock->arena,
                         &stock->inventory))
        stock->serial = header.serial;
    return stock->serial != 0;
}

void stock_store(int fd, const struct inventory *inventory, uint64_t serial)
{
    struct header header = {.serial = serial};
    struct buffer out = {0};

    buffer_append(&out, &header, sizeof(header));
    pack_number(&out, inventory->coverage);
    pack_strings(&out, inventory->checkouts);
    pack_strings(&out, inventory->guarded);
    pack_strings(&out, inventory->nested.found);
    pack_strings(&out, inventory->nested.searched);
    pack_number(&out, inventory->nested.stamp);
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
        (void)!pwrite(fd, out.data, out.length, 0);
    }
    buffer_free(&out);
}
