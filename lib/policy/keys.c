/* The two commands of --allow-signing and --allow-ssh: their grants, and their rules. */
#include "policy/keys.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/executable.h"
#include "policy/host_program.h"
#include "policy/key_settings.h"
#include "policy/rules.h"
#include "policy/variables.h"

/* One command, for whichever caller. */
struct key_command {
    struct loader *loader;
    const char *name, *flag;
    const char *git_variable; /* NAME=VALUE, which leads a caller's git to it */
    struct wishes wishes;
    struct list variables;
    struct policy_launch launch;
    bool has_network;
};

static struct wish *grant(struct key_command *command, const char *path, unsigned access)
{
    return loader_add(command->loader, &command->wishes,
                      (struct wish){path, access, WISH_OPTION, .origin = command->flag});
}

/* Whoever could write it would choose what runs with the key. */
static void grant_settings(struct key_command *command, const char *path)
{
    struct loader *loader = command->loader;

    if (path_exists(path) && grant(command, path, POLICY_READ))
        loader_add(loader, &loader->protected, (struct wish){path, .origin = command->flag});
}

/* It is closed to the other sets, where no row has closed it yet. */
static void grant_secret(struct key_command *command, const char *path, unsigned access)
{
    struct loader *loader = command->loader;
    const struct wish *wish = grant(command, path, access);
    bool closed = !wish;

    for (size_t i = 0; !closed && i < loader->denied.count; i++)
        closed = path_within(wish->path, loader->denied.items[i].path);
    if (!closed)
        loader_add_resolved(loader, &loader->denied,
                            (struct wish){wish->path, 0, WISH_CREDENTIAL, .origin = command->flag});
}

static void pass_variables(struct key_command *command, const char *const *names)
{
    struct arena *arena = command->loader->arena;

    for (; *names; names++) {
        if (variables_get(*names))
            list_set(arena, &command->variables,
                     text_printf(arena, "%s=%s", *names, variables_get(*names)));
    }
}

static void grant_agent(struct key_command *command)
{
    const char *socket = loader_path_variable("SSH_AUTH_SOCK");

    if (socket && path_type(socket) != S_IFDIR)
        grant_secret(command, text_printf(command->loader->arena, "%s", socket),
                     POLICY_READ | POLICY_CONNECT);
    pass_variables(command, WORDS("SSH_AUTH_SOCK"));
    /* Nothing is asked on a job's terminal, where the job could read the answer, or give it. */
    list_set(command->loader->arena, &command->variables, "SSH_ASKPASS_REQUIRE=force");
    list_set(command->loader->arena, &command->variables, "SSH_ASKPASS=/bin/false");
}

/* Returns the program's path, or NULL. */
static const char *grant_program(struct key_command *command, const char *name)
{
    struct loader *loader = command->loader;
    const char *path = executable_find(loader->arena, name, EXECUTABLE_USUAL_PATH);
    const struct wish *wish = grant(command, path, LOADER_READ);

    if (wish)
        loader_add_resolved(loader, &loader->trusted, *wish);
    for (size_t i = 0; wish && i < loader->policy->command_count; i++) {
        if (strcmp(text_or_empty(loader->policy->commands[i].executable), wish->path) == 0)
            loader_fail(loader, NULL, "%s runs %s, which the profile's command_policies control",
                        command->flag, name);
    }
    return path;
}

static void add_rule(struct key_command *command, bool allows, const char *const *words,
                     const char *reason)
{
    struct arena *arena = command->loader->arena;
    struct list copy = {0};

    list_add_all(arena, &copy, words);
    /* Only a request for ssh has words that are not the rules' to judge. */
    bool open_ended = !words || strcmp(*words, KEYS_SSH) == 0;
    LIST_PUSH(arena, command->launch.rules, command->launch.rule_count,
              {allows, open_ended ? POLICY_ARGV_PREFIX : POLICY_ARGV_EXACT, list_texts(&copy),
               .reason = reason});
}

/* ---- Signing ---- */

