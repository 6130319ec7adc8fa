/* One description of the policy serves both directions, so that they cannot disagree. */
#include "policy/list.h"
#include "policy/policy.h"

struct codec {
    struct buffer *out; /* NULL when unpacking */
    struct unpack *in;
    struct arena *arena, *secrets;
};

#define NUMBER(codec, field)                                                                       \
    do {                                                                                           \
        if ((codec)->out)                                                                          \
            pack_number((codec)->out, field);                                                      \
        else                                                                                       \
            (field) = (__typeof__(field))unpack_number((codec)->in);                               \
    } while (0)

#define ARRAY(codec, items, count, each)                                                           \
    do {                                                                                           \
        if ((codec)->out) {                                                                        \
            pack_number((codec)->out, count);                                                      \
        } else {                                                                                   \
            (count) = unpack_count((codec)->in);                                                   \
            (items) = arena_array((codec)->arena, (count) + 1, sizeof(*(items)));                  \
        }                                                                                          \
        for (size_t i_ = 0; (items) && i_ < (count); i_++)                                         \
            each(codec, &(items)[i_]);                                                             \
    } while (0)

static void optional(struct codec *codec, const char **text)
{
    if (codec->out)
        pack_string(codec->out, *text);
    else if ((*text = unpack_optional(codec->in)))
        *text = arena_strdup(codec->arena, *text);
}

static void string(struct codec *codec, const char **text)
{
    optional(codec, text);
    if (!codec->out)
        *text = text_or_empty(*text);
}

static void strings(struct codec *codec, const char *const **list)
{
    if (codec->out) {
        pack_strings(codec->out, *list);
        return;
    }
    const char **items = (const char **)(*list = unpack_strings(codec->in, codec->arena));
    for (; *items; items++)
        *items = text_or_empty(arena_strdup(codec->arena, *items));
}

static void ports(struct codec *codec, const uint16_t **list)
{
    size_t count = 0;

    if (codec->out) {
        while ((*list)[count])
            count++;
        pack_bytes(codec->out, *list, count * sizeof(**list));
        return;
    }
    const char *bytes = unpack_bytes(codec->in, &count);
    uint16_t *copy = arena_array(codec->arena, count / sizeof(*copy) + 1, sizeof(*copy));
    if (copy)
        memcpy(copy, bytes, count / sizeof(*copy) * sizeof(*copy));
    *list = copy;
}

static void rule(struct codec *codec, struct policy_rule *item)
{
    NUMBER(codec, item->kind);
    string(codec, &item->path);
    optional(codec, &item->source);
    NUMBER(codec, item->access);
    NUMBER(codec, item->fixed);
    NUMBER(codec, item->when_idle);
    NUMBER(codec, item->secret);
    NUMBER(codec, item->detail);
    NUMBER(codec, item->mounts);
    NUMBER(codec, item->writable);
    if (!codec->out)
        item->origin = "";
}

static void env_match(struct codec *codec, struct policy_env_match *item)
{
    string(codec, &item->name);
    strings(codec, &item->values);
}

static void invocation_rule(struct codec *codec, struct policy_invocation_rule *item)
{
    NUMBER(codec, item->allows);
    NUMBER(codec, item->match);
    strings(codec, &item->words);
    ARRAY(codec, item->env, item->env_count, env_match);
    string(codec, &item->reason);
    NUMBER(codec, item->asks);
    NUMBER(codec, item->answer_ms);
}

static void launch(struct codec *codec, struct policy_launch *item)
{
    ARRAY(codec, item->rules, item->rule_count, invocation_rule);
    strings(codec, &item->allow_vars);
    strings(codec, &item->set_vars);
    strings(codec, &item->argv_prepend);
    strings(codec, &item->wrapper);
}

static void grants(struct codec *codec, struct policy_grants *item)
{
    struct codec secret = {codec->out, codec->in, codec->secrets, NULL};

    optional(codec, &item->command);
    optional(codec, &item->caller);
    NUMBER(codec, item->network.allow_all);
    NUMBER(codec, item->network.proxied);
    strings(codec, &item->network.allow_domains);
    strings(codec, &item->network.deny_domains);
    ports(codec, &item->network.tcp_connect_ports);
    ports(codec, &item->network.open_ports);
    ports(codec, &item->network.connect_ports);
    if (codec->out)
        pack_bytes(codec->out, &item->limits, sizeof(item->limits));
    else
        unpack_struct(codec->in, &item->limits, sizeof(item->limits));
    ARRAY(codec, item->rules, item->rule_count, rule);
    NUMBER(codec, item->wrapped);
    NUMBER(codec, item->paced);
    if (item->command && !codec->out)
        item->launch = ARENA_NEW(codec->secrets, struct policy_launch);
    if (item->launch)
        launch(&secret, item->launch);
}

static void command(struct codec *codec, struct policy_command *item)
{
    string(codec, &item->name);
    optional(codec, &item->executable);
    strings(codec, &item->can_use);
    strings(codec, &item->denied_callers);
}

static void whole(struct codec *codec, struct policy *policy)
{
    static const char *const none[] = {NULL};
    struct codec secret = {codec->out, codec->in, codec->secrets, NULL};
    bool has_proxy = codec->out && *policy->upstream_proxy;

    NUMBER(codec, policy->isolation);
    optional(codec, &policy->workdir);
    optional(codec, &policy->shell_program);
    string(codec, &policy->default_cwd);
    strings(codec, &policy->environment);
    strings(codec, &policy->notes);
    /* The secret arena costs a mapping, which most sandboxes need not make. */
    NUMBER(codec, has_proxy);
    if (has_proxy)
        strings(&secret, &policy->upstream_proxy);
    else if (!codec->out)
        policy->upstream_proxy = none;
    ARRAY(codec, policy->grants, policy->grants_count, grants);
    ARRAY(codec, policy->commands, policy->command_count, command);
    NUMBER(codec, policy->pacing.burst);
    NUMBER(codec, policy->pacing.interval_ms);
    NUMBER(codec, policy->single_job);
    optional(codec, &policy->grant_command);
    ports(codec, &policy->optional_ports);
    NUMBER(codec, policy->history);
    optional(codec, &policy->state_dir);
    optional(codec, &policy->tmp_dir);
    optional(codec, &policy->home);
    strings(codec, &policy->markers);
    strings(codec, &policy->checkouts);
    strings(codec, &policy->guarded);
    strings(codec, &policy->git_configs);
    strings(codec, &policy->name_links);
    NUMBER(codec, policy->for_agent);
    optional(codec, &policy->agent_state);
    strings(codec, &policy->agent_shells);
    strings(codec, &policy->closed);
    strings(codec, &policy->read_only);
    strings(codec, &policy->withheld);
}

void policy_pack(const struct policy *policy, struct buffer *out)
{
    whole(&(struct codec){.out = out}, (struct policy *)policy);
}

struct policy *policy_unpack(struct unpack *in, struct arena *arena, struct arena *secrets)
{
    struct policy *policy = ARENA_NEW(arena, struct policy);

    if (!policy)
        return NULL;
    whole(&(struct codec){NULL, in, arena, secrets}, policy);
    return in->failed || arena->failed || secrets->failed || !policy->grants_count ? NULL : policy;
}
