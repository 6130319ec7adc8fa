/* The user's terminal. The agent never has a descriptor for it: it gets a terminal of its own, or
 * pipes, and we pass on what goes between them. So while the user is asked something, the agent can
 * neither write there nor read the keys. */
#ifndef LAUNCH_CONSOLE_H
#define LAUNCH_CONSOLE_H

#include <execd.h>
#include <poll.h>
#include <termios.h>

enum {
    CONSOLE_WATCHED = 2
};

struct console {
    bool interactive;     /* stdin and stdout are a terminal, which is then raw */
    struct termios modes; /* as they were */
    int screen;           /* the standard descriptor that gets the agent's output, or -1 */
    bool alternate;       /* the agent has switched to the alternate screen */
    int keys[2], output[2];
    char typed[4096]; /* what the agent has yet to take */
    size_t typed_length;
    uint64_t typed_us;
};

/* Puts the agent's streams in `options`. Returns 0 or -errno; close it in either case. */
int console_open(struct console *console, struct execd_job_options *options);

/* Call once the job has its streams. */
void console_start(struct console *console);
void console_set_raw(const struct console *console, bool raw);

/* Gives the agent our size. With `redraw` it gets another first, since only a change redraws. */
void console_resize(const struct console *console, struct execd_job *job, bool redraw);

void console_watch(const struct console *console, struct pollfd watched[CONSOLE_WATCHED]);
void console_relay(struct console *console, const struct pollfd watched[CONSOLE_WATCHED]);

/* Returns whether the user agrees, which is 0 too once one of the two descriptors is readable; or
 * -ENOTTY if there is nobody to ask. */
int console_ask(const struct console *console, const char *question, int withdrawn, int signals);

/* Passes on the rest of the output, and restores the terminal. */
void console_close(struct console *console);

#endif
