/* The shell's own variables. Each is made when its name is first seen, so none slows start-up. */
#include <stdio.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "shell/eval/eval.h"
#include "shell/eval/process.h"

#define SYSTEM_SUFFIX "-pc-linux-gnu"

enum initial {
    INITIAL_TEXT,
    INITIAL_EUID,
    INITIAL_UID,
    INITIAL_PPID,
    INITIAL_HOST,
    INITIAL_MACHINE,
    INITIAL_VERSION,
    INITIAL_LINE,
    INITIAL_SHELL,
};

enum {
    COMPUTED = VARIABLE_DECLARED | VARIABLE_DYNAMIC,
    COMPUTED_ARRAY = COMPUTED | VARIABLE_INDEXED,
    CONSTANT = VARIABLE_READONLY | VARIABLE_INTEGER,
};

/* In order of name. */
static const struct definition {
    char name[24];
    enum special special;
    unsigned flags;
    enum initial initial;
    const char *text;
} definitions[] = {
    {"BASH", SPECIAL_NONE, 0, 0, "/bin/bash"},
    {"BASHOPTS", SPECIAL_BASHOPTS, COMPUTED | VARIABLE_READONLY, 0, NULL},
    {"BASHPID", SPECIAL_BASHPID, COMPUTED | VARIABLE_INTEGER, 0, NULL},
    {"BASH_ALIASES", SPECIAL_ALIASES, COMPUTED | VARIABLE_ASSOCIATIVE, 0, NULL},
    {"BASH_ARGC", SPECIAL_ARGC, COMPUTED_ARRAY, 0, NULL},
    {"BASH_ARGV", SPECIAL_ARGV, COMPUTED_ARRAY, 0, NULL},
    {"BASH_ARGV0", SPECIAL_ARGV0, COMPUTED, 0, NULL},
    {"BASH_CMDS", SPECIAL_HASHED, COMPUTED | VARIABLE_ASSOCIATIVE, 0, NULL},
    {"BASH_COMMAND", SPECIAL_COMMAND, COMPUTED, 0, NULL},
    {"BASH_COMPAT", SPECIAL_COMPAT, 0, 0, NULL},
    {"BASH_EXECUTION_STRING", SPECIAL_NONE, 0, INITIAL_LINE, NULL},
    {"BASH_LINENO", SPECIAL_CALL_LINES, COMPUTED_ARRAY, 0, NULL},
    {"BASH_SOURCE", SPECIAL_SOURCES, COMPUTED_ARRAY, 0, NULL},
    {"BASH_SUBSHELL", SPECIAL_SUBSHELL, COMPUTED, 0, NULL},
    {"BASH_VERSINFO", SPECIAL_NONE, VARIABLE_READONLY, INITIAL_VERSION, NULL},
    {"BASH_VERSION", SPECIAL_NONE, 0, 0, "5.2.0(1)-release"},
    {"COMP_WORDBREAKS", SPECIAL_NONE, 0, 0, " \t\n\"'@><=;|&(:"},
    {"DIRSTACK", SPECIAL_DIRSTACK, COMPUTED_ARRAY, 0, NULL},
    {"EPOCHREALTIME", SPECIAL_EPOCHREALTIME, COMPUTED, 0, NULL},
    {"EPOCHSECONDS", SPECIAL_EPOCHSECONDS, COMPUTED, 0, NULL},
    {"EUID", SPECIAL_NONE, CONSTANT, INITIAL_EUID, NULL},
    {"EXECIGNORE", SPECIAL_EXECIGNORE, 0, 0, NULL},
    {"FUNCNAME", SPECIAL_FUNCNAME, COMPUTED_ARRAY, 0, NULL},
    {"FUNCNEST", SPECIAL_CALL_LIMIT, 0, 0, NULL},
    {"GLOBIGNORE", SPECIAL_GLOBIGNORE, 0, 0, NULL},
    {"GROUPS", SPECIAL_GROUPS, COMPUTED_ARRAY, 0, NULL},
    {"HISTCMD", SPECIAL_NONE, VARIABLE_INTEGER, 0, "0"},
    {"HOSTNAME", SPECIAL_NONE, 0, INITIAL_HOST, NULL},
    {"HOSTTYPE", SPECIAL_NONE, 0, INITIAL_MACHINE, ""},
    {"IFS", SPECIAL_IFS, 0, 0, " \t\n"},
    {"LANG", SPECIAL_LOCALE, 0, 0, NULL},
    {"LC_ALL", SPECIAL_LOCALE, 0, 0, NULL},
    {"LC_COLLATE", SPECIAL_LOCALE, 0, 0, NULL},
    {"LC_CTYPE", SPECIAL_LOCALE, 0, 0, NULL},
    {"LC_NUMERIC", SPECIAL_LOCALE, 0, 0, NULL},
    {"LC_TIME", SPECIAL_LOCALE, 0, 0, NULL},
    {"LINENO", SPECIAL_LINENO, COMPUTED, 0, NULL},
    {"MACHTYPE", SPECIAL_NONE, 0, INITIAL_MACHINE, SYSTEM_SUFFIX},
    {"OPTERR", SPECIAL_NONE, 0, 0, "1"},
    {"OPTIND", SPECIAL_OPTIND, VARIABLE_INTEGER, 0, "1"},
    {"OSTYPE", SPECIAL_NONE, 0, 0, "linux-gnu"},
    {"PATH", SPECIAL_PATH, 0, 0, "/usr/local/bin:/usr/local/sbin:/usr/bin:/usr/sbin:/bin:/sbin"},
    {"PIPESTATUS", SPECIAL_PIPESTATUS, COMPUTED_ARRAY, 0, NULL},
    {"POSIXLY_CORRECT", SPECIAL_POSIX, 0, 0, NULL},
    {"PPID", SPECIAL_NONE, CONSTANT, INITIAL_PPID, NULL},
    {"PS4", SPECIAL_NONE, 0, 0, "+ "},
    {"RANDOM", SPECIAL_RANDOM, COMPUTED | VARIABLE_INTEGER, 0, NULL},
    {"SECONDS", SPECIAL_SECONDS, COMPUTED | VARIABLE_INTEGER, 0, NULL},
    {"SHELL", SPECIAL_NONE, 0, INITIAL_SHELL, "/bin/sh"},
    {"SHELLOPTS", SPECIAL_SHELLOPTS, COMPUTED | VARIABLE_READONLY, 0, NULL},
    {"SRANDOM", SPECIAL_SRANDOM, COMPUTED | VARIABLE_INTEGER, 0, NULL},
    {"TERM", SPECIAL_NONE, 0, 0, "dumb"},
    {"UID", SPECIAL_NONE, CONSTANT, INITIAL_UID, NULL},
};

