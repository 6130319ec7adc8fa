/* What the user's configuration of git and of ssh says about keys. */
#ifndef POLICY_KEY_SETTINGS_H
#define POLICY_KEY_SETTINGS_H

#include "policy/loader.h"

struct signing_settings {
    struct list keys;    /* that git could choose in this checkout, as keys_spelling has them */
    struct list signers; /* the files of allowed and of revoked signers */
};

void key_settings_read_git(struct loader *loader, struct signing_settings *settings);

/* Files that exist, and that ssh may open. */
struct ssh_settings {
    struct list obeyed;  /* configuration and known hosts */
    struct list secrets; /* keys and agents */
};

void key_settings_read_ssh(struct arena *arena, const char *home, struct ssh_settings *settings);

#endif
