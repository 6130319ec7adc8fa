/* The public calls on sessions, over either backend. */
#include <stdlib.h>

#include "api/backend.h"

int execd_session_list(struct execd_sandbox *sandbox, struct execd_session **list,
                       struct execd_error *error)
{
    int rc = check_owner(sandbox->owner, error);

    *list = NULL;
    if (rc < 0)
        return rc;
    struct session_list *storage = calloc(1, sizeof(*storage));
    if (!storage)
        return error_no_memory(error);
    rc = sandbox->backend->list_sessions(sandbox, storage, error);
    if (rc == 0 && storage->last)
        *list = &storage->first;
    else
        execd_session_list_free(&storage->first);
    return rc;
}

int execd_session_end(struct execd_sandbox *sandbox, const char *name, struct execd_error *error)
{
    int rc = name ? check_owner(sandbox->owner, error)
                  : error_set(error, EINVAL, "execd_session_end needs a name");

    return rc < 0 ? rc : sandbox->backend->end_session(sandbox, name, error);
}
