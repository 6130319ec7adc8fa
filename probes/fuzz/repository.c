/* What is read of a repository that jobs can write: git's replies about its objects, and refs. */
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "workdir/index.h"
#include "workdir/objects.h"
#include "workdir/undo/repository.h"

/* ---- Replies ---- */

/* Asks for `blob`, and gets each part of `reply` in a read of its own. */
static bool is_believed(struct content blob, struct fuzz *reply)
{
    struct objects objects = {.hash_bytes = 20, .deadline_us = UINT64_MAX, .pidfd = -1};
    unsigned char digest[20];
    struct content got;
    int ends[2];

    assert(io_socket_pair(SOCK_SEQPACKET, ends) == 0);
    objects.socket = ends[0];
    while (reply->size) {
        struct content part = fuzz_part(reply);

        send(ends[1], part.data, part.length, MSG_DONTWAIT);
    }
    shutdown(ends[1], SHUT_WR);
    index_hash_object(sizeof(digest), "blob", blob.data, blob.length, digest);
    const char *type = objects_read(&objects, text_hex(reply->arena, digest, sizeof(digest)), &got);
    bool believed = type;
    assert(!believed || (strcmp(type, "blob") == 0 && got.length == blob.length &&
                         memcmp(got.data, blob.data, blob.length) == 0));
    objects_close(&objects);
    io_close(&ends[1]);
    return believed;
}

/* A blob, and a reply of `git cat-file`. The true reply must be believed, and no other content. */
void fuzz_replies(struct fuzz *in)
{
    struct content blob = fuzz_part(in);
    struct buffer honest = {.arena = in->arena};

    is_believed(blob, in);
    buffer_printf(&honest, "name blob %zu\n", blob.length);
    buffer_append(&honest, blob.data, blob.length);
    buffer_append_byte(&honest, '\n');
    assert(memmem(blob.data, blob.length, "%%", 2) ||
           is_believed(blob, &(struct fuzz){honest.data, honest.length, in->arena}));
}

/* ---- Refs ---- */

static const char *versions[2];

/* A version's hash is its place in `versions`, and the objects that start with 0 are gone. */
#define undo_store_read(store, arena, hash, data, size)                                            \
    ((void)(store), (void)(arena), *(data) = versions[*(hash)], 0)
#define objects_open(objects, scan, common, patience_ms)                                           \
    (((objects)->socket = dup(STDERR_FILENO)) < 0)
#define objects_read(objects, name, content) (*(name) != '0')
#include "workdir/undo/repository.c" // NOLINT(bugprone-suspicious-include)

static bool has_line(struct arena *arena, const char *text, const char *line)
{
    return strstr(text_printf(arena, "\n%s\n", text), text_printf(arena, "\n%s\n", line));
}

/* Two versions of a branch, packed-refs, and another worktree's HEAD and gitdir. The answers must
 * be those of a plain search of the lines. */
void fuzz_refs(struct fuzz *in)
{
    struct arena *arena = in->arena;
    struct undo_store store = {
        .checkout = {.policy = fuzz_policy()->policy, .scan = fuzz_scan(arena)}};
    const char *workdir = store.checkout.scan.workdir;
    struct delta branch = {
        ".git/refs/heads/a", {{0}, .kind = VERSION_FILE}, {{1}, .kind = VERSION_FILE}};
    struct deltas deltas = {&branch, 1};
    bool dangles = false;

    versions[0] = fuzz_part(in).data;
    versions[1] = fuzz_part(in).data;
    const char *packed = fuzz_file(in, workdir, ".git/packed-refs").data;
    const char *object = object_named(arena, versions[0]);
    assert(repository_has_packed(&store, arena, &(struct packed_refs){0}, branch.path,
                                 &branch.before) ==
           (object && has_line(arena, packed, text_printf(arena, "%s refs/heads/a", object))));
    for (const char *const *line = text_split(arena, versions[1], "\n"); *line; line++)
        dangles |=
            **line == '0' && object_named(arena, *line) && !has_line(arena, versions[0], *line);
    assert(repository_dangling(&store, arena, deltas).count == dangles);

    const char *head = fuzz_file(in, workdir, ".git/worktrees/b/HEAD").data;
    fuzz_file(in, workdir, ".git/worktrees/b/gitdir");
    repository_drop_others(arena, workdir, &deltas);
    assert(deltas.count || text_after(head, "ref: refs/heads/a"));
}
