#include "keeper/approval.h"

#include <errno.h>

#include "base/io.h"
#include "base/question.h"
#include "policy/path.h"

static void append_word(struct buffer *text, const char *word)
{
    struct buffer quoted = {.arena = text->arena};

    question_quote(&quoted, word);
    buffer_append_byte(text, ' ');
    question_append(text, quoted.data, quoted.length);
    text->failed |= quoted.failed;
}

int approval_ask(const struct keeper *keeper, struct arena *arena,
                 const struct launch_request *request, const struct policy_decision *decision)
{
    const char *const *argv = request->argv;
    struct buffer text = {.arena = arena};
    int ends[2] = {-1, -1};

    buffer_append_string(&text, "Let a job run this command?\n ");
    append_word(&text, decision->command);
    for (const char *const *word = argv + (*argv != NULL); *word; word++)
        append_word(&text, *word);
    /* A program may act on the name that it is called by, as git-push does. */
    if (*argv && strcmp(path_name(*argv), decision->command) != 0) {
        buffer_append_string(&text, "\nCalled as:");
        append_word(&text, *argv);
    }
    buffer_append_string(&text, "\nIn:");
    append_word(&text, request->cwd);
    buffer_append_string(&text, "\nThe profile says: ");
    question_append(&text, decision->reason, strlen(decision->reason));
    const char *whole = buffer_string(&text);
    int rc = text.failed ? -ENOMEM : question_open(ends);
    if (rc == 0 && (rc = question_send(keeper->lane, WIRE_QUESTION, whole, ends[1])) == 0)
        rc = io_take(&ends[0]);
    io_close_all(ends, COUNT_OF(ends));
    return rc;
}

const char *approval_reason(struct arena *arena, const struct policy_decision *decision,
                            int outcome)
{
    return text_printf(arena, "%s: %s", decision->reason,
                       outcome > 0             ? "the user said yes"
                       : outcome == 0          ? "the user said no"
                       : outcome == -ETIMEDOUT ? "the user did not answer in time"
                       : outcome == -E2BIG     ? "it is too long to show to the user"
                                               : "it needs approval, and there is nobody to ask");
}
