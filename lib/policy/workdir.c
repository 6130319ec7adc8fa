/* Where the caller is: its home, its current directory and the workdir. */
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/cure.h"
#include "policy/loader.h"

/* To stand in one of these is not to ask that all of it be writable. */
static bool is_too_broad(const struct loader *loader, const char *path)
{
    return cure_is_too_broad(loader->home, path) ||
           (path_within(path, "/dev") && !path_within(path, "/dev/shm"));
}

/* Generated files hold the spelling that their tools were given, so jobs get its links too. */
static void keep_spelling(struct loader *loader, const char *spelling, const char *path)
{
    struct list links = {0};

    if (!spelling || strcmp(spelling, path) == 0 ||
        strcmp(text_or_empty(path_resolve(loader->arena, spelling, &links)), path) != 0 ||
        !links.count)
        return;
    list_add_all(loader->arena, &loader->home_links, links.items);
    if (strcmp(path, loader->policy->default_cwd) == 0)
        loader->linked_cwd = text_printf(loader->arena, "%s", spelling);
}

static void use_given(struct loader *loader, const char *given)
{
    struct arena *arena = loader->arena;
    const char *spelling = *given == '/' || (*given && loader->cwd)
                               ? path_join(arena, loader->cwd, text_printf(arena, "%s", given))
                               : NULL;
    const char *path = spelling ? path_resolve(arena, spelling, NULL) : NULL;

    if (!path || path_type(path) != S_IFDIR) {
        loader_fail(loader, NULL, "--workdir %s: no such directory", given);
        return;
    }
    loader->policy->workdir = path;
    if (!loader->cwd || !path_within(loader->cwd, path))
        loader->policy->default_cwd = path;
    keep_spelling(loader, spelling, path);
    if (!loader->options->unconfined)
        loader->checkout = git_checkout_around(arena, path);
}

void loader_find_workdir(struct loader *loader)
{
    struct arena *arena = loader->arena;
    const char *home = loader_path_variable("HOME");
    char cwd[PATH_MAX];

    if (!loader->cwd && getcwd(cwd, sizeof(cwd)))
        loader->cwd = text_copy(arena, cwd, strlen(cwd));
    loader->policy->default_cwd = loader->cwd ? loader->cwd : "/";
    if (home)
        loader->home = path_resolve(arena, text_printf(arena, "%s", home), &loader->home_links);
    if (loader->cwd)
        keep_spelling(loader, loader_path_variable("PWD"), loader->cwd);
    if (loader->options->workdir) {
        use_given(loader, loader->options->workdir);
    } else if (loader->cwd) {
        loader->checkout = git_checkout_around(arena, loader->cwd);
        loader->policy->workdir = is_too_broad(loader, loader->cwd) ? NULL : loader->cwd;
    } else {
        loader_fail(loader, NULL, "the current directory is gone; change to another");
    }
    if (loader->checkout.top && is_too_broad(loader, loader->checkout.top))
        loader->checkout = (struct git_checkout){0};
    if (loader->checkout.top && !loader->options->workdir)
        loader->policy->workdir = loader->checkout.top;
}
