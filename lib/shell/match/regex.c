/* POSIX extended regular expressions, with GNU's \w, \s, \b and their kin. */
#include "shell/match/nfa.h"

#include "syntax/parse.h"

enum {
    UNBOUNDED = -1,
    MAX_REPEATS = 32767,
};

static void read_sequence(struct nfa_builder *b);

static void read_set(struct nfa_builder *b, struct slice *text)
{
    const struct charset *set = charset_parse(b->arena, text, b->nfa->flags);

    if (set)
        nfa_emit(b, NFA_SET)->set = set;
    else
        b->nfa->problem = "a bracket expression is not valid";
}

static void read_escape(struct nfa_builder *b)
{
    static const struct {
        char letter;
        enum nfa_operation operation;
        const char *set;
    } escapes[] = {
        {'w', NFA_SET, "[:alnum:]_]"}, {'W', NFA_SET, "^[:alnum:]_]"}, {'s', NFA_SET, "[:space:]]"},
        {'S', NFA_SET, "^[:space:]]"}, {'b', NFA_AT_WORD_EDGE, ""},    {'B', NFA_OFF_WORD_EDGE, ""},
        {'<', NFA_AT_WORD_START, ""},  {'>', NFA_AT_WORD_END, ""},     {'`', NFA_AT_START, ""},
        {'\'', NFA_AT_END, ""},
    };

    for (size_t i = 0; i < COUNT_OF(escapes); i++) {
        struct slice set = slice_of(escapes[i].set);

        if (!nfa_take(b, escapes[i].letter))
            continue;
        if (set.length)
            read_set(b, &set);
        else
            nfa_emit(b, escapes[i].operation);
        return;
    }
    b->nfa->refers_back |= b->text.length && b->text.data[0] >= '1' && b->text.data[0] <= '9';
    if (!b->text.length)
        b->nfa->problem = "it ends with a backslash";
    else
        nfa_emit_character(b);
}

static void read_group(struct nfa_builder *b)
{
    uint32_t group = (uint32_t)++b->nfa->groups;

    if (group > NFA_MAX_GROUPS)
        b->nfa->problem = "it has more groups than the limit of 255";
    nfa_emit(b, NFA_SAVE)->code = 2 * group;
    nfa_alternatives(b, read_sequence);
    nfa_emit(b, NFA_SAVE)->code = 2 * group + 1;
    if (!nfa_take(b, ')') && !b->nfa->problem)
        b->nfa->problem = "a parenthesis is not closed";
}

static int read_count(struct nfa_builder *b, int otherwise)
{
    int count = -1;

    for (; b->text.length && syntax_is_digit(b->text.data[0]); b->text = slice_from(b->text, 1))
        count = MIN(MAX(count, 0) * 10 + (b->text.data[0] - '0'), MAX_REPEATS + 1);
    return count < 0 ? otherwise : count;
}

/* Replaces the steps from `start` on with the copies that {LEAST,MOST} asks for. */
static void read_interval(struct nfa_builder *b, size_t start)
{
    bool empty = b->text.length && b->text.data[0] == '}';
    int least = read_count(b, 0), most = nfa_take(b, ',') ? read_count(b, UNBOUNDED) : least;
    size_t offset = start * sizeof(struct nfa_step), size = b->steps.length - offset;

    if (empty || !nfa_take(b, '}') || MAX(least, most) > MAX_REPEATS ||
        (most != UNBOUNDED && most < least)) {
        b->nfa->problem = "a count in braces is not valid";
        return;
    }
    if (size == 0)
        return;
    char *original = memory_duplicate((struct slice){b->steps.data + offset, size});
    int copies = most == UNBOUNDED ? MAX(least, 1) : most;
    b->steps.length = offset;
    for (int i = 0; i < copies && nfa_size(b) <= NFA_MAX_STEPS; i++) {
        size_t at = nfa_size(b);

        memcpy(memory_push(&b->steps, size), original, size);
        nfa_repeat(b, at, i >= least, most == UNBOUNDED && i == copies - 1);
    }
    free(original);
    if (nfa_size(b) > NFA_MAX_STEPS)
        nfa_emit(b, NFA_MATCH); /* which reports the limit */
}

static void read_atom(struct nfa_builder *b)
{
    if (strchr("*+?{", b->text.data[0]))
        b->nfa->problem = "a repetition has nothing to repeat";
    else if (nfa_take(b, '('))
        read_group(b);
    else if (nfa_take(b, '['))
        read_set(b, &b->text);
    else if (nfa_take(b, '\\'))
        read_escape(b);
    else if (nfa_take(b, '.'))
        nfa_emit(b, NFA_ANY);
    else
        nfa_emit_character(b);
}

static void read_sequence(struct nfa_builder *b)
{
    while (b->text.length && !b->nfa->problem) {
        size_t start = nfa_size(b);
        char c = b->text.data[0];

        if (c == '|' || (c == ')' && b->depth > 1))
            return;
        if (nfa_take(b, '^') || nfa_take(b, '$')) {
            nfa_emit(b, c == '^' ? NFA_AT_START : NFA_AT_END);
            continue;
        }
        read_atom(b);
        for (unsigned count = 0; b->text.length && !b->nfa->problem; count++) {
            c = b->text.data[0];
            if (count == NFA_MAX_NESTING)
                b->nfa->problem = "its repetitions nest deeper than the limit of 128 levels";
            else if (nfa_take(b, '{'))
                read_interval(b, start);
            else if (nfa_take(b, '*') || nfa_take(b, '+') || nfa_take(b, '?'))
                nfa_repeat(b, start, c != '+', c != '?');
            else
                break;
        }
    }
}

void regex_compile(struct nfa *nfa, struct arena *arena, struct slice text, unsigned flags)
{
    struct nfa_builder builder = {.nfa = nfa, .arena = arena, .text = text};

    *nfa = (struct nfa){.flags = flags | MATCH_REGEX};
    nfa_alternatives(&builder, read_sequence);
    nfa_finish(&builder);
}
