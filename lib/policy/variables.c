#include "policy/variables.h"

#include <unistd.h>

#include "policy/git_settings.h"
#include "policy/java.h"

#define OWN_LOOPBACK "localhost,127.0.0.1,::1,0.0.0.0"

const char *const variables_usual[] = {
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TERM", "TZ", NULL,
};

const char *const variables_of_session[] = {
    "TMPDIR",  "TMP",     "TEMP",    "XDG_RUNTIME_DIR", "OLDPWD",        "PS[0-4]",
    "*_proxy", "*_PROXY", "DISPLAY", "WAYLAND_DISPLAY", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS",
    NULL,
};

static const char *const proxy_settings[] = {
    "http_proxy=" POLICY_PROXY_URL,
    "https_proxy=" POLICY_PROXY_URL,
    "HTTP_PROXY=" POLICY_PROXY_URL,
    "HTTPS_PROXY=" POLICY_PROXY_URL,
    "no_proxy=" OWN_LOOPBACK,
    "NO_PROXY=" OWN_LOOPBACK,
    NULL,
};

/* Some versions of Node print a warning for it, so it is set only where it gains a connection. */
static const char node_setting[] = "NODE_USE_ENV_PROXY=1";

/* These make the C library load code or data of the caller's choice, and never pass. */
static const char *const loader_variables[] = {
    "LD_*",    "GCONV_PATH",  "GLIBC_TUNABLES", "GETCONF_DIR", "LOCPATH",
    "NLSPATH", "HOSTALIASES", "MALLOC_TRACE",   NULL,
};

/* These do the same to interpreters and libraries, and pass only by their exact names. */
static const char *const startup_variables[] = {
    "BASH_ENV",          "ENV",
    "BASH_FUNC_*",       "SHELLOPTS",
    "BASHOPTS",          "PS4",
    "ZDOTDIR",           "PYTHONPATH",
    "PYTHONHOME",        "PYTHONSTARTUP",
    "PYTHONUSERBASE",    "NODE_OPTIONS",
    "NODE_PATH",         "PERL5OPT",
    "PERL5LIB",          "PERLLIB",
    "RUBYOPT",           "RUBYLIB",
    "CLASSPATH",         "JDK_JAVA_OPTIONS",
    "JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS",
    "OPENSSL_CONF",      "OPENSSL_MODULES",
    "OPENSSL_ENGINES",   NULL,
};

bool variables_is_reserved(const char *entry)
{
    const char *rest = text_after(entry, "AGENT_SANDBOX_EXECD_SOCKET");

    return rest && (!*rest || *rest == '=');
}

const char *variables_name(struct arena *arena, const char *entry)
{
    return text_copy(arena, entry, strcspn(entry, "="));
}

static bool names_a_proxy(const struct list *entries)
{
    for (size_t i = 0; i < entries->count; i++) {
        const char *entry = entries->items[i], *suffix = strcasestr(entry, "_proxy=");

        if (suffix && suffix < strchr(entry, '='))
            return true;
    }
    return false;
}

void variables_set_network(struct arena *arena, struct list *entries,
                           const struct policy_network *network)
{
    /* A proxy that would refuse everything gives way to one that the profile names. */
    bool wanted = network->proxied && (*network->allow_domains || !names_a_proxy(entries));

    for (size_t i = 0; wanted && proxy_settings[i]; i++)
        list_set(arena, entries, proxy_settings[i]);
    if (*network->allow_domains)
        list_set(arena, entries, node_setting);
    /* There is no UDP, so the resolver must use TCP. */
    if (*network->tcp_connect_ports)
        list_set(arena, entries, "RES_OPTIONS=use-vc");
}

const char *const *variables_for_command(struct arena *arena, const struct policy_launch *launch,
                                         const struct policy_network *callers,
                                         const char *const *envp)
{
    struct list entries = {0};

    for (; *envp; envp++) {
        const char *name = variables_name(arena, *envp);

        if (!strchr(*envp, '=') || !texts_match(launch->allow_vars, name, 0) ||
            variables_is_reserved(name) || texts_match(loader_variables, name, 0))
            continue;
        if (texts_match(startup_variables, name, 0) && !texts_have(launch->allow_vars, name))
            continue;
        /* The caller's proxy is on the caller's loopback. */
        if (!callers->proxied || !texts_have(proxy_settings, *envp))
            list_add(arena, &entries, *envp);
    }
    for (const char *const *entry = launch->set_vars; *entry; entry++)
        list_set(arena, &entries, text_copy(arena, *entry, strlen(*entry)));
    git_settings_add(arena, &entries);
    if (texts_have(launch->set_vars, node_setting))
        java_add_options(arena, &entries, true);
    return list_texts(&entries);
}

static _Thread_local const char *const *assumed;

const char *const *variables_all(void)
{
    return assumed   ? assumed
           : environ ? (const char *const *)environ
                     : list_texts(&(struct list){0});
}

const char *variables_get(const char *name)
{
    return texts_value(variables_all(), name);
}

void variables_assume(const char *const *environment)
{
    assumed = environment;
}
