#include "policy/executable.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"

enum {
    HEAD_BYTES = 256, /* what the kernel reads of a #! line */
    MAX_INTERPRETERS = 16,
};

bool executable_is(const char *path)
{
    return path_type(path) == S_IFREG && access(path, X_OK) == 0;
}

const char *executable_find(struct arena *arena, const char *name, const char *search_path)
{
    for (const char *const *entry = text_split(arena, search_path, ":"); *entry; entry++) {
        const char *path = text_printf(arena, "%s/%s", *entry, name);

        if (**entry == '/' && executable_is(path))
            return path;
    }
    return NULL;
}

static const char *elf_interpreter(struct arena *arena, int fd, const ElfW(Ehdr) * header)
{
    char path[PATH_MAX];
    ElfW(Phdr) segment;

    for (size_t i = 0; header->e_phentsize == sizeof(segment) && i < header->e_phnum; i++) {
        if (pread(fd, &segment, sizeof(segment), (off_t)(header->e_phoff + i * sizeof(segment))) !=
            sizeof(segment))
            break;
        if (segment.p_type != PT_INTERP)
            continue;
        ssize_t got = pread(fd, path, MIN(segment.p_filesz, sizeof(path)), (off_t)segment.p_offset);
        return got > 0 ? text_copy(arena, path, (size_t)got) : NULL;
    }
    return NULL;
}

static void add(struct arena *arena, const char *path, const char *search_path, struct list *found)
{
    if (!path || *path != '/' || found->count >= MAX_INTERPRETERS || texts_have(found->items, path))
        return;
    list_add(arena, found, path);
    if (!arena->failed)
        executable_interpreters(arena, path, search_path, found);
}

static void add_script_interpreters(struct arena *arena, char *line, const char *search_path,
                                    struct list *found)
{
    char *rest;

    line[strcspn(line, "\n")] = '\0';
    const char *word = strtok_r(line, " \t", &rest);
    if (!word)
        return;
    add(arena, text_printf(arena, "%s", word), search_path, found);
    if (strcmp(path_name(word), "env") != 0)
        return;
    while ((word = strtok_r(NULL, " \t", &rest)) && (*word == '-' || strchr(word, '=')))
        continue;
    if (word)
        add(arena,
            *word == '/' ? text_printf(arena, "%s", word)
                         : executable_find(arena, word, search_path),
            search_path, found);
}

void executable_interpreters(struct arena *arena, const char *path, const char *search_path,
                             struct list *found)
{
    union {
        char text[HEAD_BYTES + 1];
        ElfW(Ehdr) elf;
    } head = {{0}};
    int fd =
        path_type(path) == S_IFREG ? io_own(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)) : -1;

    if (fd >= 0 && read(fd, head.text, HEAD_BYTES) > 0) {
        if (text_after(head.text, "#!"))
            add_script_interpreters(arena, head.text + 2, search_path, found);
        else if (text_after(head.text, ELFMAG))
            add(arena, elf_interpreter(arena, fd, &head.elf), search_path, found);
    }
    io_close(&fd);
}
