/* Evaluates arithmetic in 64 bits, which wrap around. */
#include "shell/eval/eval.h"
#include "shell/expand/expansion.h"

enum {
    MAX_INDIRECTION = 1024 /* variables whose values are expressions */
};

struct evaluation {
    struct shell *sh;
    const int64_t *holes;
    const char *problem;
    unsigned depth;
    bool failed; /* with `problem`, or with a message already written */
};

static int64_t evaluate(struct evaluation *e, const struct term *term);
static bool evaluate_text(struct shell *sh, const char *text, unsigned depth, int64_t *value);

static int64_t fail(struct evaluation *e, const char *problem)
{
    if (!e->failed)
        e->problem = problem;
    e->failed = true;
    return 0;
}

static int64_t power(struct evaluation *e, uint64_t base, int64_t exponent)
{
    uint64_t result = 1;

    if (exponent < 0)
        return fail(e, "exponent less than 0");
    for (; exponent; exponent >>= 1, base *= base)
        result *= exponent & 1 ? base : 1;
    return (int64_t)result;
}

static int64_t combine(struct evaluation *e, enum term_operator operation, int64_t a, int64_t b)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;

    switch (operation) {
    case OPERATOR_OR:
    case OPERATOR_AND:
        return b != 0;
    case OPERATOR_BIT_OR:
        return a | b;
    case OPERATOR_BIT_XOR:
        return a ^ b;
    case OPERATOR_BIT_AND:
        return a & b;
    case OPERATOR_EQUAL:
        return a == b;
    case OPERATOR_UNEQUAL:
        return a != b;
    case OPERATOR_LESS:
        return a < b;
    case OPERATOR_AT_MOST:
        return a <= b;
    case OPERATOR_GREATER:
        return a > b;
    case OPERATOR_AT_LEAST:
        return a >= b;
    case OPERATOR_SHIFT_LEFT:
        return (int64_t)(x << (y & 63));
    case OPERATOR_SHIFT_RIGHT:
        return a >> (y & 63);
    case OPERATOR_ADD:
        return (int64_t)(x + y);
    case OPERATOR_SUBTRACT:
        return (int64_t)(x - y);
    case OPERATOR_MULTIPLY:
        return (int64_t)(x * y);
    case OPERATOR_DIVIDE:
        return b == 0 ? fail(e, "division by 0") : b == -1 ? (int64_t)-x : a / b;
    case OPERATOR_REMAINDER:
        return b == 0 ? fail(e, "division by 0") : b == -1 ? 0 : a % b;
    case OPERATOR_POWER:
        return power(e, x, b);
    case OPERATOR_NOT:
        return !b;
    case OPERATOR_BIT_NOT:
        return ~b;
    default:
        return b;
    }
}

/* Whether the variable is a plain integer, which it then remembers. */
static bool is_numeric(struct variable *variable)
{
    if (!(variable->flags & (VARIABLE_NUMERIC | VARIABLE_INDIRECT)) &&
        number_is_plain((struct slice){variable->text, variable->length}, &variable->number))
        variable->flags |= VARIABLE_NUMERIC;
    return (variable->flags & (VARIABLE_NUMERIC | VARIABLE_INDIRECT)) == VARIABLE_NUMERIC;
}

static bool locate(struct evaluation *e, const struct term *term, struct place *place)
{
    if (e->failed || !place_find(e->sh, term->symbol, place))
        return fail(e, NULL);
    if (!term->subscript)
        return true;
    if (*term->subscript == '\'' && !(place->variable->flags & VARIABLE_ASSOCIATIVE))
        return fail(e, "a subscript in single quotes is not a number");
    if (!term->left || place->subscripted || place->variable->flags & VARIABLE_ASSOCIATIVE)
        return place_subscript_text(e->sh, place, term->subscript) || fail(e, NULL);
    place->subscripted = true;
    place->key.index = evaluate(e, term->left);
    return !e->failed;
}