static int compare_name(const void *name, const void *definition)
{
    return strcmp(name, ((const struct definition *)definition)->name);
}

static void push_number(struct array *array, int64_t number)
{
    array_push(array, number_format((char[NUMBER_BYTES]){0}, number));
}

static void list_groups(struct array *array)
{
    int count = getgroups(0, NULL);
    gid_t *groups = memory_checked(calloc((size_t)MAX(count, 1), sizeof(*groups)));

    push_number(array, getgid());
    count = getgroups(count, groups);
    for (int i = 0; i < count; i++) {
        if (groups[i] != getgid())
            push_number(array, groups[i]);
    }
    free(groups);
}

static void initialize(struct shell *sh, struct variable *variable, const struct definition *what)
{
    static const char *const version[] = {"5", "2", "0", "1", "release"};
    struct utsname system = {0};
    const char *login;

    switch (what->initial) {
    case INITIAL_TEXT:
        variable->text = (char *)what->text;
        variable->length = what->text ? strlen(what->text) : 0;
        variable->flags |= what->text ? VARIABLE_DECLARED : 0;
        break;
    case INITIAL_LINE:
        if (sh->line)
            variable_store(sh, variable, slice_of(sh->line), false);
        break;
    case INITIAL_SHELL:
        /* Until the shell has begun, the name comes with a value from the environment. */
        login = sh->directory ? expand_user(sh, NULL, USER_SHELL) : NULL;
        variable_store(sh, variable, slice_of(login ? login : what->text), false);
        break;
    case INITIAL_EUID:
    case INITIAL_UID:
        variable_store_number(sh, variable, what->initial == INITIAL_UID ? getuid() : geteuid());
        break;
    case INITIAL_PPID:
        variable_store_number(sh, variable, sh->parent_pid ? sh->parent_pid : getppid());
        break;
    case INITIAL_HOST:
    case INITIAL_MACHINE:
        uname(&system);
        variable_store(sh, variable, slice_of(what->text ? system.machine : system.nodename),
                       false);
        variable_store(sh, variable, slice_of(what->text ? what->text : ""), true);
        break;
    case INITIAL_VERSION:
        for (size_t i = 0; i < COUNT_OF(version); i++)
            array_push(variable_array(sh, variable, false), slice_of(version[i]));
        uname(&system);
        array_push(variable->array, slice_of(memory_checked(arena_printf(
                                        &sh->scratch, "%s" SYSTEM_SUFFIX, system.machine))));
        break;
    }
}

