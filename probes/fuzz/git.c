/* The files that a job writes, and that are read to decide what the host may obey. */
#include "fuzz.h"
#include "workdir/diff.h"
#include "workdir/harmless.h"
#include "workdir/index.h"
#include "workdir/places.h"

static bool parse(struct arena *arena, struct content file, struct git_config *config)
{
    size_t end = 0;

    if (git_config_parse(arena, file.data, file.length, config) < 0)
        return false;
    for (size_t i = 0; i < config->count; end = config->settings[i++].end)
        assert(end <= config->settings[i].start &&
               config->settings[i].start < config->settings[i].end);
    assert(end <= file.length);
    return true;
}

static bool merge(struct arena *arena, struct git_config *config, const struct keydiff *changes,
                  bool which)
{
    return parse(arena, content_of_text(keydiff_apply(arena, config, changes, which)), config);
}

/* The host's file, and a job's. The host must get just the harmless changes, and with the held ones
 * too it must have the job's settings. */
void fuzz_gitconfig(struct fuzz *in)
{
    struct scan scan = fuzz_scan(in->arena);
    struct place place = {path_join(in->arena, scan.workdir, ".git/modules/a/config"), PLACE_CONFIG,
                          .made = in->size % 2};
    struct git_config host, job;

    if (!parse(in->arena, fuzz_part(in), &host) || !parse(in->arena, fuzz_part(in), &job))
        return;
    struct keydiff changes = keydiff_compare(in->arena, &host, &job);
    harmless_settings(&scan, &place, &host, &changes);
    assert(merge(in->arena, &host, &changes, true));
    struct keydiff held = keydiff_compare(in->arena, &host, &job);
    for (size_t i = 0; i < changes.count; i++)
        assert(changes.items[i].crosses == !keydiff_find(&held, changes.items[i].key));
    assert(merge(in->arena, &host, &changes, false));
    assert(keydiff_compare(in->arena, &host, &job).count == 0);
}

/* A path, and two versions. Their diff must not be able to drive a terminal. */
void fuzz_harmless(struct fuzz *in)
{
    struct scan scan = fuzz_scan(in->arena);
    const char *path = text_printf(in->arena, "%s/%s", scan.workdir, fuzz_part(in).data);
    struct content old = fuzz_part(in), new = fuzz_part(in);
    struct buffer diff = {.arena = in->arena};

    old.type = old.length ? old.type : CONTENT_ABSENT;
    harmless_file(&scan, path, &old, &new);
    harmless_file(&scan, path, &new, &old);
    diff_append(&diff, path, &old, &new);
    for (size_t i = 0; i < diff.length; i++)
        assert((unsigned char)diff.data[i] >= ' ' || diff.data[i] == '\t' || diff.data[i] == '\n');
}

struct listing {
    struct buffer text;
    bool flips;
};

static bool list_entry(void *context, const struct index_entry *entry)
{
    struct listing *listing = context;
    bool flip = listing->flips && !entry->shared && *entry->id % 2;

    buffer_printf(&listing->text, "%s %o %d %d\n", entry->name, entry->mode, *entry->id,
                  entry->skipped != flip);
    return flip;
}

/* An index that is saved with some bits flipped must differ in those alone. */
void fuzz_index(struct fuzz *in)
{
    const char *gitdir = path_join(in->arena, fuzz_policy()->policy->workdir, ".git");
    struct content first = fuzz_file(in, gitdir, "index"), second = fuzz_part(in);
    struct listing wanted = {{.arena = in->arena}, true}, found = {{.arena = in->arena}, false};

    index_stage_the_same(WORDS(first.data, second.data), (size_t[]){first.length, second.length},
                         second.length % 2 ? 32 : 20);
    if (index_visit(in->arena, gitdir, false, list_entry, &wanted) < 0)
        return;
    assert(index_read(in->arena, gitdir, list_entry, &found) == 0);
    assert(strcmp(buffer_string(&wanted.text), buffer_string(&found.text)) == 0);
}

/* Each command of a job's list of steps must get its test, and only once. */
void fuzz_rebase(struct fuzz *in)
{
    struct scan scan = fuzz_scan(in->arena);
    const char *gitdir = path_join(in->arena, scan.workdir, ".git");
    const char *path = path_join(in->arena, gitdir, "rebase-merge/git-rebase-todo");
    struct content lists[2];

    fuzz_file(in, "/", path);
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        rebase_settle(&scan, gitdir);
        assert(disk_read(in->arena, path, DISK_MAX_BYTES, &lists[i]) == 0 && !scan.notes.count);
    }
    assert(lists[0].length == lists[1].length);
    for (const char *const *line = text_split(in->arena, lists[0].data, "\n"); *line; line++) {
        const char *const *words = text_split(in->arena, *line, " \t");

        if (*words && words[1] && texts_have(WORDS("x", "exec"), *words))
            assert(strstr(*line, "test -d " POLICY_OWN_PATH " || "));
    }
}
