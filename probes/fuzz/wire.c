/* The tables of lib/wire, in both encodings. What one encoding accepts must survive the other. */
#include <execd/session.h>

#include "fuzz.h"
#include "wire/grant.h"
#include "wire/job.h"
#include "wire/result.h"
#include "wire/session.h"

static const struct field_record tables[] = {
    {job_fields, sizeof(struct job_spec), NULL},
    {result_fields, sizeof(struct execd_result), NULL},
    {grant_reply_fields, sizeof(struct grant_reply), NULL},
    {session_fields, sizeof(struct execd_session), NULL},
};

static const char *json_of(struct arena *arena, const struct field *fields, const void *record)
{
    struct buffer text = {.arena = arena};

    fields_append_json(&text, fields_to_json(fields, record, 0));
    assert(!text.failed);
    return buffer_string(&text);
}

static void check_record(struct arena *arena, const struct field_record *table, const void *record)
{
    struct buffer packed = {.arena = arena};
    void *copy = arena_array(arena, 1, table->size);

    fields_pack(table->fields, record, &packed);
    struct unpack in = {packed.data, packed.length, false};
    fields_unpack(table->fields, &in, copy, arena);
    assert(!in.failed && !in.left);
    assert(strcmp(json_of(arena, table->fields, record), json_of(arena, table->fields, copy)) == 0);
    if (table->fields == job_fields)
        job_spec_check(record, &(struct execd_error){0});
}

/* The second part changes bytes of the first's packed form: each by a place and a value. */
void fuzz_wire(struct fuzz *in)
{
    struct content json = fuzz_part(in), changes = fuzz_part(in);
    const uint8_t *change = (const uint8_t *)changes.data;

    for (const struct field_record *table = tables; table < tables + COUNT_OF(tables); table++) {
        struct buffer text = {(char *)json.data, json.length, .arena = NULL};
        struct buffer packed = {.arena = in->arena};
        void *record = arena_array(in->arena, 1, table->size);

        if (fields_read(table->fields, &text, record, in->arena, NULL) < 0)
            continue;
        check_record(in->arena, table, record);
        fields_pack(table->fields, record, &packed);
        for (size_t i = 0; i + 3 <= changes.length; i += 3)
            packed.data[(change[i] * 256U + change[i + 1]) % packed.length] = (char)change[i + 2];
        struct unpack changed = {packed.data, packed.length, false};
        fields_unpack(table->fields, &changed, memset(record, 0, table->size), in->arena);
        if (!changed.failed)
            check_record(in->arena, table, record);
    }
}
