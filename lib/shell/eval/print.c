/* Turns trees back into text, laid out as bash lays it out. */
#include "shell/eval/eval.h"

enum {
    INDENT = 4
};

struct printer {
    struct buffer *out;
    struct buffer documents; /* that follow the current line */
    int depth;
    bool in_function; /* each command has a line of its own */
    bool posix;
};

static void print_node(struct printer *p, const struct node *node);

static void put(struct printer *p, const char *text)
{
    buffer_append_string(p->out, text);
}

static void put_documents(struct printer *p)
{
    if (p->documents.length) {
        put(p, "\n");
        buffer_append(p->out, p->documents.data, p->documents.length);
    }
    buffer_free(&p->documents);
}

static void new_line(struct printer *p, const char *text)
{
    put_documents(p);
    buffer_printf(p->out, "\n%*s%s", p->depth * INDENT, "", text);
}

static void print_words(struct printer *p, const struct word *word, const char *joint)
{
    for (; word; word = word->next)
        buffer_printf(p->out, "%s%s", word->source, word->next ? joint : "");
}

static void print_redirect(struct printer *p, const struct redirect *redirect)
{
    enum redirect_kind kind = redirect->kind;
    bool copies = kind == REDIRECT_COPY_IN || kind == REDIRECT_COPY_OUT;
    const char *target = redirect->target->source;

    if (redirect->variable)
        buffer_printf(p->out, "{%s}", redirect->variable);
    else if (redirect->fd != (redirect->spelling[0] != '<') ||
             (copies && (syntax_is_digit(*target) || *target == '-')))
        buffer_printf(p->out, "%d", redirect->fd);
    put(p, redirect->spelling);
    if (kind != REDIRECT_DOCUMENT) {
        buffer_printf(p->out, "%s%s", copies ? "" : " ", target);
        return;
    }
    if (redirect->target->flags & WORD_QUOTED)
        quote_single(p->out, redirect->delimiter);
    else
        put(p, target);
    buffer_printf(&p->documents, "%s%s\n", redirect->document ? redirect->document->source : "",
                  redirect->delimiter);
}

static void print_arithmetic(struct printer *p, const struct node *node)
{
    const char *source = node ? node->arithmetic->word->source : "";

    put(p, *source ? source : "1");
}

static void print_condition(struct printer *p, const struct condition *condition)
{
    put(p, condition->negated ? "! " : "");
    if (condition->kind == CONDITION_UNARY) {
        buffer_printf(p->out, "%s %s", condition->spelling, condition->left->source);
    } else if (condition->kind == CONDITION_BINARY) {
        buffer_printf(p->out, "%s %s %s", condition->left->source, condition->spelling,
                      condition->right->source);
    } else {
        put(p, condition->kind == CONDITION_GROUP ? "( " : "");
        for (const struct condition *each = condition->first; each; each = each->next) {
            print_condition(p, each);
            put(p, !each->next ? "" : condition->kind == CONDITION_ANY ? " || " : " && ");
        }
        put(p, condition->kind == CONDITION_GROUP ? " )" : "");
    }
}

/* With `closed`, the last command gets its semicolon too. */
static void print_list(struct printer *p, const struct node *node, bool closed)
{
    for (; node; node = node->next) {
        print_node(p, node);
        bool detached = node->kind == NODE_BACKGROUND, documents = p->documents.length;

        if (!detached && !documents && (node->next || closed))
            put(p, ";");
        if (node->next && (documents || (p->in_function && !detached)))
            new_line(p, "");
        else if (node->next)
            put(p, " ");
    }
}

static void print_block(struct printer *p, const struct node *list, bool closed, const char *end)
{
    p->depth++;
    new_line(p, "");
    print_list(p, list, closed);
    p->depth--;
    new_line(p, end);
}

static void print_test(struct printer *p, const char *opener, const struct node *test,
                       const char *closer)
{
    put(p, opener);
    print_list(p, test, true);
    put_documents(p);
    put(p, closer);
}

/* Each `elif` is an `if` inside an `else`. */
static void print_if(struct printer *p, const struct branch *branch)
{
    int depth = p->depth;

    for (;; branch = branch->next) {
        print_test(p, "if ", branch->test, " then");
        print_block(p, branch->body, true, branch->next ? "else" : "fi");
        if (!branch->next)
            break;
        if (!branch->next->test) {
            print_block(p, branch->next->body, true, "fi");
            break;
        }
        /* Past this depth the text could not be read back, and would grow as a square. */
        if (p->depth >= SYNTAX_MAX_NESTING / 4) {
            p->out->length -= p->out->failed ? 0 : strlen("se");
            continue;
        }
        p->depth++;
        new_line(p, "");
    }
    while (p->depth > depth) {
        put(p, ";");
        p->depth--;
        new_line(p, "fi");
    }
}

static void print_arms(struct printer *p, const struct case_arm *arm)
{
    static const char *const endings[] = {
        [CASE_BREAK] = ";;", [CASE_FALL_THROUGH] = ";&", [CASE_TEST_NEXT] = ";;&"};

    p->depth++;
    for (; arm; arm = arm->next) {
        new_line(p, "");
        print_words(p, arm->patterns, " | ");
        put(p, ")");
        if (arm->body) {
            print_block(p, arm->body, false, endings[arm->ending]);
        } else {
            put(p, "\n");
            new_line(p, endings[arm->ending]);
        }
    }
    p->depth--;
    new_line(p, "esac");
}

