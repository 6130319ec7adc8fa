/* The public calls on grants, over either backend. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/backend.h"
#include "api/granted.h"
#include "base/question.h"
#include "policy/path.h"
#include "protocol/messages.h"

static void add_texts(struct arena *arena, struct grant_list *list, enum execd_grant_kind kind,
                      const char *const *texts, const char *directory)
{
    for (; texts && *texts; texts++)
        grant_list_add(
            arena, list,
            &(struct execd_grant){.kind = kind,
                                  .value = directory ? granted_absolute(arena, directory, *texts)
                                                     : *texts});
}

static void add_ports(struct arena *arena, struct grant_list *list, enum execd_grant_kind kind,
                      const uint16_t *ports)
{
    for (; ports && *ports; ports++)
        grant_list_add(arena, list,
                       &(struct execd_grant){kind, .value = text_printf(arena, "%u", *ports)});
}

int grants_of_options(struct arena *arena, const struct execd_sandbox_options *given,
                      struct grant_list *list, struct execd_error *error)
{
    struct description rest = {0};
    struct execd_sandbox_options *options = &rest.options;
    char directory[PATH_MAX];
    int rc = options_import(options, sizeof(*options), given, error);

    if (rc < 0)
        return rc;
    if (!getcwd(directory, sizeof(directory)))
        return error_system(error, errno, "cannot name the current directory");
    add_texts(arena, list, EXECD_GRANT_ALLOW, options->allow, directory);
    add_texts(arena, list, EXECD_GRANT_READ, options->read, directory);
    add_texts(arena, list, EXECD_GRANT_ENV, options->env, NULL);
    add_texts(arena, list, EXECD_GRANT_ALLOW_DOMAIN, options->allow_domains, NULL);
    add_ports(arena, list, EXECD_GRANT_OPEN_PORT, options->open_ports);
    add_ports(arena, list, EXECD_GRANT_CONNECT_PORT, options->connect_ports);
    options->allow = options->read = options->env = options->allow_domains = NULL;
    options->open_ports = options->connect_ports = NULL;
    FIELDS_EACH (field, description_fields) {
        if (field_is_set(field, &rest))
            return error_set(error, EINVAL, "%s is fixed when a sandbox opens, and is no grant",
                             field->name);
    }
    if (options->agent)
        return error_set(error, EINVAL, "an agent is no grant");
    if (arena->failed)
        return error_no_memory(error);
    return list->count ? 0 : error_set(error, EINVAL, "no grant is named");
}

int grants_change(struct execd_sandbox *sandbox, const struct grant_change *change,
                  struct grant_reply *reply, struct execd_error *error)
{
    int rc = check_owner(sandbox->owner, error);

    return rc < 0 ? rc : sandbox->backend->change_grants(sandbox, change, reply, error);
}

static int change_by_options(struct execd_sandbox *sandbox,
                             const struct execd_sandbox_options *options,
                             struct grant_change change, struct execd_error *error)
{
    struct grant_reply reply = {0};
    struct grant_list list = {0};
    int rc = grants_of_options(&reply.arena, options, &list, error);

    change.grants = list.items;
    change.by = "user";
    if (rc == 0)
        rc = grants_change(sandbox, &change, &reply, error);
    arena_free(&reply.arena);
    return rc;
}

int execd_sandbox_grant(struct execd_sandbox *sandbox, const struct execd_sandbox_options *more,
                        unsigned flags, struct execd_error *error)
{
    if (flags & ~EXECD_GRANT_SAVE)
        return error_set(error, EINVAL, "a flag is set that libexecd %s does not know",
                         execd_version());
    return change_by_options(sandbox, more, (struct grant_change){.save = flags}, error);
}

int execd_sandbox_revoke(struct execd_sandbox *sandbox, const struct execd_sandbox_options *less,
                         struct execd_error *error)
{
    return change_by_options(sandbox, less, (struct grant_change){.revoke = true}, error);
}

int execd_sandbox_list_grants(struct execd_sandbox *sandbox, struct execd_grants **list,
                              struct execd_error *error)
{
    static const struct execd_grant *const none[] = {NULL};
    struct grant_reply *reply = calloc(1, sizeof(*reply));

    *list = NULL;
    if (!reply)
        return error_no_memory(error);
    int rc = grants_change(sandbox, &(struct grant_change){0}, reply, error);
    if (!reply->list.items)
        reply->list.items = none;
    if (rc == 0)
        *list = &reply->list;
    else
        execd_grants_free(&reply->list);
    return rc;
}

void execd_grants_free(struct execd_grants *list)
{
    if (list)
        arena_free(&CONTAINER_OF(list, struct grant_reply, list)->arena);
    free(list);
}

void execd_sandbox_set_asker(struct execd_sandbox *sandbox, execd_ask_fn *ask, void *context)
{
    sandbox->ask = ask;
    sandbox->ask_context = context;
}

void execd_answer(int answer_fd, bool yes)
{
    question_answer(answer_fd, yes);
}
