/* The steps that a layout is made of: mount points, and what goes on them. Paths are the view's.
 * Calls return a descriptor or 0, or -errno. A "copy" is a detached mount. */
#ifndef SANDBOX_PLACE_H
#define SANDBOX_PLACE_H

#include "sandbox/stores.h"

/* A mount on the way to the rule in hand. */
struct level {
    const char *path;
    const char *backing; /* where mount points are made for it; NULL if it shows the host's files */
    bool shared;         /* jobs can write there */
    struct level *above;
};

struct layout {
    struct sandbox *sandbox;
    const struct policy_grants *grants;
    size_t number;
    struct arena arena;
    int root_fd;
    int stage_fd;  /* as this namespace has it; relative names start there */
    int mended_fd; /* the namespace, if this is not its first layout */
    struct store_loan stores;
    struct level *level;
    const char *path;    /* for the error */
    struct buffer notes; /* on withheld settings, each with a NUL after it */
};

const char *place_stage_name(struct layout *layout);
int place_descend(struct layout *layout, const char *path, const char *backing, bool shared);
void place_move_to(struct layout *layout, const char *path);

/* Where `path` is made, or NULL if the host's own file is there. */
const char *place_backing(struct layout *layout, const char *path);

int place_open(const struct layout *layout, const char *path);

/* Makes a mount point of that type, or a link. */
int place_make(struct layout *layout, const char *path, mode_t type, const char *link_text);

/* Takes over `copy`, which may be an error. */
int place_attach(struct layout *layout, int copy, int target);

int place_mount(struct layout *layout, int copy, mode_t type, const char *path);
int place_show(struct layout *layout, const char *source, const char *path, unsigned flags);

/* A new directory in the stage, which becomes the current level. */
int place_copy_hollow(struct layout *layout, const char *path, mode_t mode);

int place_write_file(struct layout *layout, const char *name, const char *text, size_t length);
int place_copy_text(struct layout *layout, const char *text, size_t length);

#endif
