/* From git-config(1) and git-lfs-config(5): settings that name no program, file or host, and that
 * turn off no check. The values are those that git accepts, since it dies of any other. */
#include <fnmatch.h>
#include <limits.h>
#include <unistd.h>

#include "workdir/harmless.h"

#define SWITCH "true false yes no on off 1 0 " KEYDIFF_BARE
/* glibc's matcher can overflow the stack on +(...), *(...) and !(...), so no pattern has those. */
#define NUMBER "[0-9]?([0-9])?([0-9])?([0-9])?([0-9]) [0-9]?([0-9])?([0-9])[km]"
#define TEXT "[!" KEYDIFF_BARE "]*"
#define NAME "*" /* of a remote: see has_plain_remote */

enum {
    MAX_CHANGES = 4096, /* that are judged; the rest is held */
    MAX_KEY_BYTES = 512,
    MAX_VALUE_BYTES = 4096,
    MAX_VALUES = 64,
};

enum condition {
    ALWAYS,
    ADDED,      /* only where the key was not set */
    IF_MADE,    /* only in a repository that a job has made */
    REMOTE_URL, /* the rest: see `meets` */
    OF_REMOTE,
    OF_BRANCH,
    TRACKING,
    PUSH_TARGET,
    IN_SEQUENCER,
    NEW_URL,
    WORKTREE,
};

struct row {
    const char *keys, *values;
    enum condition condition;
};

