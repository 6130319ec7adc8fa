#include "wire/grant.h"

#include "base/question.h"

enum {
    SHOWN_BYTES = 500 /* of the asker's own words */
};

static const char *const kind_names[] = {"allow",     "read",         "env", "allow-domain",
                                         "open-port", "connect-port", NULL};

static const char *const meanings[] = {
    [EXECD_GRANT_ALLOW] = "jobs read and write there",
    [EXECD_GRANT_READ] = "jobs read there",
    [EXECD_GRANT_ENV] = "jobs get this variable",
    [EXECD_GRANT_ALLOW_DOMAIN] = "jobs can send anything to this host",
    [EXECD_GRANT_OPEN_PORT] = "this machine reaches a job's server on this port",
    [EXECD_GRANT_CONNECT_PORT] = "jobs reach this machine's server on this port",
};

static const struct field grant_fields[] = {
    {"kind", FIELD_CHOICE | FIELD_ALWAYS, offsetof(struct execd_grant, kind), kind_names},
    {"value", FIELD_BYTES, offsetof(struct execd_grant, value), NULL},
    {"target", FIELD_BYTES, offsetof(struct execd_grant, target), NULL},
    {"problem", FIELD_TEXT, offsetof(struct execd_grant, problem), NULL},
    {"saved", FIELD_BOOL, offsetof(struct execd_grant, saved), NULL},
    {0},
};

const struct field_record grant_record = {grant_fields, sizeof(struct execd_grant),
                                          &(const struct execd_grant){.value = ""}};

const struct field grant_reply_fields[] = {
    {"grants", FIELD_RECORDS, offsetof(struct grant_reply, list.items), &grant_record},
    {"confirms", FIELD_BOOL, offsetof(struct grant_reply, confirms), NULL},
    {0},
};

const char *execd_grant_kind_name(enum execd_grant_kind kind)
{
    return (size_t)kind < COUNT_OF(kind_names) ? kind_names[kind] : NULL;
}

static const char *copy_of(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

struct execd_grant *grant_list_add(struct arena *arena, struct grant_list *list,
                                   const struct execd_grant *grant)
{
    struct execd_grant *copy = ARENA_NEW(arena, struct execd_grant);
    const struct execd_grant **items = list->items;

    /* It is full at each power of two. */
    if ((list->count & (list->count - 1)) == 0 &&
        (items = arena_array(arena, 2 * list->count + 2, sizeof(void *))) && list->count)
        memcpy(items, list->items, list->count * sizeof(void *));
    if (!copy || !items)
        return NULL;
    *copy = (struct execd_grant){grant->kind, copy_of(arena, grant->value),
                                 copy_of(arena, grant->target), copy_of(arena, grant->problem),
                                 grant->saved};
    if (arena->failed)
        return NULL;
    list->items = items;
    items[list->count++] = copy;
    return copy;
}

void grant_append_flags(struct buffer *out, const struct execd_grant *const *grants)
{
    for (; grants && *grants; grants++) {
        buffer_printf(out, " --%s ", kind_names[(*grants)->kind]);
        question_quote(out, (*grants)->value);
    }
}

static const char *meaning_of(const struct execd_grant *grant)
{
    const char *value = grant->value;

    if (grant->kind == EXECD_GRANT_ENV && strcspn(value, "*?[") < strcspn(value, "="))
        return "jobs get every variable of yours that matches, secrets too";
    if (grant->kind == EXECD_GRANT_ALLOW_DOMAIN && strchr(value, '*'))
        return "jobs can send anything to every host that matches";
    if (grant->kind == EXECD_GRANT_ENV && !strchr(value, '='))
        return "jobs get your value of this variable";
    return meanings[grant->kind];
}

static void append_words(struct buffer *out, const char *label, const char *words)
{
    if (!words || !*words)
        return;
    size_t length = strnlen(words, SHOWN_BYTES);
    buffer_append_string(out, label);
    question_append(out, words, length);
    buffer_append_string(out, words[length] ? "..." : "");
}

void grant_append_question(struct buffer *out, const struct grant_change *change)
{
    buffer_printf(out, "Grant the sandbox this, %s?",
                  change->save ? "now and whenever it opens in this workdir" : "until it closes");
    for (const struct execd_grant *const *each = change->grants; *each; each++) {
        const struct execd_grant *grant = *each;
        struct buffer flag = {0};

        grant_append_flags(&flag, (const struct execd_grant *[]){grant, NULL});
        if (grant->target && strcmp(grant->target, grant->value) != 0)
            buffer_printf(&flag, ", which leads to %s", grant->target);
        buffer_append_string(out, "\n ");
        question_append(out, flag.data, flag.length);
        buffer_printf(out, "  (%s)", meaning_of(grant));
        out->failed |= flag.failed;
        buffer_free(&flag);
    }
    append_words(out, "\nThe command that was denied: ", change->command);
    append_words(out, "\nThe agent says: ", change->reason);
}
