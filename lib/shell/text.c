#include "shell/text.h"

#include <errno.h>
#include <locale.h>
#include <wctype.h>

#include "syntax/escape.h"

static const char class_names[][7] = {"alnum", "alpha",  "blank", "cntrl", "digit",
                                      "graph", "lower",  "print", "punct", "space",
                                      "upper", "xdigit", "word",  "ascii"};
enum {
    CLASS_WORD = 12,
    CLASS_ASCII,
};

size_t text_decode(struct slice text, uint32_t *code)
{
    size_t size = utf8_length(text.data, text.length);

    if (size < 2)
        return 1;
    *code = (unsigned char)text.data[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++)
        *code = *code << 6 | ((unsigned char)text.data[i] & 0x3f);
    return size;
}

size_t text_previous(const char *text, size_t end, bool utf8)
{
    for (size_t size = 1; utf8 && size <= 4 && size <= end; size++) {
        if (!utf8_continues(text[end - size]))
            return end - (utf8_length(text + end - size, size) == size ? size : 1);
    }
    return end - 1;
}

bool text_is_ascii(struct slice text)
{
    uint64_t bits = 0, word;
    size_t i = 0;

    for (; i + sizeof(word) <= text.length; i += sizeof(word)) {
        memcpy(&word, text.data + i, sizeof(word));
        bits |= word;
    }
    for (; i < text.length; i++)
        bits |= (unsigned char)text.data[i];
    return !(bits & 0x8080808080808080);
}

size_t text_count(struct slice text, bool utf8)
{
    size_t count = 0;
    uint32_t code;

    if (!utf8 || text_is_ascii(text))
        return text.length;
    for (size_t at = 0; at < text.length; count++)
        at += text_next(slice_from(text, at), true, &code);
    return count;
}

size_t text_span(struct slice text, uint64_t count, bool utf8)
{
    size_t at = 0;
    uint32_t code;

    if (!utf8)
        return MIN(count, text.length);
    for (; count && at < text.length; count--)
        at += text_next(slice_from(text, at), true, &code);
    return at;
}

void text_append(struct buffer *out, uint32_t code)
{
    if (code < 0x80 || code >= TEXT_RAW_BYTE)
        buffer_append_byte(out, (char)code);
    else
        escape_append_utf8(out, code);
}

/* Unicode's tables are loaded when a character outside ASCII first needs them. */
static locale_t locale_for(uint32_t code)
{
    static locale_t unicode;

    if (code >= 0x80 && !unicode)
        unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return code >= 0x80 && unicode ? unicode : memory_checked(newlocale(LC_ALL_MASK, "C", NULL));
}

uint32_t text_upper(uint32_t code)
{
    if (code < 0x80 || code >= TEXT_RAW_BYTE)
        return code >= 'a' && code <= 'z' ? code - 32 : code;
    return towupper_l(code, locale_for(code));
}

uint32_t text_lower(uint32_t code)
{
    if (code < 0x80 || code >= TEXT_RAW_BYTE)
        return code >= 'A' && code <= 'Z' ? code + 32 : code;
    return towlower_l(code, locale_for(code));
}

unsigned text_class(struct slice name)
{
    for (unsigned i = 0; i < COUNT_OF(class_names); i++) {
        if (slice_equal(name, slice_of(class_names[i])))
            return 1U << i;
    }
    return 0;
}

bool text_in_classes(uint32_t code, unsigned classes)
{
    if (!classes || code >= TEXT_RAW_BYTE)
        return false;
    if ((classes >> CLASS_ASCII & 1 && code < 0x80) || (classes >> CLASS_WORD & 1 && code == '_'))
        return true;
    classes |= classes >> CLASS_WORD & 1; /* alnum */
    locale_t locale = locale_for(code);
    for (unsigned i = 0; i < CLASS_WORD; i++) {
        if (classes >> i & 1 && iswctype_l(code, wctype_l(class_names[i], locale), locale))
            return true;
    }
    return false;
}

/* FNV-1 over signed bytes, which puts an associative array's keys in the order that bash has. */
uint32_t text_hash(struct slice text)
{
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < text.length; i++)
        hash = hash * 16777619U ^ (((unsigned char)text.data[i] ^ 0x80U) - 0x80U);
    return hash;
}

struct slice number_format(char digits[NUMBER_BYTES], int64_t number)
{
    char *end = digits + NUMBER_BYTES - 1, *at = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;

    *end = '\0';
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    return (struct slice){at, (size_t)(end - at)};
}

bool number_is_plain(struct slice text, int64_t *number)
{
    bool negative = text.length > 1 && text.data[0] == '-';
    int64_t value = 0;

    if (text.length == 0 || text.length > 18 || (text.data[negative] == '0' && text.length > 1))
        return false;
    for (size_t i = negative; i < text.length; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');

        if (digit > 9)
            return false;
        value = value * 10 + digit;
    }
    *number = negative ? -value : value;
    return true;
}

bool number_parse(const char *text, int64_t *number)
{
    char *end;

    if (number_is_plain(slice_of(text), number))
        return true;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return errno == 0 && end != text && !end[strspn(end, " \t")];
}

bool text_drop_nuls(struct buffer *text)
{
    size_t length = text->length, kept = strlen(memory_contents(text).data);

    for (size_t i = kept; i < length; i++) {
        if (text->data[i])
            text->data[kept++] = text->data[i];
    }
    text->length = kept;
    return kept < length;
}