/* clang-format off */
static const struct row rows[] = {
    {"@(user|author|committer).@(name|email)", TEXT, ALWAYS},
    {"user.useconfigonly", SWITCH, ADDED},

    {"remote." NAME ".url", TEXT, REMOTE_URL},
    {"remote." NAME ".fetch", "?(+)refs/*:refs/remotes/* ?(+)refs/tags/*:refs/tags/* ^refs/*", OF_REMOTE},
    {"remote." NAME ".@(prune|skipdefaultupdate|skipfetchall)", SWITCH, OF_REMOTE},
    {"remote." NAME ".tagopt", "--tags --no-tags", OF_REMOTE},
    {"remote." NAME ".gh-resolved", TEXT, OF_REMOTE},
    {"remote." NAME ".@(fetch|mirror|promisor|partialclonefilter)", "*", IF_MADE},
    {"branch.*.remote checkout.defaultremote", TEXT, TRACKING},
    {"branch.*.pushremote remote.pushdefault", TEXT, PUSH_TARGET},
    {"branch.*.merge", "refs/*", OF_BRANCH},
    {"branch.*.rebase pull.rebase", SWITCH " merges interactive", ALWAYS},
    {"branch.*.@(description|vscode-merge-base|gh-merge-base)", TEXT, ALWAYS},
    {"branch.autosetupmerge", SWITCH " always inherit simple", ALWAYS},
    {"branch.autosetuprebase", "never local remote always", ALWAYS},

    {"submodule.*.url", TEXT, NEW_URL},
    {"submodule.*.active", SWITCH, ALWAYS},
    {"submodule.active submodule.*.branch", "[!-]*", ALWAYS},
    {"submodule.*.update", "checkout rebase merge none", ADDED},
    {"core.worktree", TEXT, WORKTREE},

    {"core.repositoryformatversion", "0 1", ALWAYS},
    {"core.bare", "false", ADDED},
    {"core.bare", SWITCH, IF_MADE},
    {"extensions.objectformat", "sha1 sha256", IF_MADE},
    {"extensions.refstorage", "files reftable", IF_MADE},
    {"extensions.partialclone", "origin", IF_MADE},
    {"extensions.worktreeconfig", "true", ADDED},
    {"extensions.relativeworktrees", "true", IF_MADE},
    {"core.sharedrepository", SWITCH " 2 umask group all", IF_MADE},
    {"receive.denynonfastforwards", "true", ADDED},
    {"receive.denycurrentbranch", SWITCH " refuse warn ignore updateInstead", IF_MADE},
    {"core.@(filemode|symlinks|ignorecase|precomposeunicode|logallrefupdates|quotepath)", SWITCH, ALWAYS},
    {"core.@(sparsecheckout?(cone)|untrackedcache|preloadindex|commitgraph|multipackindex)", SWITCH, ALWAYS},
    {"core.autocrlf", SWITCH " input", ALWAYS},
    {"core.eol", "lf crlf native", ALWAYS},
    {"core.fsmonitor", "false", ADDED},
    {"core.abbrev", "[4-9] [1-3][0-9] 40 auto", ALWAYS},
    {"index.sparse feature.manyfiles", SWITCH, ALWAYS},
    {"index.version", "2 3 4", ALWAYS},
    {"init.defaultbranch", "[[:alnum:]]*", ALWAYS},
    {"lfs.repositoryformatversion", "0", ALWAYS},

    {"pull.ff merge.ff", SWITCH " only", ADDED},
    {"push.default", "nothing current upstream simple", ALWAYS},
    {"push.@(autosetupremote|followtags) fetch.@(prune|writecommitgraph)", SWITCH, ALWAYS},
    {"rebase.@(autosquash|autostash|updaterefs|stat|abbreviatecommands|forkpoint)", SWITCH, ALWAYS},
    {"merge.@(autostash|stat|renames) rerere.@(enabled|autoupdate) am.threeway", SWITCH, ALWAYS},
    {"merge.conflictstyle", "merge diff3 zdiff3", ALWAYS},
    {"diff.renames status.renames", SWITCH " copy copies", ALWAYS},
    {"diff.algorithm", "default myers minimal patience histogram", ALWAYS},
    {"diff.@(mnemonicprefix|noprefix|indentheuristic) commit.verbose grep.linenumber", SWITCH, ALWAYS},
    {"diff.@(context|renamelimit) merge.renamelimit gc.@(auto|autopacklimit) pack.threads", NUMBER, ALWAYS},
    {"advice.* gc.autodetach maintenance.@(auto|autodetach) format.signoff", SWITCH, ALWAYS},
    {"status.@(short|branch|showstash) log.@(abbrevcommit|follow)", SWITCH, ALWAYS},
    {"color.@(ui|branch|diff|grep|interactive|status)", SWITCH " auto always never", ALWAYS},
    {"@(branch|tag).sort", "?(-)@(refname|committerdate|authordate|creatordate|version:refname)", ALWAYS},
    {"@(commit|tag).gpgsign", "false", IF_MADE},

    /* A stopped cherry-pick or revert keeps its options in this form, in sequencer/opts. */
    {"options.strategy", HARMLESS_STRATEGIES, IN_SEQUENCER},
    {"options.@(no-commit|edit|allow-*|keep-*|drop-*|signoff|record-origin|mainline) "
     "options.@(gpg-sign|strategy-option|default-msg-cleanup)", "*", IN_SEQUENCER},
};
/* clang-format on */

struct judgement {
    struct scan *scan;
    const struct place *place;
    const struct git_config *host;
    const struct keydiff *changes;
};

bool harmless_is_one_of(struct arena *arena, const char *patterns, const char *value)
{
    struct arena_mark mark = arena_mark(arena);
    bool found = texts_match(text_split(arena, patterns, " "), value, FNM_EXTMATCH);

    arena_release(arena, mark);
    return found;
}

/* See "GIT URLS" in git-fetch(1). ssh to this machine would lead to a job's hooks as a path does.
 */
