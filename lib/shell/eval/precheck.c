/* Checks a job's line before any of it runs. */
#include "shell/eval/eval.h"

static void follow_alias(struct shell *sh, const struct word *word)
{
    const char *equals = word->flags & WORD_STATIC ? strchr(word->text.data, '=') : NULL;

    if (!equals)
        return;
    struct symbol *symbol =
        symbol_intern(sh, (struct slice){word->text.data, (size_t)(equals - word->text.data)});
    free(symbol->alias);
    symbol->alias = memory_duplicate(slice_of(equals + 1));
}

static bool is_word(const struct word *word, const char *text)
{
    return word && word->flags & WORD_STATIC && strcmp(word->text.data, text) == 0;
}

/* Notes the commands that will change how later lines are read, if their words are literal. */
static void follow(void *context, const struct node *node, size_t offset, bool substituted)
{
    struct shell *sh = context;
    const struct word *name = node->simple.words;
    bool setting = (is_word(name, "shopt") && is_word(name->next, "-s")) || is_word(name, "set");

    (void)offset;
    for (const struct word *word = name; word && !substituted; word = word->next) {
        if (is_word(name, "alias"))
            follow_alias(sh, word);
        if (setting && is_word(word, "extglob"))
            sh->state.options[OPTION_EXTGLOB] = true;
        if (setting && (is_word(word, "expand_aliases") || is_word(word, "posix")))
            sh->state.options[OPTION_EXPAND_ALIASES] = true;
    }
}

static bool parses(struct shell *sh, struct parser *parser, struct slice text,
                   const struct syntax_hooks *hooks)
{
    struct arena_mark mark = arena_mark(&sh->scratch);

    source_open(sh, parser, text, 1);
    parser->hooks = hooks;
    parser->lenient = parser->saved = true;
    while (parser_next(parser)) {
        arena_release(&sh->scratch, mark);
        parser->extglob = shell_option(sh, OPTION_EXTGLOB);
        parser->aliases = shell_option(sh, OPTION_EXPAND_ALIASES);
    }
    parser_close(parser);
    return !parser->failed;
}

bool precheck_line(struct shell *sh, struct parser *parser, struct slice text)
{
    struct syntax_hooks hooks = source_hooks;
    bool aliases = shell_option(sh, OPTION_EXPAND_ALIASES);
    bool extglob = shell_option(sh, OPTION_EXTGLOB);

    if (parses(sh, parser, text, &hooks))
        return true;
    /* A session's aliases are put back afterwards. */
    size_t count = sh->symbol_count, i = 0;
    char **before = memory_checked(calloc(count, sizeof(*before)));
    for (const struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next)
        before[i++] = symbol->alias ? memory_duplicate(slice_of(symbol->alias)) : NULL;
    hooks.command = follow;
    bool valid = parses(sh, parser, text, &hooks);
    parser->hooks = &source_hooks;
    sh->state.options[OPTION_EXTGLOB] = extglob;
    sh->state.options[OPTION_EXPAND_ALIASES] = aliases;
    i = 0;
    for (struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next) {
        free(symbol->alias);
        symbol->alias = i < count ? before[i++] : NULL;
    }
    free((void *)before);
    return valid;
}
