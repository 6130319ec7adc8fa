/* Asks what a profile allows, and what this host can enforce, without opening a sandbox. Text that
 * comes from a policy lasts as long as the policy; the rest is released with free(). Threads may
 * share a policy. */
#ifndef EXECD_POLICY_H
#define EXECD_POLICY_H

#include <execd.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define EXECD_MAX_PROFILE_BYTES ((size_t)1 << 20)

struct execd_policy;

enum execd_format {
    EXECD_FORMAT_TEXT,
    EXECD_FORMAT_JSON,
};

/* Resolves the options as execd_sandbox_open would, and changes nothing. `options` may be NULL. */
int execd_policy_load(const struct execd_sandbox_options *options, struct execd_policy **policy,
                      struct execd_error *error);
void execd_policy_free(struct execd_policy *handle);

/* NULL where there is none. */
const char *execd_policy_workdir(const struct execd_policy *handle);

/* The host's directory that jobs see as /tmp: "/tmp" itself where it is shared. */
const char *execd_policy_tmp(const struct execd_policy *handle);

/* The name that jobs use for that directory: "/tmp", but for isolation landlock. */
const char *execd_policy_tmp_inside(const struct execd_policy *handle);

/* What jobs may do, as one line and as one paragraph. Neither ends with a newline. */
const char *execd_policy_headline(const struct execd_policy *handle);
const char *execd_policy_summary(const struct execd_policy *handle);

/* Hexadecimal digits that change when the grants do. The current directory and the values of
 * variables that merely pass through are left out. */
const char *execd_policy_digest(const struct execd_policy *handle);

/* Every resolved rule, ending with a newline, or NULL when memory runs out. */
char *execd_policy_show(const struct execd_policy *handle, enum execd_format format);

/* ---- Verdicts ---- */

enum execd_access {
    EXECD_ACCESS_READ,
    EXECD_ACCESS_WRITE,
};

/* One allocation, released with free(). */
struct execd_verdict {
    bool allowed;
    /* A job may write here, but what would make the host run code is held. A writer that is not
     * a job is not vetted, and should be refused. */
    bool guarded;
    bool partial;        /* it is allowed, but something that lies beneath it is not */
    const char *kind;    /* "read", "write", "domain" or "command" */
    const char *subject; /* the path with its links resolved, the host, or the command's name */
    const char *reason;  /* the rule that decides, and for a refusal what would allow it */
    const char *policy;  /* whose grants apply: a policy-controlled command's name, or "floor" */
};

/* Whether the floor reaches the host's file at `path`, which need not exist. Links are followed,
 * dangling ones too, and a relative path starts at the current directory. A path in the host's /tmp
 * is refused unless that is shared; one under execd_policy_tmp is allowed. */
int execd_policy_check_path(const struct execd_policy *handle, const char *path,
                            enum execd_access access, struct execd_verdict **verdict,
                            struct execd_error *error);

/* Whether the floor reaches `host`: a name or an address with any ":port", or a URL. Nothing is
 * looked up. */
int execd_policy_check_host(const struct execd_policy *handle, const char *host,
                            struct execd_verdict **verdict, struct execd_error *error);

/* Whether `argv` would start. `caller` is a policy-controlled command's name, or NULL for the
 * floor.
 */
int execd_policy_check_command(const struct execd_policy *handle, const char *caller,
                               const char *const *argv, struct execd_verdict **verdict,
                               struct execd_error *error);

/* One line with no newline, or NULL when memory runs out. */
char *execd_verdict_format(const struct execd_verdict *verdict, enum execd_format format);

/* ---- The host ---- */

/* Fails, naming the key, if this kernel's Landlock cannot enforce the policy. */
int execd_policy_check_kernel(const struct execd_policy *handle, struct execd_error *error);

/* Tries each kernel feature, and reports what is enforced here and how to get the rest. `usable`
 * says whether the default profile can run. NULL when memory runs out. */
char *execd_doctor(enum execd_format format, bool *usable);

/* A workdir's lasting directory. The texts last only for the call that reports it. */
struct execd_lasting {
    const char *path;
    const char *workdir; /* NULL if it is not known */
    const char *kept;    /* why it stays, or NULL */
    uint64_t bytes;
    uint64_t idle_ms;
};

typedef void execd_gc_fn(void *context, const struct execd_lasting *found);

/* Reports each of the user's lasting directories. Unless `dry_run`, it first removes one that has
 * been idle for `older_than_ms`, is not in use and holds nothing for the user. It goes on after a
 * failure, and returns the first. */
int execd_gc(uint64_t older_than_ms, bool dry_run, execd_gc_fn *report, void *context,
             struct execd_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
