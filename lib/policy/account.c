/* The user's name and group, where a directory service has them. Its socket is out of a job's
 * reach, so jobs find them at the end of a copy of /etc/passwd and /etc/group. */
#include <stdlib.h>
#include <unistd.h>

#include "policy/host_program.h"
#include "policy/loader.h"

enum {
    MAX_FILE_BYTES = 1 << 20
};

/* What follows a line's name and password, from the colon on; or NULL. */
static const char *after_password(const char *line)
{
    line += strcspn(line, ":\n");
    line += *line == ':' ? 1 + strcspn(line + 1, ":\n") : 0;
    return *line == ':' ? line : NULL;
}

static bool lists_id(const char *text, unsigned id)
{
    for (const char *line = text; line; line = strchr(line, '\n'), line += line != NULL) {
        const char *rest = after_password(line);

        if (rest && strtoul(rest + 1, NULL, 10) == id)
            return true;
    }
    return false;
}

/* Returns whether the file lacks that id. */
static bool complete(struct loader *loader, const char *path, unsigned id)
{
    struct buffer file = {0}, entry = {0};
    bool lacks = path_read(path, MAX_FILE_BYTES, &file) == 0 && !lists_id(buffer_string(&file), id);

    if (lacks)
        host_program_getent(path_name(path), id, &entry);
    const char *line = buffer_string(&entry), *rest = after_password(line);
    /* NIS gives out the password's hash. */
    if (rest && strchr(rest, '\n'))
        loader_add(loader, &loader->copied,
                   (struct wish){.path = path,
                                 .origin = "default: the user's account",
                                 .text = text_printf(
                                     loader->arena, "%s%s%.*s:x%s", buffer_string(&file),
                                     file.length && file.data[file.length - 1] != '\n' ? "\n" : "",
                                     (int)strcspn(line, ":"), line, rest)});
    buffer_free(&file);
    buffer_free(&entry);
    return lacks;
}

void loader_add_account(struct loader *loader)
{
    if (geteuid() != 0 && loader->policy->isolation == POLICY_NAMESPACES &&
        complete(loader, "/etc/passwd", geteuid()))
        complete(loader, "/etc/group", getegid());
}
