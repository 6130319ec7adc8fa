/* Public data that ordinary tools read from outside the system directories. */
#include <stdlib.h>
#include <sys/stat.h>

#include "policy/loader.h"
#include "policy/variables.h"

enum {
    MAX_BUNDLE_BYTES = 16 << 20
};

static const char *const databases[] = {
    "/var/lib/dpkg", "/var/lib/apt", "/var/lib/rpm",          "/var/lib/pacman",
    "/var/db/pkg",   "/var/db/xbps", "/var/lib/alternatives", "/var/lib/ca-certificates",
    "/var/lib/gems", "/var/lib/ghc", "/var/lib/texmf",        NULL,
};

/* Each names a PEM file, or directories of them. */
static const char *const certificate_variables[] = {
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "npm_config_cafile",
    "NPM_CONFIG_CAFILE",
    "YARN_HTTPS_CA_FILE_PATH",
    "GIT_PROXY_SSL_CAINFO",
    "CONDA_SSL_VERIFY",
    "HTTPLIB2_CA_CERTS",
    "PERL_LWP_SSL_CA_FILE",
    "DENO_CERT",
    "AWS_CA_BUNDLE",
    "BUNDLE_SSL_CA_CERT",
    "HEX_CACERTS_PATH",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    NULL,
};

static const char *const terminal_variables[] = {"TERMINFO", "TERMINFO_DIRS", NULL};

static void grant(struct loader *loader, const char *path, const char *origin, bool fixed)
{
    loader_add(
        loader, &loader->sets[POLICY_FLOOR],
        (struct wish){.path = path, .access = LOADER_READ, .origin = origin, .fixed = fixed});
}

static bool is_granted(struct loader *loader, const char *path)
{
    struct list links = {0};
    const char *real = path_resolve(loader->arena, path, &links);

    return real && (!links.count || wishes_access(&loader->common, path)) &&
           (wishes_access(&loader->common, real) |
            wishes_access(&loader->sets[POLICY_FLOOR], real)) &
               POLICY_READ;
}

/* Keys are often kept beside certificates, and at times in the same file. */
static void grant_certificate(struct loader *loader, const char *path, const char *named_by)
{
    struct buffer text = {0};

    if (path_read(path, MAX_BUNDLE_BYTES, &text) == 0 &&
        strstr(buffer_string(&text), "CERTIFICATE-----")) {
        if (!memmem(text.data, text.length, "PRIVATE KEY", strlen("PRIVATE KEY")))
            grant(loader, path, "workspace: certificates that the environment names", false);
        else if (named_by)
            list_add(loader->arena, &loader->notes,
                     text_printf(loader->arena,
                                 "the file in %s holds a private key, so jobs cannot read it; name "
                                 "one that has only certificates",
                                 named_by));
    }
    buffer_free(&text);
}

static void grant_certificates(struct loader *loader, const char *path, const char *variable)
{
    struct list names = {0};

    if (path_list(loader->arena, path, &names) < 0)
        grant_certificate(loader, path, variable);
    for (size_t i = 0; i < names.count; i++)
        grant_certificate(loader, path_join(loader->arena, path, names.items[i]), NULL);
}

/* ncurses looks in a directory that is named for the first letter. Only that one is granted, since
 * a variable may name a place that holds more. */
static void grant_terminals(struct loader *loader, const char *path, const char *variable)
{
    const char *name = text_or_empty(variables_get("TERM"));
    const char *directory = text_printf(loader->arena, "%s/%c", path, *name);

    (void)variable;
    if (*name && *name != '.' && path_exists(path_join(loader->arena, directory, path_name(name))))
        grant(loader, directory, "workspace: the terminal's description", true);
}

static void follow(struct loader *loader, const char *const *variables,
                   void (*take)(struct loader *loader, const char *path, const char *variable))
{
    for (; *variables; variables++) {
        const char *given = texts_value(loader->options->env, *variables);

        list_add(loader->arena, &loader->passed_vars, *variables);
        for (const char *const *path =
                 text_split(loader->arena, given ? given : variables_get(*variables), ":");
             *path; path++) {
            if (**path == '/' && !is_granted(loader, *path))
                take(loader, *path, *variables);
        }
    }
}

void loader_add_host_data(struct loader *loader)
{
    for (const char *const *path = databases; *path; path++) {
        if (path_exists(*path))
            grant(loader, *path, "workspace: what is installed", true);
    }
    follow(loader, certificate_variables, grant_certificates);
    follow(loader, terminal_variables, grant_terminals);
    if (loader->home)
        grant_terminals(loader, path_join(loader->arena, loader->home, ".terminfo"), NULL);
}
