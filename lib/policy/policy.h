/* A profile and the sandbox options, resolved: paths are canonical and variables expanded. The host
 * loads it, and the supervisor gets a copy. */
#ifndef POLICY_POLICY_H
#define POLICY_POLICY_H

#include <execd.h>

#include "base/pack.h"
#include "policy/sights.h"

enum policy_isolation {
    POLICY_UNCONFINED,
    POLICY_NAMESPACES,
    POLICY_LANDLOCK,
};

/* Lists end with NULL or 0, and are never NULL themselves. */
struct policy_network {
    bool allow_all;
    bool proxied; /* also where no domain is allowed, so that a refused host can be named */
    const char *const *allow_domains; /* a name, "*.suffix" or an address, each with any ":port" */
    const char *const *deny_domains;  /* the same; these prevail */
    const uint16_t *tcp_connect_ports;
    const uint16_t *open_ports;    /* the host's loopback reaches these inside */
    const uint16_t *connect_ports; /* these on the host's loopback are reached from inside */
};

/* `tcp_connect_ports` shuts out UDP, and adds this port so that names resolve over TCP. */
#define POLICY_DNS_PORT 53

/* Where a set of grants that is `proxied` finds the proxy, on its own loopback. */
#define POLICY_PROXY_PORT 3128
#define POLICY_PROXY_URL "http://127.0.0.1:3128"

struct policy_stream_limit {
    uint64_t max_bytes; /* 0 is none */
    bool terminate;     /* past it, stop the command rather than drop the rest */
};

/* 0 is no limit. The floor's are the ceilings of each job. */
struct policy_limits {
    struct policy_stream_limit out, err;
    uint64_t output_bytes; /* both streams together; past it the command is stopped */
    uint64_t wall_time_ms;
    uint64_t cpu_seconds;
    uint64_t memory_bytes;
    uint64_t file_size_bytes;
    uint64_t processes; /* and threads, of one launch */
};

enum {
    POLICY_READ = 1,
    POLICY_WRITE = 2,
    POLICY_EXECUTE = 4,
    POLICY_CONNECT = 8, /* to unix sockets */
};

/* Rules on one path apply in this order. */
enum policy_rule_kind {
    POLICY_HOLLOW,    /* an empty directory in place of the host's */
    POLICY_PRIVATE,   /* the sandbox's own directory in place of the host's */
    POLICY_LINK,      /* a symbolic link on the way to a grant */
    POLICY_PASSAGE,   /* a directory that can be entered, though nothing in it is granted */
    POLICY_STORE,     /* the host's directory, if the project uses it; changes are kept apart */
    POLICY_GRANT,     /* adds to the access that the rules above it give */
    POLICY_PIN,       /* cannot be renamed or removed */
    POLICY_READ_ONLY, /* takes writing away */
    POLICY_COPY,      /* shown as a copy that the caller owns */
    POLICY_DENY,      /* takes everything away */
    POLICY_SETTINGS,  /* shown as a copy, less its credentials */
};

struct policy_rule {
    enum policy_rule_kind kind;
    const char *path;
    const char *source; /* a link's or a copy's text, the directory behind a private one, or NULL */
    const char *origin; /* for people: the key, flag or built-in row that made the rule */
    unsigned access;
    bool fixed;      /* the host does not replace it, so nothing watches it */
    bool when_idle;  /* once missing, it applies again only if it appears while no job runs */
    bool secret;     /* settings that no wider grant shows as they are */
    unsigned detail; /* the kinds of project that use a store, or the format of settings */
    /* From policy_rules_settle. */
    bool mounts; /* it changes what a view shows */
    bool writable;
};

struct policy_env_match {
    const char *name;
    const char *const *values; /* empty: any value */
};

enum policy_argv_match {
    POLICY_ARGV_ANY,
    POLICY_ARGV_EXACT,
    POLICY_ARGV_PREFIX,
    POLICY_ARGV_CONTAINS,
};

struct policy_invocation_rule {
    bool allows;
    enum policy_argv_match match;
    const char *const *words;
    struct policy_env_match *env;
    size_t env_count;
    const char *reason;
    bool asks;          /* it allows only if the user does */
    uint64_t answer_ms; /* how long to wait for that, or 0 for as long as the job runs */
};

/* How a command is started. It may hold secrets. */
struct policy_launch {
    struct policy_invocation_rule *rules; /* the first that matches decides; the last always does */
    size_t rule_count;
    const char *const *allow_vars; /* patterns */
    const char *const *set_vars;   /* NAME=VALUE */
    const char *const *argv_prepend;
    const char *const *wrapper;
};

/* One set of grants: the floor's, or a command's for one caller. */
struct policy_grants {
    const char *command; /* NULL for the floor */
    const char *caller;  /* a command, or NULL for the floor */
    struct policy_network network;
    struct policy_limits limits;
    struct policy_rule *rules; /* each path before those beneath it */
    size_t rule_count;
    bool wrapped;
    bool paced;
    bool apart; /* it has no /tmp or /dev/shm, which other sets share; not packed */
    struct policy_launch *launch; /* in `secrets`; NULL for the floor */
};

