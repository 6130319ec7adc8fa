/* `compgen`: the names, words and files that start with a given word. */
#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

#include "shell/builtin/completion.h"
#include "shell/control/control.h"
#include "shell/expand/expansion.h"

struct search {
    struct shell *sh;
    struct slice word;
    struct buffer found; /* of const char * */
};

static void add(struct search *s, const char *name)
{
    MEMORY_PUSH(&s->found, const char *) = memory_copy(&s->sh->scratch, slice_of(name));
}

static void offer(struct search *s, const char *name)
{
    if (strncmp(name, s->word.data, s->word.length) == 0)
        add(s, name);
}

static bool symbol_is(const struct symbol *symbol, enum completion_action action)
{
    unsigned flags = action == ACTION_ARRAYVAR ? VARIABLE_ARRAY
                     : action == ACTION_EXPORT ? VARIABLE_EXPORTED
                                               : VARIABLE_DECLARED;

    if (action == ACTION_ALIAS || action == ACTION_FUNCTION)
        return action == ACTION_ALIAS ? symbol->alias != NULL : symbol->function != NULL;
    return symbol->variable->flags & flags && syntax_is_name(symbol->name) &&
           variable_is_set(symbol->variable);
}

static void list_symbols(struct search *s, enum completion_action action)
{
    for (struct symbol **each = symbol_list(s->sh); *each; each++) {
        if (symbol_is(*each, action))
            offer(s, (*each)->name);
    }
}

static void list_builtins(struct search *s, enum completion_action action)
{
    const struct builtin *builtin;

    for (size_t i = 0; (builtin = builtin_at(i)); i++) {
        if (action != (builtin_enabled(s->sh, builtin->name) ? ACTION_DISABLED : ACTION_ENABLED))
            offer(s, builtin->name);
    }
}

static void list_words(struct search *s, enum completion_action action)
{
    char storage[SIGNAL_NAME_BYTES];
    const char *name;

    for (size_t i = 0; action == ACTION_KEYWORD && (name = syntax_keyword_at(i)); i++)
        offer(s, name);
    for (int number = 0; action == ACTION_SIGNAL && number < TRAP_COUNT; number++) {
        if ((name = signal_name(number, storage)))
            offer(s, memory_checked(arena_printf(&s->sh->scratch, "%s%s",
                                                 number && number < NSIG ? "SIG" : "", name)));
    }
}

static void list_options(struct search *s, enum completion_action action)
{
    const struct option_entry *entry =
        options_list(action == ACTION_SETOPT ? OPTIONS_SET : OPTIONS_SHOPT);

    for (; entry->name[0]; entry++)
        offer(s, entry->name);
}

static void list_jobs(struct search *s, enum completion_action action)
{
    struct shell *sh = s->sh;

    for (struct background *job = sh->jobs ? sh->jobs->last : NULL;
         (job = background_listed_from(sh, job)); job = job->previous) {
        bool stopped = background_stop_signal(job);

        if (action == ACTION_JOB ||
            (background_is_running(job) && stopped == (action == ACTION_STOPPED)))
            offer(s, memory_copy(&sh->scratch,
                                 (struct slice){job->text, strcspn(job->text, " \t\n")}));
    }
}

/* The first field of each line; of the hosts, every other field. */
static void list_database(struct search *s, enum completion_action action)
{
    bool hosts = action == ACTION_HOSTNAME;
    FILE *file = fopen(hosts                    ? "/etc/hosts"
                       : action == ACTION_USER  ? "/etc/passwd"
                       : action == ACTION_GROUP ? "/etc/group"
                                                : "/etc/services",
                       "re");
    char *line = NULL, *rest;
    size_t capacity = 0;

    while (file && getline(&line, &capacity, file) > 0) {
        line[strcspn(line, "#\n")] = '\0';
        const char *field = strtok_r(line, hosts ? " \t" : " \t:", &rest);
        if (field && !hosts)
            offer(s, field);
        while (field && hosts && (field = strtok_r(NULL, " \t", &rest)))
            offer(s, field);
    }
    free(line);
    if (file)
        fclose(file);
}

/* Of the directory that the word names, as the word spells it. ACTION_COMMAND takes what can be
 * run, and with a `directory`, looks there. */
