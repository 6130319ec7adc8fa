/* Characters and integers. With `utf8` false, a character is a byte. */
#ifndef SHELL_TEXT_H
#define SHELL_TEXT_H

#include "base/utf8.h"
#include "shell/memory.h"

enum {
    TEXT_RAW_BYTE = 0x110000, /* plus a byte above 127 that is not part of a character */
    NUMBER_BYTES = 24,
};

size_t text_decode(struct slice text, uint32_t *code);

/* Reads the first character of a text that is not empty, and returns its size. */
static inline size_t text_next(struct slice text, bool utf8, uint32_t *code)
{
    *code = (unsigned char)text.data[0];
    if (*code < 0x80)
        return 1;
    *code += TEXT_RAW_BYTE;
    return utf8 ? text_decode(text, code) : 1;
}

/* Where the character that ends at `end`, which is not 0, starts. */
size_t text_previous(const char *text, size_t end, bool utf8);

bool text_is_ascii(struct slice text);
size_t text_count(struct slice text, bool utf8);

/* The size of the first `count` characters, or of all if there are fewer. */
size_t text_span(struct slice text, uint64_t count, bool utf8);

void text_append(struct buffer *out, uint32_t code);
uint32_t text_upper(uint32_t code);
uint32_t text_lower(uint32_t code);

/* A bit for a class such as "alpha", or 0. */
unsigned text_class(struct slice name);
bool text_in_classes(uint32_t code, unsigned classes);

/* Returns whether there were any. */
bool text_drop_nuls(struct buffer *text);

uint32_t text_hash(struct slice text);

/* The result lies within `digits`, and has a NUL after it. */
struct slice number_format(char digits[NUMBER_BYTES], int64_t number);

/* Whether the text is what number_format gives, which means the same wherever it stands. */
bool number_is_plain(struct slice text, int64_t *number);

/* A builtin's operand: decimal, with a sign and blanks allowed. */
bool number_parse(const char *text, int64_t *number);

#endif
