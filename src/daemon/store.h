/* The daemon's files. They are all under one private directory of the user's, which is closed to
 * jobs: the sockets that `up` chooses, and a state directory for each daemon. */
#ifndef DAEMON_STORE_H
#define DAEMON_STORE_H

#include <limits.h>

#include "wire/fields.h"

enum {
    STORE_FORMAT = 1
};

#define STORE_RECORD_SUFFIX ".job"
#define STORE_TOKEN_SUFFIX ".token"

/* Names the user's directory, creating it if need be, and checks that it is private. */
int store_root(char root[PATH_MAX], struct execd_error *error);

/* For naming a file after a path. */
uint64_t store_hash(const char *text);

struct store {
    char root[PATH_MAX];
    char path[PATH_MAX + 32];
    int fd; /* locked while the daemon lives */
};

/* Opens the state directory of the daemon at this canonical path. -EADDRINUSE if it has one. */
int store_open(struct store *store, const char *socket_path, struct execd_error *error);

/* Calls `visit` with the id of each file that has the suffix, and deletes those that it declines.
 */
void store_sift(const struct store *store, const char *suffix,
                bool (*visit)(void *context, const char *id), void *context);

/* Removes the directory, with its files if `purge` and else only if it is empty. */
void store_close(struct store *store, bool purge);

/* One job's file: a JSON object with the format's version and the job's token, mode 0600.
 * Writing takes `object` over. Reading gives one to release, and the token from `arena`. */
int store_write(const char *directory, const char *id, const char *suffix, const char *token,
                struct json_object *object, struct execd_error *error);
int store_read(const char *directory, const char *id, const char *suffix, struct arena *arena,
               const char **token, struct json_object **object, struct execd_error *error);
void store_remove(const char *directory, const char *id, const char *suffix);

#endif
