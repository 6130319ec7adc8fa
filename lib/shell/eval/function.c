/* Functions, and the positional parameters. */
#include "shell/eval/process.h"

void function_remove(struct shell *sh, struct symbol *symbol)
{
    struct function *function = symbol->function;

    if (!function)
        return;
    if (function->exported)
        sh->environment = NULL;
    unit_release(function->unit);
    free(function);
    symbol->function = NULL;
}

static void install(struct shell *sh, struct symbol *symbol, const struct node *definition,
                    struct unit *unit, bool exported)
{
    struct function *function = memory_checked(malloc(sizeof(*function)));

    *function = (struct function){.body = definition->body,
                                  .unit = unit_hold(unit),
                                  .source = sh->source,
                                  .line = definition->line,
                                  .exported = exported};
    function_remove(sh, symbol);
    symbol->function = function;
    if (exported)
        sh->environment = NULL;
}

int function_define(struct shell *sh, const struct node *definition)
{
    const struct word *name = definition->name;

    if ((name->flags & (WORD_STATIC | WORD_QUOTED)) != WORD_STATIC ||
        strchr(name->text.data, '$') ||
        (shell_option(sh, OPTION_POSIX) && !syntax_is_name(name->text.data)))
        return eval_bad_name(sh, name);
    struct symbol *symbol = symbol_intern(sh, name->text);
    const struct builtin *builtin =
        shell_option(sh, OPTION_POSIX) ? builtin_find(symbol->name) : NULL;
    if (builtin && builtin->flags & BUILTIN_SPECIAL) {
        shell_error(sh, "`%s': is a special builtin", symbol->name);
        return shell_unwind(sh, FLOW_EXIT, BUILTIN_USAGE);
    }
    if (symbol->function && symbol->function->readonly)
        return !shell_error(sh, "%s: readonly function", symbol->name);
    if (subshell_fork(sh))
        install(sh, symbol, definition, sh->unit,
                shell_option(sh, OPTION_ALLEXPORT) ||
                    (symbol->function && symbol->function->exported));
    return 0;
}

/* The text is only parsed, and must be one definition and nothing else. Aliases are not replaced,
 * since they were when it was first read. */
static const struct node *parse_definition(struct shell *sh, struct unit *unit, const char *head,
                                           const char *rest, unsigned line)
{
    struct buffer text = {0};
    struct parser parser;

    buffer_append_string(&text, head);
    buffer_append_string(&text, rest);
    source_open(sh, &parser, memory_contents(&text), line);
    parser.arena = &unit->arena;
    parser.lenient = true;
    parser.aliases = false;
    const struct node *node = parser_next(&parser);
    bool valid = node && node->kind == NODE_FUNCTION && !node->next && parser_finished(&parser);
    parser_close(&parser);
    buffer_free(&text);
    return valid ? node : NULL;
}

bool function_import(struct shell *sh, struct slice name, const char *value)
{
    if (strncmp(value, "() ", 3) != 0 || memchr(name.data, '/', name.length))
        return false;
    struct unit *unit = unit_obtain(sh);
    const struct node *node = parse_definition(sh, unit, "f ", value, 1);
    if (node)
        install(sh, symbol_intern(sh, name), node, unit, true);
    unit_release(unit);
    return node;
}

/* So a line of a session pays only for the functions that it calls. */
static __attribute__((noinline)) void read_body(struct shell *sh, const struct symbol *symbol)
{
    struct function *function = symbol->function;
    struct unit *unit = unit_obtain(sh);
    const struct node *node = parse_definition(sh, unit, "f () ", function->text, function->line);

    if (!node) {
        unit_release(unit);
        shell_fatal(sh, "%s: the session's copy of this function cannot be read", symbol->name);
        return;
    }
    function->body = node->body;
    function->unit = unit;
}

static inline void run_body(struct shell *sh, const struct node *body, unsigned flags)
{
    if (body->kind == NODE_GROUP && !body->redirects)
        eval_list(sh, body->body, flags);
    else if (!sh->flow)
        eval_node(sh, body, flags);
    trap_return(sh);
}

