/* Puts a machine's steps together. */
#include "shell/match/nfa.h"

static struct nfa_step *step_at(struct nfa_builder *b, size_t index)
{
    return (struct nfa_step *)b->steps.data + index;
}

size_t nfa_size(const struct nfa_builder *b)
{
    return b->steps.length / sizeof(struct nfa_step);
}

struct nfa_step *nfa_emit(struct nfa_builder *b, enum nfa_operation operation)
{
    struct nfa_step *step = memory_push(&b->steps, sizeof(*step));

    if (nfa_size(b) > NFA_MAX_STEPS)
        b->nfa->problem = "it is larger than the limit of 65536 elements";
    *step = (struct nfa_step){.operation = operation};
    return step;
}

void nfa_emit_character(struct nfa_builder *b)
{
    uint32_t code;

    b->text = slice_from(b->text, text_next(b->text, b->nfa->flags & MATCH_UTF8, &code));
    nfa_emit(b, NFA_CHARACTER)->code = b->nfa->flags & MATCH_NOCASE ? text_lower(code) : code;
}

/* `target` counts the steps as they stand before the insertion. */
void nfa_insert(struct nfa_builder *b, size_t at, enum nfa_operation operation, size_t target)
{
    size_t moved = nfa_size(b) - at;

    nfa_emit(b, operation);
    memmove(step_at(b, at + 1), step_at(b, at), moved * sizeof(struct nfa_step));
    *step_at(b, at) = (struct nfa_step){.operation = operation, .jump = (int32_t)(target + 1 - at)};
}

bool nfa_take(struct nfa_builder *b, char c)
{
    if (!b->text.length || b->text.data[0] != c)
        return false;
    b->text = slice_from(b->text, 1);
    return true;
}

void nfa_repeat(struct nfa_builder *b, size_t start, bool optional, bool repeatable)
{
    int32_t back = -(int32_t)(nfa_size(b) - start);

    if (repeatable)
        nfa_emit(b, NFA_LOOP)->jump = back;
    if (optional)
        nfa_insert(b, start, NFA_FORK, nfa_size(b));
}

void nfa_alternatives(struct nfa_builder *b, void (*read_sequence)(struct nfa_builder *))
{
    int32_t exits = -1; /* the jumps that lack a target, chained through `jump` */

    if (++b->depth > NFA_MAX_NESTING)
        b->nfa->problem = "its groups nest deeper than the limit of 128 levels";
    while (!b->nfa->problem) {
        size_t start = nfa_size(b);

        read_sequence(b);
        if (!nfa_take(b, '|'))
            break;
        nfa_emit(b, NFA_JUMP)->jump = exits;
        nfa_insert(b, start, NFA_FORK, nfa_size(b));
        exits = (int32_t)nfa_size(b) - 1;
    }
    while (exits >= 0) {
        struct nfa_step *step = step_at(b, (size_t)exits);
        int32_t next = step->jump;

        step->jump = (int32_t)nfa_size(b) - exits;
        exits = next;
    }
    b->depth--;
}

void nfa_finish(struct nfa_builder *b)
{
    nfa_emit(b, NFA_MATCH);
    b->nfa->count = nfa_size(b);
    b->nfa->steps = (const struct nfa_step *)memory_keep(b->arena, &b->steps).data;
}