static void print_header(struct printer *p, const struct node *node)
{
    if (node->kind == NODE_CASE) {
        buffer_printf(p->out, "case %s in", node->choice.subject->source);
    } else if (node->kind == NODE_FOR) {
        buffer_printf(p->out, "%s %s in %s", node->each.selects ? "select" : "for",
                      node->each.name->source, node->each.has_words ? "" : "\"$@\"");
        print_words(p, node->each.words, " ");
    } else {
        put(p, "for ((");
        print_arithmetic(p, node->counted.start);
        put(p, "; ");
        print_arithmetic(p, node->counted.test);
        put(p, "; ");
        print_arithmetic(p, node->counted.step);
        put(p, "))");
    }
}

static void print_simple(struct printer *p, const struct node *node)
{
    for (const struct assignment *each = node->simple.assignments; each; each = each->next)
        buffer_printf(p->out, "%s%s", each->source, each->next || node->simple.words ? " " : "");
    print_words(p, node->simple.words, " ");
}

static void print_chain(struct printer *p, const struct node *node)
{
    if (node->kind == NODE_PIPELINE) {
        put(p, node->pipeline.timing == TIMING_POSIX ? "time -p "
               : node->pipeline.timing               ? "time "
                                                     : "");
        put(p, node->pipeline.negated ? "! " : "");
    }
    for (const struct node *each = node->body; each; each = each->next) {
        print_node(p, each);
        if (each->next) {
            put(p, node->kind == NODE_PIPELINE ? " |" : each->next->after_failure ? " ||" : " &&");
            put_documents(p);
            put(p, " ");
        }
    }
}

static void print_body(struct printer *p, const struct node *body)
{
    bool outer = p->in_function;

    p->in_function = true;
    if (body->kind == NODE_GROUP) {
        print_node(p, body);
    } else {
        put(p, "{ ");
        print_block(p, body, false, "}");
    }
    p->in_function = outer;
}

static void print_bare(struct printer *p, const struct node *node)
{
    switch (node->kind) {
    case NODE_SIMPLE:
        print_simple(p, node);
        break;
    case NODE_PIPELINE:
    case NODE_AND_OR:
        print_chain(p, node);
        break;
    case NODE_BACKGROUND:
        print_node(p, node->body);
        put(p, " &");
        break;
    case NODE_COPROCESS:
        put(p, "coproc ");
        /* Before a simple command, a name would be read back as the command. */
        if (!p->in_function || node->body->kind != NODE_SIMPLE)
            buffer_printf(p->out, "%s ", node->name ? node->name->source : "COPROC");
        print_node(p, node->body);
        break;
    case NODE_GROUP:
        if (p->in_function) {
            put(p, "{ ");
            print_block(p, node->body, false, "}");
        } else {
            print_test(p, "{ ", node->body, " }");
        }
        break;
    case NODE_SUBSHELL:
        put(p, "( ");
        print_list(p, node->body, false);
        put_documents(p);
        put(p, " )");
        break;
    case NODE_IF:
        print_if(p, node->branches);
        break;
    case NODE_WHILE:
        print_test(p, node->loop.until ? "until " : "while ", node->loop.test, " do");
        print_block(p, node->body, true, "done");
        break;
    case NODE_FOR:
    case NODE_ARITHMETIC_FOR:
        print_header(p, node);
        put(p, node->kind == NODE_FOR ? ";" : "");
        new_line(p, "do");
        print_block(p, node->body, true, "done");
        break;
    case NODE_CASE:
        print_header(p, node);
        put(p, " ");
        print_arms(p, node->choice.arms);
        break;
    case NODE_FUNCTION:
        buffer_printf(p->out, "%s%s () ", p->posix ? "" : "function ", node->name->source);
        new_line(p, "");
        print_body(p, node->body);
        break;
    case NODE_ARITHMETIC:
        buffer_printf(p->out, "((%s))", node->arithmetic->word->source);
        break;
    case NODE_CONDITION:
        put(p, "[[ ");
        print_condition(p, node->condition);
        put(p, " ]]");
        break;
    }
}

static void print_node(struct printer *p, const struct node *node)
{
    size_t start = p->out->length;

    print_bare(p, node);
    for (const struct redirect *each = node->redirects; each; each = each->next) {
        put(p, p->out->length > start ? " " : "");
        print_redirect(p, each);
    }
}

void print_whole(struct buffer *out, const struct node *node)
{
    struct printer printer = {.out = out};

    print_node(&printer, node);
    put_documents(&printer);
}

void print_command(struct buffer *out, const struct node *node)
{
    if (node->kind == NODE_CASE || node->kind == NODE_FOR)
        print_header(&(struct printer){.out = out}, node);
    else
        print_whole(out, node);
}

const char *print_label(const struct node *node)
{
    return node && node->kind == NODE_SIMPLE && node->simple.words ? node->simple.words->source
                                                                   : "a subshell";
}

static void print_definition(struct printer *p, const struct function *function)
{
    if (function->text)
        put(p, function->text);
    else
        print_body(p, function->body);
    put_documents(p);
}

void print_function_body(struct buffer *out, const struct function *function)
{
    print_definition(&(struct printer){.out = out}, function);
}

void print_function(struct shell *sh, struct buffer *out, const struct symbol *symbol)
{
    struct printer printer = {.out = out, .posix = shell_option(sh, OPTION_POSIX)};

    buffer_printf(out, "%s () \n", symbol->name);
    print_definition(&printer, symbol->function);
    buffer_append_byte(out, '\n');
}
