#include <string.h>

#include "policy/profile.h"

enum shape_kind {
    SHAPE_TEXT,
    SHAPE_BOOLEAN,
    SHAPE_NUMBER,
    SHAPE_LIST,
    SHAPE_RECORD,
    SHAPE_MAP,
};

struct field {
    const char *key;
    const struct shape *shape;
};

struct shape {
    enum shape_kind kind;
    const char *const *choices; /* of a text */
    uint64_t min, max;          /* of a number */
    const struct shape *item;   /* of a list or a map */
    const struct field *fields;
    const char *required;
    /* nono's keys. We do not enforce the first, so they must ask for nothing. The second can be
     * ignored without granting more. */
    const char *const *foreign, *const *idle;
    const struct shape *otherwise; /* for a value of another type, or a record without `only_if` */
    const char *const *only_if;    /* one of these keys must be there */
};

#define SHAPE(...) (&(const struct shape){__VA_ARGS__})
#define FIELDS(...) .kind = SHAPE_RECORD, .fields = ((const struct field[]){__VA_ARGS__, {0}})
#define CHOICE(...) SHAPE(SHAPE_TEXT, .choices = WORDS(__VA_ARGS__))
#define LIST_OF(shape) SHAPE(SHAPE_LIST, .item = (shape))
#define MAP_OF(shape) SHAPE(SHAPE_MAP, .item = (shape))

static const struct shape text = {.kind = SHAPE_TEXT};
static const struct shape boolean = {.kind = SHAPE_BOOLEAN};
static const struct shape count = {SHAPE_NUMBER, .min = 1, .max = INT64_MAX};
static const struct shape span = {SHAPE_NUMBER, .min = 1, .max = UINT32_MAX};
static const struct shape texts = {SHAPE_LIST, .item = &text};
static const struct shape variables = {SHAPE_MAP, .item = &text};
static const struct shape ports = {SHAPE_LIST, .item = SHAPE(SHAPE_NUMBER, .min = 1, .max = 65535)};
static const struct shape decision = {SHAPE_TEXT, .choices = WORDS("allow", "approve", "deny")};

/* clang-format off */
static const struct shape platform = {
    SHAPE_TEXT, .choices = WORDS("linux", "macos", "windows", "!linux", "!macos", "!windows",
                                 "macos:*", "!macos:*"),
};
static const struct shape when = {SHAPE_LIST, .item = &platform, .otherwise = &platform};
static const struct shape paths = {
    SHAPE_LIST,
    .item = SHAPE(FIELDS({"path", &text}, {"when", &when}), .required = "path", .otherwise = &text),
};
static const struct shape groups = {
    SHAPE_LIST,
    .item = SHAPE(FIELDS({"name", &text}, {"when", &when}), .required = "name", .otherwise = &text),
};

static const struct shape filesystem = {
    FIELDS({"allow", &paths}, {"read", &paths}, {"write", &paths},
           {"allow_file", &paths}, {"read_file", &paths}, {"write_file", &paths},
           {"deny", &paths}, {"bypass_protection", &paths}, {"unix_socket", &paths}),
    .foreign = WORDS("unix_socket_bind", "unix_socket_dir", "unix_socket_dir_bind",
                     "unix_socket_subtree", "unix_socket_subtree_bind"),
    .idle = WORDS("suppress_save_prompt", "ignore"),
};

static const struct shape domains = {
    SHAPE_LIST,
    .item = SHAPE(FIELDS({"domain", &text}), .required = "domain", .foreign = WORDS("endpoints"),
                  .otherwise = &text),
};

/* Port 0 is for macOS. */
static const struct shape open_ports = {SHAPE_LIST, .item = SHAPE(SHAPE_NUMBER, .max = 65535)};

static const struct shape network = {
    FIELDS({"allow_domain", &domains}, {"deny_domain", &texts}, {"allow_all", &boolean},
           {"block", &boolean}, {"tcp_connect_ports", &ports}, {"open_port", &open_ports},
           {"connect_port", &ports}, {"proxy_allow", &domains}, {"allow_proxy", &domains},
           {"port_allow", &open_ports}, {"allow_port", &open_ports}),
    .foreign = WORDS("credentials", "proxy_credentials", "upstream_proxy", "external_proxy",
                     "approval_backends", "approval_defaults", "tcp_bind_ports"),
    .idle = WORDS("network_profile", "listen_port", "listen_port_range", "open_port_range",
                  "allow_http2", "no_proxy", "custom_credentials", "tls_intercept",
                  "upstream_bypass", "external_proxy_bypass"),
};