static void list_entries(struct search *s, enum completion_action action, const char *directory)
{
    struct shell *sh = s->sh;
    const char *start = basename(s->word.data);
    struct slice spelled = {s->word.data, (size_t)(start - s->word.data)};
    const char *rest = memory_copy(&sh->scratch, spelled);
    const char *folder = directory ? directory : lookup_next_directory(sh, &rest).data;
    DIR *stream = opendir(folder);

    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;

        if (strncmp(name, start, strlen(start)) != 0 ||
            (!*start && (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)))
            continue;
        const char *path = memory_checked(arena_printf(&sh->scratch, "%s/%s", folder, name));
        if (action == ACTION_FILE || (!directory && directory_exists(path)) ||
            (action == ACTION_COMMAND && lookup_is_usable(path, X_OK)))
            add(s, memory_checked(arena_printf(&sh->scratch, "%.*s%s", (int)spelled.length,
                                               spelled.data, name)));
    }
    if (stream)
        closedir(stream);
}

static void list_files(struct search *s, enum completion_action action)
{
    list_entries(s, action, NULL);
}

static void list_commands(struct search *s, enum completion_action action)
{
    if (strchr(s->word.data, '/')) {
        list_files(s, action);
        return;
    }
    list_symbols(s, ACTION_ALIAS);
    list_words(s, ACTION_KEYWORD);
    list_symbols(s, ACTION_FUNCTION);
    list_builtins(s, ACTION_ENABLED);
    for (const char *path = lookup_path(s->sh, 0); path;)
        list_entries(s, action, memory_copy(&s->sh->scratch, lookup_next_directory(s->sh, &path)));
}

/* There are no key bindings to list. */
static void (*const listers[ACTION_COUNT])(struct search *, enum completion_action) = {
    [ACTION_ALIAS] = list_symbols,     [ACTION_ARRAYVAR] = list_symbols,
    [ACTION_BUILTIN] = list_builtins,  [ACTION_DISABLED] = list_builtins,
    [ACTION_ENABLED] = list_builtins,  [ACTION_EXPORT] = list_symbols,
    [ACTION_FUNCTION] = list_symbols,  [ACTION_HELPTOPIC] = list_builtins,
    [ACTION_HOSTNAME] = list_database, [ACTION_JOB] = list_jobs,
    [ACTION_KEYWORD] = list_words,     [ACTION_RUNNING] = list_jobs,
    [ACTION_SETOPT] = list_options,    [ACTION_SHOPT] = list_options,
    [ACTION_SIGNAL] = list_words,      [ACTION_STOPPED] = list_jobs,
    [ACTION_VARIABLE] = list_symbols,  [ACTION_COMMAND] = list_commands,
    [ACTION_FILE] = list_files,        [ACTION_USER] = list_database,
    [ACTION_GROUP] = list_database,    [ACTION_SERVICE] = list_database,
    [ACTION_DIRECTORY] = list_files,
};

/* Takes the fields from `base` on. */
static void take_fields(struct search *s, size_t base, void (*take)(struct search *, const char *))
{
    struct fields fields;

    expand_collect(s->sh, base, &fields);
    for (size_t i = 0; i < fields.count; i++)
        take(s, fields.values[i]);
}

/* -W: split at IFS outside quotes, and then expanded, but for globs. */
static void list_given(struct search *s, const char *at)
{
    struct shell *sh = s->sh;
    const char *separators = memory_copy(&sh->scratch, shell_separators(sh)->text);
    bool noglob = shell_option(sh, OPTION_NOGLOB);
    size_t base = sh->fields.length;

    sh->state.options[OPTION_NOGLOB] = true;
    while (*(at += strspn(at, separators)) && !sh->flow) {
        const char *end = at;

        while (end && *end && !strchr(separators, *end))
            end = syntax_skip_quoted(end);
        struct slice text = {at, end ? (size_t)(end - at) : strlen(at)};
        /* A quote that is never closed ends with the list. */
        const char *close = !end && strchr("'\"", *at) ? at : "";
        brace_expand(sh,
                     &(struct word){.source = memory_checked(arena_printf(
                                        &sh->scratch, "%.*s%.1s", (int)text.length, at, close))});
        at += text.length;
    }
    sh->state.options[OPTION_NOGLOB] = noglob;
    take_fields(s, base, offer);
}

static void ask_function(struct search *s, const struct call *call, const char *name)
{
    static const char *const context[][2] = {
        {"COMP_CWORD", "-1"}, {"COMP_LINE", ""}, {"COMP_POINT", "0"}};
    struct shell *sh = s->sh;
    const struct symbol *symbol = symbol_find(sh, slice_of(name));
    char *argv[] = {(char *)name, call->argv[0], (char *)s->word.data, "", NULL};

    if (!symbol || !symbol->function) {
        builtin_fail(sh, call, 1, "function `%s' not found", name);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(context); i++)
        variable_set(sh, context[i][0], context[i][1]);
    variable_fresh_array(sh, variable_named(sh, "COMP_WORDS"));
    function_call(sh, symbol, &(struct call){argv, COUNT_OF(argv) - 1, NULL}, EVAL_TESTED);
    for (size_t i = 0; i < COUNT_OF(context); i++)
        builtin_clear(sh, context[i][0]);
    builtin_clear(sh, "COMP_WORDS");

    struct variable *reply = variable_named(sh, "COMPREPLY");
    const struct array *array = variable_array(sh, reply, false);
    for (struct array_cursor at = array_seek(array, 0); array_next(array, &at);)
        add(s, at.value);
    if (!sh->flow)
        place_unset(sh, &(struct place){.variable = reply});
}

