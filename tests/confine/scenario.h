/* Tests that are a bash script, run on the host in a scratch directory, and what it must print. */
#ifndef TESTS_SCENARIO_H
#define TESTS_SCENARIO_H

#include "../support/support.h"

/* A script stops at its first failure, and exits with 77 to be skipped. It can use:
 *   run ARGUMENT...      agent-sandbox exec, with ../p.json as the profile once that exists
 *   try ARGUMENT...      the same, but prints only "yes" or "no"
 *   status COMMAND...    prints the command's status
 *   says TEXT COMMAND... prints its status if its output has the text, and else the output
 *   profile JSON         writes ../p.json, with ' for "
 *   repo [DIRECTORY]     makes a git repository with one commit
 *   need PROGRAM...      skips the test unless they are installed
 *   serve OPTION...      starts a daemon, as $server, for the jobs that follow
 *   serve_socket PATH    listens on a unix socket until the script ends
 *   $CONNECT             Python that connects to the unix socket in its argument
 *   $SELF                this test program */
struct scenario {
    const char *name, *script, *expected;
};

/* An argument names the one scenario to run. */
int scenarios_run(const struct scenario *scenarios, size_t count, int argc, char **argv);

#endif