static const struct shape stream = {
    FIELDS({"max_bytes", &count}, {"on_limit", CHOICE("truncate", "terminate", "deny")}),
    .required = "max_bytes",
};

static const struct shape resources = {
    FIELDS({"memory_bytes", &count}, {"cpu_seconds", &span}, {"wall_time_seconds", &span},
           {"max_file_size_bytes", &count}, {"max_output_bytes", &count},
           {"max_processes", &span}, {"backend", CHOICE("auto", "portable", "cgroup")},
           {"fallback", CHOICE("fail_if_weaker", "warn_if_weaker")}),
};

static const struct shape job_resources = {
    FIELDS({"memory_bytes", &count}, {"cpu_seconds", &span}, {"max_file_size_bytes", &count},
           {"max_processes", &span}),
};

static const struct shape sandbox = {
    FIELDS({"fs_read", &texts}, {"fs_write", &texts}, {"fs_read_file", &texts},
           {"fs_write_file", &texts}, {"exec_paths", &texts}, {"argv_prepend", &texts},
           {"use_credentials", &texts}, {"network", &network}, {"resources", &resources},
           {"environment", SHAPE(FIELDS({"allow_vars", &texts}, {"set_vars", &variables}))},
           {"stdio", SHAPE(FIELDS({"stdout", &stream}, {"stderr", &stream}))},
           {"wrapper", &texts}),
    .foreign = WORDS("credentials"),
    .idle = WORDS("open_urls", "allow_launch_services", "unsafe_macos_seatbelt_rules",
                  "allow_raw_file_credentials_in_chained_policy"),
};

static const struct shape invocation_rule = {
    FIELDS({"argv", SHAPE(FIELDS({"exact", &texts}, {"prefix", &texts}, {"contains", &texts}))},
           {"env", MAP_OF(SHAPE(FIELDS({"equals", &text}, {"one_of", &texts})))},
           {"reason", &text}, {"timeout_secs", &span}),
    .foreign = WORDS("backend"),
};

static const struct shape invocation_policy = {
    FIELDS({"default", &decision}, {"allow", LIST_OF(&invocation_rule)},
           {"approve", LIST_OF(&invocation_rule)}, {"deny", LIST_OF(&invocation_rule)}),
};

static const struct shape edge = {
    SHAPE_TEXT, .choices = WORDS("deny"),
    .otherwise = SHAPE(FIELDS({"sandbox", &sandbox}, {"invocation_policy", &invocation_policy}),
                       .required = "sandbox", .only_if = WORDS("sandbox", "invocation_policy"),
                       .otherwise = &sandbox),
};

static const struct shape command = {
    FIELDS({"from", MAP_OF(&edge)}, {"sandbox", &sandbox}, {"can_use", &texts},
           {"executable", &text}, {"allow_writable_executable", &boolean}, {"wrapper", &texts}),
    .foreign = WORDS("intercept", "allow_direct_exec_bypass", "daemon_pid_source", "export_env",
                     "allow_direct_exec_bypass_with_credentials"),
};

static const struct shape credential = {
    FIELDS({"type", CHOICE("local-socket")}, {"path", &text}, {"mode", CHOICE("connect")},
           {"env_var", &text}),
    .required = "type",
};

static const struct shape pacing = {
    FIELDS({"burst", &span}, {"interval_ms", &span}, {"applies_to", CHOICE("wrapped", "all")}),
    .otherwise = &boolean,
};

static const struct shape command_policies = {
    FIELDS({"commands", MAP_OF(&command)}, {"credentials", MAP_OF(&credential)},
           {"executable_dirs", &texts}, {"allow_writable_executables", &boolean},
           {"launch_pacing", &pacing}),
    .foreign = WORDS("entrypoint", "approval_backends", "approval_defaults",
                     "deny_direct_exec_bypass", "session_export_env"),
};

