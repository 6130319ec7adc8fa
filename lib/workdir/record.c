#include "workdir/record.h"

#include <errno.h>
#include <stdlib.h>

#include "base/pack.h"
#include "policy/hash.h"
#include "workdir/disk.h"

enum {
    FORMAT_VERSION = 1
};

/* One description serves both directions. */
struct codec {
    struct buffer *out; /* NULL when unpacking */
    struct unpack in;
    struct arena *arena;
    const char *workdir;
};

static uint64_t number(struct codec *codec, uint64_t value)
{
    if (!codec->out)
        return unpack_number(&codec->in);
    pack_number(codec->out, value);
    return value;
}

static size_t count(struct codec *codec, size_t value)
{
    return codec->out ? (size_t)number(codec, value) : unpack_count(&codec->in);
}

static const char *optional(struct codec *codec, const char *text)
{
    if (!codec->out)
        return unpack_optional(&codec->in);
    pack_string(codec->out, text);
    return text;
}

static const char *string(struct codec *codec, const char *text)
{
    return text_or_empty(optional(codec, text));
}

static const char *path(struct codec *codec, const char *text)
{
    const char *top = codec->workdir && codec->workdir[1] ? codec->workdir : NULL;

    if (codec->out) {
        const char *rest = text && top && path_within(text, top) ? text + strlen(top) : NULL;

        pack_string(codec->out, rest ? rest + !!*rest : text);
        return text;
    }
    text = unpack_optional(&codec->in);
    return !text || !top ? text : *text ? path_join(codec->arena, top, text) : top;
}

static void paths(struct codec *codec, struct list *list)
{
    for (size_t i = 0, total = count(codec, list->count); i < total; i++) {
        if (codec->out)
            path(codec, list->items[i]);
        else
            list_add(codec->arena, list, text_or_empty(path(codec, NULL)));
    }
}

static void code_entry(struct codec *codec, struct place_entry *entry)
{
    entry->name = string(codec, entry->name);
    entry->host = string(codec, entry->host);
    entry->shown = string(codec, entry->shown);
    entry->held = optional(codec, entry->held);
    entry->real_stamp = number(codec, entry->real_stamp);
    entry->copy_stamp = number(codec, entry->copy_stamp);
    entry->held_us = number(codec, entry->held_us);
    entry->judged = number(codec, entry->judged);
    entry->pending = number(codec, entry->pending);
    entry->outdated = number(codec, entry->outdated);
    entry->tracked = number(codec, entry->tracked);
    entry->skipped = number(codec, entry->skipped);
}

static void code_place(struct codec *codec, struct place *place)
{
    place->path = text_or_empty(path(codec, place->path));
    place->kind = (enum place_kind)number(codec, place->kind);
    place->anchor = text_or_empty(path(codec, place->anchor));
    place->top = path(codec, place->top);
    place->gitdir = path(codec, place->gitdir);
    place->identity = number(codec, place->identity);
    place->parent = number(codec, place->parent);
    place->copy = number(codec, place->copy);
    place->covered = number(codec, place->covered);
    place->exposed = number(codec, place->exposed);
    place->made = number(codec, place->made);
    place->gutted = number(codec, place->gutted);
    place->failed = number(codec, place->failed);
    for (size_t i = 0, total = count(codec, place->count); i < total; i++) {
        if (!codec->out)
            LIST_PUSH(codec->arena, place->entries, place->count, {0});
        if (i < place->count)
            code_entry(codec, &place->entries[i]);
    }
}

static void code_memo(struct codec *codec, struct memo *memo)
{
    memo->path = text_or_empty(path(codec, memo->path));
    memo->topic = number(codec, memo->topic);
    memo->stamp = number(codec, memo->stamp);
    if (codec->out)
        pack_strings(codec->out, memo->names);
    else
        memo->names = unpack_strings(&codec->in, codec->arena);
}

static void code_record(struct codec *codec, struct record *record)
{
    paths(codec, &record->roots);
    paths(codec, &record->guarded);
    record->unmounted = number(codec, record->unmounted);
    record->search_was_cut = number(codec, record->search_was_cut);
    for (size_t i = 0, total = count(codec, record->place_count); i < total; i++) {
        struct place *made = codec->out ? NULL : ARENA_NEW(codec->arena, struct place);

        if (made)
            LIST_PUSH(codec->arena, record->places, record->place_count, made);
        if (i < record->place_count)
            code_place(codec, record->places[i]);
    }
    for (size_t i = 0, total = count(codec, record->memo_count); i < total; i++) {
        if (!codec->out)
            LIST_PUSH(codec->arena, record->memos, record->memo_count, {0});
        if (i < record->memo_count)
            code_memo(codec, &record->memos[i]);
    }
}

void record_pack(const struct record *record, const char *workdir, struct buffer *out)
{
    struct record copy = *record;

    pack_number(out, FORMAT_VERSION);
    code_record(&(struct codec){out, .workdir = workdir}, &copy);
}

int record_unpack(struct arena *arena, const char *data, size_t length, const char *workdir,
                  struct record *record)
{
    struct codec codec = {NULL, {data, length, false}, arena, workdir};

    *record = (struct record){0};
    if (length == 0)
        return 0;
    if (unpack_number(&codec.in) != FORMAT_VERSION)
        return -EPROTO;
    code_record(&codec, record);
    return arena->failed ? -ENOMEM : codec.in.failed ? -EINVAL : 0;
}

uint64_t record_shape(const struct record *record)
{
    uint64_t hash = hash_number(HASH_START, record->unmounted);

    for (size_t i = 0; i < record->roots.count; i++)
        hash = hash_text(hash, record->roots.items[i]);
    for (size_t i = 0; i < record->guarded.count; i++)
        hash = hash_text(hash, record->guarded.items[i]);
    for (size_t i = 0; i < record->place_count; i++) {
        const struct place *place = record->places[i];

        if (place->covered)
            hash = hash_number(hash_number(hash_text(hash, place->path), place->identity),
                               place->copy);
    }
    return hash;
}

bool entry_is_held(const struct place_entry *entry)
{
    return entry->held && ((*entry->held && *entry->held != CONTENT_DIRECTORY) ||
                           (*entry->host && *entry->host != CONTENT_DIRECTORY));
}

bool place_holds(const struct place *place)
{
    for (size_t i = 0; i < place->count; i++) {
        if (entry_is_held(&place->entries[i]))
            return true;
    }
    return false;
}

static int compare_name(const void *name, const void *entry)
{
    return path_compare(name, ((const struct place_entry *)entry)->name);
}

struct place_entry *place_entry(const struct place *place, const char *name)
{
    return place->count ? bsearch(name, place->entries, place->count, sizeof(struct place_entry),
                                  compare_name)
                        : NULL;
}

const char *entry_path(struct arena *arena, const char *base, const struct place_entry *entry)
{
    return *entry->name ? path_join(arena, base, entry->name) : base;
}
