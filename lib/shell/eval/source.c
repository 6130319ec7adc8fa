/* Runs text, one line at a time, so that each line can change how the next is read. */
#include <errno.h>
#include <unistd.h>

#include "shell/eval/process.h"

struct unit *unit_hold(struct unit *unit)
{
    if (unit)
        unit->references++;
    return unit;
}

void unit_release(struct unit *unit)
{
    if (unit && --unit->references == 0) {
        arena_free(&unit->arena);
        free(unit);
    }
}

struct unit *unit_obtain(struct shell *sh)
{
    struct unit *unit = sh->spare_unit;

    sh->spare_unit = NULL;
    return unit ? unit : unit_hold(memory_checked(calloc(1, sizeof(*unit))));
}

/* One that no function needs is kept for the next line. */
static void unit_return(struct shell *sh, struct unit *unit)
{
    if (unit->references > 1 || sh->spare_unit) {
        unit_release(unit);
        return;
    }
    arena_release(&unit->arena, (struct arena_mark){0});
    sh->spare_unit = unit;
}

static struct symbol *intern(void *context, const char *name, size_t length)
{
    return symbol_intern(context, (struct slice){name, length});
}

static const char *find_alias(void *context, const char *name, size_t length)
{
    const struct symbol *symbol = symbol_find(context, (struct slice){name, length});

    return symbol ? symbol->alias : NULL;
}

static bool is_utf8(void *context)
{
    return shell_utf8(context);
}

const struct syntax_hooks source_hooks = {
    .intern = intern, .alias = find_alias, .is_utf8 = is_utf8};

static void follow_options(const struct shell *sh, struct parser *parser)
{
    parser->extglob = shell_option(sh, OPTION_EXTGLOB);
    parser->aliases = shell_has_aliases(sh);
    parser->posix = shell_option(sh, OPTION_POSIX);
    parser->plain_quotes = !shell_option(sh, OPTION_EXTQUOTE);
}

void source_open(struct shell *sh, struct parser *parser, struct slice text, unsigned line)
{
    parser->arena = &sh->scratch;
    parser->hooks = &source_hooks;
    parser->context = sh;
    parser->lenient = parser->strict = parser->saved = false;
    follow_options(sh, parser);
    parser_open(parser, text.data, text.length, line);
}

static void report_syntax(struct shell *sh, const struct parser *parser, enum source_kind kind)
{
    struct buffer message = {0};

    if (parser->error.no_memory)
        memory_exhausted();
    buffer_printf(&message, "agent-sandbox: %s%s", sh->source ? sh->source : "",
                  sh->source ? ": " : "");
    syntax_error_display(&parser->error, &message);
    shell_write(sh, STDERR_FILENO, memory_contents(&message));
    buffer_free(&message);
    sh->syntax_error = kind >= SOURCE_SCRIPT;
    shell_set_status(sh, EXECD_STATUS_SYNTAX);
    sh->grave = true;
}

static void warn_of_document(struct shell *sh, struct parser *parser)
{
    unsigned line = sh->state.line;

    sh->state.line = parser->unended_line;
    shell_error(sh, "warning: this here-document is not ended by a line that is only `%.200s'",
                parser->unended);
    sh->state.line = line;
    parser->unended = NULL;
}

/* For `set -v`. Aliases change the parser's text, but not how much of it is left. */
static void echo_input(struct shell *sh, struct slice text, size_t *shown,
                       const struct parser *parser)
{
    size_t end = text.length - MIN(parser->in.length - parser->in.at, text.length - *shown);

    if (shell_option(sh, OPTION_VERBOSE) && end > *shown) {
        shell_write(sh, STDERR_FILENO, (struct slice){text.data + *shown, end - *shown});
        if (text.data[end - 1] != '\n')
            shell_write(sh, STDERR_FILENO, slice_of("\n"));
    }
    *shown = end;
}

