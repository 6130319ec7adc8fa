#include "net/flow.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io.h"
#include "net/http.h"

enum {
    TURN_BYTES = 256 * 1024,
    COPY_BYTES = 16 * 1024, /* a record of TLS */
};

/* How a step ended. Values from 0 up are an enum flow_news. */
enum {
    STEP_IDLE = -1,
    STEP_READ = -2,
    STEP_WRITE = -3,
};

int flow_pipe_open(struct flow_pipe *pipe)
{
    int rc = io_pipe(pipe->fds);

    if (rc == 0)
        fcntl(pipe->fds[0], F_SETPIPE_SZ, TURN_BYTES); /* a smaller one is only slower */
    return rc;
}

/* Returns STEP_IDLE once `out` is empty. */
static int send_out(struct flow *flow)
{
    if (flow->out.failed)
        return FLOW_FAILED;
    while (flow->sent < flow->out.length) {
        const char *bytes = flow->out.data + flow->sent;
        size_t left = flow->out.length - flow->sent;
        ssize_t sent =
            flow->to_tls ? tls_send(flow->to_tls, bytes, left) : write(flow->to, bytes, left);

        if (sent < 0)
            return errno == EAGAIN ? STEP_WRITE : FLOW_UNWANTED;
        flow->sent += (size_t)sent;
    }
    buffer_free(&flow->out);
    flow->sent = 0;
    return STEP_IDLE;
}

static ssize_t receive(const struct flow *flow, void *bytes, size_t size, int flags)
{
    return flow->from_tls ? tls_receive(flow->from_tls, bytes, size, flags)
                          : recv(flow->from, bytes, size, flags);
}

static int nothing_read(ssize_t got)
{
    return got == 0 ? FLOW_END : errno == EAGAIN ? STEP_READ : FLOW_FAILED;
}

/* What the receiver has no room for moves to `out`, so that a stalled flow holds no pipe. */
static void empty_pipe(struct flow *flow, size_t length)
{
    char bytes[COPY_BYTES];
    ssize_t moved = splice(flow->pipe->fds[0], NULL, flow->to, NULL, length, SPLICE_F_NONBLOCK);

    for (length -= (size_t)MAX(moved, 0); length; length -= (size_t)moved) {
        moved = read(flow->pipe->fds[0], bytes, MIN(length, sizeof(bytes)));
        if (moved <= 0)
            _exit(1); /* or another connection would get these bytes */
        buffer_append(&flow->out, bytes, (size_t)moved);
    }
}

static int pass_raw(struct flow *flow)
{
    size_t wanted = (size_t)MIN(flow->raw, TURN_BYTES);
    ssize_t got = flow->from_tls || flow->to_tls ? 0
                                                 : splice(flow->from, NULL, flow->pipe->fds[1],
                                                          NULL, wanted, SPLICE_F_NONBLOCK);

    if (got > 0) {
        empty_pipe(flow, (size_t)got);
    } else if (got == 0 || errno == EAGAIN) {
        char bytes[COPY_BYTES];

        /* splice stops for good at TCP's urgent mark, which a read steps over. */
        got = receive(flow, bytes, MIN(wanted, sizeof(bytes)), 0);
        buffer_append(&flow->out, bytes, (size_t)MAX(got, 0));
    }
    if (got <= 0)
        return nothing_read(got);
    if (flow->raw != FLOW_ALL)
        flow->raw -= (uint64_t)got;
    int step = send_out(flow);
    return step == STEP_IDLE ? STEP_READ : step;
}

/* The length of the unit that `text` starts with, if it ends in the `more` bytes that have been
 * peeked at; else 0. */
static size_t unit_length(const struct flow *flow, size_t more)
{
    const char *text = flow->text.data;
    size_t length = flow->text.length + more;

    if (flow->unit == FLOW_BYTES)
        return length >= flow->wanted ? flow->wanted : 0;
    for (size_t at = flow->text.length; at < length; at++) {
        if (text[at] != '\n')
            continue;
        size_t start = at - (at && text[at - 1] == '\r');
        if (flow->unit == FLOW_LINE || (start && text[start - 1] == '\n'))
            return at + 1;
    }
    return 0;
}

