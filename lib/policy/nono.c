#include "policy/nono.h"

#define AGENT_GROUPS                                                                               \
    "node_runtime rust_runtime python_runtime nix_runtime git_config linux_sysfs_read"

/* An agent's base is here without the agent's own state, which its commands do not need. */
static const struct {
    const char *names, *groups, *access;
} bases[] = {
    {"linux-host-compat", "linux_sysfs_read", "none"},
    {"python-dev", "python_runtime", "readwrite"},
    {"node-dev", "node_runtime", "readwrite"},
    {"bun-dev", "bun_runtime", "readwrite"},
    {"go-dev", "go_runtime go_runtime_linux", "readwrite"},
    {"java-dev", "java_runtime", "readwrite"},
    {"rust-dev", "rust_runtime", "readwrite"},
    {"mise-dev", "mise_manager", "readwrite"},
    {"claude claude-code codex opencode pi", AGENT_GROUPS, "readwrite"},
};

const char *nono_base(struct arena *arena, const char *name)
{
    if (texts_match(WORDS("nolabs-ai/*", "always-further/*"), name, 0))
        name = strchr(name, '/') + 1;
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        if (texts_have(text_split(arena, bases[i].names, " "), name))
            return text_printf(
                arena, "{\"groups\": {\"include\": [\"%s\"]}, \"workdir\": {\"access\": \"%s\"}}",
                texts_join(arena, text_split(arena, bases[i].groups, " "), "\", \""),
                bases[i].access);
    }
    return NULL;
}

/* No allow_vars lets these variables through there. */
const char nono_default_base[] =
    "{\"groups\": {\"include\": [\"user_tools\", \"homebrew_linux\"]},"
    " \"environment\": {\"deny_vars\": ["
    "\"BASH_ENV\", \"BASH_FUNC_*\", \"CDPATH\", \"DOTNET_STARTUP_HOOKS\", \"DYLD_*\", \"ENV\","
    "\"GEM_HOME\", \"GEM_PATH\", \"GLOBIGNORE\", \"GOFLAGS\", \"IFS\", \"JAVA_TOOL_OPTIONS\","
    "\"LD_*\", \"NODE_OPTIONS\", \"NODE_PATH\", \"OP_*\", \"PERL5LIB\", \"PERL5OPT\","
    "\"PROMPT_COMMAND\", \"PYTHONPATH\", \"PYTHONSTARTUP\", \"RUBYLIB\", \"RUBYOPT\","
    "\"_JAVA_OPTIONS\"]}}";

/* clang-format off */
const char *const nono_system_paths[] = {
    "/bin", "/lib", "/lib64", "/sbin",
    "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/sbin", "/usr/share",
    "/usr/local/bin", "/usr/local/lib", "/usr/local/lib64",
    "/etc/alternatives", "/etc/ca-certificates", "/etc/crypto-policies", "/etc/gai.conf",
    "/etc/hosts", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d", "/etc/locale.conf",
    "/etc/locale.gen", "/etc/localtime", "/etc/nsswitch.conf", "/etc/os-release", "/etc/pki",
    "/etc/services", "/etc/ssl", "/etc/terminfo", "/etc/timezone", NULL,
};

const char *const nono_secrets[] = {
    "~/.1password", "~/.credentials", "~/.env", "~/.envrc", "~/.gcloud", "~/.history", "~/.keys",
    "~/.op", "~/.python_history", "~/.secrets", "~/.zlogout", "~/.local/share/keyrings",
    "~/.config/BraveSoftware", "~/.config/chromium", "~/.config/fish", "~/.config/gcloud",
    "~/.config/google-chrome", "~/.config/microsoft-edge", "~/.config/op", "~/.config/opera",
    "~/.config/vivaldi", "~/.nono", NULL,
};

