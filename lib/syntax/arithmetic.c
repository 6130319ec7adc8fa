/* Arithmetic expressions, by precedence climbing. */
#include "syntax/escape.h"
#include "syntax/parser.h"

/* Stands for an expansion in the text that parser_compile builds. */
#define HOLE '\001'

enum precedence {
    PRECEDENCE_COMMA = 1,
    PRECEDENCE_ASSIGN,
    PRECEDENCE_CHOICE,
    PRECEDENCE_POWER = 14,
};

struct infix {
    char spelling[4];
    enum term_operator operation;
    unsigned char precedence;
};

/* Longer spellings come first. */
static const struct infix infixes[] = {
    {"+=", OPERATOR_ADD, PRECEDENCE_ASSIGN},
    {"+", OPERATOR_ADD, 12},
    {"-=", OPERATOR_SUBTRACT, PRECEDENCE_ASSIGN},
    {"-", OPERATOR_SUBTRACT, 12},
    {"**", OPERATOR_POWER, PRECEDENCE_POWER},
    {"*=", OPERATOR_MULTIPLY, PRECEDENCE_ASSIGN},
    {"*", OPERATOR_MULTIPLY, 13},
    {"/=", OPERATOR_DIVIDE, PRECEDENCE_ASSIGN},
    {"/", OPERATOR_DIVIDE, 13},
    {"%=", OPERATOR_REMAINDER, PRECEDENCE_ASSIGN},
    {"%", OPERATOR_REMAINDER, 13},
    {"<<=", OPERATOR_SHIFT_LEFT, PRECEDENCE_ASSIGN},
    {"<<", OPERATOR_SHIFT_LEFT, 11},
    {"<=", OPERATOR_AT_MOST, 10},
    {"<", OPERATOR_LESS, 10},
    {">>=", OPERATOR_SHIFT_RIGHT, PRECEDENCE_ASSIGN},
    {">>", OPERATOR_SHIFT_RIGHT, 11},
    {">=", OPERATOR_AT_LEAST, 10},
    {">", OPERATOR_GREATER, 10},
    {"==", OPERATOR_EQUAL, 9},
    {"=", OPERATOR_NONE, PRECEDENCE_ASSIGN},
    {"!=", OPERATOR_UNEQUAL, 9},
    {"&&", OPERATOR_AND, 5},
    {"&=", OPERATOR_BIT_AND, PRECEDENCE_ASSIGN},
    {"&", OPERATOR_BIT_AND, 8},
    {"^=", OPERATOR_BIT_XOR, PRECEDENCE_ASSIGN},
    {"^", OPERATOR_BIT_XOR, 7},
    {"||", OPERATOR_OR, 4},
    {"|=", OPERATOR_BIT_OR, PRECEDENCE_ASSIGN},
    {"|", OPERATOR_BIT_OR, 6},
    {"?", OPERATOR_NONE, PRECEDENCE_CHOICE},
    {",", OPERATOR_COMMA, PRECEDENCE_COMMA},
};

struct reader {
    struct arena *arena;
    const struct syntax_hooks *hooks;
    void *context;
    const char *at;
    const char *problem;
    unsigned depth;
    struct arithmetic *holes; /* NULL if the text has been expanded */
    struct symbol *array;     /* whose subscript is being read */
    bool too_deep;
};

static struct term *read_expression(struct reader *r, unsigned precedence);

static struct term *fail(struct reader *r, const char *problem)
{
    if (!r->problem)
        r->problem = problem;
    return NULL;
}

static struct term *make(struct reader *r, enum term_kind kind, struct term *left)
{
    struct term *term = r->problem ? NULL : ARENA_NEW(r->arena, struct term);

    if (!term)
        return fail(r, "out of memory");
    term->kind = kind;
    term->left = left;
    return term;
}

static const char *after_blanks(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\n')
        at++;
    return at;
}

static char peek(struct reader *r)
{
    r->at = after_blanks(r->at);
    return *r->at;
}

static unsigned digit_value(char c, uint64_t base)
{
    if (c == '@' || c == '_')
        return c == '@' ? 62 : 63;
    return escape_digit(c) + (base > 36 && c >= 'A' && c <= 'Z' ? 26 : 0);
}

static struct term *read_number(struct reader *r)
{
    uint64_t base = 10, value = 0;
    bool based = *r->at == '0';

    if (based) {
        base = (*++r->at | 0x20) == 'x' ? 16 : 8;
        r->at += base == 16;
    }
    for (char c; syntax_continues_name(c = *r->at) || c == '@' || c == '#'; r->at++) {
        if (c != '#') {
            if (digit_value(c, base) >= base)
                return fail(r, "value too great for base");
            value = value * base + digit_value(c, base);
            continue;
        }
        if (based || value < 2 || value > 64)
            return fail(r, "invalid arithmetic base");
        if (!syntax_continues_name(r->at[1]) && r->at[1] != '@')
            return fail(r, "invalid integer constant");
        based = true;
        base = value;
        value = 0;
    }
    struct term *term = make(r, TERM_NUMBER, NULL);
    if (term)
        term->number = (int64_t)value;
    return term;
}

