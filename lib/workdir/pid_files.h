/* A server takes a pid file for stale if it cannot see the process, and no job sees the host's. It
 * would then start on the data of one that runs. So jobs cannot remove such a file while its
 * process lives. */
#ifndef WORKDIR_PID_FILES_H
#define WORKDIR_PID_FILES_H

#include "workdir/scan.h"

struct pid_file {
    const char *name;
    const char *const *programs; /* patterns, for the server and for what starts it */
};

/* Ends with a NULL name. */
extern const struct pid_file pid_files[];

const struct pid_file *pid_file_find(const char *name);

/* Whether a hidden directory of that name usually holds one. */
bool pid_files_may_be_in(const char *name);

/* Covers the file, if its process runs outside this sandbox. */
void pid_file_protect(struct scan *scan, const char *path);

/* Whether a command names the file at `path`, or its server. */
bool pid_file_concerns(const char *path, const char *const *argv);

#endif