static const struct shape security = {
    FIELDS({"groups", &groups}),
    .idle = WORDS("signal_mode", "process_info_mode", "ipc_mode", "capability_elevation",
                  "wsl2_proxy_policy", "allowed_commands", "approval_backends",
                  "approval_defaults"),
};

static const struct shape old_policy = {
    FIELDS({"add_allow_read", &paths}, {"add_allow_write", &paths},
           {"add_allow_readwrite", &paths}, {"add_deny_access", &paths},
           {"override_deny", &paths}, {"exclude_groups", &groups}),
    .foreign = WORDS("add_deny_commands"),
};

static const struct shape profile = {
    FIELDS({"$schema", &text},
           {"extends", SHAPE(SHAPE_LIST, .item = &text, .otherwise = &text)},
           {"meta", SHAPE(FIELDS({"name", &text}, {"version", &text}, {"description", &text},
                                 {"author", &text}))},
           {"workdir", SHAPE(FIELDS({"access", CHOICE("none", "read", "write", "readwrite")}))},
           {"groups", SHAPE(FIELDS({"include", &groups}, {"exclude", &groups}))},
           {"filesystem", &filesystem},
           {"environment", SHAPE(FIELDS({"allow_vars", &texts}, {"deny_vars", &texts},
                                        {"set_vars", &variables},
                                        {"case_insensitive_vars", &boolean}))},
           {"network", &network},
           {"resources", &job_resources},
           {"command_policies", &command_policies},
           {"allow_signing", &boolean},
           {"allow_ssh", &texts},
           {"launch_pacing", &pacing},
           {"isolation", CHOICE("namespaces", "landlock")},
           {"dialect", CHOICE("agent-sandbox", "nono")},
           {"security", &security},
           {"policy", &old_policy},
           {"commands", SHAPE(FIELDS({0}), .foreign = WORDS("deny"), .idle = WORDS("allow"))},
           {"linux", SHAPE(FIELDS({"af_unix_mediation", CHOICE("off")}),
                           .idle = WORDS("sandbox_policy"))},
           {"platform_overrides", SHAPE(FIELDS({"linux", &profile}),
                                        .idle = WORDS("macos", "windows"))}),
    .foreign = WORDS("env_credentials", "secrets", "session_hooks", "packs", "credential_routes"),
    .idle = WORDS("allow_launch_services", "allow_parent_of_protected",
                  "unsafe_macos_seatbelt_rules", "allow_gpu", "open_urls", "binary", "command_args",
                  "credential_capture", "credential_providers", "diagnostics", "hooks",
                  "interactive", "rollback", "undo", "skipdirs"),
};
/* clang-format on */

static const struct {
    enum node_type type;
    const char *name;
} kinds[] = {
    [SHAPE_TEXT] = {NODE_STRING, "a string"},    [SHAPE_BOOLEAN] = {NODE_BOOLEAN, "true or false"},
    [SHAPE_NUMBER] = {NODE_NUMBER, "a number"},  [SHAPE_LIST] = {NODE_ARRAY, "an array"},
    [SHAPE_RECORD] = {NODE_OBJECT, "an object"}, [SHAPE_MAP] = {NODE_OBJECT, "an object"},
};

enum {
    MAX_COMPARED = 64
};

static size_t edit_distance(const char *given, const char *choice)
{
    size_t row[MAX_COMPARED + 1], length = strnlen(given, MAX_COMPARED);

    for (size_t i = 0; i <= length; i++)
        row[i] = i;
    for (; *choice; choice++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t best = diagonal + ((given[i - 1] | ' ') != (*choice | ' '));

            diagonal = row[i];
            row[i] = MIN(best, MIN(row[i], row[i - 1]) + 1);
        }
    }
    return row[length];
}

const char *schema_suggest(struct arena *arena, const char *given, const char *const *choices)
{
    size_t best = strnlen(given, MAX_COMPARED) / 2 + 2;
    const char *nearest = NULL;

    for (size_t i = 0; choices[i]; i++) {
        size_t distance = edit_distance(given, choices[i]);

        if (distance < best) {
            best = distance;
            nearest = choices[i];
        }
    }
    if (nearest)
        return text_printf(arena, "; did you mean \"%s\"?", nearest);
    return *choices ? text_printf(arena, "; the choices are %s", texts_join(arena, choices, ", "))
                    : "";
}

