#include "base/json.h"

#include <errno.h>
#include <stdio.h>
#include <sys/uio.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/utf8.h"

struct json_object *json_text_sized(const char *text, size_t length)
{
    struct buffer clean = {0};
    size_t copied = 0;

    for (size_t at = 0; at < length;) {
        size_t size = utf8_length(text + at, length - at);

        if (size == 0) {
            buffer_append(&clean, text + copied, at - copied);
            buffer_append_string(&clean, "\xef\xbf\xbd");
            copied = at + 1;
        }
        at += MAX(size, 1);
    }
    if (copied) {
        buffer_append(&clean, text + copied, length - copied);
        text = clean.data;
        length = clean.length;
    }
    struct json_object *string =
        clean.failed || length > INT32_MAX ? NULL : json_object_new_string_len(text, (int)length);
    buffer_free(&clean);
    return string;
}

struct json_object *json_text(const char *text)
{
    return text ? json_text_sized(text, strlen(text)) : NULL;
}

struct json_object *json_texts(const char *const *list)
{
    struct json_object *array = json_object_new_array();

    for (; list && *list; list++) {
        if (!json_push(array, json_text(*list))) {
            json_object_put(array);
            return NULL;
        }
    }
    return array;
}

bool json_put(struct json_object *object, const char *key, struct json_object *value)
{
    if (object && value && json_object_object_add(object, key, value) == 0)
        return true;
    json_object_put(value);
    return false;
}

bool json_push(struct json_object *array, struct json_object *value)
{
    if (array && value && json_object_array_add(array, value) == 0)
        return true;
    json_object_put(value);
    return false;
}

const char *json_line(struct json_object *object, size_t *length)
{
    return json_object_to_json_string_length(
        object, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, length);
}

int json_audit(int fd, const char *event, struct json_object *record)
{
    uint64_t now_us = clock_read_us(CLOCK_REALTIME);
    char stamp[48];
    struct tm parts;
    size_t length = strftime(stamp, sizeof(stamp), "%FT%T",
                             gmtime_r(&(time_t){(time_t)(now_us / 1000000)}, &parts));
    const char *line = NULL;
    int rc = -ENOMEM;

    snprintf(stamp + length, sizeof(stamp) - length, ".%03uZ", (unsigned)(now_us / 1000 % 1000));
    if (json_put(record, "event", json_text(event)) && json_put(record, "time", json_text(stamp)))
        line = json_line(record, &length);
    if (line) {
        ssize_t written = writev(fd, (struct iovec[]){{(void *)line, length}, {"\n", 1}}, 2);

        rc = written < 0 ? -errno : (size_t)written <= length ? -ENOSPC : 0;
    }
    json_object_put(record);
    return rc;
}
