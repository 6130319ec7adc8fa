/* Finds characters in a long UTF-8 value without reading it from its start each time. */
#ifndef SHELL_STATE_RULER_H
#define SHELL_STATE_RULER_H

#include "shell/state/variable.h"

struct ruler;

/* For `text`, which the place holds, if it has a variable. Valid until the next call. NULL, which
 * the two calls below accept, if the text is not worth one. */
struct ruler *ruler_for(struct shell *sh, const struct place *place, struct slice text);

/* As text_count and text_span. */
size_t ruler_count(struct ruler *ruler, struct slice text);
size_t ruler_span(struct ruler *ruler, struct slice text, uint64_t count);

void rulers_free(struct shell *sh);

#endif
