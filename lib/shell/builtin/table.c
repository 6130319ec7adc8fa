#include "shell/builtin/builtin.h"

enum {
    DRAIN_BYTES = 64 << 10,
    PURE_ASSIGNS = BUILTIN_PURE | BUILTIN_ASSIGNS,
    PURE_SPECIAL = BUILTIN_PURE | BUILTIN_SPECIAL,
    PURE_DECLARATION = BUILTIN_PURE | BUILTIN_DECLARATION,
};

static int succeed(struct shell *sh, const struct call *call)
{
    (void)sh;
    (void)call;
    return 0;
}

static int fail(struct shell *sh, const struct call *call)
{
    return !succeed(sh, call);
}

/* In order of name. */
static const struct builtin builtins[] = {
    {".", BUILTIN_SPECIAL, builtin_source},
    {":", PURE_SPECIAL, succeed},
    {"[", BUILTIN_PURE, builtin_bracket},
    {"alias", 0, builtin_alias},
    {"bg", 0, builtin_bg},
    {"bind", 0, builtin_bind},
    {"break", BUILTIN_SPECIAL, builtin_break},
    {"builtin", 0, builtin_builtin},
    {"caller", BUILTIN_PURE, builtin_caller},
    {"cd", BUILTIN_ASSIGNS, builtin_cd},
    {"command", 0, builtin_command},
    {"compgen", 0, builtin_compgen},
    {"complete", 0, builtin_complete},
    {"compopt", 0, builtin_compopt},
    {"continue", BUILTIN_SPECIAL, builtin_continue},
    {"declare", PURE_DECLARATION, builtin_declare},
    {"dirs", 0, builtin_dirs},
    {"disown", 0, builtin_disown},
    {"echo", BUILTIN_PURE, builtin_echo},
    {"enable", 0, builtin_enable},
    {"eval", BUILTIN_SPECIAL, builtin_eval},
    {"exec", BUILTIN_SPECIAL, builtin_exec},
    {"exit", BUILTIN_SPECIAL, builtin_exit},
    {"export", PURE_DECLARATION | BUILTIN_SPECIAL, builtin_export},
    {"false", BUILTIN_PURE, fail},
    {"fc", 0, builtin_fc},
    {"fg", 0, builtin_fg},
    {"getopts", PURE_ASSIGNS, builtin_getopts},
    {"hash", 0, builtin_hash},
    {"help", 0, builtin_help},
    {"history", 0, builtin_history},
    {"jobs", 0, builtin_jobs},
    {"kill", 0, builtin_kill},
    {"let", PURE_ASSIGNS, builtin_let},
    {"local", PURE_DECLARATION, builtin_local},
    {"logout", 0, builtin_logout},
    {"mapfile", 0, builtin_mapfile},
    {"popd", BUILTIN_ASSIGNS, builtin_popd},
    {"printf", PURE_ASSIGNS, builtin_printf},
    {"pushd", BUILTIN_ASSIGNS, builtin_pushd},
    {"pwd", BUILTIN_PURE, builtin_pwd},
    {"read", 0, builtin_read},
    {"readarray", 0, builtin_mapfile},
    {"readonly", PURE_DECLARATION | BUILTIN_SPECIAL, builtin_readonly},
    {"return", BUILTIN_SPECIAL, builtin_return},
    {"set", PURE_SPECIAL, builtin_set},
    {"shift", PURE_SPECIAL, builtin_shift},
    {"shopt", BUILTIN_PURE, builtin_shopt},
    {"source", BUILTIN_SPECIAL, builtin_source},
    {"suspend", 0, builtin_suspend},
    {"test", BUILTIN_PURE, builtin_test},
    {"times", PURE_SPECIAL, builtin_times},
    {"trap", BUILTIN_SPECIAL, builtin_trap},
    {"true", BUILTIN_PURE, succeed},
    {"type", 0, builtin_type},
    {"typeset", PURE_DECLARATION, builtin_declare},
    {"ulimit", 0, builtin_ulimit},
    {"umask", 0, builtin_umask},
    {"unalias", 0, builtin_unalias},
    {"unset", BUILTIN_SPECIAL, builtin_unset},
    {"wait", 0, builtin_wait},
};

static int compare_name(const void *name, const void *builtin)
{
    return strcmp(name, ((const struct builtin *)builtin)->name);
}

const struct builtin *builtin_find(const char *name)
{
    return bsearch(name, builtins, COUNT_OF(builtins), sizeof(*builtins), compare_name);
}

const struct builtin *builtin_at(size_t index)
{
    return index < COUNT_OF(builtins) ? &builtins[index] : NULL;
}

bool builtin_expand(struct shell *sh, const struct word *words, struct call *call)
{
    struct literal_word {
        const struct word *word;
        size_t position;
        struct literal_word *earlier;
    } *last = NULL;
    size_t base = sh->fields.length;
    struct fields fields;

    for (; words && expand_push(sh, words); words = words->next) {
        if (words->flags & WORD_ARRAY) {
            struct literal_word found = {words, (sh->fields.length - base) / sizeof(char *) - 1,
                                         last};

            *(last = MEMORY_NEW(&sh->scratch, struct literal_word)) = found;
        }
    }
    expand_collect(sh, base, &fields);
    *call = (struct call){.argv = fields.values, .count = fields.count};
    if (last)
        call->arrays = memory_checked(arena_array(&sh->scratch, fields.count, sizeof(void *)));
    for (; last; last = last->earlier)
        call->arrays[last->position] = last->word;
    return !words;
}

bool builtin_drain(struct shell *sh, const struct call *call)
{
    int error = sh->out.length < DRAIN_BYTES ? 0 : shell_flush(sh);

    if (error && !sh->flow)
        builtin_fail(sh, call, 1, "write error: %s", strerror(-error));
    return !error && !sh->flow;
}