bool harmless_is_network_url(const char *url)
{
    static const char host[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    bool web =
        text_after(url, "https://") || text_after(url, "http://") || text_after(url, "git://");
    const char *rest = web || text_after(url, "ssh://") ? strchr(url, '/') + 2 : url;
    bool scheme = rest != url;

    if (web)
        return *rest && *rest != '-' && !strpbrk(url, " \t\r\n");
    if (*rest != '-' && rest[strspn(rest, host)] == '@')
        rest += strspn(rest, host) + 1;
    const char *end = rest + strspn(rest, host);
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof(own) - 1);
    size_t label = strcspn(rest, ".:/");
    bool here =
        texts_match(WORDS("localhost*", "*.localhost[:/]*", "127.*", "0*"), rest, FNM_CASEFOLD) ||
        rest + strspn(rest, "0123456789") == end ||
        (label == strcspn(own, ".") && strncasecmp(rest, own, label) == 0);
    return !here && *rest != '-' && !strpbrk(url, " \t\r\n") &&
           (scheme ? *end == ':' || *end == '/'
                   : *end == ':' && end[1] != ':' && !text_after(end, "://"));
}

static const char *url_key(struct arena *arena, const char *remote, size_t length)
{
    return text_printf(arena, "remote.%.*s.url", (int)length, remote);
}

static const char *url_key_of(struct arena *arena, const char *key)
{
    const char *name = strchr(key, '.') + 1;

    return url_key(arena, name, (size_t)(strrchr(key, '.') - name));
}

/* Git takes the name of a remote that has no URL for a path. */
static bool will_have(const struct judgement *judgement, const char *key)
{
    const struct key_change *change = keydiff_find(judgement->changes, key);

    return change && change->crosses ? change->new.count : !!git_config_get(judgement->host, key);
}

static bool stays_tracked(const struct judgement *judgement, const char *key)
{
    struct arena *arena = judgement->scan->arena;

    for (size_t i = 0; i < judgement->host->count; i++) {
        const struct git_setting *setting = &judgement->host->settings[i];
        const struct key_change *change = keydiff_find(judgement->changes, setting->key);

        if (setting->value && (!change || change->new.count) &&
            texts_match(WORDS("*remote", "*.pushdefault", "*.partialclone"), setting->key, 0) &&
            strcmp(url_key(arena, setting->value, strlen(setting->value)), key) == 0)
            return true;
    }
    return false;
}

/* In a job's own clone it may be a path, since the scan then vets the repository there too. */
static bool is_new_url(const struct judgement *judgement, const struct key_change *change)
{
    if (change->new.count != 1)
        return false;
    const char *url = change->new.items[0];
    if (!judgement->place->made)
        return !change->old.count && harmless_is_network_url(url);
    url = text_after(url, "file:///") && !strchr(url, '%') ? url + strlen("file://") : url;
    if (harmless_is_network_url(url) || strchr(url, ':') || *url == '~' || *url == '-')
        return harmless_is_network_url(url);
    /* A link in /proc leads the host elsewhere than it leads us. */
    struct arena *arena = judgement->scan->arena;
    const struct place *place = judgement->place;
    struct list links = {0};
    const char *base = place->top ? place->top : path_parent(arena, place->path);
    return path_resolve(arena, path_join(arena, base, url), &links) &&
           !strstr(texts_join(arena, list_texts(&links), " "), "/proc/");
}

/* A submodule's git directory and its checkout name each other. */
static bool is_submodule_checkout(const struct judgement *judgement, const char *value)
{
    struct arena *arena = judgement->scan->arena;
    const char *gitdir = path_parent(arena, judgement->place->path);
    struct list links = {0};
    const char *top = path_resolve(arena, path_join(arena, gitdir, value), &links);
    const char *back =
        top ? git_read_pointer(arena, path_join(arena, top, ".git"), "gitdir: ", &links) : NULL;

    return back && !links.count && strcmp(back, gitdir) == 0 && !strstr(top, "/.git") &&
           scan_is_writable(judgement->scan, top);
}

static bool meets(const struct judgement *judgement, const struct key_change *change,
                  enum condition condition)
{
    struct scan *scan = judgement->scan;
    const char *value = change->new.count == 1 ? change->new.items[0] : NULL;
    bool removed = !change->new.count;

