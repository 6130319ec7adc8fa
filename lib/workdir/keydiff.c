#include "workdir/keydiff.h"

#include <stdlib.h>

static int compare_settings(const void *left, const void *right)
{
    const struct git_setting *a = left, *b = right;
    int order = strcmp(a->key, b->key);

    return order ? order : (a->start > b->start) - (a->start < b->start);
}

/* By key and then by position, with one more whose key is NULL. */
static const struct git_setting *sorted(struct arena *arena, const struct git_config *config)
{
    static const struct git_setting none;
    struct git_setting *copy = arena_array(arena, config->count + 1, sizeof(*copy));

    if (!copy || !config->count)
        return &none;
    memcpy(copy, config->settings, config->count * sizeof(*copy));
    qsort(copy, config->count, sizeof(*copy), compare_settings);
    return copy;
}

static struct list take_values(struct arena *arena, const struct git_setting **next,
                               const char *key)
{
    struct list values = {0};

    for (; (*next)->key && strcmp((*next)->key, key) == 0; ++*next)
        list_add(arena, &values, (*next)->value ? (*next)->value : KEYDIFF_BARE);
    return values;
}

struct keydiff keydiff_compare(struct arena *arena, const struct git_config *old,
                               const struct git_config *new)
{
    const struct git_setting *a = sorted(arena, old), *b = sorted(arena, new);
    struct keydiff changes = {0};

    while (a->key || b->key) {
        struct key_change change = {
            .key = !b->key || (a->key && strcmp(a->key, b->key) < 0) ? a->key : b->key};

        change.old = take_values(arena, &a, change.key);
        change.new = take_values(arena, &b, change.key);
        bool same = change.old.count == change.new.count;
        for (size_t i = 0; same && i < change.old.count; i++)
            same = strcmp(change.old.items[i], change.new.items[i]) == 0;
        if (!same)
            LIST_PUSH(arena, changes.items, changes.count, change);
    }
    return changes;
}

static int compare_key(const void *key, const void *change)
{
    return strcmp(key, ((const struct key_change *)change)->key);
}

struct key_change *keydiff_find(const struct keydiff *changes, const char *key)
{
    return changes->count
               ? bsearch(key, changes->items, changes->count, sizeof(*changes->items), compare_key)
               : NULL;
}

static size_t section_length(const char *key)
{
    return (size_t)(strrchr(key, '.') - key);
}

static bool share_section(const char *left, const char *right)
{
    size_t length = section_length(left);

    return length == section_length(right) && memcmp(left, right, length) == 0;
}

static void append_escaped(struct buffer *out, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n", text[i]))
            buffer_append_byte(out, '\\');
        buffer_append(out, text[i] == '\n' ? "n" : text + i, 1);
    }
}

static void end_line(struct buffer *out)
{
    if (out->length && out->data[out->length - 1] != '\n')
        buffer_append_byte(out, '\n');
}

static void append_header(struct buffer *out, const char *key)
{
    size_t first = strcspn(key, "."), whole = section_length(key);

    end_line(out);
    buffer_printf(out, "[%.*s", (int)first, key);
    if (first < whole) {
        buffer_append_string(out, " \"");
        append_escaped(out, key + first + 1, whole - first - 1);
        buffer_append_byte(out, '"');
    }
    buffer_append_string(out, "]\n");
}

static void append_values(struct buffer *out, const struct key_change *change)
{
    for (size_t i = 0; i < change->new.count; i++) {
        const char *value = change->new.items[i];
        size_t length = strlen(value);
        bool quoted =
            strpbrk(value, "#;\t\r") || *value == ' ' || (length && value[length - 1] == ' ');

        end_line(out);
        buffer_printf(out, "\t%s", strrchr(change->key, '.') + 1);
        if (strcmp(value, KEYDIFF_BARE) != 0) {
            buffer_append_string(out, quoted ? " = \"" : " = ");
            append_escaped(out, value, length);
            buffer_append_string(out, quoted ? "\"" : "");
        }
        buffer_append_byte(out, '\n');
    }
}

