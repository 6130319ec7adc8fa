/* `cd` and `pwd`. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

const char *directory_abbreviate(struct shell *sh, const char *path)
{
    const char *home = variable_get(sh, "HOME");
    size_t length = home ? strlen(home) : 0;

    if (length < 2 || strncmp(path, home, length) != 0 || (path[length] && path[length] != '/'))
        return path;
    return memory_checked(arena_printf(&sh->scratch, "~%s", path + length));
}

bool directory_exists(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static char *join(struct shell *sh, struct slice directory, const char *name)
{
    bool slash = directory.length && directory.data[directory.length - 1] != '/';

    return memory_checked(arena_printf(&sh->scratch, "%.*s%s%s", (int)directory.length,
                                       directory.data, slash ? "/" : "", name));
}

static char *make_absolute(struct shell *sh, const char *path)
{
    return join(sh, slice_of(*path == '/' ? "" : sh->directory), path);
}

const char *directory_absolute(struct shell *sh, const char *path)
{
    return make_absolute(sh, path + (strncmp(path, "./", 2) == 0 ? 1 + strspn(path + 1, "/") : 0));
}

/* The absolute path without its dots, or NULL if a `..` follows what is no directory. */
static const char *make_logical(struct shell *sh, const char *path)
{
    const char *at = make_absolute(sh, path);
    size_t root = strspn(at, "/") == 2 ? 2 : 1, length = root;
    char *result = memory_copy(&sh->scratch, slice_of(at));

    if (*at != '/')
        return NULL;
    for (size_t size; *(at += strspn(at, "/")); at += size) {
        size = strcspn(at, "/");
        result[length] = '\0';
        if (size == 2 && at[0] == '.' && at[1] == '.') {
            if (!directory_exists(result))
                return NULL;
            length = MAX((size_t)(strrchr(result, '/') - result), root);
        } else if (size > 1 || at[0] != '.') {
            if (length > root)
                result[length++] = '/';
            memcpy(result + length, at, size);
            length += size;
        }
    }
    result[length] = '\0';
    return result;
}

/* Returns 0 or -errno. `*unnamed` is set if the new directory's path cannot be found. */
static int enter(struct shell *sh, const char *path, bool physical, bool *unnamed)
{
    const char *logical = physical ? NULL : make_logical(sh, path);
    char *directory;

    if (logical && chdir(logical) == 0) {
        directory = memory_duplicate(slice_of(logical));
    } else if (chdir(*path ? path : ".") != 0) {
        return -errno;
    } else if (!(directory = getcwd(NULL, 0))) {
        directory = memory_duplicate(slice_of(make_absolute(sh, path)));
        *unnamed = true;
    }
    free(sh->directory);
    sh->directory = directory;
    link_set_cwd(sh->link, directory, !sh->forked);
    return 0;
}

/* Tries CDPATH, the path as it is, and `cdable_vars`. `*elsewhere` is set if the directory is not
 * the one that the path spells. */
static int search(struct shell *sh, const char *path, bool physical, bool *unnamed, bool *elsewhere)
{
    size_t dots = strspn(path, ".");
    bool anchored = dots <= 2 && (path[dots] == '/' || !path[dots]);

    for (const char *list = anchored ? NULL : variable_get(sh, "CDPATH"); list;) {
        struct slice entry = {list, strcspn(list, ":")};

        if (enter(sh, join(sh, entry, path), physical, unnamed) == 0) {
            *elsewhere |= entry.length > 0;
            return 0;
        }
        list = list[entry.length] ? list + entry.length + 1 : NULL;
    }
    int error = enter(sh, path, physical, unnamed);
    const char *value = error && shell_option(sh, OPTION_CDABLE_VARS) && syntax_is_name(path)
                            ? variable_get(sh, path)
                            : NULL;
    if (!value || enter(sh, value, physical, unnamed) != 0)
        return error;
    *elsewhere = true;
    return 0;
}

static bool wants_physical(struct shell *sh, const struct switches *switches)
{
    char letter = switch_latest(switches, "LP");

    return letter ? letter == 'P' : shell_option(sh, OPTION_PHYSICAL);
}

static bool update_variables(struct shell *sh)
{
    const char *old = variable_get(sh, "PWD");
    bool ok = old ? variable_set(sh, "OLDPWD", memory_copy(&sh->scratch, slice_of(old)))
                  : builtin_clear(sh, "OLDPWD");

    return variable_set(sh, "PWD", sh->directory) && ok;
}

int builtin_cd(struct shell *sh, const struct call *call)
{
    struct switches switches;
    bool unnamed = false;

    if (!shell_allows(sh, call->argv[0]))
        return 1;
    if (!builtin_options(sh, call, "eLP", &switches))
        return BUILTIN_USAGE;
    if (switches.count > 1)
        return builtin_fail(sh, call, 1, "too many arguments");
    const char *path = switches.operands[0];
    bool announce = path && strcmp(path, "-") == 0, physical = wants_physical(sh, &switches);
    const char *name = announce ? "OLDPWD" : path ? NULL : "HOME";
    if (name && !(path = variable_get(sh, name)))
        return builtin_fail(sh, call, 1, "%s not set", name);
    if (!subshell_fork(sh))
        return 1;
    int error = name ? enter(sh, path, physical, &unnamed)
                     : search(sh, path, physical, &unnamed, &announce);
    if (error)
        return builtin_fail(sh, call, 1, "%s: %s", path, strerror(-error));
    if (announce)
        buffer_printf(&sh->out, "%s\n", name ? path : sh->directory);
    return !update_variables(sh) || (unnamed && physical && switch_on(&switches, 'e'));
}

int builtin_pwd(struct shell *sh, const struct call *call)
{
    struct switches switches;
    char *physical = NULL;

    if (!builtin_options(sh, call, "LP", &switches))
        return BUILTIN_USAGE;
    if ((wants_physical(sh, &switches) || sh->directory[0] != '/') && !(physical = getcwd(NULL, 0)))
        return builtin_fail(sh, call, 1, "cannot find the current directory: %s", strerror(errno));
    buffer_append_string(&sh->out, physical ? physical : sh->directory);
    buffer_append_byte(&sh->out, '\n');
    free(physical);
    return 0;
}
