/* A profile and the sandbox options, resolved: paths are canonical and variables expanded. The host
 * loads it, and the supervisor gets a copy. */
#ifndef POLICY_POLICY_H
#define POLICY_POLICY_H

#include <execd.h>

#include "base/pack.h"

enum policy_isolation {
    POLICY_UNCONFINED,
    POLICY_NAMESPACES,
    POLICY_LANDLOCK,
};

/* Lists end with NULL or 0, and are never NULL themselves. */
struct policy_network {
    bool allow_all;
    const char *const *allow_domains; /* a name, "*.suffix" or an address, each with any ":port" */
    const uint16_t *tcp_connect_ports;
    const uint16_t *open_ports;    /* the host's loopback reaches these inside */
    const uint16_t *connect_ports; /* these on the host's loopback are reached from inside */
};

/* Where a set of grants with `allow_domains` finds the proxy, on its own loopback. */
#define POLICY_PROXY_PORT 3128

struct policy_stream_limit {
    uint64_t max_bytes; /* 0 is none */
    bool terminate;     /* past it, stop the command rather than drop the rest */
};

/* 0 is no limit. */
struct policy_limits {
    struct policy_stream_limit out, err;
    uint64_t output_bytes; /* both streams together; past it the command is stopped */
    uint64_t wall_time_ms;
    uint64_t cpu_seconds;
    uint64_t memory_bytes;
    uint64_t file_size_bytes;
    uint64_t processes;
};

/* One set of grants: the floor's, or a command's for one caller. */
struct policy_grants {
    const char *command; /* NULL for the floor */
    struct policy_network network;
    struct policy_limits limits;
};

enum {
    POLICY_FLOOR = 0
};

struct policy_pacing {
    uint64_t burst;
    uint64_t interval_ms;
};

struct policy {
    enum policy_isolation isolation;
    const char *workdir;     /* or NULL */
    const char *default_cwd; /* the host's directory if jobs can enter it, else one that they can */
    const char *const *environment; /* the floor's, complete */
    const char *const *notes;       /* for every job, such as that no workdir is granted */
    /* The host's own http_proxy, https_proxy and no_proxy as NAME=VALUE. They may hold a password,
     * so policy_unpack keeps them in its `secrets`. */
    const char *const *upstream_proxy;
    struct policy_grants *grants; /* POLICY_FLOOR first */
    size_t grants_count;
    size_t command_count;
    struct policy_pacing pacing;
};

/* Everything comes from `arena`. `helper_dir` holds our helper programs, which become read-only.
 * Reads the file system and the environment, and changes nothing. */
int policy_load(const struct execd_sandbox_options *options, const char *helper_dir,
                struct arena *arena, struct policy **policy, struct execd_error *error);

void policy_pack(const struct policy *policy, struct buffer *out);

/* Copies what it keeps: into `arena` what the floor may know, and the rest (a command's set_vars,
 * say) into `secrets`, which a shell cannot read. NULL on bad input or when memory runs out. */
struct policy *policy_unpack(struct unpack *in, struct arena *arena, struct arena *secrets);

struct policy_decision {
    const char *command; /* its name in the profile */
    const char *reason;  /* why it is refused, or the rule that allows it */
    bool allowed;
    /* The rest only if allowed. */
    size_t grants;
    const char *executable; /* to exec in that view, with these: a wrapper is already applied */
    const char *const *argv;
    const char *const *envp;
    bool paced;
};

/* Decides a request from a process under the grants `caller` to run the shim that is mounted at
 * `executable`. Nothing in the request is trusted. Allocates only from `arena`. Returns 0, -ENOENT
 * if no command is there, or -ENOMEM. */
int policy_decide(const struct policy *policy, size_t caller, const char *executable,
                  const char *const *argv, const char *const *envp, struct arena *arena,
                  struct policy_decision *decision);

#endif
