/* Lists, pipelines and simple commands. */
#include "syntax/parser.h"

enum operands {
    OPERANDS_PLAIN,
    OPERANDS_DECLARED,  /* NAME=VALUE is an assignment */
    OPERANDS_EVALUATED, /* NAME=(...) is one word */
    OPERANDS_COMMAND,   /* the next word decides */
};

struct node *parser_node(struct parser *p, enum node_kind kind)
{
    struct node *node = PARSER_NEW(p, struct node);

    if (node) {
        node->kind = kind;
        node->line = parser_line(p);
    }
    return node;
}

static struct node *wrap(struct parser *p, enum node_kind kind, struct node *body)
{
    struct node *node = parser_node(p, kind);

    if (node && body) {
        node->line = body->line;
        node->body = body;
    }
    return node;
}

static enum operands operands_of(const struct parser *p, const struct word *name)
{
    static const char *const declaring[] = {"declare", "typeset",  "local",
                                            "export",  "readonly", "alias"};

    for (size_t i = 0; i < COUNT_OF(declaring); i++) {
        if (name->source[0] == declaring[i][0] && strcmp(name->source, declaring[i]) == 0)
            return OPERANDS_DECLARED;
    }
    if (p->posix && strcmp(name->source, "command") == 0)
        return OPERANDS_COMMAND;
    bool evaluates = strcmp(name->source, "eval") == 0 || strcmp(name->source, "let") == 0;
    return evaluates ? OPERANDS_EVALUATED : OPERANDS_PLAIN;
}

/* After NAME[ it might have been an assignment, so it goes on to the closing bracket. */
static struct word *read_name(struct parser *p)
{
    size_t length = syntax_name_length(parser_here(p));
    bool subscripted = length && parser_here(p)[length] == '[';

    return parser_word_with(p, subscripted ? (struct word_rules){.open = '[', .close = ']'}
                                           : (struct word_rules){0});
}

static struct word *read_operand(struct parser *p, enum operands operands)
{
    if (operands == OPERANDS_DECLARED && parser_at_assignment(p, false))
        return parser_declaration(p);
    return parser_word_with(p, (struct word_rules){.assignment = operands == OPERANDS_EVALUATED});
}

static bool read_simple_parts(struct parser *p, struct node *node)
{
    struct word **word = &node->simple.words;
    struct assignment **assignment = &node->simple.assignments;
    struct redirect **redirect = &node->redirects;
    enum operands operands = OPERANDS_PLAIN;

    for (unsigned tokens = 1; !p->failed; tokens++) {
        bool named = node->simple.words != NULL, redirected;

        parser_expand_aliases(p, !named);
        if ((redirected = parser_at_redirect(p))) {
            if ((*redirect = parser_redirect(p)))
                redirect = &(*redirect)->next;
        } else if (!parser_at_word(p)) {
            break;
        } else if (!named && parser_at_assignment(p, true)) {
            if ((*assignment = parser_assignment(p)))
                assignment = &(*assignment)->next;
        } else if ((*word = named ? read_operand(p, operands) : read_name(p))) {
            operands = named && operands != OPERANDS_COMMAND ? operands : operands_of(p, *word);
            word = &(*word)->next;
        }
        /* bash's line for a command is where it has seen that this is no function definition. */
        if (tokens == 1 || (tokens == 2 && named && !redirected))
            node->line = parser_last_line(p);
    }
    return !p->failed;
}

static struct node *read_simple(struct parser *p)
{
    struct node *node = parser_node(p, NODE_SIMPLE);
    size_t offset = p->in.origin + p->in.at;

    if (!node || !read_simple_parts(p, node))
        return NULL;
    struct word *name = node->simple.words;
    if (!node->simple.assignments && !node->redirects) {
        if (!name)
            return parser_unexpected(p, NULL);
        if (!name->next && parser_peek(p) == '(')
            return parser_function(p, name, false);
    }
    if (name && word_is_literal(name))
        node->simple.name = parser_intern(p, name->text.data, name->text.length);
    if (p->hooks->command)
        p->hooks->command(p->context, node, offset, p->substitutions > 0);
    return node;
}

/* Its first word is a name only if a compound command follows. */
static struct node *read_coprocess(struct parser *p)
{
    struct node *node = parser_node(p, NODE_COPROCESS);

    if (!node || !parser_take_keyword(p, KEYWORD_COPROC))
        return NULL;
    parser_expand_aliases(p, true);
    if (!parser_at_compound(p) && !parser_at_assignment(p, true)) {
        size_t start = p->in.at;
        const char *end = parser_here(p);

        while (end && !parser_ends_word(*end))
            end = syntax_skip_quoted(end);
        p->in.at += end ? (size_t)(end - parser_here(p)) : 0;
        bool named = p->in.at > start && parser_at_compound(p);
        p->in.at = start;
        node->name = named ? parser_word(p) : NULL;
    }
    node->body = parser_at_compound(p) ? parser_compound(p) : read_simple(p);
    return node->body ? node : NULL;
}

static struct node *read_command(struct parser *p)
{
    parser_expand_aliases(p, true);
    enum keyword keyword = parser_keyword(p);

    if (keyword == KEYWORD_FUNCTION) {
        parser_take_keyword(p, keyword);
        return parser_function(p, parser_word(p), true);
    }
    if (keyword == KEYWORD_COPROC)
        return read_coprocess(p);
    if (keyword == KEYWORD_TIME || (keyword == KEYWORD_NONE && parser_peek(p) != '('))
        return read_simple(p);
    struct node *node = parser_compound(p);
    return node ? node : parser_unexpected(p, NULL);
}

