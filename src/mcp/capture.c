#include "capture.h"

#include <inttypes.h>

#include "base/utf8.h"

void window_skip(struct window *window, uint64_t length)
{
    window->total += length;
    window->bytes.length = 0;
}

void window_append(struct window *window, size_t keep, const char *data, size_t length)
{
    struct buffer *bytes = &window->bytes;

    if (length > keep) {
        window_skip(window, length - keep);
        data += length - keep;
        length = keep;
    }
    if (bytes->length + length >= 2 * keep) {
        memmove(bytes->data, bytes->data + bytes->length - (keep - length), keep - length);
        bytes->length = keep - length;
    }
    buffer_append(bytes, data, length);
    window->total += length;
    if (bytes->failed)
        buffer_free(bytes); /* to a reader, these bytes were dropped */
}

struct window_part window_read(const struct window *window, uint64_t offset, size_t size,
                               bool ended)
{
    uint64_t first = window->total - window->bytes.length;
    struct window_part part = {"", 0, MIN(MAX(offset, first), window->total)};
    size_t available = (size_t)(window->total - part.offset);

    if (available == 0)
        return part;
    part.data = window->bytes.data + (part.offset - first);
    size_t broken = part.offset > offset ? utf8_remainder(part.data, available) : 0;
    part.data += broken;
    part.offset += broken;
    available -= broken;
    part.length = MIN(available, size);
    if (part.length < available || !ended)
        part.length -= utf8_unfinished(part.data, part.length);
    return part;
}

void capture_append(struct capture *capture, struct overflow *overflow, const char *data,
                    size_t length)
{
    struct window *tail = &capture->tail;
    size_t for_head = MIN(length, CAPTURE_HEAD_BYTES - capture->head.length);

    buffer_append(&capture->head, data, for_head);
    data += for_head;
    length -= for_head;
    if (capture->file == 0 && tail->total + length > CAPTURE_TAIL_BYTES) {
        capture->file = overflow_open(overflow);
        overflow_write(overflow, capture->file, capture->head.data, capture->head.length);
        overflow_write(overflow, capture->file, tail->bytes.data, tail->bytes.length);
    }
    overflow_write(overflow, capture->file, data, length);
    window_append(tail, CAPTURE_TAIL_BYTES, data, length);
}

static void describe_gap(const struct capture *capture, const struct overflow *overflow,
                         uint64_t dropped, struct buffer *out)
{
    struct buffer path = {0};
    uint64_t size = overflow_locate(overflow, capture->file, &path);

    buffer_printf(out, "\n[... %" PRIu64 " bytes dropped", dropped);
    if (size == capture->head.length + capture->tail.total)
        buffer_printf(out, "; the whole is in %s", buffer_string(&path));
    else if (size)
        buffer_printf(out, "; the first %" PRIu64 " are in %s", size, buffer_string(&path));
    else if (capture->file < 0)
        buffer_printf(out, "; cannot save them: %s", strerror((int)-capture->file));
    buffer_append_string(out, " ...]\n");
    buffer_free(&path);
}

uint64_t capture_show(const struct capture *capture, const struct overflow *overflow, bool ended,
                      struct buffer *out)
{
    const struct buffer *head = &capture->head, *tail = &capture->tail.bytes;
    size_t head_length = head->length, tail_length = MIN(tail->length, CAPTURE_TAIL_BYTES);
    const char *tail_data = tail_length ? tail->data + tail->length - tail_length : "";
    uint64_t dropped = capture->tail.total - tail_length;

    if (dropped) {
        size_t before = utf8_unfinished(head->data, head_length);
        size_t after = utf8_remainder(tail_data, tail_length);

        head_length -= before;
        tail_data += after;
        tail_length -= after;
        dropped += before + after;
    }
    out->failed |= head->failed;
    buffer_append(out, head->data, head_length);
    if (dropped)
        describe_gap(capture, overflow, dropped, out);
    buffer_append(out, tail_data, tail_length);
    if (!ended)
        out->length -= utf8_unfinished(out->data, out->length);
    return dropped;
}

void capture_free(struct capture *capture, struct overflow *overflow)
{
    overflow_close(overflow, capture->file);
    buffer_free(&capture->head);
    buffer_free(&capture->tail.bytes);
}
