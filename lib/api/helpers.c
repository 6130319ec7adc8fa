/* Finds the helper programs: beside this code, as in a build tree or under a prefix that has been
 * moved, and else where configure said. */
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/backend.h"
#include "base/error.h"

static int match_own_object(struct dl_phdr_info *object, size_t size, void *name)
{
    uintptr_t here = (uintptr_t)match_own_object - object->dlpi_addr;

    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD && here - segment->p_vaddr < segment->p_memsz) {
            *(const char **)name = object->dlpi_name;
            return 1;
        }
    }
    return 0;
}

static bool own_directory(char path[PATH_MAX])
{
    const char *name = "";

    dl_iterate_phdr(match_own_object, &name);
    if (name[0]) {
        if (!realpath(name, path))
            return false;
    } else {
        ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - 1);

        path[MAX(length, 0)] = '\0';
    }
    return path[0] == '/' && (*strrchr(path, '/') = '\0', true);
}

/* Beside a program in /tmp/x, anyone could plant one. So it must be the program's owner's. */
static const char *beside(const char *directory, uid_t owner, struct arena *arena)
{
    const char *found = arena_printf(arena, "%s/libexec/agent-sandbox", directory);
    const char *program = found ? arena_printf(arena, "%s/execd-supervisor", found) : NULL;
    struct stat file;

    if (!program || stat(program, &file) < 0)
        return NULL;
    return file.st_uid == owner || file.st_uid == geteuid() ? found : NULL;
}

static const char *search_upward(struct arena *arena)
{
    char path[PATH_MAX];
    struct stat own;

    if (!own_directory(path) || stat(path, &own) < 0)
        return NULL;
    /* From bin/ or lib/, and from lib/TRIPLET/. */
    for (int levels = 0; levels < 2 && path[0]; levels++) {
        *strrchr(path, '/') = '\0';
        const char *found = beside(path, own.st_uid, arena);
        if (found)
            return found;
    }
    return NULL;
}

int helpers_locate(const char *given, struct arena *arena, const char **directory,
                   struct execd_error *error)
{
    char path[PATH_MAX];

    *directory = given ? NULL : search_upward(arena);
    if (*directory)
        return 0;
    if (arena->failed)
        return error_no_memory(error);
    given = given ? given : HELPER_DIR;
    if (!realpath(given, path))
        return error_system(error, errno, "cannot find the helper programs in %s", given);
    *directory = arena_strdup(arena, path);
    return *directory ? 0 : error_no_memory(error);
}
