/* A question to the user, to be answered yes or no. It travels with a socket of its own for the
 * answer, so whoever gets it can pass it on, and any number can wait at once. To close that socket
 * unanswered refuses too. It turns readable when the asker no longer waits. */
#ifndef BASE_QUESTION_H
#define BASE_QUESTION_H

#include <stdint.h>

#include "base/arena.h"
#include "base/buffer.h"

enum {
    QUESTION_MAX_BYTES = 32 * 1024
};

/* ---- The asker ---- */

/* Appends words that are not ours, with escapes for all that could drive a terminal, start a line
 * or hide from the reader. */
void question_append(struct buffer *text, const char *words, size_t length);

/* Appends one shell word, which has quotes only if it needs them. It escapes nothing. */
void question_quote(struct buffer *text, const char *word);

/* Makes the socket for an answer: the asker keeps `ends[0]`, and the other goes with the question.
 * Returns 0 or -errno. */
int question_open(int ends[2]);

/* Sends it on a SOCK_SEQPACKET channel, without blocking. `answer_fd` stays the caller's. Returns
 * 0, -E2BIG past QUESTION_MAX_BYTES, or -errno. */
int question_send(int channel, uint32_t type, const char *text, int answer_fd);

/* Returns 1 for yes, 0 for no, -EAGAIN while there is no answer, or -EPIPE if none will come. */
int question_outcome(int fd);

/* ---- Whoever can reach the user ---- */

/* Takes the next question, without blocking. `text` is UTF-8 from `arena`, with no control
 * character but newlines between its lines. Returns the socket for its answer, -EAGAIN, -EPIPE once
 * the asker has gone, or -errno. */
int question_receive(int channel, struct arena *arena, const char **text);

/* Closes `answer_fd`. */
void question_answer(int answer_fd, bool yes);

#endif