static int64_t load(struct evaluation *e, const struct place *place)
{
    struct shell *sh = e->sh;
    int64_t value = 0;

    if (!place->subscripted && is_numeric(place->variable))
        return place->variable->number;
    if (place->all && !(place->variable->flags & VARIABLE_ASSOCIATIVE))
        return shell_error(sh, "%s[%c]: bad array subscript", place->variable->symbol->name,
                           place->all);
    struct slice text = place_get(sh, place);
    if (!text.data)
        environment_miss(sh, place->variable);
    if (!text.data && shell_option(sh, OPTION_NOUNSET) && !variable_has_value(place->variable)) {
        shell_fatal(sh, "%s: unbound variable", place->variable->symbol->name);
        return fail(e, NULL);
    }
    if (!text.data || !text.length || number_is_plain(text, &value))
        return value;
    if (e->depth == MAX_INDIRECTION)
        return fail(e, "expression recursion is deeper than the limit of 1024 levels");
    return evaluate_text(sh, memory_copy(&sh->scratch, text), e->depth + 1, &value) ? value
                                                                                    : fail(e, NULL);
}

static int64_t modify(struct evaluation *e, const struct term *term)
{
    bool assigns = term->kind == TERM_ASSIGN, replaces = assigns && !term->operation;
    int64_t old = 0, value = replaces ? evaluate(e, term->right) : 0;
    struct place place;

    if (!locate(e, term->left, &place))
        return 0;
    if (!replaces) {
        old = load(e, &place);
        value = assigns ? combine(e, term->operation, old, evaluate(e, term->right))
                        : combine(e, OPERATOR_ADD, old, term->number);
    }
    if (e->failed || !place_set_number(e->sh, &place, value))
        return fail(e, NULL);
    return term->kind == TERM_POSTFIX ? old : value;
}

static inline int64_t operand(struct evaluation *e, const struct term *term)
{
    if (term->kind == TERM_NUMBER)
        return term->number;
    if (term->kind == TERM_VARIABLE && !term->subscript && is_numeric(term->symbol->variable))
        return term->symbol->variable->number;
    return evaluate(e, term);
}

static int64_t evaluate_chain(struct evaluation *e, const struct term *chain)
{
    int64_t value = operand(e, chain->left);

    for (const struct term *term = chain->right; term; term = term->next) {
        if (term->joint == (value ? OPERATOR_OR : OPERATOR_AND))
            value = value != 0;
        else
            value = combine(e, term->joint, value, operand(e, term));
    }
    return value;
}

static int64_t evaluate(struct evaluation *e, const struct term *term)
{
    struct place place;

    switch (term->kind) {
    case TERM_NUMBER:
        return term->number;
    case TERM_HOLE:
        return e->holes ? e->holes[term->number] : 0;
    case TERM_VARIABLE:
        return locate(e, term, &place) ? load(e, &place) : 0;
    case TERM_UNARY:
        return combine(e, term->operation, 0, evaluate(e, term->left));
    case TERM_CHAIN:
        return evaluate_chain(e, term);
    case TERM_CHOICE:
        return evaluate(e, evaluate(e, term->left) ? term->right : term->right->next);
    default:
        return modify(e, term);
    }
}

static bool evaluate_text(struct shell *sh, const char *text, unsigned depth, int64_t *value)
{
    struct evaluation e = {.sh = sh, .depth = depth};

    if (!shell_has_stack(sh))
        return false;
    struct arena_mark mark = arena_mark(&sh->scratch);
    const struct term *tree = arithmetic_parse(&sh->scratch, &source_hooks, sh, text, &e.problem);
    *value = tree ? evaluate(&e, tree) : 0;
    arena_release(&sh->scratch, mark);
    if (e.problem)
        return shell_error(sh, "%.200s: %s", text + strspn(text, " \t\n"), e.problem);
    return !e.failed;
}

bool arithmetic_evaluate(struct shell *sh, const char *text, int64_t *value)
{
    return number_is_plain(slice_of(text), value) || evaluate_text(sh, text, 0, value);
}

static bool is_hole(const struct part *part)
{
    return part->kind != PART_TEXT && part->kind != PART_QUOTED;
}

