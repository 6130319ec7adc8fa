/* The state is a run of entries, each a kind, a name and a body, and then the settings. It has only
 * the variables that lines have changed, so the rest follow the environment of the next shell.
 * Functions come first: they are most of it and seldom change, and so need not be sent again. */
#include "shell/state/session.h"

#include <sys/stat.h>

#include "base/pack.h"
#include "process/link.h"
#include "shell/eval/process.h"

enum entry {
    ENTRY_END,
    ENTRY_VARIABLE,
    ENTRY_FUNCTION,
    ENTRY_ALIAS,
};

enum {
    CARRIED_FLAGS = ((VARIABLE_DECLARED << 1) - 1) | VARIABLE_DYNAMIC | VARIABLE_UNCASED,
    FUNCTION_EXPORTED = 1 << 0,
    FUNCTION_READONLY = 1 << 1,
    FUNCTION_TRACED = 1 << 2,
};

/* ---- Saving ---- */

/* Stops a little past the limit, however much there is. */
static void save_text(struct buffer *out, struct slice text)
{
    if (out->length <= EXECD_MAX_SESSION_BYTES)
        pack_bytes(out, text.data, MIN(text.length, EXECD_MAX_SESSION_BYTES));
}

static void save_entry(struct buffer *out, enum entry kind, const struct symbol *symbol)
{
    pack_number(out, kind);
    save_text(out, (struct slice){symbol->name, symbol->length});
}

static void save_array(struct buffer *out, const struct array *array)
{
    pack_number(out, array ? array->count + 1 : 0);
    if (!array)
        return;
    for (struct array_cursor at = array_seek(array, 0);
         out->length <= EXECD_MAX_SESSION_BYTES && array_next(array, &at);) {
        if (array->associative)
            save_text(out, slice_of(at.key.key));
        else
            pack_number(out, (uint64_t)at.key.index);
        save_text(out, array_value(at.value));
    }
}

static void save_variable(struct buffer *out, const struct variable *variable)
{
    bool computed = variable->flags & VARIABLE_DYNAMIC;

    save_entry(out, ENTRY_VARIABLE, variable->symbol);
    pack_number(out, variable->flags & CARRIED_FLAGS);
    if (variable->flags & VARIABLE_ARRAY)
        save_array(out, computed ? NULL : variable->array);
    else if (variable->text && !computed)
        save_text(out, (struct slice){variable->text, variable->length});
    else
        pack_string(out, NULL);
}

static void save_function(struct buffer *out, const struct symbol *symbol)
{
    const struct function *function = symbol->function;
    struct buffer text = {0};

    save_entry(out, ENTRY_FUNCTION, symbol);
    if (!function) {
        pack_string(out, NULL);
        return;
    }
    if (!function->text)
        print_function_body(&text, function);
    save_text(out, function->text ? slice_of(function->text) : memory_contents(&text));
    buffer_free(&text);
    pack_string(out, function->source);
    pack_number(out, function->line);
    pack_number(out, (function->exported ? FUNCTION_EXPORTED : 0) |
                         (function->readonly ? FUNCTION_READONLY : 0) |
                         (function->traced ? FUNCTION_TRACED : 0));
}

/* A function or a script has arguments of its own, and then those of the line stay as they came. */
static void save_arguments(const struct shell *sh, struct buffer *out)
{
    const struct arguments *arguments =
        sh->frame || sh->script ? &sh->session_arguments : &sh->state.arguments;

    pack_number(out, arguments->count);
    for (size_t i = 0; i < arguments->count; i++)
        save_text(out, slice_of(arguments->values[i]));
}

static void save_settings(const struct shell *sh, struct buffer *out)
{
    const struct shell_state *state = &sh->state;
    mode_t mask = umask(0777);

    umask(mask);
    pack_number(out, mask);
    for (size_t i = 0; i < OPTION_COUNT; i++)
        pack_number(out, state->options[i] && i != OPTION_NOEXEC); /* no line could undo that */
    pack_number(out, state->random);
    pack_number(out, state->last_random);
    pack_number(out, (uint64_t)state->seconds_origin_us);
    save_array(out, sh->directory_stack);
    save_arguments(sh, out);
}

/* Returns how many bytes are as in the last state. The rest are in `out`. */
static size_t save_functions(const struct shell *sh, struct buffer *out)
{
    const struct shell_session *last = sh->session;
    size_t kept = 0;

    for (const struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next) {
        bool same = !out->length;

        if ((!symbol->function && !symbol->inherits_function) ||
            out->length > EXECD_MAX_SESSION_BYTES)
            continue;
        save_function(out, symbol);
        if (same && out->length <= last->state_bytes - kept &&
            memcmp(memory_contents(out).data, last->state + kept, out->length) == 0) {
            kept += out->length;
            out->length = 0;
        }
    }
    return kept;
}

void session_save(struct shell *sh, char *const *argv)
{
    struct buffer out = {0};

    if (!session_is_here(sh))
        return;
    for (; argv && *argv; argv++) {
        if (!argv[1])
            variable_store(sh, &sh->last_argument->global, slice_of(*argv), false);
    }
    size_t kept = save_functions(sh, &out);
    for (const struct symbol *symbol = sh->symbols; symbol && out.length <= EXECD_MAX_SESSION_BYTES;
         symbol = symbol->next) {
        if (symbol->global.epoch)
            save_variable(&out, &symbol->global);
        if (symbol->alias) {
            save_entry(&out, ENTRY_ALIAS, symbol);
            save_text(&out, slice_of(symbol->alias));
        }
    }
    pack_number(&out, ENTRY_END);
    save_settings(sh, &out);
    if (kept + out.length <= EXECD_MAX_SESSION_BYTES)
        link_keep_session(sh->link, kept, memory_contents(&out).data, out.length);
    else
        link_note(sh->link, memory_checked(arena_printf(
                                &sh->scratch,
                                "the shell's variables and functions are larger than a session's "
                                "limit of %d MiB; keep large values in files",
                                (int)(EXECD_MAX_SESSION_BYTES >> 20))));
    buffer_free(&out);
}

