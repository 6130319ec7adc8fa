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

/* The same, for a caller that can reach the user. The daemon asks on `questions` before a grant or
 * a `held accept` from a confined peer, and for an `approve` rule. That socket is the caller's and
 * close-on-exec, and no confined process may get it. Use base/question.h:
 *
 *   1. When it is readable, question_receive gives a text and the socket for its answer.
 *   2. Show the text, which ends with neither a newline nor a prompt, and wait for the user.
 *   3. If the answer's socket turns readable meanwhile, the question is withdrawn: close it.
 *   4. Else call question_answer.
 *
 * Further questions wait in the socket. Once it is closed, the answer to each is no. */
int daemon_start_asking(const struct cli_sandbox *sandbox, struct daemon_private *daemon,
                        int *questions);

int cli_serve(int argc, char **argv);
int cli_up(int argc, char **argv);
int cli_down(int argc, char **argv);
int cli_grant(int argc, char **argv);
int cli_revoke(int argc, char **argv);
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
