/* Changes to directories that jobs have filled. No link is followed and no mount is entered. Calls
 * return 0 or -errno. */
#ifndef SANDBOX_FILES_H
#define SANDBOX_FILES_H

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

/* NULL, with errno set, if `name` is no directory of this mount. */
DIR *files_open(int directory_fd, const char *name);

/* The next entry but `.` and `..`, with its d_type known. At the end it is NULL, and errno is 0. */
const struct dirent *files_next(DIR *directory);

bool files_has_entries(int directory_fd, const char *name);

/* Makes the directory `path`, or with `link_text` that link, and the directories on the way. What
 * a job has left in the way gets another name. */
int files_make(int directory_fd, const char *path, const char *link_text);

/* Removes `name` with all that is in it, whatever its modes and its depth. It need not exist. */
int files_remove(int directory_fd, const char *name);

/* Makes `to`, which must be missing, a copy of a link or of a regular file, with its holes, times
 * and permissions but no set-id bit. Any other kind of file is passed over. */
int files_copy(int from_fd, const char *from, int to_fd, const char *to);

/* The space that it takes on disk, as far as it can be read. */
uint64_t files_measure(int directory_fd, const char *name);

/* Empties the overlay layer `from` into the layer `to`, which then shows what the two did. */
int files_merge(int from_fd, const char *from, int to_fd, const char *to);

#endif
