#include "policy/key_settings.h"

#include <fnmatch.h>
#include <strings.h>
#include <sys/stat.h>

#include "policy/keys.h"

enum {
    MAX_INCLUDE_DEPTH = 10,
    MAX_FILES = 256,
    MAX_SSH_CONFIG_BYTES = 1 << 20,
};

/* ---- git ---- */

struct git_reading {
    struct loader *loader;
    struct signing_settings *settings;
    struct list addresses;
    bool uses_ssh;
    bool is_users; /* the file is not a repository's */
    size_t files;
};

/* A condition that is not on the directory may hold later, as one on the branch does. */
static bool may_include(const struct loader *loader, const char *key, const char *file)
{
    struct arena *arena = loader->arena;
    const char *exact = text_after(key, "includeif.gitdir:");
    const char *pattern = exact ? exact : text_after(key, "includeif.gitdir/i:");

    if (!pattern || !loader->checkout.dir)
        return true;
    pattern = text_copy(arena, pattern, strlen(pattern) - strlen(".path"));
    if (text_after(pattern, "./"))
        pattern = path_join(arena, path_parent(arena, file), pattern + 2);
    pattern = text_or_empty(git_config_path(arena, pattern, loader->home, "*"));
    const char *real = *pattern == '/' ? path_resolve(arena, pattern, NULL) : NULL;
    bool below = texts_match(WORDS("*/"), pattern, 0);
    return texts_match(WORDS(text_printf(arena, "%s%s", pattern, below ? "*" : ""),
                             real && below ? text_printf(arena, "%s/*", real) : real),
                       loader->checkout.dir, exact ? 0 : FNM_CASEFOLD);
}

static void read_git(struct git_reading *reading, const char *file, int depth)
{
    struct loader *loader = reading->loader;
    struct arena *arena = loader->arena;
    struct git_config config = {0};

    if (file && depth <= MAX_INCLUDE_DEPTH && reading->files++ < MAX_FILES)
        git_config_read(arena, file, &config);
    for (size_t i = 0; i < config.count; i++) {
        const char *key = config.settings[i].key, *value = text_or_empty(config.settings[i].value);
        const char *path = git_config_path(arena, value, loader->home, path_parent(arena, file));

        if (!path)
            continue;
        if (strcmp(key, "user.signingkey") == 0)
            list_add_new(arena, &reading->settings->keys, keys_spelling(arena, value));
        else if (strcmp(key, "gpg.format") == 0)
            reading->uses_ssh = strcmp(value, "ssh") == 0;
        /* A repository's may name a file that jobs can write, or any file to be shown to them.
         * Jobs can set its address, and would so choose among the user's GPG keys. */
        else if (!reading->is_users)
            continue;
        else if (texts_have(WORDS("user.email", "committer.email"), key))
            list_add_new(arena, &reading->addresses, text_printf(arena, "<%s>", value));
        else if (git_is_include(key) && may_include(loader, key, file))
            read_git(reading, path, depth + 1);
        else if (texts_have(WORDS("gpg.ssh.allowedsignersfile", "gpg.ssh.revocationfile"), key) &&
                 strchr("/~", *value))
            list_add_new(arena, &reading->settings->signers, path);
    }
}

void key_settings_read_git(struct loader *loader, struct signing_settings *settings)
{
    struct git_reading reading = {loader, settings, .is_users = true};

    for (const char *const *file = loader_git_configs(loader); *file; file++)
        read_git(&reading, *file, 0);
    reading.is_users = false;
    if (loader->checkout.common)
        read_git(&reading, path_join(loader->arena, loader->checkout.common, "config"), 0);
    /* With no key named, git asks gpg for the committer's. */
    if (!settings->keys.count && !reading.uses_ssh)
        settings->keys = reading.addresses;
}

/* ---- ssh ---- */

/* The next word of a line, which may be quoted; or NULL. */
static const char *take_word(struct arena *arena, const char **line)
{
    const char *start = *line + strspn(*line, " \t=");
    bool quoted = *start == '"';
    size_t length = strcspn(start += quoted, quoted ? "\"" : " \t=");

    *line = start + length + (quoted && start[length]);
    return length && (quoted || *start != '#') ? text_copy(arena, start, length) : NULL;
}

static void read_ssh(struct arena *arena, const char *home, const char *file,
                     struct ssh_settings *settings);

static void take_ssh_path(struct arena *arena, const char *home, const char *keyword,
                          const char *word, struct ssh_settings *settings)
{
    const char *below = text_after(word, "%d/");
    const char *path = below ? path_join(arena, home, below)
                             : git_config_path(arena, word, home, path_join(arena, home, ".ssh"));
    struct list found = {0};

    if (strcasecmp(keyword, "Include") == 0)
        path_glob(arena, "/", path + 1, &found, NULL);
    for (size_t i = 0; i < found.count; i++)
        read_ssh(arena, home, found.items[i], settings);
    if (path_type(path) != S_IFREG && path_type(path) != S_IFSOCK)
        return;
    if (texts_match(WORDS("UserKnownHostsFile", "CertificateFile"), keyword, FNM_CASEFOLD))
        list_add_new(arena, &settings->obeyed, path);
    if (texts_match(WORDS("IdentityFile", "IdentityAgent"), keyword, FNM_CASEFOLD))
        list_add_new(arena, &settings->secrets, path);
}

static void read_ssh(struct arena *arena, const char *home, const char *file,
                     struct ssh_settings *settings)
{
    struct buffer text = {.arena = arena};

    if (texts_have(settings->obeyed.items, file) || settings->obeyed.count >= MAX_FILES ||
        arena->failed || path_read(file, MAX_SSH_CONFIG_BYTES, &text) < 0)
        return;
    list_add(arena, &settings->obeyed, file);
    for (const char *const *line = text_split(arena, buffer_string(&text), "\r\n"); *line; line++) {
        const char *rest = *line, *keyword = take_word(arena, &rest), *word;

        if (!keyword || !texts_match(WORDS("Include", "*File", "*Agent"), keyword, FNM_CASEFOLD))
            continue;
        while ((word = take_word(arena, &rest)) && !arena->failed)
            take_ssh_path(arena, home, keyword, word, settings);
    }
}

void key_settings_read_ssh(struct arena *arena, const char *home, struct ssh_settings *settings)
{
    read_ssh(arena, home, path_join(arena, home, ".ssh/config"), settings);
    take_ssh_path(arena, home, "UserKnownHostsFile", "known_hosts", settings);
}
