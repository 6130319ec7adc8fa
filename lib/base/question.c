#include "base/question.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "base/message.h"
#include "base/utf8.h"

#define YES 'y'
#define NO 'n'

/* Unicode's controls, what looks like a space and is none, and marks that have no shape or reorder
 * what follows. */
static bool is_unseen(uint32_t code)
{
    static const uint32_t ranges[][2] = {
        {0, 0x1f},        {0x7f, 0xa0},     {0xad, 0xad},     {0x34f, 0x34f},     {0x61c, 0x61c},
        {0x115f, 0x1160}, {0x17b4, 0x17b5}, {0x180b, 0x180f}, {0x2000, 0x200f},   {0x2028, 0x202f},
        {0x205f, 0x206f}, {0x2800, 0x2800}, {0x3000, 0x3000}, {0x3164, 0x3164},   {0xfe00, 0xfe0f},
        {0xfeff, 0xfeff}, {0xffa0, 0xffa0}, {0xfff0, 0xfffb}, {0xe0000, 0xe0fff},
    };

    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (code >= ranges[i][0] && code <= ranges[i][1])
            return true;
    }
    return false;
}

void question_append(struct buffer *text, const char *words, size_t length)
{
    for (size_t at = 0, size; at < length; at += MAX(size, 1)) {
        uint32_t code = (unsigned char)words[at];

        size = utf8_length(words + at, length - at);
        code &= size > 1 ? 0x7fU >> size : 0xffU;
        for (size_t i = 1; i < size; i++)
            code = code << 6 | (words[at + i] & 0x3f);
        if (code == '\n')
            buffer_append_string(text, "\\n");
        else if (size == 0 || is_unseen(code))
            buffer_printf(text, size > 1 ? "\\u{%x}" : "\\x%02x", code);
        else
            buffer_append(text, words + at, size);
    }
}

void question_quote(struct buffer *text, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";

    buffer_append_string(text, quote);
    for (; *word; word++)
        buffer_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    buffer_append_string(text, quote);
}

int question_open(int ends[2])
{
    return io_socket_pair(SOCK_SEQPACKET, ends);
}

int question_send(int channel, uint32_t type, const char *text, int answer_fd)
{
    struct message_out out = {type, text, strlen(text), &answer_fd, 1, .flags = MSG_DONTWAIT};

    return out.length > QUESTION_MAX_BYTES ? -E2BIG : message_post(channel, &out);
}

int question_outcome(int fd)
{
    char answer = 0;

    if (recv(fd, &answer, 1, MSG_DONTWAIT) < 0 && (errno == EAGAIN || errno == EINTR))
        return -EAGAIN;
    return answer ? answer == YES : -EPIPE;
}

int question_receive(int channel, struct arena *arena, const char **text)
{
    struct message message;
    int rc = message_receive(channel, arena, &message, MSG_DONTWAIT);

    if (rc < 0)
        return rc;
    *text = arena_copy(arena, message.body.next, message.body.left);
    rc = message.fd_count != 1 ? -EPROTO : *text ? io_take(&message.fds[0]) : -ENOMEM;
    message_close(&message);
    return rc;
}

void question_answer(int answer_fd, bool yes)
{
    send(answer_fd, &(char){yes ? YES : NO}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    close(answer_fd);
}