static const struct group {
    const char *name;
    unsigned access;
    const char *paths; /* between spaces */
} groups[] = {
    {"bun_runtime", LOADER_READ, "~/.bun"},
    {"claude_cache_linux", LOADER_ALL, "~/.cache/claude-cli-nodejs"},
    {"claude_code_linux", LOADER_READ, "~/.local/share/claude"},
    {"git_config", LOADER_READ,
     "~/.gitconfig ~/.gitignore_global ~/.config/git/attributes ~/.config/git/config "
     "~/.config/git/ignore"},
    {"go_runtime", LOADER_READ, "~/go /usr/local/go"},
    {"go_runtime_linux", LOADER_ALL, "~/.cache/go-build"},
    {"homebrew_linux", LOADER_READ, "/home/linuxbrew/.linuxbrew"},
    {"java_runtime", LOADER_READ,
     "~/.gradle/caches ~/.gradle/wrapper ~/.m2/repository ~/.m2/wrapper ~/.sdkman"},
    {"linux_sysfs_read", LOADER_READ, "/sys"},
    {"mise_manager", LOADER_READ, "/etc/mise ~/.config/mise ~/.local/bin/mise ~/.local/share/mise"},
    {"nix_runtime", LOADER_READ,
     "/etc/profiles/per-user /nix/store /nix/var/nix/profiles /run/current-system/sw "
     "~/.local/state/nix/defexpr ~/.local/state/nix/profile ~/.local/state/nix/profiles "
     "~/.nix-defexpr ~/.nix-profile"},
    {"node_runtime", LOADER_READ,
     "~/.fnm ~/.local/share/fnm ~/.local/share/pnpm ~/.node ~/.npm ~/.nvm"},
    {"opencode_linux", LOADER_READ, "~/.opencode/bin"},
    {"python_runtime", LOADER_READ, "~/.conda ~/.local/lib ~/.local/share/uv ~/.pyenv"},
    {"rust_runtime", LOADER_READ, "~/.cargo ~/.rustup"},
    {"user_caches_linux", LOADER_ALL, "~/.cache"},
    {"user_tools", LOADER_READ,
     "~/.local/bin ~/.local/share/applications ~/.local/share/bash-completion ~/.local/share/man "
     "~/.local/share/zsh"},
    {"vscode_linux", LOADER_ALL, "~/.config/Code ~/.vscode"},
};

/* These are for macOS, or hold here whatever a profile says, or would open the host's /tmp and
 * /run, or check only the program that nono itself starts. */
static const char *const idle_groups[] = {
    "*_macos", "deny_macos_private",
    "deny_browser_data_linux", "deny_credentials", "deny_keychains_linux", "deny_shell_configs",
    "deny_shell_history", "system_read_linux_core", "system_write_linux", "unlink_protection",
    "linux_runtime_state", "linux_temp_read",
    "dangerous_commands", "dangerous_commands_linux", NULL,
};
/* clang-format on */

static bool is_excluded(const struct loader *loader, const char *name)
{
    for (struct node *entry = node_items(node_get(loader->profile.root, "groups"), "exclude");
         entry; entry = entry->next) {
        if (strcmp(text_or_empty(loader_entry_text(entry, "name")), name) == 0)
            return true;
    }
    return false;
}

static void grant(struct loader *loader, const struct group *group)
{
    struct wish wish = {.access = group->access,
                        .origin = text_printf(loader->arena, "group %s", group->name)};

    for (const char *const *path = text_split(loader->arena, group->paths, " "); *path; path++) {
        wish.path = loader_expand(loader, *path, NULL, EXPAND_PATH);
        if (wish.path && path_type(wish.path))
            loader_add(loader, &loader->sets[POLICY_FLOOR], wish);
    }
}

bool nono_take_group(struct loader *loader, const struct node *entry, const char *name)
{
    bool excluded = is_excluded(loader, name);

    if (excluded && strcmp(name, "system_read_linux_core") == 0)
        loader_fail(loader, entry, "the system's programs and libraries cannot be left out");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (strcmp(groups[i].name, name) != 0)
            continue;
        if (!excluded)
            grant(loader, &groups[i]);
        return true;
    }
    return texts_match(idle_groups, name, 0);
}

void nono_list_groups(struct arena *arena, struct list *names)
{
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        list_add_new(arena, names, groups[i].name);
}