static bool expand_hole(struct shell *sh, const struct part *part, struct slice *text)
{
    struct part alone = *part;

    alone.next = NULL;
    return expand_text(sh, &(struct word){.parts = &alone}, text);
}

/* The holes of an expression, each expanded once. */
struct holes {
    size_t count;
    int64_t numbers[ARITHMETIC_MAX_HOLES];
    const char *texts[ARITHMETIC_MAX_HOLES]; /* NULL where the number says it all */
};

/* Returns whether the tree stands. */
static bool fill_holes(struct shell *sh, const struct arithmetic *arithmetic, struct holes *holes)
{
    for (const struct part *part = arithmetic->word->parts; part; part = part->next) {
        if (!is_hole(part))
            continue;
        size_t i = holes->count++;
        const struct symbol *array = arithmetic->hole_arrays[i];
        struct slice text = {0};

        holes->numbers[i] = 0;
        if (part->kind == PART_VARIABLE && is_numeric(part->parameter->symbol->variable))
            holes->numbers[i] = part->parameter->symbol->variable->number;
        else if (!expand_hole(sh, part, &text))
            return false;
        holes->texts[i] = text.data;
        if ((text.data && !number_is_plain(text, &holes->numbers[i])) ||
            (arithmetic->subtracts_hole && holes->numbers[i] < 0) ||
            (array && array->variable->flags & (VARIABLE_ASSOCIATIVE | VARIABLE_NAMEREF)))
            return false;
    }
    return true;
}

struct spelling {
    struct buffer out;
    const struct holes *holes;
    size_t index; /* of the next hole */
    ptrdiff_t brackets;
};

/* Inside a subscript, what an expansion gave is quoted, so that it is not expanded again. */
static void spell_parts(struct shell *sh, struct spelling *s, const struct part *part)
{
    for (; part && !sh->flow; part = part->next) {
        char digits[NUMBER_BYTES];
        struct slice text = part->text;
        bool hole = is_hole(part), filled = s->index < s->holes->count;

        if (part->kind == PART_DOUBLE && !filled) {
            spell_parts(sh, s, part->parts);
            continue;
        }
        if (hole && !filled)
            expand_hole(sh, part, &text);
        else if (hole)
            text = s->holes->texts[s->index] ? slice_of(s->holes->texts[s->index])
                                             : number_format(digits, s->holes->numbers[s->index]);
        s->index += hole;
        if (s->out.length + text.length > SHELL_MAX_VALUE_BYTES)
            shell_too_large(sh, "an expansion");
        for (size_t i = 0; i < text.length && !sh->flow; i++) {
            s->brackets += hole ? 0 : (text.data[i] == '[') - (text.data[i] == ']');
            if (hole && s->brackets > 0 && strchr("[]$`\\'\"~", text.data[i]))
                buffer_append_byte(&s->out, '\\');
            buffer_append_byte(&s->out, text.data[i]);
        }
    }
}

static const char *expanded_text(struct shell *sh, const struct word *word,
                                 const struct holes *holes)
{
    struct spelling spelling = {.holes = holes};

    spell_parts(sh, &spelling, word->parts);
    return memory_keep(&sh->scratch, &spelling.out).data;
}

const char *arithmetic_text(struct shell *sh, const struct word *word)
{
    static const struct holes none;

    return expanded_text(sh, word, &none);
}

bool arithmetic_expand(struct shell *sh, const struct arithmetic *arithmetic, int64_t *value)
{
    struct holes holes;

    holes.count = 0;
    if (!arithmetic->tree || (arithmetic->hole_count && !fill_holes(sh, arithmetic, &holes))) {
        const char *text = expanded_text(sh, arithmetic->word, &holes);

        return !sh->flow && arithmetic_evaluate(sh, text, value);
    }
    struct evaluation e = {.sh = sh, .holes = holes.numbers};
    *value = operand(&e, arithmetic->tree);
    if (e.problem) {
        const char *text = expanded_text(sh, arithmetic->word, &holes);

        shell_error(sh, "%.200s: %s", text + strspn(text, " \t\n"), e.problem);
    }
    return !e.failed;
}
