/* Words that the parser acts on by their spelling: reserved words and aliases. */
#include <stdio.h>
#include <stdlib.h>

#include "syntax/parser.h"

enum {
    ALIAS_NAME_BYTES = 128,
    ALIAS_MAX_WORK = 1 << 30, /* bytes moved for one command */
};

static const char spellings[][9] = {
    [KEYWORD_BANG] = "!",        [KEYWORD_OPEN_TEST] = "[[",  [KEYWORD_CASE] = "case",
    [KEYWORD_COPROC] = "coproc", [KEYWORD_FOR] = "for",       [KEYWORD_FUNCTION] = "function",
    [KEYWORD_IF] = "if",         [KEYWORD_SELECT] = "select", [KEYWORD_TIME] = "time",
    [KEYWORD_UNTIL] = "until",   [KEYWORD_WHILE] = "while",   [KEYWORD_OPEN_BRACE] = "{",
    [KEYWORD_CLOSE_BRACE] = "}", [KEYWORD_CLOSE_TEST] = "]]", [KEYWORD_DO] = "do",
    [KEYWORD_DONE] = "done",     [KEYWORD_ELIF] = "elif",     [KEYWORD_ELSE] = "else",
    [KEYWORD_ESAC] = "esac",     [KEYWORD_FI] = "fi",         [KEYWORD_IN] = "in",
    [KEYWORD_THEN] = "then",
};

static enum keyword find_keyword(const char *text)
{
    for (size_t i = KEYWORD_BANG; i < COUNT_OF(spellings); i++) {
        if (spellings[i][0] == text[0] && strcmp(spellings[i], text) == 0)
            return (enum keyword)i;
    }
    return KEYWORD_NONE;
}

const char *syntax_keyword_at(size_t index)
{
    return KEYWORD_BANG + index < COUNT_OF(spellings) ? spellings[KEYWORD_BANG + index] : NULL;
}

bool syntax_is_keyword(const char *text)
{
    return find_keyword(text) != KEYWORD_NONE;
}

/* Copies the next word if it is short and has no quoting. Returns its end in the input, or NULL. */
static const char *peek_plain(const struct parser *p, char *out, size_t size)
{
    const char *at = parser_here(p);

    for (size_t length = 0; length < size; length++) {
        while (at[0] == '\\' && at[1] == '\n')
            at += 2;
        if (parser_ends_word(*at)) {
            out[length] = '\0';
            return length ? at : NULL;
        }
        if (*at == '\\' || *at == '\'' || *at == '"' || *at == '$' || *at == '`')
            break;
        out[length] = *at++;
    }
    return NULL;
}

enum keyword parser_keyword(struct parser *p)
{
    char word[sizeof(spellings[0])];

    parser_skip_blanks(p);
    const char *end = peek_plain(p, word, sizeof(word));
    if (!end || (word[0] == '!' && *end == '(' && p->extglob))
        return KEYWORD_NONE;
    return find_keyword(word);
}

bool parser_take_keyword(struct parser *p, enum keyword keyword)
{
    return parser_skip_blanks(p) == spellings[keyword][0] && parser_keyword(p) == keyword &&
           parser_take(p, spellings[keyword]);
}

bool parser_expect(struct parser *p, enum keyword keyword)
{
    char wanted[sizeof(spellings[0]) + 2];

    if (parser_take_keyword(p, keyword))
        return true;
    snprintf(wanted, sizeof(wanted), "`%.8s'", spellings[keyword]);
    parser_unexpected(p, wanted);
    return false;
}

/* Puts `size` bytes of room in place of the `length` at the cursor. What precedes them in this
 * command moves and the rest of the input does not, so offsets from either end stay true. */
static char *make_room(struct parser *p, size_t length, size_t size)
{
    struct source *in = &p->in;

    if (!in->copy || (size_t)(in->text - in->copy) + length < size) {
        size_t slack = size + in->length / 4 + 256;
        char *copy = malloc(slack + in->length + 1);

        if (!copy)
            return parser_no_memory(p);
        in->text = memcpy(copy + slack, in->text, in->length + 1);
        free(in->copy);
        in->copy = copy;
        p->alias_work += in->length / 16;
    }
    char *text = in->copy + (in->text - in->copy) + length - size;
    memmove(text, in->text, in->at);
    in->text = text;
    in->length = in->length - length + size;
    p->alias_work += in->at;
    return text + in->at;
}

static void splice(struct parser *p, const struct symbol *name, size_t length, const char *value)
{
    size_t size = strlen(value);
    char last = (char)(size ? value[size - 1] : '\0');
    size_t remaining = p->in.length - p->in.at - length;

    p->alias_bytes += size + 1;
    if (p->active_count == SYNTAX_MAX_ALIAS_DEPTH || p->alias_bytes > SYNTAX_MAX_ALIAS_BYTES ||
        p->alias_work > ALIAS_MAX_WORK) {
        parser_fail(p, p->in.at, "aliases expand past the limit of %d levels or %d MiB",
                    SYNTAX_MAX_ALIAS_DEPTH, SYNTAX_MAX_ALIAS_BYTES >> 20);
        p->error.past_limit = true;
        return;
    }
    parser_line(p);
    /* A blank after the text keeps its last word apart from an operator that follows. */
    char next = parser_here(p)[length];
    bool separate = last != '\\' && last != '\n' && next != ' ' && next != '\t';
    char *room = make_room(p, length, size + separate);
    if (!room)
        return;
    for (size_t i = 0; i < size; i++) {
        room[i] = value[i];
        p->in.line -= value[i] == '\n';
    }
    if (separate)
        room[size] = ' ';
    p->active[p->active_count++] =
        (struct active_alias){name, remaining, last == ' ' || last == '\t'};
}

static bool at_quoted_word(const struct parser *p)
{
    const char *at = parser_here(p);

    at += strcspn(at, "\\'\" \t\n;&|()<>");
    return !parser_ends_word(*at);
}

static bool expand_one(struct parser *p, bool eligible)
{
    char name[ALIAS_NAME_BYTES];

    parser_skip_blanks(p);
    while (p->active_count > p->in.alias_base &&
           p->active[p->active_count - 1].remaining >= p->in.length - p->in.at)
        p->after_blank |= p->active[--p->active_count].blank;
    eligible |= p->after_blank;
    const char *end = eligible ? peek_plain(p, name, sizeof(name)) : NULL;
    /* A quoted word leaves that to the next. */
    p->after_blank = p->after_blank && !end && at_quoted_word(p);
    const char *value = end ? p->hooks->alias(p->context, name, strlen(name)) : NULL;
    if (!value || (p->posix && syntax_is_keyword(name)))
        return false;
    const struct symbol *symbol = parser_intern(p, name, strlen(name));
    for (size_t i = 0; i < p->active_count; i++) {
        if (p->active[i].name == symbol)
            return false;
    }
    splice(p, symbol, (size_t)(end - parser_here(p)), value);
    return true;
}

bool parser_expand_aliases(struct parser *p, bool command_name)
{
    if (!p->aliases || !expand_one(p, command_name))
        return false;
    while (expand_one(p, true))
        ;
    return true;
}
