/* execd_check: lists a line's simple commands. */
#include <execd/syntax.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/utf8.h"
#include "syntax/parse.h"

struct found {
    const struct node *node;
    size_t offset;
    bool substituted;
};

struct listing {
    struct execd_listing public;
    struct arena arena;
    struct buffer found;
};

struct position {
    size_t offset;
    unsigned line, column;
};

static void note_command(void *context, const struct node *node, size_t offset, bool substituted)
{
    struct listing *listing = context;

    buffer_append(&listing->found, &(struct found){node, offset, substituted},
                  sizeof(struct found));
}

static int compare_found(const void *left, const void *right)
{
    const struct found *a = left, *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void advance(struct position *position, const char *line, size_t offset)
{
    for (; position->offset < offset && line[position->offset]; position->offset++) {
        bool newline = line[position->offset] == '\n';

        position->line += newline;
        position->column = newline ? 1 : position->column + !utf8_continues(line[position->offset]);
    }
}

static bool list_words(struct arena *arena, const struct node *node, struct execd_command *command)
{
    size_t count = 0;

    for (const struct word *word = node->simple.words; word; word = word->next)
        command->word_count++;
    for (const struct assignment *each = node->simple.assignments; each; each = each->next)
        count++;
    struct execd_word *words = arena_array(arena, command->word_count, sizeof(*words));
    const struct execd_word **list = arena_array(arena, command->word_count + 1, sizeof(void *));
    const char **assignments = arena_array(arena, count + 1, sizeof(*assignments));
    if (!words || !list || !assignments)
        return false;
    command->words = list;
    command->assignments = assignments;
    for (const struct word *word = node->simple.words; word; word = word->next) {
        *words = (struct execd_word){word->source, word_is_literal(word) ? word->text.data : NULL};
        *list++ = words++;
    }
    for (const struct assignment *each = node->simple.assignments; each; each = each->next)
        *assignments++ = each->source;
    return true;
}

static bool list_commands(struct listing *listing, const char *line)
{
    struct found *found = (struct found *)listing->found.data;
    size_t count = listing->found.length / sizeof(*found);
    struct execd_command *commands = arena_array(&listing->arena, count, sizeof(*commands));
    const struct execd_command **list = arena_array(&listing->arena, count + 1, sizeof(void *));
    struct position position = {0, 1, 1};

    if (!commands || !list || listing->found.failed)
        return false;
    if (count)
        qsort(found, count, sizeof(*found), compare_found);
    for (size_t i = 0; i < count; i++) {
        advance(&position, line, found[i].offset);
        commands[i] = (struct execd_command){
            .line = position.line,
            .column = position.column,
            .redirected = found[i].node->redirects != NULL,
            .substituted = found[i].substituted,
        };
        if (!list_words(&listing->arena, found[i].node, &commands[i]))
            return false;
        list[i] = &commands[i];
    }
    listing->public.commands = list;
    listing->public.command_count = count;
    return true;
}

static bool describe_error(struct listing *listing, struct syntax_error *cause, const char *line)
{
    struct execd_syntax_error *error = ARENA_NEW(&listing->arena, struct execd_syntax_error);
    struct position position = {0, 1, 1};
    struct buffer display = {0};

    if (!error || cause->no_memory)
        return false;
    advance(&position, line, cause->offset);
    error->line = cause->line = position.line;
    error->column = cause->column = position.column;
    error->message = cause->message;
    syntax_error_display(cause, &display);
    error->display = display.failed ? NULL : arena_strdup(&listing->arena, buffer_string(&display));
    buffer_free(&display);
    listing->public.syntax_error = error;
    listing->found.length = 0;
    return error->display != NULL;
}

static bool is_plain(const struct node *node)
{
    if (node->kind != NODE_SIMPLE || node->next || node->redirects || node->simple.assignments)
        return false;
    for (const struct word *word = node->simple.words; word; word = word->next) {
        if (!word_is_literal(word))
            return false;
    }
    return true;
}

static bool parse(struct listing *listing, const char *line)
{
    static const struct syntax_hooks hooks = {.command = note_command};
    struct parser parser = {
        .arena = &listing->arena,
        .hooks = &hooks,
        .context = listing,
        .lenient = true,
        .strict = true,
        .saved = true,
    };
    size_t length = strnlen(line, EXECD_MAX_LINE_BYTES + 1), lists = 0;

    if (length > EXECD_MAX_LINE_BYTES) {
        struct syntax_error cause = {.message = "the line is longer than the limit of 1 MiB"};
        return describe_error(listing, &cause, line);
    }
    parser_open(&parser, line, length, 1);
    for (const struct node *node; (node = parser_next(&parser));)
        listing->public.plain = lists++ == 0 && is_plain(node);
    parser_close(&parser);
    listing->public.plain &= !parser.failed;
    return !parser.failed || describe_error(listing, &parser.error, line);
}

int execd_check(const char *line, struct execd_listing **listing, struct execd_error *error)
{
    if (!line || !listing)
        return error_set(error, EINVAL, "execd_check needs a line and a place for the listing");
    struct listing *made = calloc(1, sizeof(*made));

    *listing = NULL;
    if (!made)
        return error_no_memory(error);
    if (!parse(made, line) || !list_commands(made, line)) {
        execd_listing_free(&made->public);
        return error_no_memory(error);
    }
    *listing = &made->public;
    return 0;
}

void execd_listing_free(struct execd_listing *listing)
{
    if (!listing)
        return;
    struct listing *whole = CONTAINER_OF(listing, struct listing, public);
    arena_free(&whole->arena);
    buffer_free(&whole->found);
    free(whole);
}
