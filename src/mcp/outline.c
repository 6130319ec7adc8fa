#include "outline.h"

enum {
    MAX_STRING_BYTES = 4096,
    MAX_TEXT_BYTES = 1 << 20,
};

/* Returns whether the byte is to be kept, as part of a string that is not too long. */
static bool take_in_string(struct outline *outline, char byte, bool shown)
{
    bool fits = ++outline->string_bytes <= MAX_STRING_BYTES;

    if (byte == '"' && !outline->escaped) {
        outline->string_bytes = 0;
        if (shown && !fits) {
            outline->text.length = outline->string_start;
            buffer_append_string(&outline->text, "null");
        }
    }
    outline->escaped = byte == '\\' && !outline->escaped;
    return shown && fits;
}

void outline_add(struct outline *outline, const char *data, size_t length)
{
    struct buffer *text = &outline->text;

    for (const char *end = data + length; data < end && text->length < MAX_TEXT_BYTES; data++) {
        size_t deepest = text->length && text->data[0] == '[' ? 2 : 1;
        bool keep = outline->depth <= deepest;

        if (outline->string_bytes) {
            keep = take_in_string(outline, *data, keep);
        } else if (*data == '"') {
            outline->string_start = text->length;
            outline->string_bytes = 1;
        } else if (*data == '{' || *data == '[') {
            outline->depth++;
        } else if ((*data == '}' || *data == ']') && outline->depth) {
            keep = --outline->depth <= deepest;
        } else if (*data == ' ' || *data == '\t' || *data == '\r') {
            keep = false;
        }
        if (keep)
            buffer_append_byte(text, *data);
    }
}
