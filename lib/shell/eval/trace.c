/* `set -x`. */
#include <limits.h>
#include <unistd.h>

#include "shell/eval/process.h"

static void start_line(struct shell *sh, struct buffer *line)
{
    const char *prompt = variable_get(sh, "PS4");
    struct shell_state *state = &sh->state;
    int status = state->status;
    bool substituted = sh->substituted;
    struct slice text;

    if (!prompt)
        return;
    prompt = memory_copy(&sh->scratch, slice_of(prompt));
    state->options[OPTION_XTRACE] = false;
    if (!expand_prompt(sh, prompt, &text))
        text = slice_of(prompt);
    state->options[OPTION_XTRACE] = true;
    if (sh->flow == FLOW_ABANDON)
        sh->flow = FLOW_NONE;
    state->status = sh->flow ? state->status : status;
    sh->substituted = substituted;
    for (unsigned i = 0; i < state->trace_depth; i++)
        buffer_append(line, text.data, text_span(text, 1, shell_utf8(sh)));
    buffer_append(line, text.data, text.length);
}

static void finish_line(struct shell *sh, struct buffer *line)
{
    const char *chosen = variable_get(sh, "BASH_XTRACEFD");
    int64_t fd;

    if (!chosen || !number_parse(chosen, &fd) || fd > INT_MAX || !descriptor_is_open(sh, (int)fd))
        fd = STDERR_FILENO;
    buffer_append_byte(line, '\n');
    if (!sh->flow && (fd != STDOUT_FILENO || !sh->capture || subshell_fork(sh)))
        shell_write(sh, (int)fd, memory_contents(line));
    buffer_free(line);
}

void trace_line(struct shell *sh, const char *format, ...)
{
    struct buffer line = {0};
    va_list args;

    start_line(sh, &line);
    va_start(args, format);
    buffer_vprintf(&line, format, args);
    va_end(args);
    finish_line(sh, &line);
}

void trace_call(struct shell *sh, const struct call *call)
{
    struct buffer line = {0};

    start_line(sh, &line);
    for (size_t i = 0; i < call->count; i++) {
        if (i)
            buffer_append_byte(&line, ' ');
        if (call->arrays && call->arrays[i])
            buffer_append_string(&line, call->arrays[i]->source);
        else
            quote_text(sh, &line, call->argv[i], QUOTE_TRACE);
    }
    finish_line(sh, &line);
}

void trace_assignment(struct shell *sh, const struct assignment *assignment, const char *value)
{
    const char *source = assignment->source;
    struct buffer line = {0};

    start_line(sh, &line);
    if (value) {
        buffer_append(&line, source, place_length(source));
        buffer_append_string(&line, assignment->append ? "+=" : "=");
        if (*value)
            quote_text(sh, &line, value, QUOTE_TRACE);
    } else {
        buffer_append_string(&line, source);
    }
    finish_line(sh, &line);
}