static void ask_command(struct search *s, const char *command)
{
    struct buffer text = {0}, output = {0};
    char *rest;

    buffer_printf(&text, "%s compgen ", command);
    quote_single(&text, s->word.data);
    buffer_append_string(&text, " ''");
    substitute_command(s->sh, &(struct part){.kind = PART_UNPARSED, .text = memory_contents(&text)},
                       &output);
    for (char *line = strtok_r((char *)memory_contents(&output).data, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest))
        add(s, line);
    buffer_free(&text);
    buffer_free(&output);
}

/* -X, in which & stands for the word. */
static void filter(struct search *s, const char *text)
{
    struct shell *sh = s->sh;
    bool keeps = *text == '!' && !(text[1] == '(' && shell_option(sh, OPTION_EXTGLOB));
    const char **found = (const char **)s->found.data;
    struct buffer pattern = {0};
    size_t kept = 0;

    for (text += keeps; *text; text++) {
        if (*text == '&') {
            quote_text(sh, &pattern, s->word.data, QUOTE_BACKSLASH);
            pattern.length -= s->word.length ? 0 : strlen("''");
            continue;
        }
        text += text[0] == '\\' && text[1] == '&';
        buffer_append_byte(&pattern, *text);
    }
    struct part part = {.kind = PART_TEXT, .text = memory_keep(&sh->scratch, &pattern)};
    for (size_t i = 0; i < s->found.length / sizeof(*found) && !sh->flow; i++) {
        if (expand_matches(sh, &(struct word){.parts = &part}, 0, slice_of(found[i])) == keeps)
            found[kept++] = found[i];
    }
    s->found.length = kept * sizeof(*found);
}

static void generate(struct search *s, const struct call *call, const struct completion *completion)
{
    struct shell *sh = s->sh;
    const char *const *texts = completion->texts;
    size_t base = sh->fields.length;

    for (enum completion_action action = 0; action < ACTION_COUNT; action++) {
        if (completion->actions >> action & 1 && listers[action])
            listers[action](s, action);
    }
    if (texts[COMPLETION_GLOB]) {
        glob_expand(sh, slice_of(texts[COMPLETION_GLOB]), shell_option(sh, OPTION_EXTGLOB));
        take_fields(s, base, add);
    }
    if (texts[COMPLETION_WORDS])
        list_given(s, texts[COMPLETION_WORDS]);
    if (texts[COMPLETION_FUNCTION] && !sh->flow)
        ask_function(s, call, texts[COMPLETION_FUNCTION]);
    if (texts[COMPLETION_COMMAND] && !sh->flow)
        ask_command(s, texts[COMPLETION_COMMAND]);
    if (texts[COMPLETION_FILTER])
        filter(s, texts[COMPLETION_FILTER]);
}

int builtin_compgen(struct shell *sh, const struct call *call)
{
    struct completion completion;
    struct switches switches;

    if (!completion_read(sh, call, &switches, &completion))
        return BUILTIN_USAGE;
    const char *prefix = completion.texts[COMPLETION_PREFIX];
    const char *suffix = completion.texts[COMPLETION_SUFFIX];
    struct search s = {sh, slice_of(switches.count ? switches.operands[0] : ""), {0}};

    generate(&s, call, &completion);
    size_t dressed = s.found.length / sizeof(char *);
    if (completion.options & (COMPLETION_PLUSDIRS | (dressed ? 0U : COMPLETION_DIRNAMES)))
        list_files(&s, ACTION_DIRECTORY);
    if (!s.found.length && completion.options & COMPLETION_DEFAULT)
        list_files(&s, ACTION_FILE);

    size_t count = s.found.length / sizeof(char *);
    for (size_t i = 0; i < count && builtin_drain(sh, call); i++)
        buffer_printf(&sh->out, "%s%s%s\n", prefix && i < dressed ? prefix : "",
                      ((char **)s.found.data)[i], suffix && i < dressed ? suffix : "");
    buffer_free(&s.found);
    return switches.on && !count;
}