void special_attach(struct shell *sh, struct symbol *symbol)
{
    const struct definition *definition = bsearch(symbol->name, definitions, COUNT_OF(definitions),
                                                  sizeof(*definitions), compare_name);

    if (!definition)
        return;
    /* The first value is nobody's change, so no subshell takes it back. */
    symbol->global.epoch = sh->epoch;
    initialize(sh, &symbol->global, definition);
    symbol->global.epoch = 0;
    symbol->global.flags |= definition->flags;
    symbol->special = definition->special;
    if (symbol->special == SPECIAL_CALL_LIMIT)
        sh->call_limit = symbol;
}

void special_intern_all(struct shell *sh)
{
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        symbol_intern(sh, slice_of(definitions[i].name));
}

static uint32_t entropy(void)
{
    uint32_t bits = (uint32_t)clock_now_us();

    return getrandom(&bits, sizeof(bits), 0) < 0 ? bits ^ (uint32_t)getpid() : bits;
}

/* Park and Miller's generator, folded as bash folds it, so that a seed gives the same numbers. */
static int64_t next_random(struct shell_state *state, bool folded)
{
    uint32_t value;

    if (!state->random)
        state->random = entropy() >> 1 | 1;
    do {
        state->random = (uint32_t)((uint64_t)state->random * 16807 % INT32_MAX);
        state->random += !state->random;
        value = ((folded ? state->random >> 16 : 0) ^ state->random) & 0x7fff;
    } while (value == state->last_random);
    return state->last_random = value;
}

static void list_frames(struct shell *sh, struct variable *variable, enum special special)
{
    struct array *array = variable_fresh_array(sh, variable);

    if (special == SPECIAL_FUNCNAME && !scope_of_function(sh)) {
        variable_clear(sh, variable);
        return;
    }
    for (const struct frame *frame = sh->frame; frame; frame = frame->outer) {
        if (special == SPECIAL_CALL_LINES)
            push_number(array, frame->call_line);
        else
            array_push(array, slice_of(special == SPECIAL_FUNCNAME ? frame->name : frame->source));
    }
}

static void list_directories(struct shell *sh, struct array *array)
{
    const struct array *stack = sh->directory_stack;

    array_push(array, slice_of(sh->directory));
    for (int64_t i = stack ? array_last_index(stack) : -1; i >= 0; i--)
        array_push(array, slice_of(array_get(stack, (struct array_key){.index = i})));
}

void special_keep_arguments(struct shell *sh)
{
    if (sh->first_arguments)
        return;
    sh->first_arguments = array_create(false);
    for (size_t i = 0; i < sh->state.arguments.count; i++)
        array_push(sh->first_arguments, slice_of(sh->state.arguments.values[i]));
}

/* The arguments of the calls in progress, the last of the latest first; or how many each has. */
static void list_arguments(struct shell *sh, struct array *array, bool counts)
{
    if (!scope_of_function(sh) || shell_is_older(sh, 50))
        special_keep_arguments(sh);
    for (const struct frame *frame = sh->frame; frame; frame = frame->outer) {
        if (frame->arguments && counts)
            push_number(array, (int64_t)frame->argument_count);
        for (size_t i = frame->arguments && !counts ? frame->argument_count : 0; i-- > 0;)
            array_push(array, slice_of(frame->arguments[i]));
    }
    const struct array *first = sh->first_arguments;
    if (first && counts)
        push_number(array, (int64_t)first->count);
    for (int64_t i = first && !counts ? array_last_index(first) : -1; i >= 0; i--)
        array_push(array, array_value(array_get(first, (struct array_key){.index = i})));
}

