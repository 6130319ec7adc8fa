/* The subcommands that explain a profile or this host, and run nothing. */
#ifndef EXPLAIN_H
#define EXPLAIN_H

#include <execd/policy.h>

#include "cli/cli.h"

int cli_why(int argc, char **argv);
int cli_check(int argc, char **argv);
int cli_profile(int argc, char **argv);
int cli_doctor(int argc, char **argv);

enum {
    EXPLAIN_DENIED = 1, /* the exit status */
    EXPLAIN_GO_ON = -1,
};

/* Start it zeroed, and end with explain_finish. */
struct explain {
    struct cli_sandbox sandbox;
    enum execd_format format;
    const char *caller;
    bool dashes; /* the operands came after -- */
    struct execd_policy *policy;
};

/* Reads the options up to the next operand. Returns EXPLAIN_GO_ON, or an exit status. */
int explain_options(struct explain *explain, int argc, char **argv, const char *help);

/* Loads the policy that `exec` would run under: the daemon's, if there is one. Returns
 * EXPLAIN_GO_ON, or an exit status. */
int explain_load(struct explain *explain);
int explain_load_from(struct explain *explain, const struct execd_sandbox_options *options);

/* Prints and frees `text`, which is NULL if memory ran out. Returns `status`, or a failure's. */
int explain_print(char *text, const char *after, int status);

/* Returns `status`. */
int explain_finish(struct explain *explain, int status);

#endif