static struct term *read_all(struct reader *r)
{
    struct term *term = peek(r) ? read_expression(r, PRECEDENCE_COMMA) : make(r, TERM_NUMBER, NULL);

    return term && peek(r) ? fail(r, "syntax error in expression") : term;
}

/* A subscript that is not arithmetic may still be an associative array's key. */
static struct term *read_subscript(struct reader *r, struct term *term)
{
    const char *close = syntax_find_close(r->at);

    if (!close || close == r->at + 1)
        return fail(r, "bad array subscript");
    term->subscript = arena_copy(r->arena, r->at + 1, (size_t)(close - r->at - 1));
    if (!term->subscript)
        return fail(r, "out of memory");
    bool has_holes = r->holes && strchr(term->subscript, HOLE);
    struct reader inner = *r;
    inner.at = term->subscript;
    inner.array = term->symbol;
    term->left = read_all(&inner);
    r->too_deep = inner.too_deep;
    r->at = close + 1;
    if (r->too_deep || (has_holes && (!term->left || r->array)))
        return fail(r, inner.problem ? inner.problem : "the subscript needs expansion");
    return term;
}

static struct term *read_variable(struct reader *r)
{
    struct term *term = make(r, TERM_VARIABLE, NULL);
    size_t length = syntax_name_length(r->at);

    if (!term)
        return NULL;
    if (r->hooks->intern)
        term->symbol = r->hooks->intern(r->context, r->at, length);
    r->at += length;
    return *r->at == '[' ? read_subscript(r, term) : term;
}

static struct term *make_step(struct reader *r, enum term_kind kind, struct term *target, char sign)
{
    struct term *term = make(r, kind, target);

    if (term)
        term->number = sign == '+' ? 1 : -1;
    return term;
}

static struct term *read_hole(struct reader *r)
{
    struct term *term = make(r, TERM_HOLE, NULL);

    if (term) {
        r->at++;
        term->number = (int64_t)r->holes->hole_count;
        r->holes->hole_arrays[r->holes->hole_count++] = r->array;
    }
    return term;
}

static bool at_step(struct reader *r)
{
    char c = peek(r);

    return (c == '+' || c == '-') && r->at[1] == c;
}

static struct term *read_operand(struct reader *r)
{
    char c = peek(r);
    struct term *term;

    if (syntax_is_digit(c))
        return read_number(r);
    if (c == HOLE && r->holes)
        return read_hole(r);
    if (syntax_starts_name(c)) {
        term = read_variable(r);
        if (!term || !at_step(r))
            return term;
        r->at += 2;
        return make_step(r, TERM_POSTFIX, term, r->at[-1]);
    }
    if (at_step(r) && syntax_starts_name(*after_blanks(r->at + 2))) {
        r->at = after_blanks(r->at + 2);
        return make_step(r, TERM_INCREMENT, read_variable(r), c);
    }
    if (!c || !strchr("(+-!~", c))
        return fail(r, "syntax error: operand expected");
    r->at++;
    term = read_expression(r, c == '(' ? PRECEDENCE_COMMA : PRECEDENCE_POWER + 1);
    if (c == '(' && peek(r) != ')')
        return fail(r, "missing `)'");
    r->at += c == '(';
    /* Even ( ) and + leave a term, since what they enclose can no longer be assigned to. */
    if (c == '(' && term && term->kind != TERM_VARIABLE)
        return term;
    term = make(r, TERM_UNARY, term);
    if (term && c != '(' && c != '+')
        term->operation = c == '-' ? OPERATOR_SUBTRACT : c == '!' ? OPERATOR_NOT : OPERATOR_BIT_NOT;
    return term;
}

static const struct infix *peek_infix(struct reader *r)
{
    char c = peek(r);

    for (size_t i = 0; c && i < COUNT_OF(infixes); i++) {
        const char *spelling = infixes[i].spelling;

        if (spelling[0] == c && strncmp(r->at, spelling, strlen(spelling)) == 0)
            return &infixes[i];
    }
    return NULL;
}

static struct term *read_choice(struct reader *r, struct term *test)
{
    struct term *term = make(r, TERM_CHOICE, test);

    if (!term || !(term->right = read_expression(r, PRECEDENCE_COMMA)))
        return NULL;
    if (peek(r) != ':')
        return fail(r, "`:' expected for conditional expression");
    r->at++;
    term->right->next = read_expression(r, PRECEDENCE_CHOICE);
    return term->right->next ? term : NULL;
}

