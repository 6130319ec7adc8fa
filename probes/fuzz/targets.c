/* Gives each input to the target that $TARGET names. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/io.h"
#include "fuzz.h"
#include "workdir/scan.h"

struct content fuzz_part(struct fuzz *in)
{
    static const char mark[] = "\n%%\n";
    const char *end = memmem(in->data, in->size, mark, strlen(mark));
    size_t length = end ? (size_t)(end - in->data) : in->size;
    struct content part = {CONTENT_FILE, text_copy(in->arena, in->data, length), length, {0}};

    length += end ? strlen(mark) : 0;
    in->data += length;
    in->size -= length;
    return part;
}

struct content fuzz_file(struct fuzz *in, const char *directory, const char *name)
{
    const char *path = path_join(in->arena, directory, name);
    struct content part = fuzz_part(in);

    path_make(AT_FDCWD, path_parent(in->arena, path), 0700);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (io_write_all(fd, part.data, part.length) < 0 || close(fd) < 0)
        abort();
    return part;
}

struct execd_policy *fuzz_policy(void)
{
    static struct execd_policy *handle;
    struct execd_sandbox_options options = {.size = sizeof(options), .helper_dir = "/usr"};

    if (!handle && execd_policy_load(&options, &handle, NULL) < 0)
        abort();
    return handle;
}

struct scan fuzz_scan(struct arena *arena)
{
    const struct policy *policy = fuzz_policy()->policy;
    struct scan scan = {policy,
                        policy->workdir,
                        SCAN_AFTER_JOB,
                        .busy = true,
                        .alone = true,
                        .arena = arena,
                        .storage = {arena, policy->state_dir, .facts = NULL}};

    list_add(arena, &scan.record.roots, policy->workdir);
    scan.known_roots = scan.record.roots;
    return scan;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
#define ROW(name) {#name, fuzz_##name},
    static const struct {
        const char *name;
        void (*run)(struct fuzz *in);
    } targets[] = {FUZZ_TARGETS(ROW)}, *target;
    struct arena arena = {0};

    for (size_t i = 0; !target; i++) {
        assert(i < COUNT_OF(targets));
        target = strcmp(targets[i].name, text_or_empty(getenv("TARGET"))) ? NULL : &targets[i];
    }
    target->run(&(struct fuzz){(const char *)data, size, &arena});
    arena_free(&arena);
    return 0;
}
