/* Whole files, read and replaced through no link, in directories that a job may be changing. Paths
 * are canonical. Calls that can fail return 0 or -errno. */
#ifndef WORKDIR_DISK_H
#define WORKDIR_DISK_H

#include <stdint.h>
#include <sys/stat.h>

#include "policy/path.h"

/* In the name of each draft, and of what is set aside where it stands. Nothing obeys those. */
#define DISK_MARK ".agent-sandbox-"

enum {
    DISK_MAX_BYTES = 16 << 20
};

/* The letters are stored. */
enum content_type {
    CONTENT_ABSENT = 0,
    CONTENT_FILE = 'f',
    CONTENT_PROGRAM = 'x',
    CONTENT_LINK = 'l',
    CONTENT_DIRECTORY = 'd',
    CONTENT_BULK = 'b', /* the user's, and too large to copy: jobs see it read-only */
    CONTENT_ODD = '?',  /* too large, unreadable, or of no type that git tracks */
};

struct content {
    enum content_type type;
    const char *data; /* with a NUL after it */
    size_t length;
    struct stat status; /* zero unless it was read from its place */
};

static inline bool content_has_data(enum content_type type)
{
    return type == CONTENT_FILE || type == CONTENT_PROGRAM || type == CONTENT_LINK;
}

static inline struct content content_of_text(const char *text)
{
    return (struct content){CONTENT_FILE, text, strlen(text), {0}};
}

/* The type's letter, and then the data's SHA-256 or an odd file's stamp. "" if it is absent. */
const char *content_version(struct arena *arena, const struct content *content);

int disk_read(struct arena *arena, const char *path, size_t limit, struct content *content);

/* Puts `content` in the place of what is there, in one step, and makes missing parents. Unless it
 * is NULL, `expected` is what was read there, and -EAGAIN says that the file has changed since. */
int disk_put(struct arena *arena, const char *path, const struct content *content,
             const struct stat *expected);

/* The two halves of disk_put, for a caller that takes a lock between them. */
int disk_draft(struct arena *arena, const char *path, const struct content *content);
int disk_commit(struct arena *arena, const char *path, const struct stat *expected);
/* As disk_put, for a file whose lock we lack: a version that came just before ours goes back. */
int disk_exchange(struct arena *arena, const char *path, const struct content *content,
                  const struct stat *expected);
void disk_discard(struct arena *arena, const char *path);

bool disk_has_changed(int directory, const char *name, const struct stat *expected);

/* The directory that holds `path`, with our rights to it restored, or -errno. */
int disk_open_parent(struct arena *arena, const char *path);

/* Likewise, for reading. The descriptor is O_PATH. */
int disk_open_directory(const char *path);
int disk_list(struct arena *arena, const char *path, struct list *names);

/* Whether it is the name of a draft, or of what was set aside. */
bool disk_is_marked(const char *name);

/* Renames `path` in its directory, which needs no room. Returns the new name, or NULL. */
const char *disk_set_aside(struct arena *arena, const char *path);

int disk_remove_directory(struct arena *arena, const char *path); /* if it is empty */
int disk_remove_tree(struct arena *arena, const char *path);
int disk_move_tree(struct arena *arena, const char *from, const char *to);

/* A number for the inode at `path` that survives a rename and a reboot, or 0 if there is none. */
uint64_t disk_identity(int directory_fd, const char *path);

uint64_t disk_changed_us(const struct stat *status);

#endif