static void list_names(struct shell *sh, struct variable *variable, bool aliases)
{
    variable_clear(sh, variable);
    struct array *array = variable_array(sh, variable, true);

    for (const struct symbol *symbol = sh->symbols; symbol; symbol = symbol->next) {
        const char *value = aliases ? symbol->alias : lookup_remembered(sh, symbol);

        if (value)
            array_set(array, (struct array_key){.key = symbol->name}, slice_of(value), false);
    }
}

bool special_set_element(struct shell *sh, const struct variable *variable, struct array_key key)
{
    enum special special = variable->symbol->special;
    const char *value = array_get(variable->array, key);
    struct array *stack = sh->directory_stack;

    if (special == SPECIAL_HASHED && !shell_allows(sh, value))
        return false;
    if (!subshell_fork(sh))
        return false;
    if (special == SPECIAL_ALIASES)
        symbol_set_alias(sh, symbol_intern(sh, slice_of(key.key)), value);
    if (special == SPECIAL_HASHED)
        lookup_remember(sh, symbol_intern(sh, slice_of(key.key)), value);
    /* Entries can be changed but not added, and entry 0 is only ever the working directory. */
    if (special == SPECIAL_DIRSTACK && stack && key.index > 0 &&
        (uint64_t)key.index <= stack->count)
        array_set(stack, (struct array_key){.index = (int64_t)stack->count - key.index},
                  slice_of(value), false);
    return true;
}

static void refresh_text(struct shell *sh, struct variable *variable, enum special special)
{
    struct buffer text = {0};
    uint64_t now = clock_read_us(CLOCK_REALTIME);

    if (special == SPECIAL_EPOCHREALTIME)
        buffer_printf(&text, "%llu%s%06u", (unsigned long long)now / 1000000,
                      locale_decimal_point(sh), (unsigned)(now % 1000000));
    else if (special != SPECIAL_COMMAND)
        options_names(sh, special == SPECIAL_BASHOPTS ? OPTIONS_SHOPT : OPTIONS_SET, &text);
    else if (sh->command)
        print_command(&text, sh->command);
    else
        buffer_append_string(&text, buffer_string(&sh->command_text));
    variable_store(sh, variable, memory_contents(&text), false);
    buffer_free(&text);
}

void special_refresh(struct shell *sh, struct variable *variable)
{
    enum special special = variable->symbol->special;
    struct shell_state *state = &sh->state;

    switch (special) {
    case SPECIAL_ALIASES:
    case SPECIAL_HASHED:
        list_names(sh, variable, special == SPECIAL_ALIASES);
        break;
    case SPECIAL_ARGC:
    case SPECIAL_ARGV:
        list_arguments(sh, variable_fresh_array(sh, variable), special == SPECIAL_ARGC);
        break;
    case SPECIAL_ARGV0:
        variable_store(sh, variable, slice_of(sh->name), false);
        break;
    case SPECIAL_BASHPID:
        shell_identify(sh);
        if (subshell_fork(sh))
            variable_store_number(sh, variable, getpid());
        break;
    case SPECIAL_CALL_LINES:
    case SPECIAL_FUNCNAME:
    case SPECIAL_SOURCES:
        list_frames(sh, variable, special);
        break;
    case SPECIAL_DIRSTACK:
        list_directories(sh, variable_fresh_array(sh, variable));
        break;
    case SPECIAL_EPOCHSECONDS:
        variable_store_number(sh, variable, (int64_t)(clock_read_us(CLOCK_REALTIME) / 1000000));
        break;
    case SPECIAL_GROUPS:
        list_groups(variable_fresh_array(sh, variable));
        break;
    case SPECIAL_LINENO:
        variable_store_number(sh, variable, state->line);
        break;
    case SPECIAL_PIPESTATUS:
        if (state->lone_status >= 0)
            push_number(variable_fresh_array(sh, variable), state->lone_status);
        break;
    case SPECIAL_RANDOM:
        variable_store_number(sh, variable, next_random(state, !shell_is_older(sh, 51)));
        break;

    case SPECIAL_SECONDS:
        variable_store_number(sh, variable,
                              ((int64_t)clock_now_us() - state->seconds_origin_us) / 1000000);
        break;
    case SPECIAL_SRANDOM:
        variable_store_number(sh, variable, entropy());
        break;
    case SPECIAL_SUBSHELL:
        variable_store_number(sh, variable, state->subshells);
        break;
    default:
        refresh_text(sh, variable, special);
        break;
    }
}

