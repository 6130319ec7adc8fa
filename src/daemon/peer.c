#include "peer.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "api/backend.h"
#include "base/io.h"
#include "protocol/messages.h"

enum {
    MAX_STATUS_BYTES = 1 << 20
};

/* Each is -1 or 0 where it cannot be read. */
struct confinement {
    long no_new_privs, filters;
    ino_t user_namespace;
};

static long number_after(const char *text, const char *key)
{
    const char *found = strstr(text, key);

    return found ? strtol(found + strlen(key), NULL, 10) : -1;
}

static struct confinement confinement_of(const char *process)
{
    struct buffer status = {0};
    struct stat space = {0};
    char path[64];

    snprintf(path, sizeof(path), "/proc/%s/status", process);
    buffer_read_file(&status, AT_FDCWD, path, MAX_STATUS_BYTES);
    snprintf(path, sizeof(path), "/proc/%s/ns/user", process);
    stat(path, &space);
    struct confinement found = {number_after(buffer_string(&status), "\nNoNewPrivs:"),
                                number_after(buffer_string(&status), "\nSeccomp_filters:"),
                                space.st_ino};
    buffer_free(&status);
    return found;
}

/* All that a sandbox starts has no_new_privs and a further seccomp filter, and can shed neither. A
 * container may give the user both, and then gives them to us too. */
bool peer_is_user(int fd, bool certain)
{
    struct ucred peer = {0};
    int pidfd = -1;
    char pid[16];

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        (getsockopt(fd, SOL_SOCKET, SO_PEERPIDFD, &pidfd, &(socklen_t){sizeof(pidfd)}) < 0 &&
         (certain || errno != ENOPROTOOPT)))
        return false;
    snprintf(pid, sizeof(pid), "%d", peer.pid);
    struct confinement theirs = confinement_of(pid), ours = confinement_of("self");
    bool lives = pidfd < 0 || io_wait(pidfd, POLLIN, 0) == 0;
    io_close(&pidfd);
    return lives && (theirs.no_new_privs == 0 ||
                     (theirs.filters >= 0 && theirs.filters == ours.filters &&
                      theirs.user_namespace && theirs.user_namespace == ours.user_namespace));
}

int peer_refuse(struct execd_error *error)
{
    return error_set(error, EPERM,
                     "only the user can do this, and the caller is confined; ask the user to run "
                     "the command in a terminal of their own");
}

int peer_change_grants(struct execd_sandbox *sandbox, const struct grant_change *change,
                       bool confirms, struct buffer *out, struct execd_error *error)
{
    struct grant_reply reply = {.confirms = confirms};
    int rc = grants_change(sandbox, change, &reply, error);

    if (rc == 0 && !message_append(out, CHANNEL_REPLY, grant_reply_fields, &reply, 0))
        rc = error_set(error, E2BIG, "the grants do not fit in a frame");
    arena_free(&reply.arena);
    return rc;
}