static bool fits(const struct node *node, const struct shape *shape)
{
    bool has_key = !shape->only_if;

    for (const char *const *key = shape->only_if; key && *key; key++)
        has_key |= node_get(node, *key) != NULL;
    return node->type == kinds[shape->kind].type && has_key;
}

static bool asks_nothing(const struct node *node)
{
    for (const struct node *item = node->first; item; item = item->next) {
        if (node->type == NODE_ARRAY || !asks_nothing(item))
            return false;
    }
    return !node->number && !*text_or_empty(node->text);
}

static int check(struct arena *arena, const struct node *node, const struct shape *shape,
                 struct execd_error *error);

static int check_member(struct arena *arena, const struct node *member, const struct shape *record,
                        struct execd_error *error)
{
    struct list keys = {0};

    for (const struct field *field = record->fields; field->key; field++) {
        if (strcmp(field->key, member->key) == 0)
            return member->type == NODE_NULL ? 0 : check(arena, member, field->shape, error);
    }
    if (texts_have(record->idle, member->key) ||
        (texts_have(record->foreign, member->key) && asks_nothing(member)))
        return 0;
    if (texts_have(record->foreign, member->key))
        return node_error(arena, member, "agent-sandbox does not enforce this key of nono's",
                          error);
    for (const struct field *field = record->fields; field->key; field++)
        list_add(arena, &keys, field->key);
    if (record == &sandbox && strcmp(text_or_empty(member->parent->key), "sandbox") != 0)
        list_add_all(arena, &keys, edge.otherwise->only_if);
    const char *hint = schema_suggest(arena, member->key, list_texts(&keys));
    return node_error(arena, member, text_printf(arena, "unknown key%s", hint), error);
}

/* What is wrong with the value itself, or NULL. */
static const char *fault_of(struct arena *arena, const struct node *node, const struct shape *shape)
{
    if (shape->choices && !texts_match(shape->choices, node->text, 0))
        return text_printf(arena, "\"%.100s\" is not supported; the choices are %s", node->text,
                           texts_join(arena, shape->choices, ", "));
    if (shape->kind == SHAPE_NUMBER && (node->number < shape->min || node->number > shape->max))
        return text_printf(arena, "must be from %ju to %ju", (uintmax_t)shape->min,
                           (uintmax_t)shape->max);
    if (shape->required && !node_get(node, shape->required))
        return text_printf(arena, "needs the key \"%s\"", shape->required);
    return NULL;
}

static int check(struct arena *arena, const struct node *node, const struct shape *shape,
                 struct execd_error *error)
{
    struct list expected = {0};

    for (; shape && !fits(node, shape); shape = shape->otherwise)
        list_add_new(arena, &expected, kinds[shape->kind].name);
    if (!shape)
        return node_error(
            arena, node,
            text_printf(arena, "expected %s", texts_join(arena, list_texts(&expected), " or ")),
            error);
    for (struct node *item = node_first(node); item; item = item->next) {
        int rc = shape->fields ? check_member(arena, item, shape, error)
                               : check(arena, item, shape->item, error);

        if (rc < 0)
            return rc;
    }
    const char *fault = fault_of(arena, node, shape);
    return fault ? node_error(arena, node, fault, error) : 0;
}

int schema_check(struct arena *arena, const struct node *root, struct execd_error *error)
{
    return check(arena, root, &profile, error);
}

static bool has_nono_key(const struct node *node, const struct shape *shape)
{
    while (shape && !fits(node, shape))
        shape = shape->otherwise;
    for (struct node *item = shape ? node->first : NULL; item; item = item->next) {
        const struct field *field = shape->fields;

        while (field && field->key && strcmp(field->key, item->key) != 0)
            field++;
        if (field && !field->key)
            return true;
        if (has_nono_key(item, field ? field->shape : shape->item))
            return true;
    }
    return false;
}

bool schema_shows_nono(const struct node *root)
{
    for (const char *const *key =
             WORDS("security", "policy", "commands", "linux", "platform_overrides");
         *key; key++) {
        if (node_get(root, *key))
            return true;
    }
    return has_nono_key(root, &profile) ||
           strstr(text_or_empty(node_text(root, "$schema")), "nono");
}
