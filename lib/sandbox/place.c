#include "sandbox/place.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io.h"
#include "policy/path.h"
#include "sandbox/files.h"
#include "sandbox/mounts.h"

const char *place_stage_name(struct layout *layout)
{
    return text_printf(&layout->arena, "%u", layout->sandbox->staged++);
}

int place_descend(struct layout *layout, const char *path, const char *backing, bool shared)
{
    struct level *level = ARENA_NEW(&layout->arena, struct level);

    if (!level)
        return -ENOMEM;
    *level = (struct level){path, backing, shared, layout->level};
    layout->level = level;
    return 0;
}

void place_move_to(struct layout *layout, const char *path)
{
    while (layout->level->above && !path_within(path, layout->level->path))
        layout->level = layout->level->above;
    layout->path = path;
}

const char *place_backing(struct layout *layout, const char *path)
{
    const struct level *level = layout->level;
    const char *rest = path + (level->path[1] ? strlen(level->path) : 0);

    return level->backing ? text_printf(&layout->arena, "%s%s", level->backing, rest) : NULL;
}

static int create(int stage_fd, const char *path, mode_t type, const char *link_text)
{
    int rc = link_text         ? symlinkat(link_text, stage_fd, path)
             : type == S_IFDIR ? mkdirat(stage_fd, path, 0755)
                               : mknodat(stage_fd, path, S_IFREG, 0);

    return rc < 0 && errno != EEXIST ? -errno : 0;
}

int place_open(const struct layout *layout, const char *path)
{
    return path_open(layout->root_fd, path[1] ? path + 1 : ".", O_PATH | O_NOFOLLOW);
}

/* -1 unless a mount of that type can go there. */
static int open_fitting(const struct layout *layout, const char *path, mode_t type)
{
    int fd = place_open(layout, path);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || S_ISDIR(status.st_mode) != (type == S_IFDIR))
        io_close(&fd);
    return fd;
}

/* What is made in a directory of the jobs' stays there. So a file is mounted on a link that leads
 * nowhere, which a later sandbox without that mount does not take for an empty file. */
static int make_shared_place(struct layout *layout, const char *path, mode_t type,
                             const char *link_text)
{
    const char *rest = path + strlen(layout->level->path);
    int fd = link_text ? -1 : open_fitting(layout, path, type);
    bool fits = fd >= 0;

    io_close(&fd);
    if (fits || !*rest)
        return 0;
    if (!link_text && type != S_IFDIR)
        link_text = text_printf(&layout->arena, "%.200s.own", path_name(path));
    fd = place_open(layout, layout->level->path);
    int rc = fd < 0 ? fd : files_make(fd, rest + 1, link_text);
    io_close(&fd);
    return rc;
}

int place_make(struct layout *layout, const char *path, mode_t type, const char *link_text)
{
    const char *place = place_backing(layout, path);
    int stage_fd = layout->stage_fd;

    if (!place)
        return 0;
    if (layout->level->shared)
        return make_shared_place(layout, path, type, link_text);
    int rc = create(stage_fd, place, type, link_text);
    if (rc == -ENOENT && (rc = path_make(stage_fd, path_parent(&layout->arena, place), 0755)) == 0)
        rc = create(stage_fd, place, type, link_text);
    return rc;
}

int place_attach(struct layout *layout, int copy, int target)
{
    int rc = copy < 0 ? copy : target < 0 ? target : 0;

    if (rc == 0)
        rc = layout->mended_fd < 0 ? mounts_attach(copy, target)
                                   : view_attach(layout->sandbox, layout->mended_fd, copy, target);
    io_close(&copy);
    return rc;
}

int place_mount(struct layout *layout, int copy, mode_t type, const char *path)
{
    int target = copy >= 0 && layout->level->shared ? open_fitting(layout, path, type) : -1;

    if (copy >= 0 && target < 0 && (target = place_make(layout, path, type, NULL)) == 0)
        target = place_open(layout, path);
    int rc = place_attach(layout, copy, target);
    io_close(&target);
    return rc;
}

int place_show(struct layout *layout, const char *source, const char *path, unsigned flags)
{
    mode_t type = 0;
    int copy = mounts_copy(layout->stage_fd, source, flags, &type);

    return place_mount(layout, copy, type, path);
}

int place_copy_hollow(struct layout *layout, const char *path, mode_t mode)
{
    const char *backing = place_stage_name(layout);
    int rc = mkdirat(layout->stage_fd, backing, mode) < 0
                 ? -errno
                 : place_descend(layout, path, backing, false);

    return rc < 0 ? rc : mounts_copy(layout->stage_fd, backing, MOUNTS_SHALLOW, &(mode_t){0});
}

int place_write_file(struct layout *layout, const char *name, const char *text, size_t length)
{
    int fd = io_own(openat(layout->stage_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444));
    int rc = fd < 0 ? fd : io_write_all(fd, text, length);

    io_close(&fd);
    return rc;
}

int place_copy_text(struct layout *layout, const char *text, size_t length)
{
    const char *name = place_stage_name(layout);
    int rc = place_write_file(layout, name, text, length);

    return rc < 0 ? rc : mounts_copy(layout->stage_fd, name, MOUNTS_SHALLOW, &(mode_t){0});
}
