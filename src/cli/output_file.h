/* A file that is named before a job runs and written after it. The job can neither send the text
 * elsewhere nor spoil it, and until then the file is neither made nor emptied. */
#ifndef OUTPUT_FILE_H
#define OUTPUT_FILE_H

struct output_file {
    const char *path; /* NULL makes the calls do nothing */
    int directory;
    int fd; /* what was there, or -1 */
};

#define OUTPUT_FILE_NONE                                                                           \
    {                                                                                              \
        .directory = -1, .fd = -1                                                                  \
    }

/* Both return 0, or an exit status after printing why not. A NULL `line` is a lack of memory. */
int output_file_open(struct output_file *file);
int output_file_write(struct output_file *file, const char *line);

void output_file_close(struct output_file *file);

#endif