static void grant_ssh_key(struct key_command *command, const char *key)
{
    struct loader *loader = command->loader;
    struct arena *arena = loader->arena;
    const char *path =
        keys_is_public_ssh(key) ? NULL : git_config_path(arena, key, loader->home, "/");
    const char *home = text_after(key, "~/") ? loader_path_variable("HOME") : NULL;

    add_rule(command, true, WORDS(KEYS_SIGN_SSH, path ? path : key), command->flag);
    if (home)
        add_rule(command, true, WORDS(KEYS_SIGN_SSH, git_config_path(arena, key, home, "/")),
                 command->flag);
    if (!path || path_type(path) == S_IFDIR)
        return;
    /* Given either half of a pair, ssh-keygen looks for the other. */
    if (texts_match(WORDS("*.pub"), path, 0))
        path = text_copy(arena, path, strlen(path) - strlen(".pub"));
    if (path_type(path) != S_IFDIR)
        grant_secret(command, path, POLICY_READ);
    /* The public half chooses among the agent's keys. */
    grant_settings(command, text_printf(arena, "%s.pub", path));
}

static void grant_gpg(struct key_command *command, bool signs)
{
    struct loader *loader = command->loader;
    struct arena *arena = loader->arena;
    const char *home = loader_path_variable("GNUPGHOME");

    home = home ? text_printf(arena, "%s", home)
                : loader_expand(loader, "~/.gnupg", NULL, EXPAND_PATH);
    add_rule(command, true, WORDS(KEYS_VERIFY_GPG), command->flag);
    const char *program = grant_program(command, "gpg");
    if (!home || path_type(home) != S_IFDIR)
        return;
    grant_secret(command, home, POLICY_READ | POLICY_CONNECT);
    grant_settings(command, path_join(arena, home, "gpg.conf"));
    grant_settings(command, path_join(arena, home, "common.conf"));
    grant_secret(command, text_printf(arena, "/run/user/%u/gnupg", (unsigned)geteuid()),
                 POLICY_READ | POLICY_CONNECT);
    /* The agent asks for a passphrase where these say. A job's terminal has a name that means
     * another on the host. */
    list_set(arena, &command->variables, "GPG_TTY=/dev/null");
    pass_variables(command, WORDS("GNUPGHOME", "GPG_TTY", "TERM", "DISPLAY", "XAUTHORITY",
                                  "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"));
    loader->policy->gpg_program = signs ? program : NULL;
}

static void describe_signing(struct key_command *command, struct signing_settings *settings)
{
    struct loader *loader = command->loader;
    bool uses_gpg = false, uses_ssh = false;

    key_settings_read_git(loader, settings);
    for (const char *const *key = list_texts(&settings->keys); *key; key++) {
        bool is_ssh = keys_is_public_ssh(*key) || **key == '/' || text_after(*key, "~/");

        if (is_ssh)
            grant_ssh_key(command, *key);
        else if (**key != '-')
            add_rule(command, true, WORDS(KEYS_SIGN_GPG, *key), command->flag);
        uses_ssh |= is_ssh;
        uses_gpg |= !is_ssh;
    }
    if (uses_ssh) {
        grant_program(command, "ssh-keygen");
        grant_agent(command);
    }
    grant_gpg(command, uses_gpg);
    add_rule(command, false, NULL,
             "--allow-signing signs only with the user.signingKey that git's configuration had "
             "when the sandbox opened");
}

/* ---- ssh ---- */

/* ssh does not look at HOME. */
static const char *home_of_account(struct loader *loader)
{
    struct buffer entry = {.arena = loader->arena};

    host_program_getent("passwd", geteuid(), &entry);
    const char *field = buffer_string(&entry);
    for (int i = 0; field && i < 5; i++)
        field = strchr(field, ':') ? strchr(field, ':') + 1 : NULL;
    return field && *field == '/' ? text_copy(loader->arena, field, strcspn(field, ":\n"))
                                  : loader->home;
}

