#include "keeper/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "keeper/sink.h"

enum {
    DEFAULT_ROWS = 24,
    DEFAULT_COLUMNS = 80,
    LINE_BYTES = 4095, /* the kernel drops the rest of a longer line: termios(3) */
    END_KEY_MS = 20,
};

/* The end-of-file key, pressed within a line, passes on what has been typed and adds nothing. */
static void break_long_line(struct relay *input)
{
    struct streams *streams = CONTAINER_OF(input, struct streams, input);
    struct buffer *typed = &input->pending;
    const char *newline = memrchr(typed->data, '\n', typed->length);
    struct termios modes;

    streams->column = newline ? (size_t)(typed->data + typed->length - newline - 1)
                              : streams->column + typed->length;
    if (streams->column + RELAY_FOREIGN_BYTES < LINE_BYTES)
        return;
    streams->column = 0;
    if (tcgetattr(streams->master, &modes) == 0 && modes.c_lflag & ICANON)
        buffer_append_byte(typed, (char)modes.c_cc[VEOF]);
}

int terminal_open(struct keeper *keeper)
{
    struct streams *streams = &keeper->job.streams;
    struct job *job = &keeper->job;
    int master = streams->master = sandbox_open_terminal(keeper->setup->sandbox);

    if (master < 0)
        return master;
    keeper->retiring = true; /* the terminal becomes its session's */
    if (ioctl(master, TIOCSPTLCK, &(int){0}) < 0 || fcntl(master, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    streams->slave = ioctl(master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (streams->slave < 0 || ioctl(streams->slave, TIOCSCTTY, 0) < 0)
        return -errno;
    terminal_resize(streams, job->spec.options.rows, job->spec.options.columns);

    streams->out.relay.source = io_duplicate(master);
    streams->out.relay.source_kind = RELAY_MASTER;
    streams->out.interposed = true;
    relay_init(&streams->input, io_take(&job->fds[SLOT_IN]), RELAY_FOREIGN, io_duplicate(master),
               S_IFCHR);
    streams->input.amend = break_long_line;
    int rc = MIN(streams->out.relay.source, streams->input.sink);
    for (int slot = SLOT_IN; slot <= SLOT_ERR; slot++) {
        io_close(&job->fds[slot]);
        job->fds[slot] = io_duplicate(streams->slave);
        rc = MIN(rc, job->fds[slot]);
    }
    return MIN(rc, 0);
}

static bool input_has_ended(const struct streams *streams)
{
    return streams->master >= 0 && relay_is_drained(&streams->input);
}

void terminal_watch(const struct streams *streams, struct poller *poller)
{
    if (input_has_ended(streams))
        poller_wake_at(poller, streams->end_key_us);
}

/* A terminal has no end of file to pass on, only the key that a person would press. Each press ends
 * one read, so it is pressed again whenever the job has read all there is. */
static void press_end_key(struct streams *streams)
{
    struct termios modes;

    streams->end_key_us = clock_after_ms(END_KEY_MS);
    if (io_wait(streams->slave, POLLIN, 0) == 0 && tcgetattr(streams->master, &modes) == 0 &&
        modes.c_cc[VEOF] != _POSIX_VDISABLE)
        sink_write(streams->master, S_IFCHR, &modes.c_cc[VEOF], 1);
}

bool terminal_step(struct streams *streams)
{
    bool hung_up = streams->master >= 0 && streams->out.relay.source < 0;

    if (hung_up) {
        relay_close(&streams->input);
        io_close(&streams->slave);
        io_close(&streams->master);
    }
    if (input_has_ended(streams) && clock_now_us() >= streams->end_key_us)
        press_end_key(streams);
    return hung_up;
}

void terminal_resize(struct streams *streams, uint16_t rows, uint16_t columns)
{
    struct winsize size = {.ws_row = rows ? rows : DEFAULT_ROWS,
                           .ws_col = columns ? columns : DEFAULT_COLUMNS};

    if (streams->master >= 0)
        ioctl(streams->master, TIOCSWINSZ, &size);
}