static int read_text(struct flow *flow)
{
    struct buffer *text = &flow->text;
    size_t room = MIN(COPY_BYTES, HTTP_MAX_HEAD_BYTES - text->length);

    if (!buffer_reserve(text, room))
        return FLOW_FAILED;
    ssize_t got = receive(flow, text->data + text->length, room, MSG_PEEK);
    if (got <= 0)
        return nothing_read(got);
    size_t whole = unit_length(flow, (size_t)got);
    got = receive(flow, text->data + text->length, whole ? whole - text->length : (size_t)got, 0);
    if (got <= 0)
        return nothing_read(got);
    text->length += (size_t)got;
    if (text->length != whole)
        return text->length == HTTP_MAX_HEAD_BYTES ? FLOW_TOO_LONG : STEP_READ;
    return FLOW_TEXT;
}

static int take_step(struct flow *flow)
{
    int step = send_out(flow);

    if (step != STEP_IDLE)
        return step;
    if (flow->from < 0)
        return FLOW_END;
    if (flow->raw)
        return pass_raw(flow);
    if (flow->unit == FLOW_DISCARD) {
        char bytes[COPY_BYTES];
        ssize_t got = read(flow->from, bytes, sizeof(bytes));

        return got > 0 ? STEP_READ : nothing_read(got);
    }
    if (flow->unit == FLOW_HANDSHAKE)
        return tls_shake_hands(flow->from_tls) ? FLOW_TEXT : STEP_READ;
    return flow->unit == FLOW_NOTHING ? STEP_IDLE : read_text(flow);
}

static void take_turn(evutil_socket_t fd, short what, void *context)
{
    struct flow *flow = context;
    int step = take_step(flow);

    (void)fd, (void)what;
    if (step != STEP_READ)
        event_del(flow->readable);
    if ((step == STEP_READ && event_add(flow->readable, NULL) < 0) ||
        (step == STEP_WRITE && event_add(flow->writable, NULL) < 0))
        step = FLOW_FAILED;
    if (step == STEP_READ && flow->from_tls && tls_has_more(flow->from_tls))
        flow_resume(flow);
    if (step == FLOW_TEXT)
        flow->unit = FLOW_NOTHING;
    if (step >= 0)
        flow->tell(flow, (enum flow_news)step);
}

bool flow_init(struct flow *flow, struct event_base *base, const struct flow_pipe *pipe,
               void (*tell)(struct flow *flow, enum flow_news news))
{
    *flow = (struct flow){.tell = tell,
                          .pipe = pipe,
                          .readable = event_new(base, -1, 0, take_turn, flow),
                          .writable = event_new(base, -1, 0, take_turn, flow),
                          .from = -1,
                          .to = -1};
    return flow->readable && flow->writable;
}

void flow_join(struct flow *flow, int from, int to)
{
    struct event_base *base = event_get_base(flow->readable);

    event_del(flow->readable);
    event_del(flow->writable);
    event_assign(flow->readable, base, from, EV_READ | EV_PERSIST, take_turn, flow);
    event_assign(flow->writable, base, to, EV_WRITE, take_turn, flow);
    flow->from = from;
    flow->to = to;
    flow->from_tls = flow->to_tls = NULL;
}

void flow_resume(struct flow *flow)
{
    event_active(flow->writable, EV_WRITE, 0);
}

void flow_read(struct flow *flow, enum flow_unit unit)
{
    buffer_free(&flow->text);
    flow->unit = unit;
    flow_resume(flow);
}

void flow_discard(struct flow *flow)
{
    buffer_free(&flow->out);
    flow->sent = 0;
    flow->raw = 0;
    flow->unit = FLOW_DISCARD;
    flow_resume(flow);
}

void flow_free(struct flow *flow)
{
    if (flow->readable)
        event_free(flow->readable);
    if (flow->writable)
        event_free(flow->writable);
    buffer_free(&flow->out);
    buffer_free(&flow->text);
}
