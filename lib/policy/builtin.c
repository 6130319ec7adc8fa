/* The built-in profiles: `default`, which every profile starts from, and `workspace`. */
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/hash.h"
#include "policy/nono.h"
#include "policy/variables.h"

#define CLOSED_ROW "default: credentials are closed"
#define USUAL_BASE "$XDG_CACHE_HOME/agent-sandbox"

static const char *const system_directories[] = {
    "/usr", "/etc", "/opt", "/sys", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", NULL,
};

static const char *const devices[] = {
    "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", NULL,
};

static const char *const host_secrets[] = {
    "/etc/shadow",      "/etc/shadow-",
    "/etc/gshadow",     "/etc/gshadow-",
    "/etc/krb5.keytab", "/etc/security/opasswd",
    "/etc/ssl/private", "/etc/wireguard",
    "/etc/letsencrypt", "/etc/pki/tls/private",
    "/etc/dropbear",    "/etc/NetworkManager/system-connections",
    "/etc/credstore",   NULL,
};

/* Closed even where a wider grant takes in the home directory, or a toolchain's. */
static const char *const user_secrets[] = {
    "~/.ssh",
    "~/.gnupg",
    "~/.aws",
    "~/.azure",
    "~/.kube",
    "~/.docker",
    "~/.netrc",
    "~/.npmrc",
    "~/.pypirc",
    "~/.pki",
    "~/.git-credentials",
    "~/.vault-token",
    "~/.terraform.d",
    "~/.password-store",
    "~/.mozilla",
    "~/.bash_history",
    "~/.zsh_history",
    "~/.claude.json",
    "~/.claude/.credentials.json",
    "~/.codex/auth.json",
    "~/.gemini/.env",
    "~/.gemini/oauth_creds.json",
    "~/.cache/huggingface/token",
    "~/.cache/huggingface/stored_tokens",
    "~/.cargo/credentials",
    "~/.cargo/credentials.toml",
    "$XDG_CONFIG_HOME/gcloud",
    "$XDG_CONFIG_HOME/gh",
    "$XDG_CONFIG_HOME/git/credentials",
    "$XDG_CONFIG_HOME/google-chrome",
    "$XDG_CONFIG_HOME/chromium",
    "$XDG_CONFIG_HOME/mise/age.txt",
    "$XDG_DATA_HOME/keyrings",
    "$XDG_DATA_HOME/uv/credentials",
    NULL,
};

/* Closed likewise, and guarded, since a job could make one that the user lacks. */
static const char *const start_up_files[] = {
    "~/.bashrc",  "~/.bash_profile", "~/.bash_login", "~/.bash_logout", "~/.bash_aliases",
    "~/.profile", "~/.zshrc",        "~/.zshenv",     "~/.zprofile",    "~/.zlogin",
    NULL,
};

static void close_all(struct loader *loader, const char *const *paths, struct wish wish)
{
    for (; *paths; paths++) {
        wish.path = loader_expand(loader, *paths, NULL, EXPAND_DENIAL);
        loader_add(loader, &loader->denied, wish);
    }
}

static void close_host_secret(struct loader *loader, const char *path)
{
    /* What the caller cannot read needs no mount. */
    if (access(path, R_OK) == 0 || (errno == EACCES && access(path, X_OK) == 0))
        loader_add(loader, &loader->denied, (struct wish){.path = path, .origin = CLOSED_ROW});
}

static void close_secrets(struct loader *loader)
{
    const char *cargo_home = loader_path_variable("CARGO_HOME");
    struct wish wish = {.origin = CLOSED_ROW};
    struct list keys = {0};

    for (const char *const *path = host_secrets; *path; path++)
        close_host_secret(loader, *path);
    path_glob(loader->arena, "/etc/ssh", "ssh_host_*_key", &keys, &keys);
    for (size_t i = 0; i < keys.count; i++)
        close_host_secret(loader, keys.items[i]);
    close_all(loader, user_secrets, wish);
    if (loader->profile.nono)
        close_all(loader, nono_secrets, wish);
    close_all(loader, start_up_files,
              (struct wish){.origin = "default: shell start-up files are closed", .guarded = true});
    for (int i = 0; cargo_home && i < 2; i++) {
        wish.path = path_join(loader->arena, cargo_home, i ? "credentials.toml" : "credentials");
        loader_add(loader, &loader->denied, wish);
    }
}

