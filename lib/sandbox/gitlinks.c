#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/io.h"
#include "sandbox/survey.h"

enum {
    STAT_BYTES = 40,
    MODE_OFFSET = 24,
    MAX_HASH_BYTES = 32,
    GITLINK_MODE = 0160000,
    EXTENDED_FLAG = 0x4000,
    NAME_MASK = 0xfff,
};

struct reader {
    FILE *file;
    uint32_t version;
    size_t hash_bytes;
    char name[PATH_MAX]; /* cut short if it is longer; no system call would take it */
    size_t length;
};

static bool read_bytes(struct reader *reader, void *data, size_t size)
{
    return (fread_unlocked)(data, 1, size, reader->file) == size;
}

static uint32_t number_at(const unsigned char *bytes)
{
    uint32_t value;

    memcpy(&value, bytes, sizeof(value));
    return ntohl(value);
}

/* Version 4 says how much of the previous name to drop. */
static bool drop_suffix(struct reader *reader)
{
    size_t count = 0;

    for (int byte; (byte = getc_unlocked(reader->file)) != EOF; count = (count + 1) << 7) {
        count += (size_t)(byte & 0x7f);
        if (byte < 0x80) {
            reader->length -= MIN(count, reader->length);
            return true;
        }
    }
    return false;
}

/* Git goes by the stated length where there is one, whatever bytes the name holds. */
static bool read_name(struct reader *reader, size_t stated)
{
    while (reader->length < stated || stated == NAME_MASK) {
        int byte = getc_unlocked(reader->file);

        if (byte == EOF || (byte == 0 && stated == NAME_MASK))
            return byte == 0;
        reader->name[MIN(reader->length, sizeof(reader->name) - 1)] = (char)byte;
        reader->length++;
    }
    return getc_unlocked(reader->file) != EOF;
}

static bool read_entry(struct reader *reader, bool *is_gitlink)
{
    unsigned char head[STAT_BYTES + MAX_HASH_BYTES + 2], spare[8];
    size_t size = STAT_BYTES + reader->hash_bytes + 2;

    if (!read_bytes(reader, head, size))
        return false;
    unsigned flags = (unsigned)head[size - 2] << 8 | head[size - 1];
    *is_gitlink = (number_at(head + MODE_OFFSET) & S_IFMT) == GITLINK_MODE;
    if (flags & EXTENDED_FLAG && !read_bytes(reader, spare, 2))
        return false;
    size += flags & EXTENDED_FLAG ? 2 : 0;
    if (reader->version == 4)
        return drop_suffix(reader) && read_name(reader, flags & NAME_MASK);
    reader->length = 0;
    return read_name(reader, flags & NAME_MASK) &&
           read_bytes(reader, spare, 7 - (size + reader->length) % 8);
}

/* A split index keeps most entries in another file, which its `link` extension names. */
static bool is_split(struct reader *reader)
{
    unsigned char head[8];

    while (read_bytes(reader, head, sizeof(head))) {
        if (memcmp(head, "link", 4) == 0)
            return true;
        if (fseeko(reader->file, number_at(head + 4), SEEK_CUR) < 0)
            break;
    }
    return false;
}

int gitlinks_read(struct arena *arena, const char *index, size_t hash_bytes, struct list *paths,
                  bool every_path, bool *split)
{
    struct reader reader = {.hash_bytes = hash_bytes};
    unsigned char header[12];
    bool is_gitlink;

    if (path_type(index) != S_IFREG)
        return 0;
    int fd = io_own(open(index, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (fd < 0)
        return path_is_missing(fd) ? 0 : fd;
    if (!(reader.file = fdopen(fd, "r"))) {
        io_close(&fd);
        return -ENOMEM;
    }
    if (read_bytes(&reader, header, sizeof(header)) && memcmp(header, "DIRC", 4) == 0) {
        reader.version = number_at(header + 4);
        for (uint32_t left = number_at(header + 8); left && read_entry(&reader, &is_gitlink);
             left--) {
            if (is_gitlink || every_path)
                list_add(arena, paths,
                         text_copy(arena, reader.name, MIN(reader.length, sizeof(reader.name))));
        }
        *split = is_split(&reader);
    }
    fclose(reader.file);
    return 0;
}
