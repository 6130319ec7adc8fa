/* Looks ahead for the end of a quoted or bracketed stretch, without building anything. */
#include "syntax/parser.h"

static const char *skip_quoted(const char *text, unsigned depth);

static const char *find_close(const char *text, unsigned depth)
{
    char open = *text++;
    char close = (char)(open == '(' ? ')' : open + 2);
    size_t level = 0;

    while (text && *text) {
        if (*text == close && level-- == 0)
            return text;
        level += *text == open && open != '{';
        text = skip_quoted(text, depth);
    }
    return NULL;
}

static bool is_word(const char *text, const char *word)
{
    return strncmp(text, word, strlen(word)) == 0 && parser_ends_word(text[strlen(word)]);
}

/* The same for the parenthesis of $( ), which neither a comment nor a pattern of `case` closes. */
static const char *find_commands_end(const char *text, unsigned depth)
{
    size_t level = 0, cases = 0;
    bool word = true, command = true; /* one may start here */

    for (text++; text && *text; text = skip_quoted(text, depth)) {
        if (word && *text == '#' && !(text = strchr(text, '\n')))
            return NULL;
        if (*text == ')' && !level && !cases)
            return text;
        level += (size_t)((*text == '(') - (*text == ')' && level));
        if (command)
            cases += (size_t)(is_word(text, "case") - (cases && is_word(text, "esac")));
        word = parser_ends_word(*text);
        if (*text != ' ' && *text != '\t')
            command = strchr("\n;&|(){", *text);
    }
    return NULL;
}

static const char *skip_escaped(const char *text, char close)
{
    for (; *text != close; text++) {
        text += *text == '\\';
        if (!*text)
            return NULL;
    }
    return text + 1;
}

static const char *skip_double(const char *text, unsigned depth)
{
    while (text && *text && *text != '"') {
        bool plain = *text == '\'' || (text[0] == '$' && text[1] == '\'');
        text = plain ? text + 1 : skip_quoted(text, depth);
    }
    return text && *text ? text + 1 : NULL;
}

static const char *skip_quoted(const char *text, unsigned depth)
{
    const char *end;

    if (depth > 2 * SYNTAX_MAX_NESTING)
        return NULL;
    switch (*text) {
    case '\\':
        return text + 1 + (text[1] != '\0');
    case '\'':
        end = strchr(text + 1, '\'');
        return end ? end + 1 : NULL;
    case '`':
        return skip_escaped(text + 1, '`');
    case '"':
        return skip_double(text + 1, depth + 1);
    case '$':
        if (text[1] == '\'')
            return skip_escaped(text + 2, '\'');
        if (text[1] != '(' && text[1] != '{')
            return text + 1;
        end = (text[1] == '(' && text[2] != '(' ? find_commands_end : find_close)(text + 1,
                                                                                  depth + 1);
        return end ? end + 1 : NULL;
    default:
        return text + 1;
    }
}

const char *syntax_skip_quoted(const char *text)
{
    return skip_quoted(text, 0);
}

const char *syntax_find_close(const char *text)
{
    return find_close(text, 0);
}
