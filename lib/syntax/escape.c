#include "syntax/escape.h"

void escape_append_utf8(struct buffer *out, uint32_t code)
{
    if (code < 0x80) {
        buffer_append_byte(out, (char)code);
        return;
    }
    if (code > INT32_MAX)
        return;
    unsigned extra = 1;
    while (extra < 5 && code >> (5 * extra + 6))
        extra++;
    buffer_append_byte(out, (char)((0xff80U >> extra) | (code >> (6 * extra))));
    while (extra--)
        buffer_append_byte(out, (char)(0x80 | ((code >> (6 * extra)) & 0x3f)));
}

static const char *read_digits(const char *text, unsigned base, unsigned most, uint32_t *value)
{
    for (*value = 0; most && escape_digit(*text) < base; most--)
        *value = *value * base + escape_digit(*text++);
    return text;
}

static const char *decode_number(const char *text, struct escapes escapes, struct buffer *out)
{
    bool echoed = escapes.dialect == ESCAPE_ECHO || escapes.dialect == ESCAPE_ARGUMENT;
    const char *end = NULL;
    uint32_t value = 0;

    if (*text == '0' && echoed) {
        end = read_digits(text + 1, 8, 3, &value);
    } else if (escape_digit(*text) < 8 && escapes.dialect != ESCAPE_ECHO) {
        end = read_digits(text, 8, 3, &value);
    } else if (text[0] == 'x' && text[1] == '{' && escapes.dialect == ESCAPE_QUOTES) {
        end = read_digits(text + 2, 16, UINT32_MAX, &value);
        end += *end == '}';
    } else if (*text && strchr("xuU", *text) && escape_digit(text[1]) < 16) {
        end = read_digits(text + 1, 16, *text == 'x' ? 2 : *text == 'u' ? 4 : 8, &value);
        if (*text != 'x') {
            if (escapes.utf8 || value < 0x80 || value > INT32_MAX)
                escape_append_utf8(out, value);
            else
                buffer_printf(out, value > 0xffff ? "\\U%08X" : "\\u%04X", value);
            return end;
        }
    }
    if (end)
        buffer_append_byte(out, (char)value);
    return end;
}

const char *escape_decode(const char *text, struct escapes escapes, struct buffer *out)
{
    static const char letters[] = "abeEfnrtv\\'\"?";
    static const char meanings[] = "\a\b\033\033\f\n\r\t\v\\'\"?";
    bool echoed = escapes.dialect == ESCAPE_ECHO || escapes.dialect == ESCAPE_ARGUMENT;
    const char *letter = memchr(letters, *text, sizeof(letters) - (echoed ? 4 : 1));

    if (letter) {
        buffer_append_byte(out, meanings[letter - letters]);
        return text + 1;
    }
    if (*text == 'c' && echoed)
        return NULL;
    if (*text == 'c' && escapes.dialect == ESCAPE_QUOTES && text[1]) {
        buffer_append_byte(out, (char)(text[1] == '?' ? 0x7f : text[1] & 0x1f));
        return text + 2 + (text[1] == '\\' && text[2] == '\\');
    }
    const char *end = decode_number(text, escapes, out);
    if (end)
        return end;
    buffer_append_byte(out, '\\');
    return text;
}

bool escape_decode_all(const char *text, struct escapes escapes, struct buffer *out)
{
    while (text && *text) {
        const char *end = strchrnul(text, '\\');

        buffer_append(out, text, (size_t)(end - text));
        text = *end ? escape_decode(end + 1, escapes, out) : end;
    }
    return text != NULL;
}
