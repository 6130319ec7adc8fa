/* Storage of variables, their scopes, and the journal by which a subshell takes changes back. */
#include "shell/eval/process.h"

enum {
    SMALLEST_TEXT_BYTES = 24,
    SHRINK_ABOVE_BYTES = 4096,
    MOST_COPIED_ELEMENTS = 4096,
};

struct journal_entry {
    struct variable *variable;
    struct variable before;
};

void variable_journal(struct shell *sh, struct variable *variable)
{
    if (sh->subshell) {
        MEMORY_PUSH(&sh->journal, struct journal_entry) =
            (struct journal_entry){variable, *variable};
        variable->capacity = 0;
        if (variable->array)
            variable->array = array_copy(variable->array);
    }
    variable->epoch = sh->epoch;
}

bool variable_prepare_array(struct shell *sh, const struct variable *variable)
{
    return variable->epoch == sh->epoch || !variable->array ||
           variable->array->count <= MOST_COPIED_ELEMENTS || subshell_fork(sh);
}

static void release(struct variable *variable)
{
    if (variable->capacity)
        free(variable->text);
    array_free(variable->array);
    variable->text = NULL;
    variable->array = NULL;
    variable->length = variable->capacity = 0;
    variable->flags &= ~(unsigned)(VARIABLE_NUMERIC | VARIABLE_ASCII | VARIABLE_RULED);
}

void variable_changed(struct shell *sh, struct variable *variable)
{
    if (variable->flags & VARIABLE_EXPORTED || variable->shadowed)
        for (const struct variable *each = variable; each; each = each->shadowed)
            if (each->flags & VARIABLE_EXPORTED)
                sh->environment = NULL;
    if (variable->symbol->special)
        special_changed(sh, variable);
}

void variable_roll_back(struct shell *sh, size_t mark)
{
    while (sh->journal.length > mark) {
        sh->journal.length -= sizeof(struct journal_entry);
        struct journal_entry *entry =
            (struct journal_entry *)(sh->journal.data + sh->journal.length);
        struct variable *variable = entry->variable;

        variable_changed(sh, variable);
        release(variable);
        entry->before.shadowed = variable->shadowed;
        entry->before.sibling = variable->sibling;
        *variable = entry->before;
        variable_changed(sh, variable);
    }
}

static void resize(struct variable *variable, size_t kept, size_t length)
{
    size_t capacity = MAX(length + 1 + (kept ? length / 2 : 0), SMALLEST_TEXT_BYTES);
    char *owned = variable->capacity ? variable->text : NULL;

    if (!kept) {
        free(owned);
        owned = NULL;
    }
    char *text = memory_checked(realloc(owned, capacity));
    if (kept && !owned)
        memcpy(text, variable->text, kept);
    variable->text = text;
    variable->capacity = (uint32_t)capacity;
    variable->flags &= ~(unsigned)VARIABLE_RULED;
}

/* What is known about a text, until it is replaced. */
enum {
    TEXT_FLAGS = VARIABLE_NUMERIC | VARIABLE_ASCII | VARIABLE_RULED | VARIABLE_PRESET
};

__attribute__((noinline)) static void store_generally(struct shell *sh, struct variable *variable,
                                                      struct slice value, bool append)
{
    variable_touch(sh, variable);
    size_t kept = append ? variable->length : 0, length = kept + value.length;
    unsigned lasting =
        !kept ? 0
              : VARIABLE_RULED |
                    (variable->flags & VARIABLE_ASCII && text_is_ascii(value) ? VARIABLE_ASCII : 0);

    if (length >= variable->capacity ||
        (variable->capacity > SHRINK_ABOVE_BYTES && length < variable->capacity / 8))
        resize(variable, kept, length);
    memory_fill(variable->text + kept, value);
    variable->length = length;
    variable->flags = (variable->flags & (lasting | ~(unsigned)TEXT_FLAGS)) | VARIABLE_DECLARED;
}

/* Nearly every command replaces a short text, if only that of $_. */
void variable_store(struct shell *sh, struct variable *variable, struct slice value, bool append)
{
    if (append || variable->epoch != sh->epoch || value.length >= variable->capacity ||
        variable->capacity > SHRINK_ABOVE_BYTES) {
        store_generally(sh, variable, value, append);
        return;
    }
    variable->length = value.length;
    variable->flags = (variable->flags & ~(unsigned)TEXT_FLAGS) | VARIABLE_DECLARED;
    variable->text[value.length] = '\0';
    if (value.length)
        memcpy(variable->text, value.data, value.length);
}

void variable_store_number(struct shell *sh, struct variable *variable, int64_t number)
{
    char digits[NUMBER_BYTES];

    variable_store(sh, variable, number_format(digits, number), false);
    variable->number = number;
    variable->flags |= VARIABLE_NUMERIC | VARIABLE_ASCII;
}

void variable_clear(struct shell *sh, struct variable *variable)
{
    variable_touch(sh, variable);
    release(variable);
}

