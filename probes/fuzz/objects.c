/* Commits, tags and trees, as the search for the user's versions reads them. The parts of the input
 * stand for the objects, in the order in which they are asked for. */
#include "fuzz.h"

#define objects_read read_part
#include "workdir/history.c" // NOLINT(bugprone-suspicious-include)

static struct fuzz *input;

const char *read_part(struct objects *objects, const char *name, struct content *content)
{
    (void)objects, (void)name;
    const char *type = input->size ? fuzz_part(input).data : NULL;
    *content = fuzz_part(input);
    return type;
}

void fuzz_objects(struct fuzz *in)
{
    struct scan scan = fuzz_scan(in->arena);
    struct objects objects = {&scan, .hash_bytes = 20};
    struct walk walk = {.objects = &objects};

    input = in;
    walk_users(&walk, WORDS("tip"), ".claude/a");
    tdestroy(walk.seen, keep);
    buffer_free(&scan.storage.new_facts);
}
