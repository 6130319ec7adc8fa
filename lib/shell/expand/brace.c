/* Brace expansion. As in bash it works on the word as written, and each result is read afresh. */
#include <errno.h>
#include <inttypes.h>

#include "shell/expand/expansion.h"

/* A word is a sequence of pieces, each of which is text, a range, or a choice of sequences. */
struct piece {
    struct piece *next;
    struct slice text;
    struct choice {
        struct choice *next;
        struct piece *pieces;
    } * choices;
    int64_t first, step;
    uint64_t count; /* of a range */
    int width;      /* of its numbers, or -1 for letters */
};

/* What is left to produce once the current sequence has ended. */
struct rest {
    const struct piece *pieces;
    const struct rest *outer;
};

struct braces {
    struct shell *sh;
    const struct word *word;
    const char *source;
    uint32_t *closes; /* for each `{`, the offset of its `}`, or 0 */
    struct buffer text;
    unsigned depth;
};

static size_t step_over(const char *source, size_t at)
{
    const char *end = syntax_skip_quoted(source + at);

    return end ? (size_t)(end - source) : at + strlen(source + at);
}

static void pair_braces(struct braces *b, size_t length)
{
    size_t open = 0; /* 1 + the innermost unpaired `{`; those outside it are chained in `outer` */
    uint32_t *outer = memory_take(&b->sh->scratch, (length + 1) * sizeof(uint32_t));

    b->closes = memory_checked(arena_array(&b->sh->scratch, length + 1, sizeof(uint32_t)));
    for (size_t at = 0; at < length; at = step_over(b->source, at)) {
        if (b->source[at] == '{') {
            outer[at] = (uint32_t)open;
            open = at + 1;
        } else if (b->source[at] == '}' && open) {
            b->closes[open - 1] = (uint32_t)at;
            open = outer[open - 1];
        }
    }
}

static bool read_integer(const char **at, int64_t *number, int *padded)
{
    const char *digits = *at + (**at == '-' || **at == '+');
    char *end;

    errno = 0;
    *number = strtoll(*at, &end, 10);
    if (!syntax_is_digit(*digits) || errno)
        return false;
    *padded |= *digits == '0' && end - digits > 1 && **at != '+';
    *at = end;
    return true;
}

static bool is_letter(char c)
{
    return syntax_starts_name(c) && c != '_';
}

static bool read_range(const char *at, const char *end, struct piece *piece)
{
    int64_t last, step = 1;
    int padded = 0;

    if (is_letter(at[0]) && strncmp(at + 1, "..", 2) == 0 && is_letter(at[3])) {
        piece->first = (unsigned char)at[0];
        last = (unsigned char)at[3];
        piece->width = -1;
        at += 4;
    } else {
        const char *start = at;

        if (!read_integer(&at, &piece->first, &padded) || strncmp(at, "..", 2) != 0)
            return false;
        const char *second = at += 2;
        if (!read_integer(&at, &last, &padded))
            return false;
        piece->width = padded ? (int)MAX(second - 2 - start, at - second) : 0;
    }
    if (strncmp(at, "..", 2) == 0) {
        at += 2;
        if (!read_integer(&at, &step, &padded) || step == INT64_MIN)
            return false;
    }
    if (at != end)
        return false;
    step = step ? imaxabs(step) : 1;
    uint64_t distance = (uint64_t)MAX(piece->first, last) - (uint64_t)MIN(piece->first, last);
    piece->count = MIN(distance / (uint64_t)step, SHELL_MAX_ELEMENTS) + 1;
    piece->step = piece->first > last ? -step : step;
    return true;
}

static struct piece *read_sequence(struct braces *b, size_t at, size_t end);

static size_t next_comma(const struct braces *b, size_t at, size_t end)
{
    while (at < end && b->source[at] != ',')
        at = b->closes[at] ? b->closes[at] + 1 : step_over(b->source, at);
    return MIN(at, end);
}

