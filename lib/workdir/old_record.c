/* Release 0.1.0 kept files named inventory-* in the lasting directory: four 64-bit numbers, and
 * then a packed inventory from before the jobs. The first number marks jobs that were lost before
 * its guard could act. The scan then vets what that guard watched, with the inventory as the
 * user's. */
#include <unistd.h>

#include "policy/obeyed.h"
#include "policy/stamp.h"
#include "workdir/harmless.h"
#include "workdir/places.h"

struct header {
    uint64_t unsettled, taken_us, length, checksum;
};

struct old_record {
    uint64_t taken_us;
    const char *const *guarded;
    const char *const *findings; /* each "LENGTH PATH FACT" */
};

/* The keys that its inventory lists. Of any other, nothing says whose it is. */
static const char listed_keys[] =
    "@(alias|browser|guitool|hook|includeif|instaweb|man|pager).* include.path init.templatedir "
    "core.@(alternaterefscommand|askpass|editor|fsmonitor|gitproxy|hookspath|pager|sshcommand) "
    "credential.*helper diff.@(external|*.command|*.textconv) @(diff|merge)tool.*.@(cmd|path) "
    "filter.*.@(clean|process|smudge) gc.recentobjectshook gpg.@(*program|ssh.defaultkeycommand) "
    "imap.tunnel interactive.difffilter lfs.@(customtransfer.*|extension.*|*transferagent) "
    "merge.*.driver protocol.?(ext.)allow remote.*.@(receivepack|uploadpack|vcs) sequence.editor "
    "sendemail.*@(cmd|smtpserver*) tar.*.command trailer.*.@(cmd|command) "
    "uploadpack.packobjectshook";

static struct list inventories(struct arena *arena, const char *state_dir)
{
    struct list paths = {0};

    path_glob(arena, state_dir, "inventory-*", &paths, NULL);
    return paths;
}

static bool read_unsettled(struct arena *arena, const char *path, struct content *file)
{
    return disk_read(arena, path, INT32_MAX, file) == 0 && file->length >= sizeof(uint64_t) &&
           memcmp(file->data, &(uint64_t){0}, sizeof(uint64_t)) != 0;
}

bool old_record_is_owed(const char *state_dir)
{
    struct arena arena = {0};
    struct list paths = inventories(&arena, state_dir);
    bool owed = false;

    for (size_t i = 0; !owed && i < paths.count; i++)
        owed = read_unsettled(&arena, paths.items[i], &(struct content){0});
    owed |= arena.failed;
    arena_free(&arena);
    return owed;
}

static void load(struct scan *scan, const struct content *file)
{
    struct arena *arena = scan->arena;
    struct old_record *old = ARENA_NEW(arena, struct old_record);
    struct header header;

    memcpy(&header, file->data, sizeof(header));
    struct unpack in = {file->data + sizeof(header), file->length - sizeof(header), false};
    if (!old)
        return;
    unpack_number(&in);
    const char *const *checkouts = unpack_strings(&in, arena);
    *old = (struct old_record){header.taken_us, unpack_strings(&in, arena), NULL};
    unpack_strings(&in, arena);
    unpack_strings(&in, arena);
    unpack_number(&in);
    old->findings = unpack_strings(&in, arena);
    if (in.failed) {
        scan_note(scan, "a job was lost here, and its record cannot be read; look at git's "
                        "configuration and hooks before you run git");
        return;
    }
    scan->old_record = old;
    for (; *checkouts; checkouts++)
        list_add_new(arena, &scan->record.roots, *checkouts);
    for (const char *const *path = old->guarded; *path; path++) {
        if (!strstr(*path, "/.git/") && !obeyed_find(path_name(*path)))
            list_add_new(arena, &scan->record.guarded, *path);
    }
}

bool old_record_load(struct scan *scan)
{
    struct list paths = inventories(scan->arena, scan->policy->state_dir);
    struct content file;

    for (size_t i = 0; i < paths.count && !scan->old_record; i++) {
        if (read_unsettled(scan->arena, paths.items[i], &file) &&
            file.length > sizeof(struct header))
            load(scan, &file);
    }
    return paths.count;
}

void old_record_remove(struct scan *scan)
{
    struct list paths = inventories(scan->arena, scan->policy->state_dir);

    for (size_t i = 0; i < paths.count; i++)
        unlink(paths.items[i]);
}

static const char *finding_of(struct scan *scan, const char *path, const char *fact)
{
    return text_printf(scan->arena, "%zu %s %s", strlen(path), path, fact);
}

static bool has_finding(struct scan *scan, const char *path, const char *fact)
{
    return texts_have(scan->old_record->findings, finding_of(scan, path, fact));
}

bool old_record_vouches(struct scan *scan, const char *path, const struct content *content)
{
    struct arena *arena = scan->arena;
    const struct old_record *old = scan->old_record;
    bool watched = harmless_is_one_of(arena, "*/@(.claude|hooks)/* */@(.mcp.json|commondir)", path);

    for (const char *above = path; above[1]; above = path_parent(arena, above)) {
        watched |= texts_have(old->guarded, above);
        /* It was read-only to the jobs. */
        if (has_finding(scan, above,
                        text_printf(arena, "covered %jx", (uintmax_t)stamp_path(above, false))))
            return true;
    }
    return !watched || disk_changed_us(&content->status) < old->taken_us ||
           has_finding(
               scan, path,
               text_printf(arena, "text %d %s", !!(content->status.st_mode & 0111), content->data));
}

const char *old_record_settings(struct scan *scan, const char *path)
{
    struct arena *arena = scan->arena;
    const char *start = finding_of(scan, path, "key "), *rest;
    struct keydiff changes = {0};

    for (const char *const *each = scan->old_record->findings; *each; each++) {
        if (!(rest = text_after(*each, start)) || !strchr(rest, '\n') ||
            rest[strcspn(rest, ".\n")] != '.')
            continue;
        const char *key = text_copy(arena, rest, strcspn(rest, "\n"));
        if (!changes.count || strcmp(changes.items[changes.count - 1].key, key) != 0)
            LIST_PUSH(arena, changes.items, changes.count, {.key = key});
        if (changes.count)
            list_add(arena, &changes.items[changes.count - 1].new, strchr(rest, '\n') + 1);
    }
    return keydiff_apply(arena, &(struct git_config){.text = ""}, &changes, false);
}

bool old_record_ignores(struct scan *scan, const struct key_change *change)
{
    struct arena *arena = scan->arena;

    /* It listed neither a switch nor an empty value. */
    return !harmless_is_one_of(arena, listed_keys, change->key) ||
           (change->new.count == 1 &&
            !change->old.count &&texts_have(WORDS("", "true", "false"), change->new.items[0]));
}
