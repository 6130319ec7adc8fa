/* Compound commands and function definitions. Each reader starts after the opening keyword. */
#include "syntax/parser.h"

static struct node *read_body(struct parser *p)
{
    struct node *list = parser_list(p);

    return list ? list : parser_unexpected(p, "a command");
}

static struct node *read_body_until(struct parser *p, enum keyword end)
{
    struct node *list = read_body(p);

    return list && parser_expect(p, end) ? list : NULL;
}

static void read_group(struct parser *p, struct node *node)
{
    node->body = read_body_until(p, KEYWORD_CLOSE_BRACE);
}

static void read_if(struct parser *p, struct node *node)
{
    struct branch **tail = &node->branches;

    do {
        if (!(*tail = PARSER_NEW(p, struct branch)))
            return;
        (*tail)->test = read_body_until(p, KEYWORD_THEN);
        (*tail)->body = read_body(p);
        tail = &(*tail)->next;
    } while (parser_take_keyword(p, KEYWORD_ELIF));
    if (parser_take_keyword(p, KEYWORD_ELSE) && (*tail = PARSER_NEW(p, struct branch)))
        (*tail)->body = read_body(p);
    parser_expect(p, KEYWORD_FI);
}

static void read_while(struct parser *p, struct node *node)
{
    node->loop.test = read_body_until(p, KEYWORD_DO);
    node->body = read_body_until(p, KEYWORD_DONE);
}

static void read_until(struct parser *p, struct node *node)
{
    node->loop.until = true;
    read_while(p, node);
}

static void read_counted_header(struct parser *p, struct node *node)
{
    struct node **fields[] = {&node->counted.start, &node->counted.test, &node->counted.step};

    node->kind = NODE_ARITHMETIC_FOR;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        p->in.at += strspn(parser_here(p), " \t\n");
        if ((i != 1 || parser_peek(p) != ';') && (*fields[i] = parser_node(p, NODE_ARITHMETIC)))
            (*fields[i])->arithmetic = parser_arithmetic(p, ";)", "()");
        if (!parser_take(p, i < 2 ? ";" : "))"))
            parser_unexpected(p, i < 2 ? "`;'" : "`))'");
    }
}

static void read_each_header(struct parser *p, struct node *node)
{
    struct word *name = node->each.name = parser_word(p);

    if (name && syntax_is_name(name->source))
        node->each.symbol = parser_intern(p, name->source, strlen(name->source));
    parser_skip_lines(p);
    parser_expand_aliases(p, false);
    node->each.has_words = parser_take_keyword(p, KEYWORD_IN);
    if (!node->each.has_words)
        return;
    for (struct word **tail = &node->each.words;; tail = &(*tail)->next) {
        parser_expand_aliases(p, false);
        char c = parser_skip_blanks(p);
        if (c == ';' || c == '\n' || !(*tail = parser_word(p)))
            return;
    }
}

static void read_for(struct parser *p, struct node *node)
{
    parser_expand_aliases(p, false);
    parser_skip_blanks(p);
    if (!node->each.selects && parser_take(p, "(("))
        read_counted_header(p, node);
    else
        read_each_header(p, node);
    parser_skip_blanks(p);
    parser_take(p, ";");
    parser_skip_lines(p);
    parser_expand_aliases(p, true);
    if (parser_take_keyword(p, KEYWORD_OPEN_BRACE))
        read_group(p, node);
    else if (parser_expect(p, KEYWORD_DO))
        node->body = read_body_until(p, KEYWORD_DONE);
}

static void read_select(struct parser *p, struct node *node)
{
    node->each.selects = true;
    read_for(p, node);
}

/* Returns whether the arm has a terminator, so that another may follow. */
static bool read_arm(struct parser *p, struct case_arm *arm)
{
    struct word **tail = &arm->patterns;

    parser_take(p, "(");
    do {
        parser_expand_aliases(p, false);
        if (!(*tail = parser_word(p)))
            return false;
        tail = &(*tail)->next;
        parser_skip_blanks(p);
    } while (parser_take(p, "|"));
    if (!parser_take(p, ")"))
        parser_unexpected(p, "`)'");
    arm->body = parser_list(p);
    if (parser_take(p, ";;&"))
        arm->ending = CASE_TEST_NEXT;
    else if (parser_take(p, ";&"))
        arm->ending = CASE_FALL_THROUGH;
    else
        return parser_take(p, ";;");
    return true;
}

