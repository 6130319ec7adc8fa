/* What is kept on disk between sandboxes, and may be damaged. Nothing acts on the paths in it. */
#include <errno.h>
#include <execd/history.h>
#include <fcntl.h>
#include <unistd.h>

#include "api/granted.h"
#include "fuzz.h"
#include "workdir/pid_files.h"
#include "workdir/places.h"
#include "workdir/undo/mirror.h"

static void read_record(struct arena *arena, struct content file)
{
    struct buffer first = {.arena = arena}, second = {.arena = arena};
    struct record record;

    if (record_unpack(arena, file.data, file.length, NULL, &record) < 0)
        return;
    record_pack(&record, NULL, &first);
    assert(record_unpack(arena, first.data, first.length, NULL, &record) == 0);
    record_pack(&record, NULL, &second);
    assert(first.length == second.length && memcmp(first.data, second.data, first.length) == 0);
    assert(record_unpack(arena, file.data, file.length, "/w", &record) == 0);
    record_shape(&record);
    for (size_t i = 0; i < record.place_count; i++)
        place_holds(record.places[i]);
}

/* The checkout's record, that of release 0.1.0, the saved grants, and a server's pid file. */
void fuzz_record(struct fuzz *in)
{
    struct scan scan = fuzz_scan(in->arena);
    const char *state_dir = scan.policy->state_dir;
    struct buffer text = {.arena = in->arena};
    struct grant_list grants = {0};

    read_record(in->arena, fuzz_part(in));
    struct content old = fuzz_file(in, state_dir, "inventory-0");
    if (old_record_load(&scan) && scan.old_record) {
        old_record_vouches(&scan, "/w/.mcp.json", &old);
        old_record_settings(&scan, "/w/.git/config");
    }
    fuzz_file(in, state_dir, GRANTED_FILE_NAME);
    if (granted_read(in->arena, state_dir, &grants, NULL) == 0 && grants.count)
        grant_append_flags(&text, grants.items);
    fuzz_file(in, scan.workdir, "server.pid");
    scan.mounts = true;
    scan.host_proc_fd = -1;
    pid_file_protect(&scan, path_join(in->arena, scan.workdir, "server.pid"));
    assert(!scan.cover_count);
}

/* The files of a history, through `changes --list`, `changes --diff` and a recorder's start. */
void fuzz_history(struct fuzz *in)
{
    static const char *const names[] = {"entries/000000000001",
                                        "entries/000000000002",
                                        "table-0",
                                        "pack-0",
                                        "mirror",
                                        "mirror-log"};
    struct execd_history_entry *list, *entry;
    struct undo_store store;
    struct mirror mirror;

    assert(undo_store_open(&store, fuzz_policy()->policy, true) == 0);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        fuzz_file(in, path_join(in->arena, store.checkout.path, "history"), names[i]);
    assert(execd_history_list(fuzz_policy(), &list, NULL) == 0);
    for (const struct execd_history_entry *each = list; each; each = each->next) {
        int rc = execd_history_show(fuzz_policy(), each->id, true, &entry, NULL);

        if (rc == -EBADMSG) /* only a diff reads the contents */
            rc = execd_history_show(fuzz_policy(), each->id, false, &entry, NULL);
        assert(rc == 0);
        assert(entry->change_count == each->change_count);
        execd_history_free(entry);
    }
    execd_history_free(list);
    assert(undo_store_lock(&store) == 0 && mirror_open(&mirror, &store, in->arena) == 0);
    mirror_load(&mirror);
    mirror.logs = false;
    assert(mirror_save(&mirror) == 0);
    mirror_close(&mirror);
    undo_store_close(&store);
}
