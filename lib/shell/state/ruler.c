#include "shell/state/ruler.h"

#include "shell/shell.h"

enum {
    RULERS = 8,
    STRIDE = 32, /* characters */
    SHORTEST_BYTES = 256,
    LONGEST_CHARACTER_BYTES = 4,
};

/* A value says whether it has only grown since it got its ruler, which is found by its address. */
struct ruler {
    const char *text;
    struct buffer marks; /* of uint32_t: where each stride starts, as far as has been asked */
};

struct rulers {
    struct ruler each[RULERS];
    unsigned next;
};

struct ruler *ruler_for(struct shell *sh, const struct place *place, struct slice text)
{
    struct variable *variable = place->variable;
    struct ruler *ruler = NULL;

    if (!variable || text.length < SHORTEST_BYTES)
        return NULL;
    bool known = variable->array ? array_mark_value(text.data) : variable->flags & VARIABLE_RULED;
    variable->flags |= VARIABLE_RULED;
    if (!sh->rulers)
        sh->rulers = memory_checked(calloc(1, sizeof(*sh->rulers)));
    for (size_t i = 0; i < RULERS; i++)
        ruler = sh->rulers->each[i].text == text.data ? &sh->rulers->each[i] : ruler;
    if (ruler && known)
        return ruler;
    ruler = ruler ? ruler : &sh->rulers->each[sh->rulers->next++ % RULERS];
    ruler->text = text.data;
    ruler->marks.length = 0;
    MEMORY_PUSH(&ruler->marks, uint32_t) = 0;
    return ruler;
}

/* Moves `*text` to the last mark within `count` characters, and returns how many it has passed. No
 * mark is so near the end that appending could make it part of a character. */
static size_t advance(struct ruler *ruler, struct slice *text, uint64_t count)
{
    if (!ruler)
        return 0;
    size_t stride = MIN(count / STRIDE, ruler->marks.length / sizeof(uint32_t) - 1);
    size_t at = ((const uint32_t *)ruler->marks.data)[stride];

    for (; stride < count / STRIDE; stride++) {
        size_t next = at + text_span(slice_from(*text, at), STRIDE, true);

        if (next + LONGEST_CHARACTER_BYTES > text->length)
            break;
        MEMORY_PUSH(&ruler->marks, uint32_t) = (uint32_t)(at = next);
    }
    *text = slice_from(*text, at);
    return stride * STRIDE;
}

size_t ruler_count(struct ruler *ruler, struct slice text)
{
    size_t passed = advance(ruler, &text, UINT64_MAX);

    return passed + text_count(text, true);
}

size_t ruler_span(struct ruler *ruler, struct slice text, uint64_t count)
{
    struct slice rest = text;
    size_t passed = advance(ruler, &rest, count);

    return text.length - rest.length + text_span(rest, count - passed, true);
}

void rulers_free(struct shell *sh)
{
    for (size_t i = 0; sh->rulers && i < RULERS; i++)
        buffer_free(&sh->rulers->each[i].marks);
    free(sh->rulers);
}
