/* [[ ]], and the operators that it shares with `test`. */
#include "syntax/parser.h"

bool syntax_is_unary_test(const char *text)
{
    return text[0] == '-' && text[1] && !text[2] && strchr("nzabcdefghkoprstuvwxGLNORS", text[1]);
}

enum comparison syntax_comparison(const char *text)
{
    static const struct {
        char spelling[4];
        enum comparison comparison;
    } table[] = {
        {"=", COMPARE_SAME},       {"-lt", COMPARE_LESS},      {"-eq", COMPARE_EQUAL},
        {"!=", COMPARE_DIFFERENT}, {"-gt", COMPARE_GREATER},   {"-le", COMPARE_AT_MOST},
        {"-ne", COMPARE_UNEQUAL},  {"-ge", COMPARE_AT_LEAST},  {"==", COMPARE_SAME},
        {"<", COMPARE_BEFORE},     {">", COMPARE_AFTER},       {"-nt", COMPARE_NEWER},
        {"-ot", COMPARE_OLDER},    {"-ef", COMPARE_SAME_FILE}, {"=~", COMPARE_REGEX},
    };
    char spelling[4] = {0};

    for (size_t i = 0; text[i]; i++) {
        if (i == 3)
            return COMPARE_NONE;
        spelling[i] = text[i];
    }
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        if (memcmp(table[i].spelling, spelling, sizeof(spelling)) == 0)
            return table[i].comparison;
    }
    return COMPARE_NONE;
}

static struct condition *read_junction(struct parser *p, enum condition_kind kind);

static struct word *read_operand(struct parser *p, struct word_rules rules)
{
    if (parser_keyword(p) == KEYWORD_CLOSE_TEST)
        return parser_unexpected(p, "an operand");
    return parser_word_with(p, rules);
}

static void spell(struct condition *condition, const char *spelling)
{
    memcpy(condition->spelling, spelling, strlen(spelling) + 1);
}

static void read_comparison(struct parser *p, struct condition *condition)
{
    char c = parser_skip_blanks(p);
    size_t start = p->in.at;
    const char *spelling = c == '<' ? "<" : ">";

    if (!parser_take(p, spelling)) {
        const struct word *word = parser_word(p);

        if (!word)
            return;
        spelling = word->source;
    }
    enum comparison comparison = condition->comparison = syntax_comparison(spelling);
    if (comparison == COMPARE_NONE) {
        p->in.at = start;
        parser_unexpected(p, "a comparison");
        return;
    }
    struct word_rules rules = {
        .regex = comparison == COMPARE_REGEX,
        .extglob = comparison == COMPARE_SAME || comparison == COMPARE_DIFFERENT,
    };
    condition->kind = CONDITION_BINARY;
    spell(condition, spelling);
    condition->right = read_operand(p, rules);
}

static void read_test(struct parser *p, struct condition *condition)
{
    condition->kind = CONDITION_UNARY;
    if (!(condition->left = read_operand(p, (struct word_rules){0})))
        return;
    if (syntax_is_unary_test(condition->left->source)) {
        spell(condition, condition->left->source);
        condition->left = read_operand(p, (struct word_rules){0});
        return;
    }
    char c = parser_skip_blanks(p);
    if (c == '&' || c == '|' || c == ')' || parser_keyword(p) == KEYWORD_CLOSE_TEST)
        spell(condition, "-n");
    else
        read_comparison(p, condition);
}

static struct condition *read_term(struct parser *p)
{
    struct condition *condition = PARSER_NEW(p, struct condition);

    if (!condition)
        return NULL;
    while (parser_skip_lines(p) == '!' && parser_take_keyword(p, KEYWORD_BANG))
        condition->negated = !condition->negated;
    if (!parser_take(p, "(")) {
        read_test(p, condition);
    } else if (parser_descend(p)) {
        condition->kind = CONDITION_GROUP;
        condition->first = read_junction(p, CONDITION_ANY);
        parser_ascend(p);
        if (!parser_take(p, ")"))
            parser_unexpected(p, "`)'");
    }
    parser_skip_lines(p);
    return p->failed ? NULL : condition;
}

static struct condition *read_junction(struct parser *p, enum condition_kind kind)
{
    struct condition *first = NULL, **tail = &first;

    do {
        if (!(*tail = kind == CONDITION_ANY ? read_junction(p, CONDITION_ALL) : read_term(p)))
            return NULL;
        tail = &(*tail)->next;
    } while (parser_take(p, kind == CONDITION_ANY ? "||" : "&&"));
    if (!first->next)
        return first;
    struct condition *junction = PARSER_NEW(p, struct condition);
    if (junction) {
        junction->kind = kind;
        junction->first = first;
    }
    return junction;
}

struct condition *parser_condition(struct parser *p)
{
    struct condition *condition = read_junction(p, CONDITION_ANY);

    return parser_expect(p, KEYWORD_CLOSE_TEST) ? condition : NULL;
}
