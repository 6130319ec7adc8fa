/* Finds programs and scripts along PATH. */
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/link.h"
#include "shell/eval/eval.h"
#include "shell/run.h"

bool lookup_is_usable(const char *path, int access_mode)
{
    struct stat file;

    return stat(path, &file) == 0 && !S_ISDIR(file.st_mode) &&
           (access_mode == F_OK || faccessat(AT_FDCWD, path, access_mode, AT_EACCESS) == 0);
}

struct slice lookup_next_directory(struct shell *sh, const char **path)
{
    const char *start = *path, *end = strchrnul(start, ':');

    *path = *end ? end + 1 : NULL;
    if (*start == '~' && !shell_option(sh, OPTION_POSIX)) {
        struct slice prefix = {start + 1, strcspn(start + 1, "/:")};
        const char *home = expand_tilde(sh, memory_copy(&sh->scratch, prefix));
        const char *rest = prefix.data + prefix.length;

        if (home)
            return slice_of(memory_checked(
                arena_printf(&sh->scratch, "%s%.*s", *home ? home : "/", (int)(end - rest), rest)));
    }
    return end > start ? (struct slice){start, (size_t)(end - start)} : (struct slice){".", 1};
}

static bool is_ignored(struct shell *sh, const char *path)
{
    for (const char *list = variable_get(sh, "EXECIGNORE"); list && *list; list += *list == ':') {
        struct slice text = {list, strcspn(list, ":")};
        struct pattern *pattern =
            pattern_cached(&sh->patterns, text, expand_match_flags(sh, NULL) | MATCH_NOCASE);

        pattern_begin(pattern, strlen(path));
        if (pattern_matches(pattern, slice_of(path)))
            return true;
        list += text.length;
    }
    return false;
}

const char *lookup_next(struct shell *sh, const char **path, const char *name, int access_mode)
{
    struct slice file = slice_of(name);
    char candidate[PATH_MAX];

    while (*path) {
        struct slice directory = lookup_next_directory(sh, path);

        if (directory.length + file.length + 2 > sizeof(candidate))
            continue;
        char *at = mempcpy(candidate, directory.data, directory.length);
        if (at[-1] != '/')
            *at++ = '/';
        memory_fill(at, file);
        if (lookup_is_usable(candidate, access_mode) &&
            !(sh->ignores_programs && access_mode != R_OK && is_ignored(sh, candidate)))
            return memory_copy(&sh->scratch, slice_of(candidate));
    }
    return NULL;
}

const char *lookup_path(struct shell *sh, unsigned lookup)
{
    const char *path = lookup & LOOKUP_STANDARD_PATH ? "/bin:/usr/bin" : variable_get(sh, "PATH");

    return path ? path : "";
}

const char *lookup_remembered(const struct shell *sh, const struct symbol *symbol)
{
    return symbol && symbol->path_epoch == sh->path_epoch ? symbol->path : NULL;
}

void lookup_remember(struct shell *sh, struct symbol *symbol, const char *path)
{
    char *copy = path ? memory_duplicate(slice_of(path)) : NULL;

    free(symbol->path);
    symbol->path = copy;
    symbol->path_epoch = sh->path_epoch;
    symbol->hits = 0;
}

const char *lookup_program(struct shell *sh, const char *name, unsigned lookup)
{
    if (strchr(name, '/'))
        return name;
    bool usual = !(lookup & LOOKUP_STANDARD_PATH) && shell_option(sh, OPTION_HASHALL);
    bool checked = shell_option(sh, OPTION_CHECKHASH) || shell_option(sh, OPTION_POSIX);
    const char *path = lookup_path(sh, lookup), *rest = path;
    struct symbol *symbol = symbol_intern(sh, slice_of(name));
    const char *found = usual ? lookup_remembered(sh, symbol) : NULL;

    if (found && (!checked || lookup_is_usable(found, X_OK))) {
        symbol->hits += !sh->subshell;
        return memory_copy(&sh->scratch, slice_of(found));
    }
    found = lookup_next(sh, &rest, name, X_OK);
    /* So that `$0 -c` works whatever PATH is. */
    if (!found && strcmp(name, SHELL_PROGRAM_NAME) == 0)
        found = link_shell_program(sh->link);
    if (!found)
        return lookup_next(sh, &path, name, F_OK);
    if (usual && !sh->subshell) {
        lookup_remember(sh, symbol, found);
        symbol->hits = 1;
    }
    return found;
}