static void read_case(struct parser *p, struct node *node)
{
    parser_expand_aliases(p, false);
    p->site = SITE_TEST;
    node->choice.subject = parser_word(p);
    p->site = SITE_ORDINARY;
    parser_expand_aliases(p, false);
    parser_skip_lines(p);
    parser_expect(p, KEYWORD_IN);
    for (struct case_arm **tail = &node->choice.arms;; tail = &(*tail)->next) {
        parser_expand_aliases(p, false);
        if (!parser_skip_lines(p) || parser_keyword(p) == KEYWORD_ESAC ||
            !(*tail = PARSER_NEW(p, struct case_arm)) || !read_arm(p, *tail))
            break;
    }
    parser_expect(p, KEYWORD_ESAC);
}

static void read_test(struct parser *p, struct node *node)
{
    p->site = SITE_TEST;
    node->condition = parser_condition(p);
    p->site = SITE_ORDINARY;
}

static void read_parentheses(struct parser *p, struct node *node)
{
    if (parser_at_arithmetic(p)) {
        node->kind = NODE_ARITHMETIC;
        node->arithmetic = parser_double_parentheses(p);
        return;
    }
    p->in.at++;
    node->body = read_body(p);
    if (!parser_take(p, ")"))
        parser_unexpected(p, "`)'");
}

static const struct {
    enum node_kind kind;
    void (*read)(struct parser *p, struct node *node);
} compounds[KEYWORD_CLOSE_BRACE] = {
    [KEYWORD_NONE] = {NODE_SUBSHELL, read_parentheses},
    [KEYWORD_OPEN_BRACE] = {NODE_GROUP, read_group},
    [KEYWORD_IF] = {NODE_IF, read_if},
    [KEYWORD_WHILE] = {NODE_WHILE, read_while},
    [KEYWORD_UNTIL] = {NODE_WHILE, read_until},
    [KEYWORD_FOR] = {NODE_FOR, read_for},
    [KEYWORD_SELECT] = {NODE_FOR, read_select},
    [KEYWORD_CASE] = {NODE_CASE, read_case},
    [KEYWORD_OPEN_TEST] = {NODE_CONDITION, read_test},
};

bool parser_at_compound(struct parser *p)
{
    enum keyword keyword = parser_keyword(p);

    return keyword < COUNT_OF(compounds) && compounds[keyword].read &&
           (keyword != KEYWORD_NONE || parser_peek(p) == '(');
}

struct node *parser_compound(struct parser *p)
{
    if (!parser_at_compound(p))
        return NULL;
    enum keyword keyword = parser_keyword(p);
    struct node *node = parser_node(p, compounds[keyword].kind);
    if (!node || !parser_descend(p))
        return NULL;
    if (keyword != KEYWORD_NONE)
        parser_take_keyword(p, keyword);
    compounds[keyword].read(p, node);
    parser_ascend(p);
    if (node->kind == NODE_SUBSHELL || node->kind == NODE_ARITHMETIC ||
        node->kind == NODE_CONDITION)
        node->line = parser_last_line(p);
    parser_expand_aliases(p, true);
    for (struct redirect **tail = &node->redirects; parser_at_redirect(p); tail = &(*tail)->next) {
        if (!(*tail = parser_redirect(p)))
            break;
    }
    if (node->redirects && parser_at_word(p))
        return parser_unexpected(p, NULL);
    return p->failed ? NULL : node;
}

struct node *parser_function(struct parser *p, struct word *name, bool keyword)
{
    struct node *node = parser_node(p, NODE_FUNCTION);

    if (!node)
        return NULL;
    node->name = name;
    parser_skip_blanks(p);
    size_t start = p->in.at;
    if (parser_take(p, "(")) {
        parser_skip_blanks(p);
        if (!parser_take(p, ")")) {
            if (!keyword)
                return parser_unexpected(p, "`)'");
            p->in.at = start;
        }
    }
    parser_skip_lines(p);
    parser_expand_aliases(p, true);
    node->body = parser_compound(p);
    return node->body ? node : parser_unexpected(p, "a function's body");
}