struct array *variable_array(struct shell *sh, struct variable *variable, bool associative)
{
    variable_touch(sh, variable);
    if (variable->array)
        return variable->array;
    if (variable->flags & VARIABLE_ARRAY)
        associative = variable->flags & VARIABLE_ASSOCIATIVE;
    struct array *array = array_create(associative);
    if (variable->text)
        array_set(array, (struct array_key){0, "0"}, slice_of(variable->text), false);
    release(variable);
    variable->flags |= VARIABLE_DECLARED | (associative ? VARIABLE_ASSOCIATIVE : VARIABLE_INDEXED);
    variable->array = array;
    variable_changed(sh, variable);
    return array;
}

struct array *variable_fresh_array(struct shell *sh, struct variable *variable)
{
    variable_clear(sh, variable);
    variable->flags &= ~(unsigned)(VARIABLE_ARRAY | VARIABLE_NAMEREF);
    return variable_array(sh, variable, false);
}

static void unlink_variable(struct shell *sh, struct variable *variable)
{
    struct variable **link = &variable->symbol->variable;

    while (*link != variable)
        link = &(*link)->shadowed;
    *link = variable->shadowed;
    variable_changed(sh, variable);
}

static void discard(struct shell *sh, struct variable *variable)
{
    unlink_variable(sh, variable);
    release(variable);
    variable->sibling = sh->spare_variables;
    sh->spare_variables = variable;
}

bool variable_unset(struct shell *sh, struct variable *variable)
{
    struct scope *scope = variable->scope;

    /* A function's own local stays local; any other gives way to the one that it hid. */
    if (!scope || scope == scope_of_function(sh) ||
        (variable->flags & VARIABLE_ADOPTED && scope->depth > scope_of_function(sh)->depth) ||
        (!scope->temporary && shell_option(sh, OPTION_LOCALVAR_UNSET))) {
        variable_clear(sh, variable);
        variable_changed(sh, variable);
        variable->flags = scope ? VARIABLE_DECLARED : 0;
        return true;
    }
    if (scope->epoch != sh->epoch && !subshell_fork(sh))
        return false;
    struct variable **link = &scope->variables;
    while (*link != variable)
        link = &(*link)->sibling;
    *link = variable->sibling;
    discard(sh, variable);
    return true;
}

void scope_push(struct shell *sh, struct scope *scope, bool temporary)
{
    *scope = (struct scope){
        .outer = sh->scope,
        .depth = sh->scope ? sh->scope->depth + 1 : 1,
        .epoch = sh->epoch,
        .temporary = temporary,
    };
    sh->scope = scope;
}

static inline void empty_scope(struct shell *sh, struct scope *scope)
{

    for (struct variable *variable = scope->variables, *next; variable; variable = next) {
        next = variable->sibling;
        if (variable->symbol->special == SPECIAL_OPTIND)
            sh->state.getopts_offset = scope->getopts_offset;
        discard(sh, variable);
    }
    scope->variables = NULL;
}

void scopes_abandon(struct shell *sh)
{
    for (struct scope *scope = sh->scope; scope; scope = scope->outer)
        empty_scope(sh, scope);
}

void scope_pop(struct shell *sh)
{
    struct scope *scope = sh->scope;

    empty_scope(sh, scope);
    if (scope->saved_options) {
        for (const struct option_entry *entry = options_list(OPTIONS_SET); entry->name[0];
             entry++) {
            if (entry->number != OPTION_OTHER)
                options_set(sh, entry, scope->saved_options[entry->number]);
        }
        free(scope->saved_options);
    }
    sh->scope = scope->outer;
}

struct scope *scope_of_function(const struct shell *sh)
{
    struct scope *scope = sh->scope;

    while (scope && scope->temporary)
        scope = scope->outer;
    return scope;
}

struct scope *scope_of_builtin(const struct shell *sh)
{
    struct scope *scope = sh->scope;

    return scope && scope->temporary && !scope->sealed && scope->epoch == sh->epoch ? scope : NULL;
}

struct variable *scope_bind(struct shell *sh, struct scope *scope, struct symbol *symbol)
{
    struct variable **link = &symbol->variable;

    while ((*link)->scope && (*link)->scope->depth > scope->depth)
        link = &(*link)->shadowed;
    if ((*link)->scope == scope)
        return *link;
    if (symbol->special == SPECIAL_OPTIND)
        scope->getopts_offset = sh->state.getopts_offset;
    struct variable *variable = sh->spare_variables;
    if (variable)
        sh->spare_variables = variable->sibling;
    else
        variable = memory_take(&sh->lasting, sizeof(*variable));
    *variable = (struct variable){
        .flags = VARIABLE_DECLARED | ((*link)->flags & VARIABLE_EXPORTED),
        .epoch = sh->epoch,
        .symbol = symbol,
        .scope = scope,
        .shadowed = *link,
        .sibling = scope->variables,
    };
    *link = scope->variables = variable;
    variable_changed(sh, variable);
    return variable;
}

void scope_hide(struct shell *sh, bool hidden)
{
    for (struct variable *each = sh->scope->variables; each; each = each->sibling) {
        each->symbol->variable = hidden ? each->shadowed : each;
        variable_changed(sh, each);
    }
}