/* The hooks that do not reach into the function come back afterwards, unless it has left its own.
 */
static void run_hooked(struct shell *sh, const struct function *function, unsigned flags)
{
    const struct node *body = function->body;
    unsigned hooks = sh->state.hooks;
    const char *hidden[TRAP_COUNT - TRAP_DEBUG] = {0};

    sh->state.hooks =
        traps_inherited_hooks(sh) | (function->traced ? hooks & ~trap_hook_bit(TRAP_ERR) : 0);
    for (int number = TRAP_DEBUG; number < TRAP_COUNT; number++) {
        if (hooks & ~sh->state.hooks & trap_hook_bit(number))
            hidden[number - TRAP_DEBUG] =
                memory_copy(&sh->scratch, slice_of(sh->traps.commands[number]));
    }
    sh->state.line = body->line;
    trap_hook(sh, TRAP_DEBUG);
    run_body(sh, body, flags & ~(unsigned)EVAL_LAST);
    for (int number = TRAP_DEBUG; number < TRAP_COUNT; number++) {
        if (hidden[number - TRAP_DEBUG] && !(sh->state.hooks & trap_hook_bit(number)))
            trap_restore_hook(sh, number, hidden[number - TRAP_DEBUG]);
    }
}

static bool within_call_limit(struct shell *sh, const struct symbol *symbol)
{
    const char *text = sh->call_limit->variable->text;
    int64_t limit, depth = 0;

    if (!text || !number_parse(text, &limit) || limit <= 0)
        return true;
    for (const struct scope *scope = sh->scope; scope; scope = scope->outer)
        depth += !scope->temporary;
    return depth < limit ||
           shell_abandon(sh, "%s: calls are nested deeper than FUNCNEST (%s)", symbol->name, text);
}

void function_call(struct shell *sh, const struct symbol *symbol, const struct call *call,
                   unsigned flags)
{
    const struct function *function = symbol->function;
    struct frame frame = {sh->frame,
                          symbol->name,
                          function->source,
                          sh->state.line,
                          shell_option(sh, OPTION_EXTDEBUG) ? call->argv + 1 : NULL,
                          call->count - 1};
    struct arguments arguments = sh->state.arguments;
    struct unit *unit = sh->unit;
    const struct node *command = sh->command;
    const char *source = sh->source;
    unsigned loops = sh->state.loops;
    struct scope scope;

    if (!function->body)
        read_body(sh, symbol);
    if (!function->body || (sh->call_limit && !within_call_limit(sh, symbol)) || !shell_recurse(sh))
        return;
    sh->unit = unit_hold(function->unit);
    sh->source = function->source;
    frame.source = frame.source ? frame.source : "environment";
    sh->frame = &frame;
    sh->state.arguments = (struct arguments){call->argv + 1, call->count - 1, NULL};
    sh->state.loops = shell_is_older(sh, 44) ? loops : 0;
    scope_push(sh, &scope, false);

    flags = eval_inner_flags(sh, flags) & ~(unsigned)EVAL_OWN;
    if (sh->state.hooks)
        run_hooked(sh, function, flags);
    else
        run_body(sh, function->body, flags);
    sh->state.lone_status = sh->state.status;
    scope_pop(sh);
    sh->state.loops = loops;
    free(sh->state.arguments.memory);
    sh->state.arguments = arguments;
    sh->frame = frame.outer;
    sh->source = source;
    eval_leave_unit(sh, command);
    unit_release(sh->unit);
    sh->unit = unit;
    sh->recursion--;
}

void arguments_set(struct shell *sh, char *const *values, size_t count)
{
    size_t size = (count + 1) * sizeof(char *);

    for (size_t i = 0; i < count; i++)
        size += strlen(values[i]) + 1;
    char **copies = memory_checked(malloc(size));
    char *text = (char *)(copies + count + 1);
    for (size_t i = 0; i < count; i++) {
        copies[i] = text;
        text = stpcpy(text, values[i]) + 1;
    }
    copies[count] = NULL;
    free(sh->state.arguments.memory);
    sh->state.arguments = (struct arguments){copies, count, copies};
}
