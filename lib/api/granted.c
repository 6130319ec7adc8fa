#include "api/granted.h"

#include <bsd/stdlib.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/cure.h"
#include "policy/host.h"
#include "policy/obeyed.h"
#include "policy/rules.h"
#include "policy/variables.h"
#include "workdir/disk.h"

enum {
    FILE_VERSION = 1,
    MAX_FILE_BYTES = 4 << 20,
};

/* ---- The file ---- */

struct file {
    int version;
    const struct execd_grant *const *grants;
};

static const struct field file_fields[] = {
    {"version", FIELD_INT, offsetof(struct file, version), NULL},
    {"grants", FIELD_RECORDS, offsetof(struct file, grants), &grant_record},
    {0},
};

int granted_read(struct arena *arena, const char *state_dir, struct grant_list *list,
                 struct execd_error *error)
{
    const char *path = path_join(arena, state_dir, GRANTED_FILE_NAME);
    int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
    struct buffer text = {0};
    struct file file = {0};
    struct stat status;

    if (path_is_missing(fd))
        return 0;
    /* A lasting directory in /var/tmp is yet to be checked. */
    int rc = fd < 0 ? fd
             : fstat(fd, &status) < 0 || status.st_uid != geteuid()
                 ? -EPERM
                 : buffer_read_fd(&text, fd, MAX_FILE_BYTES);
    io_close(&fd);
    buffer_string(&text);
    if (rc < 0)
        rc = error_system(error, rc, "cannot read the saved grants in %s", path);
    else if (fields_read(file_fields, &text, &file, arena, NULL) < 0 ||
             file.version != FILE_VERSION)
        rc = error_set(error, EINVAL,
                       "the saved grants in %s are damaged, or of a later release; remove the file",
                       path);
    buffer_free(&text);
    for (; rc == 0 && file.grants && *file.grants; file.grants++) {
        const struct execd_grant *grant = *file.grants;

        if (!grant_list_add(
                arena, list,
                &(struct execd_grant){grant->kind, grant->value, grant->target, .saved = true}))
            rc = error_no_memory(error);
    }
    return rc;
}

int granted_write(struct arena *arena, const char *state_dir, const struct grant_list *list,
                  struct execd_error *error)
{
    const char *path = path_join(arena, state_dir, GRANTED_FILE_NAME);
    struct buffer text = {.arena = arena};
    struct grant_list saved = {0};

    for (size_t i = 0; i < list->count; i++) {
        const struct execd_grant *grant = list->items[i];

        if (grant->saved)
            grant_list_add(
                arena, &saved,
                &(struct execd_grant){grant->kind, grant->value, .target = grant->target});
    }
    fields_append_json(&text, fields_to_json(file_fields, &(struct file){FILE_VERSION, saved.items},
                                             FIELDS_SPARSE));
    buffer_append_byte(&text, '\n');
    struct content content = content_of_text(buffer_string(&text));
    content.status = (struct stat){.st_mode = 0600, .st_mtim.tv_nsec = UTIME_NOW};
    int rc = arena->failed || text.failed          ? -ENOMEM
             : saved.count                         ? disk_put(arena, path, &content, NULL)
             : unlink(path) < 0 && errno != ENOENT ? -errno
                                                   : 0;
    return rc < 0 ? error_system(error, rc, "cannot save the grants in %s", path) : 0;
}

/* ---- What can be granted ---- */

const char *granted_absolute(struct arena *arena, const char *directory, const char *path)
{
    const char *home = variables_get("HOME");

    if (home && *home == '/' && *path == '~' && (!path[1] || path[1] == '/'))
        return text_printf(arena, "%s%s", home, path + 1);
    return *path ? path_join(arena, directory, path) : path;
}

static bool leads_to(struct arena *arena, const char *path, const char *target)
{
    return strcmp(text_or_empty(path_resolve(arena, path, NULL)), target) == 0;
}

/* These are guarded only within a grant of the directory that holds them. */
static const char *obeyed_around(struct arena *arena, const char *target)
{
    const char *below = NULL;

    for (const char *path = target; *path && path[1]; path = path_parent(arena, below = path)) {
        const struct obeyed *row = obeyed_find(path_name(path));

        if (row ? !(row->has_worktrees && below && strcmp(path_name(below), "worktrees") == 0)
                : below && strcmp(path_name(path), ".git") == 0)
            return row ? path : below;
    }
    return NULL;
}

