/* What other subcommands need of the daemon. An int result is 0, or an exit status after printing
 * why not. */
#ifndef DAEMON_CLIENT_H
#define DAEMON_CLIENT_H

#include <execd/daemon.h>
#include <limits.h>

#include "cli/cli.h"

/* Has a daemon store the tokens of the jobs that `sandbox` starts, for `logs`, `stop` and the rest.
 * It does nothing to an embedded sandbox. */
void daemon_store_tokens(struct execd_sandbox *sandbox);

/* Waits for a background job to start, and prints its id; or gives the status of one that ends
 * first. If that cannot be printed, the job is cancelled, since its caller takes it to have failed.
 */
int daemon_hand_over(struct execd_job *job);

struct daemon_private {
    char socket_path[PATH_MAX];
    pid_t pid;
};

/* Forks a daemon, in a session of its own, and returns once it serves. When the calling process
 * ends, in whatever way and even after an exec, the daemon stops every job and removes its files.
 * daemon_stop_private does the same sooner, and waits for it. */
int daemon_start_private(const struct cli_sandbox *sandbox, struct daemon_private *daemon);
void daemon_stop_private(struct daemon_private *daemon);

int cli_serve(int argc, char **argv);
int cli_up(int argc, char **argv);
int cli_down(int argc, char **argv);
int cli_jobs(int argc, char **argv);
int cli_sessions(int argc, char **argv);
int cli_status(int argc, char **argv);
int cli_wait(int argc, char **argv);
int cli_logs(int argc, char **argv);
int cli_attach(int argc, char **argv);
int cli_signal(int argc, char **argv);
int cli_stop(int argc, char **argv);
int cli_ns_exec(int argc, char **argv);

#endif