/* In each view, and not on the host. */
#define POLICY_OWN_PATH "/dev/.agent-sandbox"

/* A mount that is not a rule, since it comes and goes with the files in a writable grant. */
struct policy_cover {
    const char *path, *source;
    bool writable; /* if the view can write there */
    /* Unless this is NULL, `path` is outside the grants, and only for views that reach this one. */
    const char *along_with;
    const char *or_else; /* made read-only where `path` cannot be shown, or NULL */
    uint64_t identity;   /* changes with either inode */
};

struct policy_covers {
    const struct policy_cover *items;
    size_t count;
    bool known;
};

/* First on the PATH of jobs if it is needed: links for the commands that PATH would not find. */
#define POLICY_NAMES_PATH POLICY_OWN_PATH "/bin"

struct policy_command {
    const char *name;
    const char *executable; /* NULL if it is not installed */
    const char *const *can_use;
    const char *const *denied_callers; /* "session" stands for the floor */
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
    const char *home;        /* or NULL */
    const char *default_cwd; /* the host's directory if jobs can enter it, else one that they can */
    const char *const *environment; /* the floor's, complete */
    const char *const *notes;       /* for every job, such as that no workdir is granted */
    /* The proxy's environment: the host's own proxies, and the authorities to trust. It may hold a
     * password, so policy_unpack keeps it in its `secrets`. */
    const char *const *upstream_proxy;
    struct policy_grants *grants; /* POLICY_FLOOR first */
    size_t grants_count;
    struct policy_command *commands;
    size_t command_count;
    const char *const *name_links; /* for every view: each link's path, then its text */
    struct policy_pacing pacing;
    bool single_job;
    const char *grant_command;        /* what notes put before a flag that cures, or NULL */
    const uint16_t *optional_ports;   /* open ports that are left closed if the host's is taken */
    bool history;                     /* it was asked for, and jobs can write in the workdir */
    const char *profile;              /* its file, or the built-in one's name */
    const char *const *profile_files; /* that file and those that it extends; not packed */
    /* For loading it again, so not when unconfined or for a single job; not packed. */
    struct policy_sights sights;
    const char *const *host_environment;
    /* A directory that hides what is protected in it. It is denied whole, but its links are not
     * known, so no sandbox opens. Not packed. */
    const char *locked;
    const char *const *denied_by_link; /* pairs: a link, and the denial it led to; not packed */
    const char *state_dir;             /* the workdir's lasting directory */
    const char *tmp_dir;               /* the host's directory that jobs use for temporary files */
    const char *shell_program;         /* where execd-sh is, or NULL */
    const char *gpg_program;           /* if jobs sign through its agent, or NULL; not packed */
    const char *cache_dir;             /* or NULL; not packed */
    const char *const
        *markers; /* a new file there, or a change in a DIRECTORY/., renews the views */
    const char *const *checkouts;   /* the writable directories, which may be projects */
    const char *const *guarded;     /* further paths in those that the host runs or trusts */
    const char *const *git_configs; /* the files of the user's own git configuration */
    bool for_agent;                 /* see agent.h */
    const char *agent_state;        /* or NULL */
    const char *const *agent_shells;
    /* For explaining a failure. */
    const char *const *closed;      /* paths that are denied, whether or not a grant leads there */
    const char *const *read_only;   /* paths that no grant would make writable */
    const char *const *withheld;    /* the host's variables that jobs lack: NAME=, or NAME=denied */
    const char *const *passed_vars; /* the floor's patterns; not packed */
    const char *const *denied_vars; /* not packed */
    const char *const *set_vars;    /* the floor's NAME=VALUE that are not the host's; not packed */
};

/* Everything comes from `arena`. `helper_dir` holds our helper programs, which become read-only.
 * Reads the file system and the environment, and changes nothing. */
int policy_load(const struct execd_sandbox_options *options, const char *helper_dir,
                struct arena *arena, struct policy **policy, struct execd_error *error);

/* The same, as if the canonical `directory` were the current one. It may be NULL. */
int policy_load_from(const char *directory, const struct execd_sandbox_options *options,
                     const char *helper_dir, struct arena *arena, struct policy **policy,
                     struct execd_error *error);

/* The directories that hold every workdir's state_dir. */
const char *const *policy_lasting_bases(struct arena *arena);

const char *policy_state_dir(struct arena *arena, const char *base, const char *workdir);

/* What policy_load will choose, unless the profile asks for another. */
enum policy_isolation policy_likely_isolation(const struct execd_sandbox_options *options);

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
    bool asks; /* as in the rule */
    uint64_t answer_ms;
};

/* Decides a request from a process under the grants `caller` to run the shim that is mounted at
 * `executable`. Nothing in the request is trusted. Allocates only from `arena`. Returns 0, -ENOENT
 * if no command is there, or -ENOMEM. */
int policy_decide(const struct policy *policy, size_t caller, const char *executable,
                  const char *const *argv, const char *const *envp, struct arena *arena,
                  struct policy_decision *decision);

#endif