/* Unlike a flag at the start, a grant lifts no protection. */
static const char *judge_path(struct arena *arena, const struct policy *base,
                              struct execd_grant *grant)
{
    if (*grant->value != '/')
        return "the path must be absolute";
    if (!grant->target && !(grant->target = path_resolve(arena, grant->value, NULL)))
        return "the path is too long, or its links form a loop";
    const char *protection = cure_protection(base, grant->target, grant->kind == EXECD_GRANT_ALLOW);
    if (!protection && grant->kind == EXECD_GRANT_ALLOW)
        protection = obeyed_around(arena, grant->target);
    if (protection)
        return text_printf(arena, "%s is protected", protection);
    if (base->isolation == POLICY_NAMESPACES &&
        (path_within(grant->target, "/proc") || path_within(grant->target, "/dev/pts")))
        return "jobs have their own /proc and /dev/pts";
    if (!leads_to(arena, grant->value, grant->target))
        return text_printf(arena, "it no longer leads to %s", grant->target);
    return path_type(grant->target) ? NULL : "no such file or directory";
}

static const char *judge_variable(struct arena *arena, const struct policy *base, const char *given)
{
    const char *name = text_copy(arena, given, strcspn(given, "="));

    if (texts_match(base->denied_vars, name, FNM_CASEFOLD))
        return "it is withheld by environment.deny_vars";
    if (!strpbrk(given, "=*?[") && *name && !variables_get(name))
        return text_printf(arena, "it was not set when the sandbox opened; give %s=VALUE", name);
    return NULL;
}

/* A pattern is taken, and the denials hold within it. */
static const char *judge_domain(const struct policy *base, const char *given)
{
    struct net_host host;

    return !net_host_parse(given, strlen(given), &host) &&
                   net_host_denial(&base->grants[POLICY_FLOOR].network, &host)
               ? "the profile's deny_domain refuses it"
               : NULL;
}

static uint16_t port_of(const struct execd_grant *grant)
{
    return (uint16_t)strtonum(grant->value, 1, UINT16_MAX, NULL);
}

/* What the loader would not find wrong by itself. */
static const char *judge(struct arena *arena, const struct policy *base, struct execd_grant *grant)
{
    if (grant_is_path(grant))
        return judge_path(arena, base, grant);
    grant->target = NULL;
    if (base->for_agent)
        return "an agent shares only its commands' files";
    if (grant->kind == EXECD_GRANT_ENV)
        return judge_variable(arena, base, grant->value);
    if (grant->kind == EXECD_GRANT_ALLOW_DOMAIN)
        return judge_domain(base, grant->value);
    if (port_of(grant) == POLICY_PROXY_PORT)
        return "the sandbox's proxy has that port";
    return port_of(grant) ? NULL : "a port is a number from 1 to 65535";
}

/* ---- Loading ---- */

static const char *const *with_texts(struct arena *arena, const char *const *given,
                                     const struct grant_list *grants, enum execd_grant_kind kind)
{
    struct list texts = {0};

    list_add_all(arena, &texts, given);
    for (size_t i = 0; i < grants->count; i++) {
        if (grants->items[i]->kind == kind && !grants->items[i]->problem)
            list_add(arena, &texts, grants->items[i]->value);
    }
    return list_texts(&texts);
}

static const uint16_t *with_ports(struct arena *arena, const uint16_t *given,
                                  const struct grant_list *grants, enum execd_grant_kind kind,
                                  bool only_saved)
{
    uint16_t *ports = NULL;
    size_t count = 0;

    for (; given && *given; given++)
        LIST_PUSH(arena, ports, count, *given);
    for (size_t i = 0; i < grants->count; i++) {
        const struct execd_grant *grant = grants->items[i];

        if (grant->kind == kind && !grant->problem && (grant->saved || !only_saved))
            LIST_PUSH(arena, ports, count, port_of(grant));
    }
    return ports;
}

