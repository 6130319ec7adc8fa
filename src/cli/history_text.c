#include <inttypes.h>
#include <time.h>

#include "cli/history.h"
#include "cli/payload.h"

enum {
    COMMAND_BYTES = 100
};

void history_append_visibly(struct buffer *out, const char *text, size_t most)
{
    size_t at = 0;

    for (; text[at] && (at < most || (text[at] & 0xc0) == 0x80); at++) {
        unsigned char byte = (unsigned char)text[at];

        if (byte == 0xc2 && ((unsigned char)text[at + 1] & 0xe0) == 0x80)
            buffer_printf(out, "\\u%04x", (unsigned char)text[++at]);
        else if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, byte == '\n' ? "\\n" : "\\x%02x", byte);
        else
            buffer_append_byte(out, text[at]);
    }
    buffer_append_string(out, text[at] ? "..." : "");
}

static bool is_a_restore(const struct execd_history_entry *entry)
{
    return strcmp(entry->kind, "job") != 0 && strcmp(entry->kind, "preview") != 0;
}

static const char *state_of(const struct execd_history_entry *entry)
{
    if (strcmp(entry->kind, "preview") == 0)
        return entry->undone ? " (preview, applied)" : " (preview)";
    return entry->undone ? " (undone)" : "";
}

void history_append_entry(struct buffer *out, const struct execd_history_entry *entry, size_t most)
{
    size_t count = 0, passed = 0;

    if (!is_a_restore(entry))
        buffer_printf(out, "job %" PRIu64 "%s: ", entry->id, state_of(entry));
    history_append_visibly(out, entry->command, COMMAND_BYTES);
    buffer_append_byte(out, '\n');
    if (entry->unsure)
        buffer_printf(out, "The attribution is unsure: %s.\n", entry->unsure);
    if (entry->unsure && is_a_restore(entry) && entry->id)
        buffer_printf(out, "What was replaced is saved: undo %" PRIu64 " brings it back.\n",
                      entry->id);
    for (const struct execd_history_change *each = entry->changes; each; each = each->next) {
        if (count++ >= most && (!each->left || count - passed > 2 * most)) {
            passed++;
            continue;
        }
        bool alone = each->left && is_a_restore(entry);
        buffer_printf(out, "%-8s ", alone ? "left alone" : each->change);
        history_append_visibly(out, each->path, SIZE_MAX);
        if (each->left)
            buffer_printf(out, alone ? ": %s" : " (left out of the history: %s)", each->left);
        buffer_printf(out, "\n%s", each->diff ? each->diff : "");
    }
    if (passed)
        buffer_printf(out, "and %zu more\n", passed);
}

void history_append_list(struct buffer *out, const struct execd_history_entry *list)
{
    for (; list; list = list->next) {
        time_t seconds = (time_t)(list->started_us / 1000000);
        char when[32] = "";
        struct tm parts;

        if (localtime_r(&seconds, &parts))
            strftime(when, sizeof(when), "%F %T", &parts);
        buffer_printf(out, "%4" PRIu64 "  %s %6" PRIu64 " change%s  ", list->id, when,
                      list->change_count, list->change_count == 1 ? " " : "s");
        history_append_visibly(out, list->command, COMMAND_BYTES);
        buffer_printf(out, "%s%s\n", state_of(list), list->unsure ? " (unsure)" : "");
    }
}

static struct json_object *change_json(const struct execd_history_change *change)
{
    struct json_object *item = json_object_new_object();

    return payload_if(
        json_put(item, "path", json_text(change->path)) &&
            json_put(item, "change", json_text(change->change)) &&
            (!change->left || json_put(item, "left", json_text(change->left))) &&
            (!change->conflict || json_put(item, "conflict", json_object_new_boolean(true))) &&
            (!change->diff || json_put(item, "diff", json_text(change->diff))),
        item);
}

struct json_object *history_entry_json(const struct execd_history_entry *entry, size_t most)
{
    struct json_object *item = json_object_new_object(), *changes = json_object_new_array();
    size_t count = 0, given = 0;
    bool whole = json_put(item, "id", json_object_new_uint64(entry->id)) &&
                 json_put(item, "kind", json_text(entry->kind)) &&
                 json_put(item, "command", json_text(entry->command)) &&
                 json_put(item, "started_us", json_object_new_uint64(entry->started_us)) &&
                 json_put(item, "undone", json_object_new_boolean(entry->undone)) &&
                 (!entry->unsure || json_put(item, "unsure", json_text(entry->unsure))) &&
                 json_put(item, "change_count", json_object_new_uint64(entry->change_count));

    for (const struct execd_history_change *each = entry->changes; each; each = each->next) {
        if (count++ < most || (each->left && given++ < most))
            whole &= json_push(changes, change_json(each));
    }
    if (most)
        whole &= json_put(item, "changes", changes);
    else
        json_object_put(changes);
    return payload_if(whole, item);
}

struct json_object *history_list_json(const struct execd_history_entry *list)
{
    struct json_object *array = json_object_new_array();
    bool whole = true;

    for (; list; list = list->next)
        whole &= json_push(array, history_entry_json(list, 0));
    return payload_if(whole, array);
}

bool history_has_conflict(const struct execd_history_entry *entry)
{
    const struct execd_history_change *each = entry->changes;

    while (each && !each->conflict)
        each = each->next;
    return each;
}