static struct term *read_assignment(struct reader *r, struct term *target, enum term_operator how)
{
    if (target->kind != TERM_VARIABLE)
        return fail(r, "attempted assignment to non-variable");
    struct term *term = make(r, TERM_ASSIGN, target);
    if (!term)
        return NULL;
    term->operation = how;
    term->right = read_expression(r, PRECEDENCE_ASSIGN);
    return term->right ? term : NULL;
}

static struct term *read_expression(struct reader *r, unsigned precedence)
{
    if (r->depth >= SYNTAX_MAX_NESTING) {
        r->too_deep = true;
        return fail(r, "nesting is deeper than the limit of 128 levels");
    }
    r->depth++;
    struct term *term = read_operand(r), **tail = NULL;
    for (const struct infix *infix; term && (infix = peek_infix(r));) {
        if (infix->precedence < precedence)
            break;
        r->at += strlen(infix->spelling);
        if (infix->precedence == PRECEDENCE_ASSIGN || infix->precedence == PRECEDENCE_CHOICE) {
            term = infix->precedence == PRECEDENCE_CHOICE
                       ? read_choice(r, term)
                       : read_assignment(r, term, infix->operation);
            tail = NULL;
            continue;
        }
        if (!tail && (term = make(r, TERM_CHAIN, term)))
            tail = &term->right;
        struct term *operand = read_expression(
            r, infix->precedence + (infix->precedence == PRECEDENCE_POWER ? 0U : 1U));
        if (!operand || !tail)
            break;
        operand->joint = infix->operation;
        *tail = operand;
        tail = &operand->next;
    }
    r->depth--;
    return r->problem ? NULL : term;
}

struct term *arithmetic_parse(struct arena *arena, const struct syntax_hooks *hooks, void *context,
                              const char *text, const char **problem)
{
    struct reader r = {.arena = arena, .hooks = hooks, .context = context, .at = text};
    struct term *term = read_all(&r);

    *problem = r.problem;
    return term;
}

/* Leaves the word's text in the parser's buffer, with a HOLE for each expansion. Returns their
 * number, or more than the limit if the text cannot be parsed ahead. */
static size_t flatten(struct parser *p, const struct word *word)
{
    size_t holes = 0;

    for (const struct part *part = word->parts; part; part = part->next) {
        if (part->kind != PART_TEXT && part->kind != PART_QUOTED) {
            buffer_append_byte(&p->text, HOLE);
            holes++;
        } else if (strchr(part->text.data, HOLE)) {
            return SIZE_MAX;
        } else {
            buffer_append(&p->text, part->text.data, part->text.length);
        }
    }
    return holes;
}

struct arithmetic *parser_compile(struct parser *p, struct word *word)
{
    struct arithmetic *arithmetic = PARSER_NEW(p, struct arithmetic);

    if (!arithmetic)
        return NULL;
    arithmetic->word = word;
    size_t holes = flatten(p, word);
    struct reader r = {
        .arena = p->arena,
        .hooks = p->hooks,
        .context = p->context,
        .at = buffer_string(&p->text),
        .depth = p->depth,
        .holes = arithmetic,
    };
    arithmetic->subtracts_hole = strstr(r.at, (char[]){'-', HOLE, '\0'});
    p->text.length = 0;
    if (holes > ARITHMETIC_MAX_HOLES)
        return arithmetic;
    if (holes && !(arithmetic->hole_arrays = parser_allocate(p, holes * sizeof(void *))))
        return NULL;
    arithmetic->tree = read_all(&r);
    return p->text.failed || p->arena->failed ? parser_no_memory(p) : arithmetic;
}

struct arithmetic *parser_arithmetic(struct parser *p, const char *stops, const char *brackets)
{
    struct word_rules rules = {
        .quoting = QUOTING_ARITHMETIC, .stops = stops, .open = brackets[0], .close = brackets[1]};
    size_t start = p->in.at;

    if (!parser_descend(p))
        return NULL;
    struct word *word = parser_word_by(p, &rules);
    parser_ascend(p);
    if (word && brackets[0] == '(')
        word->source = parser_source_since(p, start);
    return word ? parser_compile(p, word) : NULL;
}

bool parser_at_arithmetic(struct parser *p)
{
    size_t start = p->in.at;

    if (!parser_take(p, "(("))
        return false;
    const char *close = syntax_find_close(parser_here(p) - 1);
    p->in.at = start;
    if (!close)
        return true;
    while (close[1] == '\\' && close[2] == '\n')
        close += 2;
    return close[1] == ')';
}

struct arithmetic *parser_double_parentheses(struct parser *p)
{
    size_t start = p->in.at;

    parser_take(p, "((");
    struct arithmetic *arithmetic = parser_arithmetic(p, ")", "()");
    return parser_take(p, "))") ? arithmetic : parser_unclosed(p, start, "((");
}
