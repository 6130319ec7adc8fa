/* printf: the input is the format and the arguments, one a line. What %q makes of the input must
 * parse back to it. */
#include <assert.h>

#include "fuzz.h"
#include "interpreter.h"
#include "shell/builtin/format.h"

enum {
    MAX_WORDS = 8
};

static const char *format_words(struct shell *sh, char **words)
{
    struct buffer out = {0};
    struct call call = {.argv = (char *[]){"printf", NULL}, .count = 1};

    format_apply(&(struct formatter){sh, &call, &out, words + 1, false}, words[0]);
    return memory_keep(&sh->scratch, &out).data;
}

void fuzz_printf(struct fuzz *in)
{
    const char *environment[] = {in->size % 2 ? "LC_ALL=C.UTF-8" : "LC_ALL=C", NULL};
    struct shell *sh = unlinked_shell(environment);
    char *text = memory_copy(&sh->scratch, (struct slice){in->data, in->size});
    char *words[MAX_WORDS + 1] = {0};

    const char *quoted = format_words(sh, (char *[]){"%q", text, NULL});
    const struct word *word = expand_parse(sh, quoted, parser_whole_word);
    assert(word && word_is_literal(word) && strcmp(word->text.data, text) == 0);
    for (size_t i = 0; i < MAX_WORDS; i++)
        words[i] = strsep(&text, "\n");
    format_words(sh, words);
    shell_destroy(sh);
}
