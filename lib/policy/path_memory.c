#include "policy/path_memory.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_KNOWN = 256 /* in one directory, so that searching stays cheaper than asking */
};

struct known {
    struct known *first, *next; /* beneath it, and beside it */
    mode_t type;                /* 0 if it is missing */
    bool listed;
    size_t length;
    char name[];
};

static _Thread_local struct path_memory *memory;

void path_remember(struct path_memory *given)
{
    if (memory)
        arena_free(&memory->arena);
    memory = given;
}

void path_list_asked(struct list *asked)
{
    memory->asked = asked;
}

/* The entry of `list` for the `length` bytes at `name`, which is a component of `path`. */
static struct known *learn(struct known **list, const char *path, const char *name, size_t length)
{
    char start[PATH_MAX];
    struct stat status = {0};
    struct known *known = *list;
    size_t count = 0;

    for (; known && (known->length != length || memcmp(known->name, name, length) != 0); count++)
        known = known->next;
    if (known || count == MAX_KNOWN || (size_t)(name - path) + length >= sizeof(start))
        return known;
    *(char *)mempcpy(start, path, (size_t)(name - path) + length) = '\0';
    if ((lstat(start, &status) < 0 && errno != ENOENT) ||
        !(known = arena_alloc(&memory->arena, sizeof(*known) + length)))
        return NULL;
    *known = (struct known){.next = *list, .type = status.st_mode & S_IFMT, .length = length};
    memcpy(known->name, name, length);
    return *list = known;
}

bool path_recall(const char *path, mode_t *type)
{
    struct known **list = memory ? &memory->top : NULL;
    const char *name = path;

    for (*type = S_IFDIR; list && *name == '/';) {
        size_t length = (size_t)(strchrnul(name + 1, '/') - name) - 1;

        if (length <= 2 && strncmp(name + 1, "..", length) == 0)
            return false;
        if (*type == S_IFDIR) {
            struct known *known = learn(list, path, name + 1, length);

            if (known && memory->asked && !known->listed) {
                known->listed = true;
                list_add(&memory->arena, memory->asked,
                         text_copy(&memory->arena, path, (size_t)(name - path) + 1 + length));
            }
            if (!known || known->type == S_IFLNK)
                return false;
            list = &known->first;
            *type = known->type;
        } else {
            *type = 0;
        }
        name += 1 + length;
    }
    return name != path;
}