    switch (condition) {
    case ADDED:
        return !change->old.count || judgement->place->made;
    case IF_MADE:
        return judgement->place->made;
    case REMOTE_URL:
        /* Else a user's URL could be changed in two steps. */
        return removed ? !stays_tracked(judgement, change->key) &&
                             (judgement->place->made ||
                              !storage_knows(&scan->storage, change->key, change->old.items[0]))
                       : is_new_url(judgement, change);
    case OF_REMOTE: {
        const struct key_change *url =
            keydiff_find(judgement->changes, url_key_of(scan->arena, change->key));

        return !url || url->crosses || (url->old.count && url->new.count);
    }
    case OF_BRANCH: {
        const struct key_change *remote =
            keydiff_find(judgement->changes,
                         text_printf(scan->arena, "%.*sremote",
                                     (int)(strlen(change->key) - strlen("merge")), change->key));

        return !remote || meets(judgement, remote, TRACKING);
    }
    case TRACKING:
        return removed ||
               (value && (strcmp(value, ".") == 0 ||
                          will_have(judgement, url_key(scan->arena, value, strlen(value)))));
    case PUSH_TARGET: {
        /* To send the user's own pushes to a job's remote is to change a URL. */
        const char *key = value ? url_key(scan->arena, value, strlen(value)) : NULL;
        const char *url = key ? git_config_get(judgement->host, key) : NULL;

        return judgement->place->made ? meets(judgement, change, TRACKING)
                                      : url && storage_knows(&scan->storage, key, url);
    }
    case IN_SEQUENCER:
        return fnmatch("*/sequencer/opts", judgement->place->path, 0) == 0;
    case NEW_URL:
        return removed || is_new_url(judgement, change);
    case WORKTREE:
        return strstr(judgement->place->path, "/modules/") &&
               (removed || (value && is_submodule_checkout(judgement, value)));
    default:
        return true;
    }
}

/* A copy of the user's repository takes the user's settings along. */
static bool is_copied(const struct judgement *judgement, const struct key_change *change)
{
    bool known = judgement->place->made && !change->old.count;

    for (size_t i = 0; known && i < change->new.count; i++)
        known = storage_knows(&judgement->scan->storage, change->key, change->new.items[i]);
    return known;
}

/* Git would let a remote that is named like a path or a URL stand in for that. */
static bool has_plain_remote(const char *key)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    const char *name = text_after(key, "remote.");

    return !name || (!strchr(".-", *name) && !name[strspn(name, plain)]);
}

static bool is_short(const struct key_change *change)
{
    bool fits = strlen(change->key) <= MAX_KEY_BYTES && change->new.count <= MAX_VALUES;

    for (size_t i = 0; fits && i < change->new.count; i++)
        fits = strlen(change->new.items[i]) <= MAX_VALUE_BYTES;
    return fits;
}

static bool crosses(const struct judgement *judgement, const struct key_change *change)
{
    struct arena *arena = judgement->scan->arena;

    if (!is_short(change) || !has_plain_remote(change->key))
        return is_copied(judgement, change);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        bool fits = harmless_is_one_of(arena, row->keys, change->key);

        for (size_t i = 0; fits && i < change->new.count; i++)
            fits = texts_have(change->old.items, change->new.items[i]) ||
                   harmless_is_one_of(arena, row->values, change->new.items[i]);
        if (fits && meets(judgement, change, row->condition))
            return true;
    }
    return is_copied(judgement, change);
}

void harmless_settings(struct scan *scan, const struct place *place, const struct git_config *host,
                       struct keydiff *changes)
{
    struct judgement judgement = {scan, place, host, changes};

    /* Other verdicts depend on those about the remotes' URLs. */
    for (int urls = 1; urls >= 0; urls--) {
        for (size_t i = 0; i < MIN(changes->count, MAX_CHANGES); i++) {
            struct key_change *change = &changes->items[i];

            if (urls == (fnmatch("remote.*.url", change->key, 0) == 0))
                change->crosses = crosses(&judgement, change);
        }
    }
}
