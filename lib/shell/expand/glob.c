/* Pathname expansion. It goes one component at a time over all the paths so far, and drops
 * duplicates in between, so that repeated `**` does not multiply the work. */
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shell/expand/expansion.h"

struct glob {
    struct shell *sh;
    unsigned flags;
    struct buffer found;  /* of char *: what the current component has given */
    struct slice slashes; /* that follow it; if any, only directories match */
    size_t bytes;
    bool matched; /* an earlier component was a pattern */
};

static size_t count_of(const struct buffer *paths)
{
    return paths->length / sizeof(char *);
}

static char *path_at(const struct buffer *paths, size_t index)
{
    return ((char **)paths->data)[index];
}

static char *join(struct glob *g, const char *directory, struct slice name, struct slice slashes)
{
    size_t size = strlen(directory) + name.length + slashes.length + 1;
    char *path = memory_take(&g->sh->scratch, size);

    memory_fill(mempcpy(stpcpy(path, directory), name.data, name.length), slashes);
    g->bytes += size;
    if (g->bytes > SHELL_MAX_LIST_BYTES || count_of(&g->found) > SHELL_MAX_ELEMENTS)
        shell_too_many(g->sh, "an expansion");
    return path;
}

static void add(struct glob *g, const char *directory, struct slice name)
{
    char *path = join(g, directory, name, g->slashes);

    MEMORY_PUSH(&g->found, char *) = path;
}

static bool is_directory(DIR *stream, const struct dirent *entry, bool follow)
{
    struct stat file;

    if (entry->d_type != DT_UNKNOWN && (entry->d_type != DT_LNK || !follow))
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(stream), entry->d_name, &file, follow ? 0 : AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(file.st_mode);
}

static bool is_dots(const char *name)
{
    return name[0] == '.' && (!name[1] || (name[1] == '.' && !name[2]));
}

static void match_entries(struct glob *g, const char *directory, struct pattern *pattern, bool dots)
{
    DIR *stream = opendir(*directory ? directory : ".");

    for (const struct dirent *entry; stream && !g->sh->flow && (entry = readdir(stream));) {
        struct slice name = slice_of(entry->d_name);

        pattern_begin(pattern, name.length);
        if ((dots || !is_dots(name.data)) && pattern_matches(pattern, name) &&
            (!g->slashes.length || is_directory(stream, entry, true)))
            add(g, directory, name);
        expand_check_pattern(g->sh, pattern);
    }
    if (stream)
        closedir(stream);
}

/* `**`: the directory and all below it. A link to a directory is matched, but never entered. */
static void match_tree(struct glob *g, const char *top, bool last)
{
    struct buffer pending = {0};

    MEMORY_PUSH(&pending, const char *) = top;
    for (size_t i = 0; i < count_of(&pending) && !g->sh->flow; i++) {
        const char *directory = path_at(&pending, i);
        DIR *stream = opendir(*directory ? directory : ".");

        /* The directory itself keeps its slash only if it was spelled out. */
        if (stream && i == 0 && *top && last && g->matched)
            add(g, "", (struct slice){top, strlen(top) - 1});
        else if (stream && i == 0 && (*top || !last))
            MEMORY_PUSH(&g->found, const char *) = top;
        for (const struct dirent *entry; stream && !g->sh->flow && (entry = readdir(stream));) {
            struct slice name = slice_of(entry->d_name);

            if (name.data[0] == '.' && (g->flags & MATCH_HIDE_DOTS || is_dots(name.data)))
                continue;
            if (!g->slashes.length || is_directory(stream, entry, last || *top))
                add(g, directory, name);
            if (is_directory(stream, entry, false))
                MEMORY_PUSH(&pending, char *) = join(g, directory, name, slice_of("/"));
        }
        if (stream)
            closedir(stream);
    }
    buffer_free(&pending);
}

static struct slice unescape(struct shell *sh, struct slice text)
{
    char *plain = memory_take(&sh->scratch, text.length + 1);
    size_t length = 0;

    for (size_t i = 0; i < text.length; i++) {
        i += text.data[i] == '\\' && i + 1 < text.length;
        plain[length++] = text.data[i];
    }
    return (struct slice){plain, length};
}