struct edit {
    const struct git_config *config;
    const struct keydiff *changes;
    bool which;
    size_t *left; /* for each change, its old lines that are yet to be passed, plus 1 until done */
    struct buffer out;
    size_t copied;
};

static void copy_up_to(struct edit *edit, size_t offset)
{
    buffer_append(&edit->out, edit->config->text + edit->copied, offset - edit->copied);
    edit->copied = offset;
}

static size_t *left_of(const struct edit *edit, const char *key)
{
    const struct key_change *change = keydiff_find(edit->changes, key);

    return change && change->crosses == edit->which ? &edit->left[change - edit->changes->items]
                                                    : NULL;
}

/* Takes the line away, and leaves the new values in the place of a key's last one. */
static void replace(struct edit *edit, const struct git_setting *setting, size_t *left)
{
    struct buffer *out = &edit->out;

    copy_up_to(edit, setting->start);
    edit->copied = setting->end;
    while (out->length && strchr(" \t", out->data[out->length - 1]))
        out->length--;
    end_line(out);
    if (--*left == 1) {
        append_values(out, &edit->changes->items[left - edit->left]);
        *left = 0;
    }
}

/* Adds the keys of that section which the file lacks. They lie side by side, but for those of
 * subsections whose names go on with a dot. */
static void add_missing(struct edit *edit, const char *key)
{
    const struct key_change *items = edit->changes->items;
    size_t length = section_length(key) + 1, low = 0;

    for (size_t high = edit->changes->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (strncmp(items[middle].key, key, length) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < edit->changes->count && strncmp(items[low].key, key, length) == 0; low++) {
        if (edit->left[low] == 1 && share_section(items[low].key, key)) {
            append_values(&edit->out, &items[low]);
            edit->left[low] = 0;
        }
    }
}

/* The settings under one header. Returns those after them. */
static size_t edit_section(struct edit *edit, size_t first)
{
    const struct git_setting *settings = edit->config->settings;
    size_t at = first, *left;

    copy_up_to(edit, settings[first].header);
    size_t start = edit->out.length;
    for (; at < edit->config->count && settings[at].header == settings[first].header; at++) {
        if ((left = left_of(edit, settings[at].key)))
            replace(edit, &settings[at], left);
    }
    copy_up_to(edit, settings[at - 1].end);
    add_missing(edit, settings[first].key);
    /* As git does, drop a header that has lost all its lines. */
    const char *section = buffer_string(&edit->out) + (edit->out.failed ? 0 : start);
    if (*section == '[' && strcmp(section + strcspn(section, "]\n"), "]\n") == 0)
        edit->out.length = start;
    return at;
}

const char *keydiff_apply(struct arena *arena, const struct git_config *config,
                          const struct keydiff *changes, bool which)
{
    struct edit edit = {config, changes, which,
                        .left = arena_array(arena, changes->count + 1, sizeof(size_t))};
    size_t *left;

    if (!edit.left)
        return "";
    for (size_t i = 0; i < changes->count; i++)
        edit.left[i] = changes->items[i].crosses == which;
    for (size_t i = 0; i < config->count; i++) {
        if ((left = left_of(&edit, config->settings[i].key)))
            ++*left;
    }
    for (size_t i = 0; i < config->count;)
        i = edit_section(&edit, i);
    copy_up_to(&edit, config->length);
    for (size_t i = 0; i < changes->count; i++) {
        if (edit.left[i] && changes->items[i].new.count) {
            append_header(&edit.out, changes->items[i].key);
            add_missing(&edit, changes->items[i].key);
        }
    }
    const char *text =
        text_copy(arena, buffer_string(&edit.out), edit.out.failed ? 0 : edit.out.length);
    arena->failed |= edit.out.failed;
    if (edit.out.data)
        explicit_bzero(edit.out.data, edit.out.length);
    buffer_free(&edit.out);
    return text;
}
