/* Completions: `complete` keeps them, and `compgen` carries one out. Nothing here is ever typed. */
#ifndef SHELL_BUILTIN_COMPLETION_H
#define SHELL_BUILTIN_COMPLETION_H

#include "shell/builtin/builtin.h"

#define COMPLETION_TEXT_LETTERS "GWPSXCF"
enum completion_text {
    COMPLETION_GLOB,
    COMPLETION_WORDS,
    COMPLETION_PREFIX,
    COMPLETION_SUFFIX,
    COMPLETION_FILTER,
    COMPLETION_COMMAND,
    COMPLETION_FUNCTION,
    COMPLETION_TEXTS,
};

/* The values of -A, in the order in which `compgen` lists their names. */
enum completion_action {
    ACTION_ALIAS,
    ACTION_ARRAYVAR,
    ACTION_BINDING,
    ACTION_BUILTIN,
    ACTION_DISABLED,
    ACTION_ENABLED,
    ACTION_EXPORT,
    ACTION_FUNCTION,
    ACTION_HELPTOPIC,
    ACTION_HOSTNAME,
    ACTION_JOB,
    ACTION_KEYWORD,
    ACTION_RUNNING,
    ACTION_SETOPT,
    ACTION_SHOPT,
    ACTION_SIGNAL,
    ACTION_STOPPED,
    ACTION_VARIABLE,
    ACTION_COMMAND,
    ACTION_FILE,
    ACTION_USER,
    ACTION_GROUP,
    ACTION_SERVICE,
    ACTION_DIRECTORY,
    ACTION_COUNT,
};

/* The values of -o that `compgen` looks at. */
enum completion_option {
    COMPLETION_DEFAULT = 1 << 1,
    COMPLETION_DIRNAMES = 1 << 2,
    COMPLETION_PLUSDIRS = 1 << 7,
};

struct completion {
    unsigned actions; /* a bit for each */
    unsigned options, dropped_options;
    const char *texts[COMPLETION_TEXTS]; /* NULL if not given */
};

/* Reads the options that `complete` and `compgen` share. False after a message. */
bool completion_read(struct shell *sh, const struct call *call, struct switches *switches,
                     struct completion *completion);

/* Appends the `complete` command that would make the symbol's completion again, and a newline. */
void completion_print(struct shell *sh, struct buffer *out, const struct symbol *symbol);

#endif