/* An abandoned line ends a subshell. Elsewhere the next line runs. */
static void recover(struct shell *sh)
{
    if (shell_option(sh, OPTION_POSIX) && sh->state.ending != ENDING_PREFIX)
        sh->flow = FLOW_EXIT;
    else if (!sh->state.subshells)
        sh->flow = FLOW_NONE;
    sh->state.ending = ENDING_PLAIN;
}

int source_run_at(struct shell *sh, struct slice text, unsigned line, enum source_kind kind,
                  unsigned flags)
{
    struct unit *outer = sh->unit;
    const struct node *command = sh->command;
    struct parser parser;
    size_t shown = 0;
    bool ran = false, tested = sh->state.tested_text;

    if (kind == SOURCE_LINE)
        sh->line = text.data;
    if (kind == SOURCE_LINE && strchr(text.data, '\n') && !precheck_line(sh, &parser, text)) {
        report_syntax(sh, &parser, kind);
        return sh->state.status;
    }
    if (!shell_has_stack(sh) || !shell_recurse(sh))
        return sh->state.status;
    source_open(sh, &parser, text, line);
    parser.lenient = kind == SOURCE_LINE;
    parser.saved = kind != SOURCE_TEXT;
    sh->state.tested_text = flags & EVAL_TESTED;
    for (bool more = true; more && !sh->flow;) {
        sh->unit = unit_obtain(sh);
        parser.arena = &sh->unit->arena;
        follow_options(sh, &parser);
        const struct node *list = parser_next(&parser);
        more = list && !parser_finished(&parser);
        echo_input(sh, text, &shown, &parser);
        if (parser.unended && !parser.failed)
            warn_of_document(sh, &parser);
        if (parser.failed)
            report_syntax(sh, &parser, kind);
        else if (kind >= SOURCE_SCRIPT)
            link_started(sh->link);
        sh->commands_read += kind == SOURCE_SCRIPT;
        sh->state.stdin_redirected &= kind < SOURCE_SCRIPT;
        ran |= list || parser.failed;
        eval_list(sh, list, more ? flags & ~(unsigned)EVAL_LAST : flags);
        if (sh->flow == FLOW_ABANDON)
            recover(sh);
        more &= kind != SOURCE_SCRIPT || !shell_option(sh, OPTION_ONECMD);
        eval_leave_unit(sh, command);
        unit_return(sh, sh->unit);
    }
    parser_close(&parser);
    sh->state.tested_text = tested;
    sh->unit = outer;
    sh->recursion--;
    return ran || sh->flow ? sh->state.status : shell_set_status(sh, 0);
}

int source_run(struct shell *sh, struct slice text, enum source_kind kind, unsigned flags)
{
    return source_run_at(sh, text, kind == SOURCE_TEXT ? sh->state.line : 1, kind, flags);
}

/* NUL bytes are dropped, as bash drops them, unless the first line shows that this is no text. */
static bool drop_nuls(struct buffer *text)
{
    size_t kept = strlen(memory_contents(text).data);

    if (kept < text->length && !memchr(text->data, '\n', kept) &&
        !(text->data[0] == '\xff' || text->data[0] == '\xfe'))
        return false;
    text_drop_nuls(text);
    return true;
}

bool source_read(struct shell *sh, int fd, const char *name, struct buffer *text)
{
    int rc = buffer_read_fd(text, fd, SHELL_MAX_SCRIPT_BYTES);

    close(fd);
    if (rc == 0 && drop_nuls(text))
        return true;
    if (rc == -EFBIG)
        shell_error(sh, "%s is larger than the limit of %d MiB for a script", name,
                    SHELL_MAX_SCRIPT_BYTES >> 20);
    else
        shell_error(sh, "%s: %s", name, rc ? strerror(-rc) : "cannot execute binary file");
    shell_set_status(sh, rc == -EFBIG ? EXECD_STATUS_SYNTAX : rc ? 1 : EXECD_STATUS_CANNOT_RUN);
    return false;
}