static void allow_host(struct key_command *command, const char *text, const struct node *node)
{
    struct keys_address address;

    if (!keys_parse_address(command->loader->arena, text, &address))
        loader_fail(command->loader, node, "%s\"%.300s\" is not [USER@]HOST[:PORT]",
                    node ? "" : "--allow-ssh ", text);
    const char *user = *address.user ? address.user : NULL;
    bool usual = texts_have(WORDS("", "22"), address.port);
    add_rule(command, true, WORDS(KEYS_SSH, address.host, usual ? "" : address.port, user),
             command->flag);
    if (usual)
        add_rule(command, true, WORDS(KEYS_SSH, address.host, "22", user), command->flag);
}

static void describe_ssh(struct key_command *command)
{
    struct loader *loader = command->loader;
    const char *home = home_of_account(loader);
    struct ssh_settings settings = {0};

    for (struct node *entry = node_items(loader->profile.root, "allow_ssh"); entry;
         entry = entry->next)
        allow_host(command, entry->text, entry);
    for (const char *const *text = loader->options->allow_ssh; text && *text; text++)
        allow_host(command, *text, NULL);
    add_rule(command, false, NULL, "--allow-ssh does not name this host, port and user");
    command->has_network = true;
    grant_program(command, "ssh");
    grant_agent(command);
    if (!home)
        return;
    grant_secret(command, path_join(loader->arena, home, ".ssh"), POLICY_READ | POLICY_CONNECT);
    key_settings_read_ssh(loader->arena, home, &settings);
    for (size_t i = 0; i < settings.obeyed.count; i++)
        grant_settings(command, settings.obeyed.items[i]);
    for (size_t i = 0; i < settings.secrets.count; i++)
        grant_secret(command, settings.secrets.items[i], POLICY_READ | POLICY_CONNECT);
}

/* ---- Both ---- */

static void add_grants(struct key_command *command, const struct wish *program, const char *caller)
{
    struct loader *loader = command->loader;
    struct policy_launch *launch = ARENA_NEW(loader->arena, struct policy_launch);
    size_t number = loader_add_grants(loader, command->name, caller);

    if (!launch || number == POLICY_FLOOR)
        return;
    struct policy_grants *grants = &loader->policy->grants[number];
    struct wishes *set = &loader->sets[number];
    *launch = command->launch;
    grants->launch = launch;
    grants->network.allow_all = command->has_network;
    grants->apart = true;
    loader_add_resolved(loader, set, *program);
    for (size_t i = 0; i < command->wishes.count; i++)
        loader_add_resolved(loader, set, command->wishes.items[i]);
    /* The user's ProxyCommand may be any program, and a profile's own system paths may be fewer. */
    for (const char *const *path = WORDS("/usr", "/etc", "/bin", "/lib", "/lib64"); *path; path++)
        loader_add(loader, set,
                   (struct wish){*path, LOADER_READ, .origin = command->flag, .fixed = true});
}

/* The floor may call it, and so may a git that the profile controls. */
static void add_command(struct key_command *command, const struct wishes *shown)
{
    static const char *const none[] = {NULL}, *const passed[] = {"GIT_PROTOCOL", NULL};
    struct loader *loader = command->loader;
    struct arena *arena = loader->arena;
    struct policy *policy = loader->policy;
    struct policy_command *git = (struct policy_command *)policy_command(policy, "git");
    struct list words = {0};

    if (policy_command(policy, command->name))
        loader_fail(loader, NULL, "%s has a command named %s, and so has the profile",
                    command->flag, command->name);
    list_add(arena, &command->variables, "PATH=" EXECUTABLE_USUAL_PATH);
    pass_variables(command, WORDS("HOME", "USER", "LANG"));
    command->launch.set_vars = list_texts(&command->variables);
    command->launch.allow_vars = passed;
    command->launch.argv_prepend = command->launch.wrapper = none;
    for (size_t i = 0; i < policy->grants_count; i++) {
        struct policy_launch *launch = policy->grants[i].launch;
        struct list variables = {0};

        if (launch && strcmp(policy->grants[i].command, "git") != 0)
            continue;
        for (size_t j = 0; j < shown->count; j++)
            loader_add_resolved(loader, &loader->sets[i], shown->items[j]);
        list_add_all(arena, &variables, launch ? launch->set_vars : NULL);
        list_set(arena, launch ? &variables : &loader->set_vars, command->git_variable);
        if (launch)
            launch->set_vars = list_texts(&variables);
    }
    add_grants(command, &shown->items[0], NULL);
    if (git) {
        add_grants(command, &shown->items[0], git->name);
        list_add_all(arena, &words, git->can_use);
        list_add(arena, &words, command->name);
        git->can_use = list_texts(&words);
    }
    LIST_PUSH(arena, policy->commands, policy->command_count,
              {command->name, shown->items[0].path, none, none});
}