/* In a user namespace root's files seem to be nobody's, and ssh refuses such configuration. */
static void copy_ssh_configuration(struct loader *loader)
{
    struct list files = {0};

    list_add(loader->arena, &files, "/etc/ssh/ssh_config");
    list_add(loader->arena, &files, "/etc/crypto-policies/back-ends/openssh.config");
    path_glob(loader->arena, "/etc/ssh/ssh_config.d", "*", &files, NULL);
    for (size_t i = 0; i < files.count; i++) {
        if (path_type(files.items[i]) == S_IFREG && access(files.items[i], R_OK) == 0)
            loader_add(loader, &loader->copied,
                       (struct wish){.path = files.items[i], .origin = "default: ssh's settings"});
    }
}

static bool is_ours_to_fill(struct arena *arena, const char *path)
{
    struct stat status;

    while (stat(path, &status) < 0) {
        if (errno != ENOENT || strcmp(path, "/") == 0)
            return false;
        path = path_parent(arena, path);
    }
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && access(path, W_OK) == 0;
}

static const char *spare_base(struct arena *arena)
{
    return text_printf(arena, "%s/agent-sandbox-%u",
                       text_or_empty(path_resolve(arena, "/var/tmp", NULL)), (unsigned)geteuid());
}

const char *const *policy_lasting_bases(struct arena *arena)
{
    struct loader loader = {.arena = arena, .home = loader_path_variable("HOME")};
    const char *base = loader_expand(&loader, USUAL_BASE, NULL, EXPAND_VALUE);
    struct list bases = {0};

    if (base && (base = path_resolve(arena, base, NULL)))
        list_add(arena, &bases, base);
    /* With a home that serves, what is in the spare one is another home's. */
    if (!base || !is_ours_to_fill(arena, base))
        list_add_new(arena, &bases, spare_base(arena));
    return list_texts(&bases);
}

const char *policy_state_dir(struct arena *arena, const char *base, const char *workdir)
{
    /* Toolchains put this path into scripts, where a space or a quote would break them. */
    const char *name = path_name(workdir);
    int plain =
        (int)strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    return text_printf(arena, "%s/%.*s-%016jx", base, MIN(plain, 24), name,
                       (uintmax_t)hash_text(HASH_START, workdir));
}

static void name_lasting_directories(struct loader *loader)
{
    struct arena *arena = loader->arena;
    struct policy *policy = loader->policy;
    const char *caches = loader_expand(loader, USUAL_BASE, NULL, EXPAND_PATH);
    const char *key = policy->workdir ? policy->workdir : "/none";
    struct list links = {0};

    caches = caches ? path_resolve(arena, caches, &links) : NULL;
    for (size_t i = 0; i < links.count; i += 2) {
        if (path_within(links.items[i], key) && !path_within(text_or_empty(caches), key))
            caches = NULL;
    }
    if (!caches || !is_ours_to_fill(arena, caches))
        caches = spare_base(arena);
    policy->state_dir = policy_state_dir(arena, caches, key);
    policy->tmp_dir = path_join(arena, policy->state_dir, "tmp");
    loader_add(loader, &loader->denied,
               (struct wish){.path = caches,
                             .source = WISH_CLOSED,
                             .origin = "default: the sandboxes' own state is closed",
                             .lasting = true});
}

/* It is beside this program or, for one that only links the library, under the helpers' prefix. */
static void add_shell_program(struct loader *loader, const char *beside, const char *helpers,
                              struct wish wish)
{
    struct arena *arena = loader->arena;
    const char *prefix = path_parent(arena, path_parent(arena, helpers));
    const char *places[] = {beside, path_join(arena, prefix, "bin"),
                            path_join(arena, prefix, "src")};

    for (size_t i = !beside; i < COUNT_OF(places) && !loader->policy->shell_program; i++) {
        wish.path = path_join(arena, places[i], "execd-sh");
        if (path_type(wish.path) != S_IFREG)
            continue;
        loader->policy->shell_program = wish.path;
        loader_add(loader, &loader->protected, wish);
        loader_add(loader, &loader->sets[POLICY_FLOOR], wish);
    }
}

