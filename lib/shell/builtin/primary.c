#include "shell/builtin/primary.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shell/eval/process.h"

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool has_property(const struct stat *file, char letter)
{
    static const char kind_letters[] = "fdhLpSbc", bit_letters[] = "ugk";
    static const mode_t kinds[] = {S_IFREG, S_IFDIR,  S_IFLNK, S_IFLNK,
                                   S_IFIFO, S_IFSOCK, S_IFBLK, S_IFCHR};
    static const mode_t bits[] = {S_ISUID, S_ISGID, S_ISVTX};
    const char *at;

    if ((at = strchr(kind_letters, letter)))
        return (file->st_mode & S_IFMT) == kinds[at - kind_letters];
    if ((at = strchr(bit_letters, letter)))
        return file->st_mode & bits[at - bit_letters];
    switch (letter) {
    case 's':
        return file->st_size > 0;
    case 'O':
        return file->st_uid == geteuid();
    case 'G':
        return file->st_gid == getegid();
    case 'N':
        return is_later(file->st_mtim, file->st_atim);
    default:
        return true;
    }
}

static bool test_file(struct shell *sh, char letter, const char *path)
{
    int mode = letter == 'r' ? R_OK : letter == 'w' ? W_OK : letter == 'x' ? X_OK : 0;
    int fd = descriptor_named(path);
    struct stat file;

    /* Captured output has no descriptor to look at until a process takes over. */
    if (fd == STDOUT_FILENO && sh->capture && !subshell_fork(sh))
        return false;
    if (fd >= 0 && !descriptor_is_open(sh, fd))
        return false;
    if (mode)
        return faccessat(AT_FDCWD, path, mode, AT_EACCESS) == 0;
    return (letter == 'h' || letter == 'L' ? lstat : stat)(path, &file) == 0 &&
           has_property(&file, letter);
}

static bool is_set(struct shell *sh, const char *name)
{
    struct place place;
    int64_t position;

    if (number_parse(name, &position))
        return position >= 0 && (uint64_t)position <= sh->state.arguments.count;
    if (!place_is_valid(name) || !place_parse(sh, name, &place))
        return false;
    const struct variable *variable = place.variable;
    /* bash does not look past a nameref to an element. */
    if (place.subscripted && !strchr(name, '['))
        return false;
    if (place.all && !(variable->flags & VARIABLE_ASSOCIATIVE))
        return variable->array ? variable->array->count > 0 : variable->text != NULL;
    return place_get(sh, &place).data != NULL;
}

bool primary_unary(struct shell *sh, char letter, const char *operand)
{
    const struct option_entry *option;
    const struct symbol *symbol;
    int64_t fd;

    switch (letter) {
    case 'n':
        return *operand;
    case 'z':
        return !*operand;
    case 'v':
        return is_set(sh, operand);
    case 'o':
        return (option = options_find(OPTIONS_SET, operand)) && options_get(sh, option);
    case 'R':
        return (symbol = symbol_find(sh, slice_of(operand))) &&
               symbol->variable->flags & VARIABLE_NAMEREF && symbol->variable->text;
    case 't':
        return number_parse(operand, &fd) && fd >= 0 && fd <= INT_MAX &&
               !(fd == STDOUT_FILENO && sh->capture) && descriptor_is_open(sh, (int)fd) &&
               isatty((int)fd);
    default:
        return test_file(sh, letter, operand);
    }
}

/* A file is newer than one that does not exist. */
static bool is_newer(const char *left, const char *right)
{
    struct stat a, b;

    return stat(left, &a) == 0 && (stat(right, &b) != 0 || is_later(a.st_mtim, b.st_mtim));
}

bool primary_binary(enum comparison comparison, const char *left, const char *right)
{
    struct stat a, b;

    switch (comparison) {
    case COMPARE_SAME:
        return strcmp(left, right) == 0;
    case COMPARE_DIFFERENT:
        return strcmp(left, right) != 0;
    case COMPARE_BEFORE:
        return strcmp(left, right) < 0;
    case COMPARE_AFTER:
        return strcmp(left, right) > 0;
    case COMPARE_NEWER:
        return is_newer(left, right);
    case COMPARE_OLDER:
        return is_newer(right, left);
    default:
        return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
               a.st_ino == b.st_ino;
    }
}
