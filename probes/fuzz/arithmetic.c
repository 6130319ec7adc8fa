/* Arithmetic: an expression has the same value in parentheses. */
#include <assert.h>

#include "fuzz.h"
#include "interpreter.h"
#include "shell/expand/expand.h"

static bool evaluate(const char *text, int64_t *value)
{
    static const char *const environment[] = {"a=b+1", "b=7", "loop=loop", "text=1 2", NULL};
    struct shell *sh = unlinked_shell(environment);
    bool valid = arithmetic_evaluate(sh, text, value);

    shell_destroy(sh);
    return valid;
}

void fuzz_arithmetic(struct fuzz *in)
{
    char *text = memory_duplicate((struct slice){in->data, in->size});
    struct buffer enclosed = {0};
    int64_t plain, grouped;

    /* These would have a subscript expanded, which can run a command. */
    if (!strpbrk(text, "$`\\'\"") && evaluate(text, &plain)) {
        bool varies = strstr(text, "RANDOM") || strstr(text, "SECONDS") || strstr(text, "EPOCH");

        buffer_printf(&enclosed, "(%s)", text);
        if (evaluate(buffer_string(&enclosed), &grouped))
            assert(varies || plain == grouped);
    }
    buffer_free(&enclosed);
    free(text);
}
