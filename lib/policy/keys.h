/* --allow-signing and --allow-ssh. A job's git starts execd-git, which has no rights of its own and
 * turns git's arguments into a request. The request is a policy-controlled command: the broker's
 * rules decide on its key or host, and execd-key builds the real program's arguments. */
#ifndef POLICY_KEYS_H
#define POLICY_KEYS_H

#include "policy/list.h"
#include "policy/policy.h"

/* The commands, which share execd-key. */
#define KEYS_SIGN_COMMAND "git-sign"
#define KEYS_SSH_COMMAND "git-ssh"

/* A request's first word, and those that follow it. No key or host can begin as these do. */
#define KEYS_SIGN_SSH "--sign-ssh"     /* KEY: signs stdin */
#define KEYS_SIGN_GPG "--sign-gpg"     /* KEY: signs stdin */
#define KEYS_VERIFY_GPG "--verify-gpg" /* checks stdin against KEYS_SIGNATURE_FD */
#define KEYS_SSH "--ssh"               /* HOST PORT USER SERVICE PATH; PORT and USER may be "" */
#define KEYS_SIGNATURE_FD 3

/* Links in each view: two to execd-git, and one to execd-key. */
#define KEYS_SIGN_PATH POLICY_NAMES_PATH "/execd-sign"
#define KEYS_SSH_PATH POLICY_NAMES_PATH "/execd-ssh"
#define KEYS_REQUEST_PATH POLICY_NAMES_PATH "/execd-key"

/* Where this is KEYS_SIGN_PATH, git is told to sign with it. */
#define KEYS_SIGN_VARIABLE "AGENT_SANDBOX_SIGN"

/* The one spelling of a public ssh key or of a GPG key's name that requests and rules share. */
const char *keys_spelling(struct arena *arena, const char *key);

bool keys_is_public_ssh(const char *spelling);

/* Whether a host's or a user's name is safe wherever ssh's configuration may put it. */
bool keys_is_plain_name(const char *name);

/* What --allow-ssh takes. The user and the port are "" if they are not given. */
struct keys_address {
    const char *user, *host, *port;
};

/* Reads [USER@]HOST[:PORT], where an IPv6 address has brackets. */
bool keys_parse_address(struct arena *arena, const char *text, struct keys_address *address);

/* The note for a command that was refused, if it is one of these; else NULL. Git may hide what they
 * print. */
const char *keys_refusal_note(struct arena *arena, const struct policy_decision *decision,
                              const char *const *argv);

/* Starts the user's gpg-agent on the host, as gpg would, if the policy signs with it. */
void keys_start_agent(const struct policy *policy);

#endif
