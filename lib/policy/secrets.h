/* Tells credentials from other settings, in any format. */
#ifndef POLICY_SECRETS_H
#define POLICY_SECRETS_H

#include "policy/list.h"

/* `key` is dotted and in lower case. `value` is without its quotes, or NULL where the key stands
 * for all that is beneath it. */
bool secrets_in_setting(const char *key, const char *value);

/* Whether some text shows a credential, as a header, an assignment or a well-known prefix does. */
bool secrets_in_text(const char *text);

/* Whether a variable looks like a credential, by its name or by its value. */
bool secrets_in_variable(struct arena *arena, const char *name, const char *value);

/* `text` without the user and password of its URLs; the very same pointer if they have none. */
const char *secrets_strip_urls(struct arena *arena, const char *text);

#endif
