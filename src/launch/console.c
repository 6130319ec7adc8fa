#include "console.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/ttydefaults.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "base/macros.h"

enum {
    REDRAW_MS = 50,
    LEAST_CODE = 1000,
    CODES = 9000,
    OWN_ROWS = 3, /* that the label and the prompt add to a question */
};

#define ALTERNATE_SCREEN "\033[?1049"

/* Ends an unfinished sequence and a synchronized update, and undoes what could hide text: colours,
 * character sets, a scrolling region, no wrapping, and the alternate screen, which cannot be
 * scrolled back. It also stops reports of the mouse and of focus and the kitty keyboard protocol,
 * which the second text brings back. */
static const char plain_screen[] =
    "\030\033\\\033[?2026l\0337\033[r\0338" ALTERNATE_SCREEN "l\033[0m\033(B\017\033[?7h"
    "\033[?1000;1002;1003;1004s\033[?1000;1002;1003;1004l\033[>0u";
static const char agents_screen[] = "\033[<u\033[?1000;1002;1003;1004r";

static const char too_tall[] =
    "\033[7m agent-sandbox \033[0m The question begins above this screen: scroll up and read it.\n";

int console_open(struct console *console, struct execd_job_options *options)
{
    *console = (struct console){.screen = -1, .keys = {-1, -1}, .output = {-1, -1}};
    console->interactive = isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &console->modes) == 0;
    int rc = io_pipe(console->keys);
    if (rc < 0 || (rc = io_pipe(console->output)) < 0)
        return rc;
    if (fcntl(console->keys[1], F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    for (int fd = STDERR_FILENO; fd > STDIN_FILENO; fd--) {
        bool relayed = console->interactive || isatty(fd);

        *(fd == STDOUT_FILENO ? &options->out : &options->err) =
            (struct execd_stream){EXECD_STREAM_FD, relayed ? console->output[1] : fd};
        console->screen = relayed ? fd : console->screen;
    }
    if (console->interactive)
        options->in = (struct execd_stream){EXECD_STREAM_FD, console->keys[0]};
    else if (!isatty(STDIN_FILENO))
        options->in = (struct execd_stream){EXECD_STREAM_FD, STDIN_FILENO};
    struct winsize size = {0};
    if ((options->tty = console->interactive))
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    options->rows = size.ws_row;
    options->columns = size.ws_col;
    return 0;
}

void console_set_raw(const struct console *console, bool raw)
{
    struct termios modes = console->modes;

    if (raw)
        cfmakeraw(&modes);
    if (console->interactive)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
}

void console_start(struct console *console)
{
    io_close(&console->keys[0]);
    io_close(&console->output[1]);
    if (!console->interactive)
        io_close(&console->keys[1]);
    console_set_raw(console, true);
}

void console_resize(const struct console *console, struct execd_job *job, bool redraw)
{
    struct winsize size;

    if (!console->interactive || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        return;
    if (redraw && size.ws_col > 1) {
        execd_job_resize(job, size.ws_row, size.ws_col - 1);
        poll(NULL, 0, REDRAW_MS);
    }
    execd_job_resize(job, size.ws_row, size.ws_col);
}

void console_watch(const struct console *console, struct pollfd watched[CONSOLE_WATCHED])
{
    watched[0] = (struct pollfd){.fd = console->output[0], .events = POLLIN};
    watched[1] = console->typed_length || console->keys[1] < 0
                     ? (struct pollfd){.fd = console->keys[1], .events = POLLOUT}
                     : (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
}

static void relay_output(struct console *console)
{
    char data[65536];
    ssize_t length = read(console->output[0], data, sizeof(data));

    if (length <= 0 || io_write_all(console->screen, data, (size_t)length) < 0)
        io_close(&console->output[0]);
    const char *end = data + MAX(length, 0);
    for (const char *at = data;
         (at = memmem(at, (size_t)(end - at), ALTERNATE_SCREEN, strlen(ALTERNATE_SCREEN)));) {
        at += strlen(ALTERNATE_SCREEN);
        console->alternate = at < end && *at == 'h';
    }
}

static void relay_keys(struct console *console)
{
    bool reading = !console->typed_length;
    ssize_t length = reading ? read(STDIN_FILENO, console->typed, sizeof(console->typed))
                             : write(console->keys[1], console->typed, console->typed_length);

    if (length <= 0) {
        if (length == 0 || errno != EAGAIN)
            io_close(&console->keys[1]);
    } else if (reading) {
        console->typed_length = (size_t)length;
        console->typed_us = clock_now_us();
    } else {
        console->typed_length -= (size_t)length;
        memmove(console->typed, console->typed + length, console->typed_length);
    }
}

void console_relay(struct console *console, const struct pollfd watched[CONSOLE_WATCHED])
{
    if (watched[0].revents)
        relay_output(console);
    if (watched[1].revents)
        relay_keys(console);
}

static bool await_code(int terminal, const char *code, int withdrawn, int signals)
{
    struct pollfd watched[] = {{.fd = terminal, .events = POLLIN},
                               {.fd = withdrawn, .events = POLLIN},
                               {.fd = signals, .events = POLLIN}};
    char line[64] = "";

    return poll(watched, COUNT_OF(watched), -1) > 0 && !watched[1].revents && !watched[2].revents &&
           read(terminal, line, sizeof(line) - 1) > 0 && strcmp(line, code) == 0;
}

/* The asker's words could fill the screen, and pass for all of the question. No character takes
 * more columns than it has bytes. */
static bool fits_screen(int terminal, const char *question)
{
    struct winsize size = {0};
    size_t rows = OWN_ROWS;

    if (ioctl(terminal, TIOCGWINSZ, &size) < 0 || !size.ws_row || !size.ws_col)
        size = (struct winsize){.ws_row = 24, .ws_col = 80};
    for (const char *line = question, *end; *line; line = end + (*end != '\0')) {
        end = strchrnul(line, '\n');
        rows += (size_t)(end - line) / size.ws_col + 1;
    }
    return rows <= size.ws_row;
}

/* The answer is a number that only the screen shows. A `y` could have been meant for the agent, or
 * be the terminal's reply to a query that the agent sent just before. */
int console_ask(const struct console *console, const char *question, int withdrawn, int signals)
{
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    unsigned number = LEAST_CODE + arc4random_uniform(CODES);
    struct termios found;
    char code[16];

    if (terminal < 0 || tcgetpgrp(terminal) != getpgrp() || tcgetattr(terminal, &found) < 0) {
        fputs("agent-sandbox: a request was refused, since there is no terminal to ask on\n",
              stderr);
        io_close(&terminal);
        return -ENOTTY;
    }
    struct termios modes = console->interactive ? console->modes : found;
    modes.c_iflag |= ICRNL;
    modes.c_oflag |= OPOST | ONLCR;
    modes.c_lflag = (modes.c_lflag | ICANON | ECHO) & ~(tcflag_t)ISIG;
    modes.c_cc[VEOL] = CINTR;
    tcsetattr(terminal, TCSAFLUSH, &modes);
    snprintf(code, sizeof(code), "%u\n", number);
    dprintf(
        terminal,
        "%s\n\033[J\a\033[7m agent-sandbox \033[0m %s\n%sType %u and Enter to allow it, or only "
        "Enter to refuse: ",
        plain_screen, question, fits_screen(terminal, question) ? "" : too_tall, number);
    bool agreed = await_code(terminal, code, withdrawn, signals);
    dprintf(terminal, "\r\033[K%s\n%s%s", agreed ? "Allowed." : "Not allowed.", agents_screen,
            console->alternate ? ALTERNATE_SCREEN "h" : "");
    tcsetattr(terminal, TCSAFLUSH, &found);
    close(terminal);
    return agreed;
}

void console_close(struct console *console)
{
    bool started = console->output[1] < 0;

    while (console->output[0] >= 0 && io_wait(console->output[0], POLLIN, 0) > 0)
        relay_output(console);
    if (started)
        console_set_raw(console, false);
    io_close_all(console->keys, COUNT_OF(console->keys));
    io_close_all(console->output, COUNT_OF(console->output));
}
