/* What the subcommands share. Each has one entry point, listed in main.c, that gets argv from its
 * own name on and returns the exit status. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include <execd.h>
#include <getopt.h>
#include <termios.h>

#include "base/arena.h"

#define CLI_SOCKET_VARIABLE "AGENT_SANDBOX_EXECD_SOCKET"

/* Prints "agent-sandbox: ..." and returns EXECD_STATUS_FAULT. */
int cli_fail(const char *format, ...) PRINTF_LIKE(1, 2);

/* The same, for what getopt_long returned as '?' or ':'. Start the option string with "+:". */
int cli_bad_option(int code, char **argv);

/* So that no later descriptor is taken for one of them. Each is opened the wrong way round, which
 * makes using it fail as it would have. */
bool cli_fill_standard_descriptors(void);

/* These print their own complaint, naming `option`, and return false. */
bool cli_duration(const char *option, const char *text, uint64_t *ms);
bool cli_size(const char *option, const char *text, uint64_t *bytes);
bool cli_number(const char *option, const char *text, uint64_t min, uint64_t max, uint64_t *value);
bool cli_choice(const char *option, const char *text, const char *const *choices, int *index);

/* Likewise, for --pass-fd: adds an open descriptor to a list that starts zeroed. */
bool cli_pass_fd(const char *text, int list[EXECD_MAX_PASSED_FDS + 1]);

/* Put CLI_SANDBOX_OPTIONS in a getopt_long table, and give cli_sandbox_option every code that the
 * subcommand does not know. A subcommand's own codes stay below CLI_PROFILE. */
enum {
    CLI_PROFILE = 1000,
    CLI_UNCONFINED,
    CLI_WORKDIR,
    CLI_ALLOW,
    CLI_READ,
    CLI_ENV,
    CLI_ALLOW_DOMAIN,
    CLI_OPEN_PORT,
    CLI_CONNECT_PORT,
    CLI_ALLOW_SIGNING,
    CLI_ALLOW_SSH,
    CLI_ISOLATION,
    CLI_AUDIT,
    CLI_HISTORY,
    CLI_NO_HISTORY,
};

/* clang-format off */
#define CLI_SANDBOX_OPTIONS                                      \
    {"profile", required_argument, NULL, CLI_PROFILE},           \
    {"unconfined", no_argument, NULL, CLI_UNCONFINED},           \
    {"workdir", required_argument, NULL, CLI_WORKDIR},           \
    {"allow", required_argument, NULL, CLI_ALLOW},               \
    {"read", required_argument, NULL, CLI_READ},                 \
    {"env", required_argument, NULL, CLI_ENV},                   \
    {"allow-domain", required_argument, NULL, CLI_ALLOW_DOMAIN}, \
    {"open-port", required_argument, NULL, CLI_OPEN_PORT},       \
    {"connect-port", required_argument, NULL, CLI_CONNECT_PORT}, \
    {"allow-signing", no_argument, NULL, CLI_ALLOW_SIGNING},     \
    {"allow-ssh", required_argument, NULL, CLI_ALLOW_SSH},       \
    {"isolation", required_argument, NULL, CLI_ISOLATION},       \
    {"history", no_argument, NULL, CLI_HISTORY},                 \
    {"no-history", no_argument, NULL, CLI_NO_HISTORY},           \
    {"audit", required_argument, NULL, CLI_AUDIT}
/* clang-format on */

extern const char cli_sandbox_help[];

/* Start it zeroed. `options` is then always ready for the library. */
struct cli_sandbox {
    struct execd_sandbox_options options;
    bool given; /* any sandbox option was */
    bool no_history;
    struct arena arena;
};

/* Returns 0, or an exit status after printing why the option is wrong or unknown. */
int cli_sandbox_option(struct cli_sandbox *sandbox, int code, char **argv);
void cli_sandbox_free(struct cli_sandbox *sandbox);

/* Its options, for a subcommand that keeps a history by default. */
struct execd_sandbox_options cli_sandbox_with_history(const struct cli_sandbox *sandbox);

/* The daemon's socket, from the variable, or NULL. */
const char *cli_daemon_socket(void);

/* Says why there is no daemon and how to start one, and returns 125. */
int cli_fail_unavailable(const char *cause);

/* Connects to the daemon if its variable is set or `need_daemon`, and else opens an embedded
 * sandbox. Returns 0, or an exit status after printing why not. */
int cli_sandbox_open(const struct cli_sandbox *options, bool need_daemon,
                     struct execd_sandbox **sandbox);

/* Stands between a job and the caller whose standard streams it has. */
struct cli_follower {
    struct execd_job *job;
    bool tty;
    int terminal;         /* one of the standard descriptors, or -1 */
    struct termios modes; /* as they were before the job could touch them */
    struct termios jobs_modes;
    int interrupts;
    bool typed_interrupt;
    bool suspended;
};

/* Call before the job starts: holds signals back, and puts our streams in the options. */
void cli_follower_init(struct cli_follower *follower, struct execd_job_options *options);

/* Waits for the job: relays interrupts, stops and resizes, and restores the terminal's modes.
 * Returns 0, or an exit status after printing why not. */
int cli_follow(struct cli_follower *follower, struct execd_job *job, struct execd_result **result);

/* Call last. Dies of the Ctrl-C that ended the job, since only that makes a calling shell stop. */
void cli_follower_finish(const struct cli_follower *follower);

int cli_exec(int argc, char **argv);
int cli_gc(int argc, char **argv);
int cli_held(int argc, char **argv);

#endif
