#include "base/json_parse.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "base/utf8.h"

/* json-c spends most of a kilobyte on an empty object. */
#define MAX_VALUES 65536
#define MAX_DEPTH 64
#define PAIR_BYTES (sizeof("\\ud800\\udc00") - 1)
#define QUOTED(number) #number
#define SPELLED(number) QUOTED(number)

/* Finds what json-c would let through. It cuts a key at a NUL, so that two readers could take
 * different members for the same one. */
static const char *screen(const char *text, size_t length, enum json_dialect dialect)
{
    bool quoted = false, escaped = false, nul = false;
    size_t values = 0;

    for (size_t at = 0, size; at < length; at += size) {
        char byte = text[at];

        size = dialect == JSON_BYTES ? 1 : utf8_length(text + at, length - at);
        if (size == 0 || byte == '\0')
            return "it is not UTF-8 text";
        if (escaped) {
            nul |= length - at > 4 && memcmp(text + at, "u0000", 5) == 0;
            escaped = false;
        } else if (quoted) {
            escaped = byte == '\\';
            quoted = byte != '"';
        } else if (byte == '"') {
            quoted = true;
            nul = false;
        } else if (byte == '\'' || byte == 'N' || byte == 'I') {
            return "unexpected character";
        } else if (byte == ':' && nul) {
            return "a key holds a NUL";
        } else if (((byte == ',' && dialect == JSON_TEXT) || byte == '[' || byte == '{') &&
                   ++values > MAX_VALUES) {
            return dialect == JSON_TEXT
                       ? "it holds more than " SPELLED(MAX_VALUES) " values"
                       : "it holds more than " SPELLED(MAX_VALUES) " objects and lists";
        }
    }
    return NULL;
}

/* The UTF-16 unit that the six bytes at `text` spell as an escape, or 0. */
static uint32_t escaped_unit(const char *text)
{
    char digits[] = {text[2], text[3], text[4], text[5], '\0'};

    return text[0] == '\\' && text[1] == 'u' && strspn(digits, "0123456789abcdefABCDEF") == 4
               ? (uint32_t)strtoul(digits, NULL, 16)
               : 0;
}

/* json-c takes a character such as U+2D800 for a surrogate when it comes as a pair of escapes, and
 * replaces it. So this copies the text with each pair as UTF-8, if it has any. */
static void join_pairs(const char *text, size_t length, struct buffer *out)
{
    size_t copied = 0;

    for (size_t at = 0; at + PAIR_BYTES <= length; at++) {
        if (text[at] != '\\')
            continue;
        uint32_t high = escaped_unit(text + at) - 0xd800;
        uint32_t low = escaped_unit(text + at + PAIR_BYTES / 2) - 0xdc00;
        if (high < 0x400 && low < 0x400) {
            uint32_t point = 0x10000 + (high << 10 | low);

            buffer_append(out, text + copied, at - copied);
            buffer_append_byte(out, (char)(0xf0 | point >> 18));
            for (int shift = 12; shift >= 0; shift -= 6)
                buffer_append_byte(out, (char)(0x80 | (point >> shift & 0x3f)));
            copied = at + PAIR_BYTES;
        }
        at = MAX(at + 2, copied) - 1;
    }
    if (copied)
        buffer_append(out, text + copied, length - copied);
}

static const char *parse(const char *text, size_t length, struct json_object **value)
{
    struct json_tokener *tokener = json_tokener_new_ex(MAX_DEPTH);

    if (!tokener)
        return "out of memory";
    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT);
    *value = json_tokener_parse_ex(tokener, text, (int)length);
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        *value = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error failure = json_tokener_get_error(tokener);
    json_tokener_free(tokener);
    if (failure == json_tokener_error_depth)
        return "it is nested more than " SPELLED(MAX_DEPTH) " deep";
    return failure == json_tokener_success ? NULL : json_tokener_error_desc(failure);
}

const char *json_parse(const char *text, size_t length, enum json_dialect dialect,
                       struct json_object **value)
{
    const char *problem = length > INT32_MAX ? "it is too long" : screen(text, length, dialect);
    struct buffer joined = {0};

    *value = NULL;
    if (problem)
        return problem;
    join_pairs(text, length, &joined);
    problem = joined.failed   ? "out of memory"
              : joined.length ? parse(joined.data, joined.length, value)
                              : parse(text, length, value);
    buffer_free(&joined);
    return problem;
}
