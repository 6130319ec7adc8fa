/* Exported variables and functions, as programs get them. */
#include "process/link.h"
#include "shell/eval/eval.h"

#define FUNCTION_PREFIX "BASH_FUNC_"
#define FUNCTION_SUFFIX "%%"

static bool import_function(struct shell *sh, struct slice name, const char *value)
{
    size_t prefix = strlen(FUNCTION_PREFIX), suffix = strlen(FUNCTION_SUFFIX);

    return name.length > prefix + suffix && strncmp(name.data, FUNCTION_PREFIX, prefix) == 0 &&
           strncmp(name.data + name.length - suffix, FUNCTION_SUFFIX, suffix) == 0 &&
           function_import(sh, (struct slice){name.data + prefix, name.length - prefix - suffix},
                           value);
}

/* A name that no script can spell still gets a symbol, so that it is passed on. */
static void import(struct shell *sh, const char *entry)
{
    const char *equals = strchr(entry, '=');
    struct slice name = {entry, equals ? (size_t)(equals - entry) : 0};

    if (!name.length || (equals[-1] == '%' && import_function(sh, name, equals + 1)))
        return;
    struct symbol *symbol = symbol_intern(sh, name);
    struct variable *variable = &symbol->global;
    if (symbol == sh->last_argument || variable->flags & (VARIABLE_INDIRECT | VARIABLE_READONLY))
        return;
    variable->flags |= VARIABLE_DECLARED | VARIABLE_EXPORTED;
    if (symbol->special != SPECIAL_IFS && symbol->special != SPECIAL_OPTIND) {
        variable_clear(sh, variable);
        variable->text = (char *)equals + 1;
        variable->length = strlen(variable->text);
    }
    variable_changed(sh, variable);
}

void environment_import(struct shell *sh, const char *const *envp)
{
    for (; envp && *envp; envp++)
        import(sh, *envp);
}

void environment_miss(struct shell *sh, const struct variable *variable)
{
    if (variable->flags & VARIABLE_DECLARED || variable->symbol->missed)
        return;
    variable->symbol->missed = true;
    link_missed_variable(sh->link, variable->symbol->name);
}

static char *variable_entry(struct shell *sh, const struct symbol *symbol)
{
    struct variable *variable = symbol->variable;

    while (variable && !(variable->flags & VARIABLE_EXPORTED && variable_has_value(variable)))
        variable = variable->shadowed;
    if (!variable || !variable->text || symbol == sh->last_argument)
        return NULL;
    char *entry = memory_take(&sh->environment_memory, symbol->length + variable->length + 2);
    char *value = mempcpy(entry, symbol->name, symbol->length);
    *value++ = '=';
    memory_fill(value, (struct slice){variable->text, variable->length});
    return entry;
}

/* These change with no assignment, so an environment that has one is never used twice. */
static bool exports_options(const struct symbol *symbol)
{
    return (symbol->special == SPECIAL_SHELLOPTS || symbol->special == SPECIAL_BASHOPTS) &&
           symbol->variable->flags & VARIABLE_EXPORTED;
}

static char *function_entry(struct shell *sh, const struct symbol *symbol)
{
    struct buffer entry = {0};

    buffer_printf(&entry, FUNCTION_PREFIX "%s%s=() ", symbol->name, FUNCTION_SUFFIX);
    print_function_body(&entry, symbol->function);
    return (char *)memory_keep(&sh->environment_memory, &entry).data;
}

char **environment_build(struct shell *sh, const char *path)
{
    if (!sh->environment || sh->environment_has_options) {
        struct buffer list = {0};

        sh->environment_has_options = false;
        arena_release(&sh->environment_memory, (struct arena_mark){0});
        for (const struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next) {
            if (exports_options(symbol)) {
                special_refresh(sh, symbol->variable);
                sh->environment_has_options = true;
            }
            char *entry = variable_entry(sh, symbol);
            if (entry)
                MEMORY_PUSH(&list, char *) = entry;
            if (symbol->function && symbol->function->exported)
                MEMORY_PUSH(&list, char *) = function_entry(sh, symbol);
        }
        sh->environment_count = list.length / sizeof(char *);
        memset(memory_push(&list, 2 * sizeof(char *)), 0, 2 * sizeof(char *));
        sh->environment = (char **)memory_keep(&sh->environment_memory, &list).data;
    }
    char *last = memory_take(&sh->scratch, strlen(path) + sizeof("_="));
    memory_fill(stpcpy(last, "_="), slice_of(path));
    sh->environment[sh->environment_count] = last;
    return sh->environment;
}
