#include <errno.h>

#include "policy/git.h"

struct scanner {
    const char *text;
    size_t at, length;
    char *out; /* never gets more bytes than the text has */
    size_t header;
};

/* The end of the text reads as the end of a line. */
static char next(struct scanner *scanner)
{
    if (scanner->at >= scanner->length)
        return '\n';
    char byte = scanner->text[scanner->at++];
    if (byte == '\r' && scanner->at < scanner->length && scanner->text[scanner->at] == '\n')
        return scanner->text[scanner->at++];
    return byte;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

static bool is_letter(char byte)
{
    return (byte | ' ') >= 'a' && (byte | ' ') <= 'z';
}

static void skip_line(struct scanner *scanner)
{
    while (next(scanner) != '\n')
        continue;
}

/* Copies a name in lower case, from `byte` on, and returns the byte after it. */
static char read_name(struct scanner *scanner, char byte, bool dots)
{
    for (; is_letter(byte) || (byte >= '0' && byte <= '9') || byte == '-' || (dots && byte == '.');
         byte = next(scanner))
        *scanner->out++ = (char)(byte | ' ');
    return byte;
}

static bool read_section(struct scanner *scanner)
{
    char byte = read_name(scanner, next(scanner), true);

    if (!is_blank(byte))
        return byte == ']';
    while (is_blank(byte))
        byte = next(scanner);
    if (byte != '"')
        return false;
    *scanner->out++ = '.';
    while ((byte = next(scanner)) != '"') {
        if (byte == '\\')
            byte = next(scanner);
        if (byte == '\n')
            return false;
        *scanner->out++ = byte;
    }
    return next(scanner) == ']';
}

static bool read_value(struct scanner *scanner)
{
    static const char escapes[] = "t\tb\bn\n\\\\\"\"";
    char *start = scanner->out, *kept = start, byte;
    bool quoted = false;

    while ((byte = next(scanner)) != '\n') {
        if (!quoted && (byte == '#' || byte == ';')) {
            skip_line(scanner);
            break;
        }
        if (!quoted && is_blank(byte)) {
            if (scanner->out != start)
                *scanner->out++ = byte;
            continue;
        }
        if (byte == '"') {
            quoted = !quoted;
        } else if (byte != '\\') {
            *scanner->out++ = byte;
        } else if ((byte = next(scanner)) != '\n') {
            const char *escape = strchr(escapes, byte);

            if (!escape || (escape - escapes) % 2)
                return false;
            *scanner->out++ = escape[1];
        }
        kept = scanner->out;
    }
    scanner->out = kept;
    return !quoted;
}

static const char *finish(struct scanner *scanner, const char *start)
{
    *scanner->out++ = '\0';
    return start;
}

static bool read_setting(struct arena *arena, struct scanner *scanner, const char *section,
                         char byte, struct git_config *config)
{
    struct git_setting setting = {.start = scanner->at - 1, .header = scanner->header};
    const char *start = scanner->out;

    byte = read_name(scanner, byte, false);
    setting.key = texts_join(arena, WORDS(section, finish(scanner, start)), ".");
    while (byte == ' ' || byte == '\t')
        byte = next(scanner);
    if (byte != '\n') {
        start = scanner->out;
        if (byte != '=' || !read_value(scanner))
            return false;
        setting.value = finish(scanner, start);
    }
    setting.end = scanner->at;
    LIST_PUSH(arena, config->settings, config->count, setting);
    return true;
}

int git_config_parse(struct arena *arena, const char *text, size_t length,
                     struct git_config *config)
{
    enum {
        MAX_SECTION_BYTES = 4096 /* each key repeats its section */
    };
    struct scanner scanner = {text, 0, length, arena_alloc(arena, length + 2), 0};
    const char *section = "";

    *config = (struct git_config){.text = text, .length = length};
    if (!scanner.out)
        return -ENOMEM;
    if (memchr(text, '\0', length))
        return -EINVAL;
    if (length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0)
        scanner.at = 3;
    for (size_t repeated = 0; scanner.at < length;) {
        char byte = next(&scanner);

        if (byte == '#' || byte == ';') {
            skip_line(&scanner);
        } else if (byte == '[') {
            section = scanner.out;
            scanner.header = scanner.at - 1;
            if (!read_section(&scanner) || strlen(finish(&scanner, section)) > MAX_SECTION_BYTES)
                return -EINVAL;
        } else if (byte != '\n' && !is_blank(byte)) {
            repeated += strlen(section);
            if (!is_letter(byte) || repeated > (size_t)GIT_MAX_CONFIG_BYTES * 4 ||
                !read_setting(arena, &scanner, section, byte, config))
                return -EINVAL;
        }
    }
    return arena->failed ? -ENOMEM : 0;
}

int git_config_read(struct arena *arena, const char *path, struct git_config *config)
{
    struct buffer file = {0};
    int rc = path_read(path, GIT_MAX_CONFIG_BYTES, &file);

    *config = (struct git_config){0};
    if (rc == 0) {
        const char *text = arena_copy(arena, file.data, file.length);

        rc = text ? git_config_parse(arena, text, file.length, config) : -ENOMEM;
    }
    arena->failed |= rc == -ENOMEM;
    buffer_free(&file);
    return rc;
}

const char *git_config_get(const struct git_config *config, const char *key)
{
    for (size_t i = config->count; i--;) {
        if (strcmp(config->settings[i].key, key) == 0)
            return config->settings[i].value;
    }
    return NULL;
}

bool git_is_include(const char *key)
{
    return texts_match(WORDS("include.path", "includeif.*.path"), key, 0);
}

bool git_names_file(const char *key)
{
    return texts_have(WORDS("core.excludesfile", "core.attributesfile", "commit.template",
                            "blame.ignorerevsfile", "diff.orderfile", "mailmap.file"),
                      key);
}

const char *git_config_path(struct arena *arena, const char *value, const char *home,
                            const char *base)
{
    if (!value || !*value)
        return NULL;
    if (text_after(value, "~/"))
        return home ? text_printf(arena, "%s%s", home, value + 1) : NULL;
    return path_join(arena, base, value);
}