/* Gives `shown` execd-key and then execd-git. Returns whether they are there. */
static bool find_helpers(struct loader *loader, const char *helper_dir, const char *flag,
                         struct wishes *shown)
{
    struct arena *arena = loader->arena;

    if (loader->policy->isolation == POLICY_LANDLOCK)
        loader_fail(loader, NULL, "%s needs a mount namespace, and isolation landlock has none",
                    flag);
    for (const char *const *name = WORDS("execd-key", "execd-git"); *name; name++) {
        const char *path = text_printf(arena, "%s/%s", text_or_empty(helper_dir), *name);
        struct wish wish = {path_join(arena, text_or_empty(loader->cwd), path), LOADER_READ,
                            .origin = flag};

        if (!executable_is(wish.path))
            loader_fail(loader, NULL, "%s needs %s, which is missing", flag, wish.path);
        loader_add(loader, shown, wish);
        loader_add(loader, &loader->protected, wish);
    }
    if (loader->rc < 0 || shown->count < 2)
        return false;
    list_add_all(arena, &loader->name_links,
                 WORDS(KEYS_REQUEST_PATH, shown->items[0].path, KEYS_SIGN_PATH,
                       shown->items[1].path, KEYS_SSH_PATH, shown->items[1].path));
    return true;
}

void loader_add_keys(struct loader *loader, const char *helper_dir)
{
    const struct execd_sandbox_options *options = loader->options;
    const struct node *root = loader->profile.root;
    bool signs = options->allow_signing || node_number(root, "allow_signing");
    bool connects = (options->allow_ssh && *options->allow_ssh) || node_items(root, "allow_ssh");
    struct key_command sign = {loader, KEYS_SIGN_COMMAND, "--allow-signing",
                               .git_variable = KEYS_SIGN_VARIABLE "=" KEYS_SIGN_PATH};
    /* Go and npm set this variable where it is unset, and it outranks git's configuration. */
    struct key_command ssh = {loader, KEYS_SSH_COMMAND, "--allow-ssh",
                              .git_variable = "GIT_SSH_COMMAND=" KEYS_SSH_PATH};
    struct signing_settings settings = {0};
    struct wishes shown = {0};

    if ((!signs && !connects) ||
        !find_helpers(loader, helper_dir, signs ? sign.flag : ssh.flag, &shown))
        return;
    if (connects) {
        describe_ssh(&ssh);
        add_command(&ssh, &shown);
    }
    if (!signs)
        return;
    describe_signing(&sign, &settings);
    /* Verifying needs no key, so the caller does it. */
    const char *verifier = executable_find(loader->arena, "ssh-keygen", EXECUTABLE_USUAL_PATH);
    loader_add(loader, &shown, (struct wish){verifier, POLICY_EXECUTE, .origin = sign.flag});
    for (size_t i = 0; i < settings.signers.count; i++)
        loader_add(loader, &shown,
                   (struct wish){settings.signers.items[i], POLICY_READ, .origin = sign.flag});
    add_command(&sign, &shown);
}

void keys_start_agent(const struct policy *policy)
{
    struct buffer ignored = {0};

    if (policy->gpg_program)
        host_program_run(WORDS(policy->gpg_program, "--batch", "--list-secret-keys"), environ,
                         &ignored);
    buffer_free(&ignored);
}
