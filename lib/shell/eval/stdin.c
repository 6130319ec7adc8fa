/* Commands from standard input. Lines are gathered until they parse as a whole command. */
#include <ctype.h>
#include <unistd.h>

#include "base/clock.h"
#include "policy/list.h"
#include "shell/builtin/reader.h"
#include "shell/eval/process.h"

enum piece {
    PIECE_BLANK,
    PIECE_WHOLE, /* or wrong, whatever may follow */
    PIECE_UNFINISHED,
};

/* To parse a long command again at each of its lines would take quadratic time. */
static bool may_close(const char *line, const char *closer)
{
    for (const char *at = line; (at = strstr(at, closer)); at++) {
        if (!*closer || at == line || !isalnum((unsigned char)at[-1]))
            return true;
    }
    return false;
}

/* `closer` gets a word that must come before the text can be whole, if one is known. */
static enum piece judge(struct shell *sh, struct slice text, struct buffer *closer)
{
    struct arena_mark mark = arena_mark(&sh->scratch);
    struct parser parser;
    size_t slashes = 0;

    while (slashes + 2 <= text.length && text.data[text.length - 2 - slashes] == '\\')
        slashes++;
    source_open(sh, &parser, text, 1);
    enum piece piece = parser_next(&parser) || parser.failed ? PIECE_WHOLE : PIECE_BLANK;
    const char *fault = parser.failed ? parser.error.message : "";
    const char *wanted = strrchr(fault, '`');
    if (parser.unended)
        buffer_printf(closer, "%s", parser.unended);
    else if (wanted && !parser.aliases)
        buffer_printf(closer, "%.*s", (int)strcspn(wanted + 1, "'"), wanted + 1);
    if (!parser.unended &&
        !texts_have(WORDS("}", "fi", "done", "esac"), memory_contents(closer).data))
        closer->length = 0;
    if (parser.unended || slashes % 2 || strstr(fault, "end of input") ||
        strstr(fault, "never closed"))
        piece = PIECE_UNFINISHED;
    parser_close(&parser);
    arena_release(&sh->scratch, mark);
    return piece;
}

void source_run_stdin(struct shell *sh)
{
    struct reading reading = {.fd = STDIN_FILENO, .delimiter = '\n', .deadline_us = CLOCK_NEVER};
    struct buffer text = {0}, closer = {0};
    unsigned first = 1, next = 1;

    sh->script = true;
    link_started(sh->link);
    for (int rc = 1; rc > 0 && !sh->flow && !sh->syntax_error; next++) {
        size_t start = text.length;

        rc = reader_take(sh, &reading, SHELL_MAX_SCRIPT_BYTES + 1 - start, &text);
        if (text.length > SHELL_MAX_SCRIPT_BYTES)
            shell_give_up(sh, EXECD_STATUS_SYNTAX, "a command is larger than the limit of %d MiB",
                          SHELL_MAX_SCRIPT_BYTES >> 20);
        else if (rc < 0 && !sh->flow)
            shell_cannot(sh, "read standard input", rc);
        const char *line = memory_contents(&text).data + start;
        if (sh->flow || (rc > 0 && !may_close(line, memory_contents(&closer).data)))
            continue;
        closer.length = 0;
        text_drop_nuls(&text);
        enum piece piece = judge(sh, memory_contents(&text), &closer);
        if (piece == PIECE_UNFINISHED && rc > 0)
            continue;
        if (piece != PIECE_BLANK)
            source_run_at(sh, memory_contents(&text), first, SOURCE_SCRIPT, 0);
        text.length = closer.length = 0;
        first = next + 1;
    }
    buffer_free(&text);
    buffer_free(&closer);
}
