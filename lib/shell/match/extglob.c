/* Patterns that hold ?(...), *(...), +(...), @(...) or !(...). */
#include "shell/match/nfa.h"

size_t extglob_length(struct slice text)
{
    size_t level = 0;

    if (text.length < 3 || text.data[1] != '(' || !strchr("?*+@!", text.data[0]))
        return 0;
    for (size_t i = 1; i < text.length; i++) {
        char c = text.data[i];
        const char *close = c == '[' && i + 2 < text.length
                                ? memchr(text.data + i + 2, ']', MIN(text.length - i - 2, 256))
                                : NULL;

        if (close)
            i = (size_t)(close - text.data);
        i += c == '\\';
        level += c == '(';
        if (c == ')' && --level == 0)
            return i + 1;
    }
    return 0;
}

static void hide_dot(struct nfa_builder *b)
{
    if (b->nfa->flags & MATCH_HIDE_DOTS)
        nfa_emit(b, NFA_VISIBLE);
}

static void read_sequence(struct nfa_builder *b);

static void read_group(struct nfa_builder *b, size_t length)
{
    struct slice rest = slice_from(b->text, length);
    char kind = b->text.data[0];

    if (kind == '!')
        hide_dot(b);
    size_t start = nfa_size(b);
    b->text = (struct slice){b->text.data + 2, length - 3};
    nfa_alternatives(b, read_sequence);
    b->text = rest;
    if (kind == '!') {
        nfa_emit(b, NFA_MATCH);
        nfa_insert(b, start, NFA_NOT, nfa_size(b));
        b->nfa->negates = true;
    } else {
        nfa_repeat(b, start, kind == '?' || kind == '*', kind == '*' || kind == '+');
    }
}

static void read_item(struct nfa_builder *b)
{
    struct slice inside = slice_from(b->text, 1);
    char c = b->text.data[0];
    const struct charset *set = c == '[' ? charset_parse(b->arena, &inside, b->nfa->flags) : NULL;

    if (!set && c != '*' && c != '?') {
        if (c == '\\' && inside.length)
            b->text = inside;
        nfa_emit_character(b);
        return;
    }
    b->text = inside;
    hide_dot(b);
    nfa_emit(b, set ? NFA_SET : NFA_ANY)->set = set;
    if (c == '*')
        nfa_repeat(b, nfa_size(b) - 1, true, true);
}

static void read_sequence(struct nfa_builder *b)
{
    size_t level = 0; /* of plain parentheses, inside which a bar is text */

    while (b->text.length && !b->nfa->problem) {
        size_t length = extglob_length(b->text);
        char c = b->text.data[0];

        if (c == '|' && b->depth && !level)
            return;
        level += c == '(';
        level -= c == ')' && level;
        if (length)
            read_group(b, length);
        else
            read_item(b);
    }
}

void extglob_compile(struct nfa *nfa, struct arena *arena, struct slice text, unsigned flags)
{
    struct nfa_builder builder = {.nfa = nfa, .arena = arena, .text = text};

    *nfa = (struct nfa){.flags = flags};
    read_sequence(&builder);
    nfa_finish(&builder);
}
