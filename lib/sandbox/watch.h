/* Notices when the host replaces a path that a view mounts or covers. The supervisor writes what
 * it has seen to memory that its descendants can only read. */
#ifndef SANDBOX_WATCH_H
#define SANDBOX_WATCH_H

#include "sandbox/state.h"

struct watch_news {
    bool changed;
    bool rebuild; /* mending the views is not enough */
};

/* ---- The supervisor ---- */

int watch_create(const struct policy *policy, struct watch **made);

/* Adds the paths of `policy`. A keeper from before this watches only those that it knew. */
int watch_amend(struct watch *watch, const struct policy *policy);

/* See sandbox_watch_closely and sandbox_dismiss_events. */
bool watch_closely(struct watch *watch);
bool watch_dismiss_events(struct watch *watch);

/* Takes in what has changed. Keepers find the sandbox stale until watch_commit. */
int watch_look(struct watch *watch, sandbox_owner_fn *is_users, void *context,
               struct watch_news *news);
bool watch_has_changed(const struct watch *watch, const char *path);
bool watch_is_outdated(const struct watch *watch, const char *path); /* since the last look */
void watch_commit(struct watch *watch, bool rebuilt);

/* Has keepers fetch their views again. */
void watch_announce_views(struct watch *watch);

/* Call after a view is built, since that makes mount points in the lasting /tmp. */
void watch_accept_mount_points(struct watch *watch);

/* Lets those go on who are in watch_await_ready, which anyone may call. */
void watch_announce_ready(struct watch *watch);
void watch_await_ready(const struct watch *watch);

/* ---- Anyone. `watch` may be NULL. ---- */

int watch_fd(const struct watch *watch);
bool watch_is_notified(const struct watch *watch); /* that is inotify's, and not a timer */
bool watch_is_stale(const struct watch *watch);
uint64_t watch_generation(const struct watch *watch);

/* Whether the rules on `path` that wait for an idle sandbox apply now. */
bool watch_is_adopted(const struct watch *watch, const char *path);

#endif