/* Passes over newlines, and over aliases that stand for nothing, to where a command may start. */
static char find_command(struct parser *p)
{
    do
        parser_skip_lines(p);
    while (parser_expand_aliases(p, true));
    return parser_peek(p);
}

static bool take_pipe(struct parser *p, struct node *stage)
{
    if (parser_skip_blanks(p) != '|' || parser_look(p, 1) == '|')
        return false;
    p->in.at++;
    if (parser_take(p, "&")) {
        struct redirect **tail = &stage->redirects;

        while (*tail)
            tail = &(*tail)->next;
        *tail = parser_merge_errors(p);
    }
    find_command(p);
    return true;
}

static bool take_option(struct parser *p, const char *option)
{
    parser_skip_blanks(p);
    return parser_ends_word(parser_look(p, strlen(option))) && parser_take(p, option);
}

/* In POSIX mode, `time` with an option is the program. */
static bool take_time(struct parser *p)
{
    size_t start = p->in.at;

    if (!parser_take_keyword(p, KEYWORD_TIME))
        return false;
    if (!p->posix || parser_skip_blanks(p) != '-')
        return true;
    p->in.at = start;
    return false;
}

static struct node *read_pipeline(struct parser *p)
{
    bool negated = false, prefixed = false;
    enum timing timing = TIMING_NONE;

    for (;; prefixed = true) {
        parser_expand_aliases(p, true);
        if (parser_take_keyword(p, KEYWORD_BANG)) {
            negated = !negated;
        } else if (take_time(p)) {
            timing = take_option(p, "-p") ? TIMING_POSIX : TIMING_DEFAULT;
            take_option(p, "--");
        } else {
            break;
        }
    }
    char c = parser_peek(p);
    bool empty = prefixed && (!c || c == '\n' || c == ';');
    struct node *first = empty ? NULL : read_command(p);
    for (struct node *last = first; last && take_pipe(p, last); last = last->next) {
        first->stage = STAGE_FIRST;
        if ((last->next = read_command(p)))
            last->next->stage = STAGE_LATER;
    }
    if (!prefixed && first && !first->next)
        return p->failed ? NULL : first;
    struct node *node = wrap(p, NODE_PIPELINE, first);
    if (node) {
        node->pipeline.negated = negated;
        node->pipeline.timing = timing;
    }
    return node;
}

static struct node *read_and_or(struct parser *p)
{
    struct node *first = read_pipeline(p);

    for (struct node *last = first; last; last = last->next) {
        bool after_failure = parser_skip_blanks(p) == '|';

        if (!parser_take(p, after_failure ? "||" : "&&"))
            break;
        find_command(p);
        if ((last->next = read_pipeline(p)))
            last->next->after_failure = after_failure;
    }
    if (p->failed)
        return NULL;
    return first && first->next ? wrap(p, NODE_AND_OR, first) : first;
}

/* Reads a command and any `;` or `&` after it. `*separated` says whether another may follow. */
static struct node *read_item(struct parser *p, bool *separated)
{
    struct node *node = read_and_or(p);
    char c = parser_skip_blanks(p), next = parser_look(p, 1);

    *separated = c == '&' || (c == ';' && next != ';' && next != '&');
    p->in.at += *separated;
    return c == '&' ? wrap(p, NODE_BACKGROUND, node) : node;
}

struct node *parser_list(struct parser *p)
{
    struct node *first = NULL, **tail = &first;

    for (bool separated = true; separated || parser_peek(p) == '\n'; tail = &(*tail)->next) {
        char c = find_command(p);

        if (!c || c == ')' || c == ';' || parser_keyword(p) >= KEYWORD_CLOSE_BRACE)
            break;
        if (!(*tail = read_item(p, &separated)))
            return NULL;
    }
    return p->failed ? NULL : first;
}

static void check_start(struct parser *p)
{
    const char *text = p->in.text;

    p->without_lf = strcspn(text, "\n") + 1 >= p->in.length;
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        parser_fail(p, 0, "the text starts with a byte-order mark (BOM); save it without one");
    else if (strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0)
        parser_fail(p, 0, "the text starts with a UTF-16 byte-order mark (BOM); save it as UTF-8");
    else if (text[0] == '#' && strpbrk(text, "\r\n")) {
        p->in.at = strcspn(text, "\r\n");
        parser_check_line_end(p);
        p->in.at = p->failed ? p->in.length : 0;
    }
}

struct node *parser_next(struct parser *p)
{
    struct node *first = NULL, **tail = &first;

    if (p->saved && p->in.origin + p->in.at == 0)
        check_start(p);
    parser_line(p);
    if (p->in.at && p->in.text[p->in.at - 1] == '\n') {
        p->in.text += p->in.at;
        p->in.length -= p->in.at;
        p->in.origin += p->in.at;
        p->in.at = p->in.counted = 0;
    }
    p->alias_bytes = p->alias_work = p->tree_bytes = 0;

    for (char c = find_command(p); c && c != '\n'; tail = &(*tail)->next) {
        bool separated;

        if (!(*tail = read_item(p, &separated)))
            return NULL;
        if (separated)
            parser_expand_aliases(p, true);
        c = parser_skip_blanks(p);
        if (!separated && c && c != '\n')
            return parser_unexpected(p, NULL);
    }
    parser_take(p, "\n");
    parser_read_documents(p);
    return p->failed ? NULL : first;
}

bool parser_finished(struct parser *p)
{
    size_t start = p->in.at;
    bool finished = !parser_skip_lines(p);

    p->in.at = start;
    return finished;
}