/* 42 for "42" or "4.2"; 0 for anything that names no earlier bash. */
static unsigned read_level(const char *text)
{
    if (!text || !syntax_is_digit(*text))
        return 0;
    const char *minor = text + 1 + (text[1] == '.');
    unsigned level = (unsigned)((*text - '0') * 10 + (*minor - '0'));
    return syntax_is_digit(*minor) && !minor[1] && level >= 31 && level <= 52 ? level : 0;
}

void special_changed(struct shell *sh, struct variable *variable)
{
    enum special special = variable->symbol->special;
    const char *visible = variable->symbol->variable->text;

    if (special == SPECIAL_IFS || special == SPECIAL_LOCALE)
        sh->separators.valid = false;
    if (special == SPECIAL_LOCALE) {
        sh->locale_valid = false;
        sh->plain_aspects = 0;
    }
    if (special == SPECIAL_PATH)
        sh->path_epoch++;
    if (special == SPECIAL_COMPAT)
        sh->state.compat = read_level(visible);
    if (special == SPECIAL_EXECIGNORE)
        sh->ignores_programs = visible && *visible;
    /* Before a command's name it is meant for that program, and must leave no option changed. */
    if (special == SPECIAL_POSIX && !(variable->scope && variable->scope->temporary))
        options_follow_posix(sh, visible != NULL);
    if (special == SPECIAL_GLOBIGNORE && (!visible || *visible))
        sh->state.options[OPTION_DOTGLOB] = visible != NULL;
}

void special_assigned(struct shell *sh, struct variable *variable)
{
    enum special special = variable->symbol->special;
    int64_t number;

    if (special == SPECIAL_OPTIND)
        sh->state.getopts_offset = 0;
    if (special == SPECIAL_COMPAT && variable->length && !read_level(variable->text))
        shell_error(sh, "BASH_COMPAT: %s: compatibility value out of range", variable->text);
    if (special == SPECIAL_ARGV0 && variable->flags & VARIABLE_DYNAMIC && subshell_fork(sh))
        sh->name = symbol_intern(sh, slice_of(variable->text))->name;
    if (!(variable->flags & VARIABLE_DYNAMIC) || !number_parse(variable->text, &number))
        return;
    if (special == SPECIAL_RANDOM) {
        sh->state.random = (uint32_t)number ? (uint32_t)number : 123459876;
        sh->state.last_random = 0;
    } else if (special == SPECIAL_SECONDS) {
        sh->state.seconds_origin_us = (int64_t)clock_now_us() - number % INT32_MAX * 1000000;
    }
}

void special_read_separators(struct shell *sh)
{
    struct separators *separators = &sh->separators;
    const struct variable *variable = symbol_intern(sh, (struct slice){"IFS", 3})->variable;
    struct slice text = slice_of(variable->text ? variable->text : " \t\n");
    unsigned char *classes = memset(separators->classes, 0, sizeof(separators->classes));
    bool utf8 = !text_is_ascii(text) && shell_utf8(sh);
    uint32_t code;

    classes['*'] = classes['?'] = classes['['] = classes['('] = SEPARATOR_GLOB;
    for (size_t at = 0, size; at < text.length; at += size) {
        unsigned char c = (unsigned char)text.data[at];

        size = text_next(slice_from(text, at), utf8, &code);
        classes[c] = size > 1                               ? SEPARATOR_WIDE
                     : c == ' ' || (c >= '\t' && c <= '\r') ? SEPARATOR_BLANK
                                                            : SEPARATOR_OTHER;
    }
    separators->text = text;
    separators->first = (struct slice){text.data, text_span(text, 1, utf8)};
    separators->valid = true;
}

size_t separator_length(const struct separators *separators, struct slice text)
{
    unsigned class = separators->classes[(unsigned char)text.data[0]];

    if (class != SEPARATOR_WIDE)
        return class == SEPARATOR_BLANK || class == SEPARATOR_OTHER;
    size_t size = utf8_length(text.data, text.length);
    return size && memmem(separators->text.data, separators->text.length, text.data, size) ? size
                                                                                           : 0;
}
