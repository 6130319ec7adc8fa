/* What lies outside the grants, but makes git work otherwise if it seems to be missing. Each call
 * takes the path as git names it, and its canonical form, which may be NULL. */
#ifndef WORKDIR_OUTSIDE_H
#define WORKDIR_OUTSIDE_H

#include "workdir/scan.h"

/* A file or the hooks that the host's configuration of the repository names. No job can set those
 * keys there, so they are the user's choice. */
void outside_show(struct scan *scan, const char *named, const char *real, const char *gitdir);

/* An included file, less its credentials. */
void outside_show_config(struct scan *scan, const char *named, const char *real,
                         const char *gitdir);

/* `git worktree prune` takes a worktree whose gitfile it cannot see for deleted. */
void outside_keep_worktree(struct scan *scan, const char *named, const char *real,
                           const char *gitdir);

#endif
