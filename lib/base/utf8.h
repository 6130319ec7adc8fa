/* UTF-8 without the locale, which belongs to the host. */
#ifndef BASE_UTF8_H
#define BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>

static inline bool utf8_continues(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The size that a character's first byte promises, or 0 if no character starts so. */
static inline size_t utf8_promised(char first)
{
    unsigned char byte = (unsigned char)first;

    return byte < 0x80   ? 1
           : byte < 0xc2 ? 0
           : byte < 0xe0 ? 2
           : byte < 0xf0 ? 3
           : byte < 0xf5 ? 4
                         : 0;
}

/* The size of the well-formed character at `text` (RFC 3629), or 0. `length` is at least 1. */
static inline size_t utf8_length(const char *text, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)text;
    size_t size = utf8_promised(text[0]);

    if (size < 2 || size > length)
        return size == 1;
    for (size_t i = 1; i < size; i++) {
        if (!utf8_continues(text[i]))
            return 0;
    }
    bool out_of_range =
        (bytes[0] == 0xe0 && bytes[1] < 0xa0) || (bytes[0] == 0xed && bytes[1] > 0x9f) ||
        (bytes[0] == 0xf0 && bytes[1] < 0x90) || (bytes[0] == 0xf4 && bytes[1] > 0x8f);
    return out_of_range ? 0 : size;
}

/* How many bytes at the end of `text` are a character that has not been finished. */
static inline size_t utf8_unfinished(const char *text, size_t length)
{
    for (size_t back = 1; back <= 3 && back <= length; back++) {
        if (!utf8_continues(text[length - back]))
            return utf8_promised(text[length - back]) > back ? back : 0;
    }
    return 0;
}

/* How many bytes at the start of `text` are the rest of an earlier character. */
static inline size_t utf8_remainder(const char *text, size_t length)
{
    size_t count = 0;

    while (count < 3 && count < length && utf8_continues(text[count]))
        count++;
    return count;
}

#endif