void granted_add_to_options(struct arena *arena, const struct grant_list *grants,
                            struct execd_sandbox_options *options)
{
    options->allow = with_texts(arena, options->allow, grants, EXECD_GRANT_ALLOW);
    options->read = with_texts(arena, options->read, grants, EXECD_GRANT_READ);
    options->env = with_texts(arena, options->env, grants, EXECD_GRANT_ENV);
    options->allow_domains =
        with_texts(arena, options->allow_domains, grants, EXECD_GRANT_ALLOW_DOMAIN);
    options->open_ports =
        with_ports(arena, options->open_ports, grants, EXECD_GRANT_OPEN_PORT, false);
    options->connect_ports =
        with_ports(arena, options->connect_ports, grants, EXECD_GRANT_CONNECT_PORT, false);
}

/* A link may have been turned since it was judged. */
static bool keeps_to_targets(const struct policy *base, const struct policy *wider,
                             const struct grant_list *grants)
{
    const struct policy_grants *floor = &wider->grants[POLICY_FLOOR];

    for (const struct policy_rule *rule = floor->rules; rule < floor->rules + floor->rule_count;
         rule++) {
        bool known =
            rule->kind != POLICY_GRANT || !texts_have(WORDS("--allow", "--read"), rule->origin) ||
            !(rule->access & ~policy_reach(&base->grants[POLICY_FLOOR], rule->path).access);

        for (size_t i = 0; !known && i < grants->count; i++)
            known = grants->items[i]->target && !grants->items[i]->problem &&
                    path_within(rule->path, grants->items[i]->target);
        if (!known)
            return false;
    }
    return true;
}

/* Replaces `policy`, or returns why not. */
static const char *load_with(const struct granted_source *source, struct arena *arena,
                             const struct policy *base, const struct grant_list *grants,
                             struct policy **policy)
{
    struct execd_sandbox_options options = source->options;
    struct execd_error error;
    struct policy *wider;

    granted_add_to_options(arena, grants, &options);
    if (policy_load_from(source->directory, &options, source->helper_dir, arena, &wider, &error) <
        0)
        return text_printf(arena, "%s", error.message);
    if (!keeps_to_targets(base, wider, grants))
        return "a link on the way has just changed";
    const uint16_t *saved = with_ports(arena, NULL, grants, EXECD_GRANT_OPEN_PORT, true);
    uint16_t *optional = NULL;
    size_t count = 0;
    for (; saved && *saved; saved++) {
        if (!net_port_listed(base->grants[POLICY_FLOOR].network.open_ports, *saved))
            LIST_PUSH(arena, optional, count, *saved);
    }
    wider->optional_ports = optional ? optional : wider->optional_ports;
    *policy = wider;
    return NULL;
}

int granted_widen(const struct granted_source *source, struct arena *arena,
                  const struct grant_list *grants, struct policy **policy)
{
    struct execd_grant **items = (struct execd_grant **)grants->items;
    const struct policy *base = *policy;

    for (size_t i = 0; i < grants->count; i++)
        items[i]->problem = judge(arena, base, items[i]);
    /* Where they do not all go together, the earlier ones stay. */
    if (grants->count && load_with(source, arena, base, grants, policy)) {
        for (size_t i = 0; i < grants->count && !arena->failed; i++) {
            if (!items[i]->problem)
                items[i]->problem = load_with(source, arena, base,
                                              &(struct grant_list){grants->items, i + 1}, policy);
        }
    }
    return arena->failed ? -ENOMEM : 0;
}

int granted_load(const struct granted_source *source, struct arena *arena, struct grant_list *saved,
                 struct policy **policy, struct execd_error *error)
{
    struct execd_error unread;
    struct list notes = {0};
    int rc = policy_load_from(source->directory, &source->options, source->helper_dir, arena,
                              policy, error);

    if (rc < 0 || !(*policy)->state_dir || !(*policy)->workdir)
        return rc;
    if (granted_read(arena, (*policy)->state_dir, saved, &unread) == 0)
        return granted_widen(source, arena, saved, policy) < 0 ? error_no_memory(error) : 0;
    list_add_all(arena, &notes, (*policy)->notes);
    list_add(arena, &notes, text_printf(arena, "%s", unread.message));
    (*policy)->notes = list_texts(&notes);
    return arena->failed ? error_no_memory(error) : 0;
}