/* ---- Restoring ---- */

static struct array *restore_array(struct unpack *in, bool associative)
{
    size_t count = unpack_count(in);
    struct array *array = count ? array_create(associative) : NULL;

    for (; count > 1 && !in->failed; count--) {
        struct array_key key = {0};

        if (associative)
            key.key = unpack_string(in);
        else
            key.index = (int64_t)(unpack_number(in) & INT64_MAX);
        array_set(array, key, slice_of(unpack_string(in)), false);
    }
    return array;
}

static void restore_variable(struct shell *sh, struct unpack *in, struct variable *variable)
{
    unsigned flags = (unsigned)unpack_number(in) & CARRIED_FLAGS;

    /* Only what the shell computes can be computed, and it keeps its shape. */
    if ((flags & VARIABLE_ARRAY) == VARIABLE_ARRAY ||
        (flags & VARIABLE_DYNAMIC &&
         (flags ^ variable->flags) & (VARIABLE_DYNAMIC | VARIABLE_ARRAY))) {
        in->failed = true;
        return;
    }
    variable_clear(sh, variable);
    variable_changed(sh, variable);
    variable->flags = flags;
    if (flags & VARIABLE_ARRAY) {
        variable->array = restore_array(in, flags & VARIABLE_ASSOCIATIVE);
    } else {
        variable->text = (char *)unpack_optional(in);
        variable->length = variable->text ? strlen(variable->text) : 0;
    }
    variable_changed(sh, variable);
}

static void restore_function(struct shell *sh, struct unpack *in, struct symbol *symbol)
{
    const char *text = unpack_optional(in);

    function_remove(sh, symbol);
    if (!text)
        return;
    struct function *function = symbol->function = memory_checked(calloc(1, sizeof(*function)));
    function->text = text;
    function->source = unpack_optional(in);
    function->line = (unsigned)unpack_number(in);
    uint64_t flags = unpack_number(in);
    function->exported = flags & FUNCTION_EXPORTED;
    function->readonly = flags & FUNCTION_READONLY;
    function->traced = flags & FUNCTION_TRACED;
    sh->environment = NULL;
}

static void restore_settings(struct shell *sh, struct unpack *in)
{
    struct shell_state *state = &sh->state;

    umask((mode_t)unpack_number(in) & 0777);
    for (size_t i = 0; i < OPTION_COUNT; i++)
        state->options[i] = unpack_number(in);
    state->monitoring = state->options[OPTION_MONITOR];
    state->random = (uint32_t)unpack_number(in);
    state->last_random = (uint32_t)unpack_number(in);
    uint64_t origin_us = unpack_number(in);
    /* SECONDS is at most INT32_MAX either way. */
    in->failed |= origin_us + (1ULL << 60) > 1ULL << 61;
    state->seconds_origin_us = (int64_t)origin_us;
    const struct array *stack = sh->directory_stack = restore_array(in, false);
    in->failed |= stack && array_last_index(stack) != (int64_t)stack->count - 1;

    size_t count = unpack_count(in);
    char **values = memory_take(&sh->lasting, (count + 1) * sizeof(*values));
    for (size_t i = 0; i < count; i++)
        values[i] = (char *)unpack_string(in);
    values[count] = NULL;
    state->arguments = sh->session_arguments = (struct arguments){values, count, NULL};
}

static bool restore_entry(struct shell *sh, struct unpack *in)
{
    uint64_t kind = unpack_number(in);

    if (kind == ENTRY_END)
        return false;
    struct symbol *symbol = symbol_intern(sh, slice_of(unpack_string(in)));
    if (kind == ENTRY_VARIABLE)
        restore_variable(sh, in, &symbol->global);
    else if (kind == ENTRY_FUNCTION)
        restore_function(sh, in, symbol);
    else if (kind == ENTRY_ALIAS)
        symbol_set_alias(sh, symbol, unpack_string(in));
    else
        in->failed = true;
    return !in->failed;
}

bool session_restore(struct shell *sh, const struct shell_session *session, const char *const *env)
{
    struct unpack in = {.next = session->state, .left = session->state_bytes};

    for (struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next)
        symbol->inherits_function = symbol->function;
    /* As in a subshell, a variable that is changed from here on is marked with the epoch. */
    sh->epoch = ++sh->epochs;
    sh->state.options[OPTION_EXPAND_ALIASES] = true;
    while (session->state_bytes && restore_entry(sh, &in))
        continue;
    if (session->state_bytes)
        restore_settings(sh, &in);
    if (in.failed || in.left)
        return shell_error(sh, "the session's state is damaged; end the session");
    sh->session = session;
    environment_import(sh, env);
    /* The line may have been given a directory of its own. */
    struct variable *pwd = variable_named(sh, "PWD");
    if (pwd->text && !(pwd->flags & VARIABLE_INDIRECT)) {
        variable_store(sh, pwd, slice_of(sh->directory), false);
        variable_changed(sh, pwd);
    }
    shell_set_status(sh, session->status & 0xff);
    return true;
}