static void add_own_programs(struct loader *loader, const char *helper_dir)
{
    static const char *const helpers[] = {"execd-supervisor", "execd-shim", "execd-proxy"};
    struct wish wish = {.access = LOADER_READ, .origin = "default: this program", .fixed = true};
    struct wishes *floor = &loader->sets[POLICY_FLOOR];
    const char *beside = NULL;
    char self[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", self, sizeof(self));

    if (length > 0 && *self == '/') {
        wish.path = text_copy(loader->arena, self, (size_t)length);
        loader_add_resolved(loader, &loader->protected, wish);
        if (strcmp(path_name(wish.path), "agent-sandbox") == 0)
            loader_add_resolved(loader, floor, wish);
        if (texts_have(WORDS("agent-sandbox", "execd-sh"), path_name(wish.path)))
            beside = path_parent(loader->arena, wish.path);
    }
    if (!helper_dir || (*helper_dir != '/' && !loader->cwd))
        return;
    const char *directory = path_join(loader->arena, loader->cwd, helper_dir);
    add_shell_program(loader, beside, directory, wish);
    for (size_t i = 0; i < COUNT_OF(helpers); i++) {
        wish.path = path_join(loader->arena, directory, helpers[i]);
        loader_add(loader, &loader->protected, wish);
    }
    wish.path = text_printf(loader->arena, "%s", directory);
    if (strcmp(path_name(directory), "agent-sandbox") == 0)
        loader_add(loader, floor, wish);
}

void loader_add_default(struct loader *loader, const char *helper_dir)
{
    struct wish wish = {
        .access = LOADER_READ, .origin = "default: system directories", .fixed = true};

    if (loader->profile.nono) {
        /* Among these are files, which the host may replace. */
        wish = (struct wish){.access = LOADER_READ, .origin = "default: nono's system paths"};
        /* nono does not look for the enclosing checkout. */
        if (loader->policy->workdir && !loader->options->workdir)
            loader->policy->workdir = loader->cwd;
    }
    for (const char *const *path = loader->profile.nono ? nono_system_paths : system_directories;
         *path; path++) {
        wish.path = path_exists(*path) ? *path : NULL;
        loader_add(loader, &loader->common, wish);
    }
    /* It is often a link into /run. */
    wish.path = "/etc/resolv.conf";
    wish.fixed = false;
    loader_add(loader, &loader->common, wish);
    for (const char *const *path = devices; *path; path++)
        LIST_PUSH(loader->arena, loader->common.items, loader->common.count,
                  {*path, POLICY_READ | POLICY_WRITE, .origin = "default: devices", .fixed = true,
                   .lasting = true});
    name_lasting_directories(loader);
    close_secrets(loader);
    add_own_programs(loader, helper_dir);
    if (geteuid() != 0 && loader->policy->isolation == POLICY_NAMESPACES)
        copy_ssh_configuration(loader);
}

void loader_add_workspace(struct loader *loader)
{
    const struct git_checkout *checkout = &loader->checkout;
    const char *workdir = loader->policy->workdir;
    struct wishes *floor = &loader->sets[POLICY_FLOOR];

    /* A profile's own workdir.access stands in for this row. */
    if (!node_text(node_get(loader->profile.root, "workdir"), "access")) {
        struct wish wish = {.access = LOADER_ALL, .origin = "workspace: the workdir"};

        wish.path = loader_expand(loader, "$WORKDIR", NULL, EXPAND_PATH);
        loader_add(loader, floor, wish);
        if (workdir && checkout->common && strcmp(checkout->top, workdir) == 0 &&
            !path_within(checkout->common, workdir)) {
            wish.path = checkout->common;
            wish.origin = "workspace: the checkout's git directory";
            loader_add(loader, floor, wish);
        }
    }
    loader->policy->cache_dir = path_join(loader->arena, loader->policy->state_dir, "cache");
    loader->git_origin = "workspace: the user's git configuration";
    loader_add_git_files(
        loader, floor,
        (struct wish){.access = LOADER_READ, .origin = "workspace: the user's git hooks"}, true);
    loader_add_toolchains(loader);
    list_add_all(loader->arena, &loader->passed_vars, variables_usual);
}