static bool read_group(struct braces *b, size_t open, struct piece *piece)
{
    size_t end = b->closes[open];
    struct choice **tail = &piece->choices;

    if (next_comma(b, open + 1, end) == end)
        return read_range(b->source + open + 1, b->source + end, piece);
    if (++b->depth > SYNTAX_MAX_NESTING)
        shell_give_up(b->sh, 1, "braces nest deeper than the limit of %d levels",
                      SYNTAX_MAX_NESTING);
    for (size_t at = open + 1, comma; at <= end && !b->sh->flow; at = comma + 1) {
        comma = next_comma(b, at, end);
        *tail = MEMORY_NEW(&b->sh->scratch, struct choice);
        (*tail)->pieces = read_sequence(b, at, comma);
        tail = &(*tail)->next;
    }
    b->depth--;
    return true;
}

/* Each piece is the text before a group, and that group; the last has only text. */
static struct piece *read_sequence(struct braces *b, size_t at, size_t end)
{
    struct piece *first = MEMORY_NEW(&b->sh->scratch, struct piece), *piece = first;
    size_t start = at;

    while (at < end) {
        if (!b->closes[at] || !read_group(b, at, piece)) {
            at = step_over(b->source, at);
            continue;
        }
        piece->text = (struct slice){b->source + start, at - start};
        piece = piece->next = MEMORY_NEW(&b->sh->scratch, struct piece);
        start = at = b->closes[at] + 1;
    }
    piece->text = (struct slice){b->source + start, end - start};
    return first;
}

/* How many words a sequence gives, or any number past the limit. */
static uint64_t count_words(const struct piece *piece)
{
    uint64_t product = 1;

    for (; piece->next; piece = piece->next) {
        uint64_t sum = piece->count;

        for (const struct choice *choice = piece->choices; choice; choice = choice->next)
            sum += count_words(choice->pieces);
        product = MIN(product * MIN(sum, UINT32_MAX), UINT32_MAX);
    }
    return product;
}

static void finish_word(struct braces *b)
{
    struct shell *sh = b->sh;
    struct slice text = memory_contents(&b->text);

    if (strpbrk(text.data, "\\'\"$`~*?[(")) {
        struct word *word = expand_parse(sh, text.data, parser_whole_word);

        if (word) {
            word->flags |= b->word->flags & WORD_EXTGLOB;
            expand_unbraced(sh, word);
        }
    } else if (text.length) {
        field_push(sh, (struct slice){memory_copy(&sh->scratch, text), text.length});
    }
}

static void append_member(struct buffer *text, const struct piece *piece, uint64_t index)
{
    int64_t number = (int64_t)((uint64_t)piece->first + index * (uint64_t)piece->step);
    char digits[NUMBER_BYTES];

    if (piece->width < 0)
        buffer_printf(text, "%s%c", is_letter((char)number) ? "" : "\\", (char)number);
    else if (piece->width > 0)
        buffer_printf(text, "%0*" PRId64, piece->width, number);
    else
        buffer_append_string(text, number_format(digits, number).data);
}

static void produce(struct braces *b, const struct piece *piece, const struct rest *rest)
{
    if (!shell_has_stack(b->sh))
        return;
    buffer_append(&b->text, piece->text.data, piece->text.length);
    size_t length = b->text.length;
    if (!piece->next) {
        if (rest)
            produce(b, rest->pieces, rest->outer);
        else
            finish_word(b);
        return;
    }
    for (uint64_t i = 0; i < piece->count && !b->sh->flow; i++) {
        b->text.length = length;
        append_member(&b->text, piece, i);
        produce(b, piece->next, rest);
    }
    for (const struct choice *each = piece->choices; each && !b->sh->flow; each = each->next) {
        b->text.length = length;
        produce(b, each->pieces, &(struct rest){piece->next, rest});
    }
}

bool brace_expand(struct shell *sh, const struct word *word)
{
    struct braces b = {.sh = sh, .word = word, .source = word->source};
    size_t length = strlen(word->source);
    struct slice text;

    pair_braces(&b, length);
    const struct piece *pieces = read_sequence(&b, 0, length);
    if (sh->flow)
        return false;
    if (!pieces->next && word->flags & WORD_ASSIGNMENT)
        return expand_text(sh, word, &text) && field_push(sh, text);
    if (!pieces->next && word->parts)
        return expand_unbraced(sh, word);
    if (count_words(pieces) > SHELL_MAX_ELEMENTS)
        return shell_too_many(sh, "an expansion");
    produce(&b, pieces, NULL);
    buffer_free(&b.text);
    return !sh->flow;
}
