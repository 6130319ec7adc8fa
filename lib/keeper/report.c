#include "keeper/report.h"

#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "keeper/streams.h"
#include "process/tree.h"

enum {
    MAX_ITEMS = 64,
    MAX_HELD = 128,
    MAX_NAMED_LEFTOVERS = 5,
};

static void append_printable(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;

        if (byte < ' ' || byte == 0x7f)
            buffer_printf(out, "\\x%02x", byte);
        else
            buffer_append_byte(out, *text);
    }
}

static size_t count_items(const struct buffer *list)
{
    return list->length / sizeof(void *);
}

static const void *item_at(const struct buffer *list, size_t index)
{
    return ((const void *const *)list->data)[index];
}

/* Copies the item. If memory runs out the arena says so, and no result is sent. */
static void add_item(struct job *job, struct buffer *list, const void *item, size_t size)
{
    const void *copy = arena_copy(job->arena, item, size);

    list->arena = job->arena;
    if (!job->arena->failed)
        buffer_append(list, (const void *)&copy, sizeof(copy));
}

static bool has_text(const struct buffer *list, const char *text)
{
    for (size_t i = 0; i < count_items(list); i++) {
        if (strcmp(item_at(list, i), text) == 0)
            return true;
    }
    return false;
}

void report_note(struct job *job, const char *format, ...)
{
    static const char prefix[] = "agent-sandbox: ";
    struct buffer text = {.arena = job->arena}, line = text;
    size_t count = count_items(&job->report.notes);
    va_list args;

    /* Leave room for the notes on how the job ended. */
    size_t most = job->state == JOB_RUNNING ? MAX_ITEMS : 2 * MAX_ITEMS;
    if (count > most)
        return;
    va_start(args, format);
    if (count == most)
        buffer_printf(&text, "further notes are left out: the limit is %zu", most);
    else
        buffer_vprintf(&text, format, args);
    va_end(args);
    buffer_append_string(&line, prefix);
    append_printable(&line, buffer_string(&text));
    if (line.failed)
        return;
    add_item(job, &job->report.notes, line.data + strlen(prefix), line.length - strlen(prefix));
    buffer_append_byte(&line, '\n');
    /* Leftovers may never have a result, and their stderr is only the job's log. */
    if (job->spec.options.notes == EXECD_NOTES_STDERR || job->was_kept)
        streams_say(&job->streams, line.data, line.length);
}

void report_note_once(struct job *job, const char *text)
{
    if (!has_text(&job->report.notes, text))
        report_note(job, "%s", text);
}

void report_held(struct job *job, const char *name)
{
    struct buffer *held = &job->report.held;

    if (count_items(held) < MAX_HELD && !has_text(held, name))
        add_item(job, held, name, strlen(name));
}

bool report_denial(struct job *job, const char *kind, const char *subject, const char *reason)
{
    struct buffer *denials = &job->report.denials;

    if (count_items(denials) == MAX_ITEMS)
        return false;
    for (size_t i = 0; i < count_items(denials); i++) {
        const struct execd_denial *old = item_at(denials, i);

        if (!strcmp(old->kind, kind) && !strcmp(old->subject, subject) &&
            !strcmp(old->reason, reason))
            return false;
    }
    struct execd_denial denial = {kind, arena_strdup(job->arena, subject),
                                  arena_strdup(job->arena, reason)};
    add_item(job, denials, &denial, sizeof(denial));
    return true;
}

size_t report_leftovers(struct job *job, const char **names)
{
    struct buffer *leftovers = &job->report.leftovers;
    struct buffer found = {0}, list = {.arena = job->arena};

    tree_collect(getpid(), &found);
    const struct tree_process *processes = (const void *)found.data;
    size_t count = found.length / sizeof(*processes);
    for (size_t i = 0; i < count && count_items(leftovers) < MAX_ITEMS; i++) {
        struct buffer name = {.arena = job->arena};

        tree_name(processes[i].pid, &name);
        struct execd_leftover leftover = {buffer_string(&name), processes[i].pid};
        add_item(job, leftovers, &leftover, sizeof(leftover));
        if (i < MAX_NAMED_LEFTOVERS)
            buffer_printf(&list, "%s%s", i ? ", " : "", leftover.command);
    }
    if (count > MAX_NAMED_LEFTOVERS)
        buffer_printf(&list, " and %zu more", count - MAX_NAMED_LEFTOVERS);
    buffer_free(&found);
    *names = buffer_string(&list);
    return count;
}

const char *report_duration(char text[REPORT_DURATION_BYTES], uint64_t ms)
{
    bool whole = ms && ms % 1000 == 0;

    snprintf(text, REPORT_DURATION_BYTES, "%ju%s", (uintmax_t)(whole ? ms / 1000 : ms),
             whole ? "s" : "ms");
    return text;
}

void report_fault(struct job *job, int code, const char *step)
{
    if (!job->fault.code)
        error_system(&job->fault, code, "%s", step);
    job->cancelled = true;
}
