/* The subcommands for agents, and what they share. */
#ifndef CLI_AGENT_H
#define CLI_AGENT_H

#include <execd/policy.h>

#include "base/buffer.h"
#include "cli.h"

int cli_mcp(int argc, char **argv);
int cli_hook(int argc, char **argv);
int cli_launch(int argc, char **argv);

/* NAME=VALUE settings that keep pagers, editors and prompts from waiting for a person. */
extern const char *const agent_unattended[];

/* Puts those ahead of the user's own --env. Returns false when memory runs out. */
bool agent_set_unattended(struct cli_sandbox *sandbox);

/* Adds a copy of `word` to one of the options' lists. A failure shows in the arena. */
void agent_add_word(struct cli_sandbox *sandbox, const char *const **list, const char *word);

/* Loads the policy of the daemon that `sandbox` is connected to. */
int agent_daemon_policy(struct execd_sandbox *sandbox, struct execd_policy **policy,
                        struct execd_error *error);

/* Whether the floor has that access. Returns 1, 0, or -errno. */
int agent_policy_allows(const struct execd_policy *policy, const char *path,
                        enum execd_access access);

/* The variable's value, or `fallback` if it is unset or empty. */
const char *agent_variable_or(const char *name, const char *fallback);

/* Appends `text` as one shell word. */
void agent_quote(struct buffer *out, const char *text);

/* Appends this program's path as one shell word. Returns 0 or -errno. */
int agent_quote_program(struct buffer *out);

#endif
