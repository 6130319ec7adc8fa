/* Tells when something that a scan depended on may have changed. Each scan names its paths again,
 * and the watches that it no longer needs are released. `events` may be NULL. */
#ifndef WORKDIR_EVENTS_H
#define WORKDIR_EVENTS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    EVENTS_NAMES = 1,       /* in a directory, names that were given to events_expect */
    EVENTS_DIRECTORIES = 2, /* directories that come or go in it */
    EVENTS_ALL = 4,         /* any change to it, or in it */
    EVENTS_SAVES = 8,       /* see events_saw_one_save */
    EVENTS_REMOVAL = 16,    /* of a file that is open */
};

struct events {
    int fd;        /* readable when events_take has work */
    int notify_fd; /* -1 until events_arm has succeeded */
    int timer_fd;
    bool complete; /* all that the last scan named is watched */
    bool stirred;  /* something has happened since that scan began */
    bool resting;
    unsigned round;
    void *watches, *names;
    uint32_t lock_cookie;
};

int events_open(struct events *events);
void events_arm(struct events *events);

/* Makes `fd` readable after that time, and for no event before it. */
void events_rest(struct events *events, uint64_t us);

/* Reads what has happened. Returns `stirred`, which a rest that has ended does not set. */
bool events_take(struct events *events);

void events_begin(struct events *events);
void events_watch(struct events *events, const char *path, unsigned interests);
void events_expect(struct events *events, const char *name);
void events_end(struct events *events);

/* Whether, since events_forget_saves, all that befell git's configuration in this directory is one
 * rename onto it, and not from a lock file. While it is a mount point, no job can do that. */
bool events_saw_one_save(struct events *events, const char *directory);
void events_forget_saves(struct events *events, const char *directory);

/* Reads what has happened, and forgets the saves in every directory. */
void events_skip(struct events *events);

#endif