static void match_component(struct glob *g, const struct buffer *paths, struct slice text,
                            bool last)
{
    struct shell *sh = g->sh;
    bool tree = shell_option(sh, OPTION_GLOBSTAR) && slice_equal(text, slice_of("**"));
    bool plain = pattern_is_plain(text, g->flags);
    bool dots = !shell_option(sh, OPTION_GLOBSKIPDOTS) && text.length && text.data[0] == '.';
    struct pattern *pattern = plain ? NULL : pattern_compile(&sh->scratch, text, g->flags);
    struct slice name = plain ? unescape(sh, text) : text;
    struct stat file;

    for (size_t i = 0; i < count_of(paths) && !sh->flow; i++) {
        if (tree) {
            match_tree(g, path_at(paths, i), last);
        } else if (pattern) {
            match_entries(g, path_at(paths, i), pattern, dots);
        } else {
            add(g, path_at(paths, i), name);
            if (last && lstat(path_at(&g->found, count_of(&g->found) - 1), &file) < 0)
                g->found.length -= sizeof(char *);
        }
    }
    g->matched |= !plain;
}

static void sort_unique(struct shell *sh, struct buffer *paths)
{
    char **list = (char **)paths->data;
    size_t count = count_of(paths), kept = 1;

    if (count < 2)
        return;
    qsort_r(list, count, sizeof(*list), locale_compare, locale_find(sh, LOCALE_ORDER));
    for (size_t i = 1; i < count; i++) {
        if (strcmp(list[i], list[kept - 1]) != 0)
            list[kept++] = list[i];
    }
    paths->length = kept * sizeof(*list);
}

/* The length of the pattern up to `separator`, outside any extended glob. */
static size_t length_until(struct slice text, char separator, unsigned flags)
{
    size_t at = 0;

    while (at < text.length && text.data[at] != separator) {
        size_t group = flags & MATCH_EXTENDED ? extglob_length(slice_from(text, at)) : 0;
        const char *close = separator == ':' && text.data[at] == '['
                                ? memchr(text.data + at, ']', text.length - at)
                                : NULL;

        if (close)
            group = (size_t)(close - text.data) - at + 1 + (close[-1] == ':');
        at += group ? group : 1U + (text.data[at] == '\\' && text.data[at + 1] != '/');
    }
    return MIN(at, text.length);
}

/* Whether the path matches, with each slash matched by a slash. */
static bool path_matches(struct glob *g, struct slice pattern, struct slice path)
{
    for (;;) {
        size_t length = length_until(pattern, '/', g->flags), size = strcspn(path.data, "/");
        struct pattern *compiled =
            pattern_cached(&g->sh->patterns, (struct slice){pattern.data, length}, g->flags);

        if (length == pattern.length && length && pattern.data[length - 1] == '*')
            size = path.length;
        pattern_begin(compiled, size);
        if (!pattern_matches(compiled, (struct slice){path.data, size}))
            return false;
        if (length == pattern.length || size == path.length)
            return length == pattern.length && size == path.length;
        pattern = slice_from(pattern, length + 1);
        path = slice_from(path, size + 1);
    }
}

static bool is_ignored(struct glob *g, const char *path, struct slice ignore)
{
    while (ignore.length) {
        size_t length = length_until(ignore, ':', g->flags);

        if (is_dots(basename(path)) ||
            path_matches(g, (struct slice){ignore.data, length}, slice_of(path)))
            return true;
        ignore = slice_from(ignore, MIN(length + 1, ignore.length));
    }
    return false;
}

size_t glob_expand(struct shell *sh, struct slice pattern, bool extended)
{
    const char *setting = variable_named(sh, "GLOBIGNORE")->text;
    struct slice ignore = slice_of(setting ? setting : "");
    struct glob g = {
        .sh = sh,
        .flags = (shell_utf8(sh) ? MATCH_UTF8 : 0U) | (extended ? MATCH_EXTENDED : 0U) |
                 (shell_option(sh, OPTION_NOCASEGLOB) ? MATCH_NOCASE : 0U) |
                 (shell_option(sh, OPTION_DOTGLOB) ? 0U : MATCH_HIDE_DOTS),
    };
    size_t count = 0;

    MEMORY_PUSH(&g.found, const char *) = "";
    while (pattern.length && g.found.length && !sh->flow) {
        struct slice component = {pattern.data, length_until(pattern, '/', g.flags)};
        struct buffer paths = g.found;

        g.found = (struct buffer){0};
        g.slashes = slice_from(pattern, component.length);
        g.slashes.length = strspn(g.slashes.data, "/");
        pattern = slice_from(pattern, component.length + g.slashes.length);
        match_component(&g, &paths, component, !pattern.length);
        buffer_free(&paths);
        sort_unique(sh, &g.found);
    }
    for (size_t i = 0; i < count_of(&g.found) && !sh->flow; i++) {
        if (!is_ignored(&g, path_at(&g.found, i), ignore))
            count += field_push(sh, slice_of(path_at(&g.found, i)));
    }
    buffer_free(&g.found);
    return count;
}
