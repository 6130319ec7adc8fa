#include <errno.h>
#include <execd.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/io.h"
#include "policy/git.h"
#include "policy/secrets.h"
#include "policy/sieve.h"

enum {
    MAX_BYTES = 1 << 20
};

static void quote_for_git(struct sieve *sieve, const char *text)
{
    buffer_append_byte(&sieve->out, '"');
    for (text = secrets_strip_urls(sieve->arena, text); *text; text++) {
        if (strchr("\"\\\n", *text))
            buffer_append_byte(&sieve->out, '\\');
        buffer_append(&sieve->out, *text == '\n' ? "n" : text, 1);
    }
    buffer_append_byte(&sieve->out, '"');
}

static bool sieve_git(struct sieve *sieve, size_t length)
{
    struct git_config config;
    const char *previous = "";

    if (git_config_parse(sieve->arena, sieve->at, length, &config) < 0) {
        sieve->at += config.count ? config.settings[config.count - 1].end : 0;
        return false;
    }
    for (size_t i = 0; i < config.count; i++) {
        const char *key = config.settings[i].key, *value = config.settings[i].value;
        const char *first = strchr(key, '.'), *last = strrchr(key, '.');

        if (first == key || !sieve_passes(sieve, key, text_or_empty(value)))
            continue;
        if (strrchr(previous, '.') != previous + (last - key) ||
            strncmp(previous, key, (size_t)(last - key)) != 0) {
            buffer_printf(&sieve->out, "[%.*s%s", (int)(first - key), key, first < last ? " " : "");
            if (first < last)
                quote_for_git(sieve,
                              text_copy(sieve->arena, first + 1, (size_t)(last - first - 1)));
            buffer_append_string(&sieve->out, "]\n");
        }
        previous = key;
        buffer_printf(&sieve->out, "\t%s%s", last + 1, value ? " = " : "");
        if (value)
            quote_for_git(sieve, value);
        buffer_append_byte(&sieve->out, '\n');
    }
    return true;
}

static const char *with_plain_lines(struct arena *arena, const char *text, size_t length)
{
    char *plain = arena_array(arena, length + 2, 1), *end = plain;

    for (size_t i = length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
         plain && i < length; i++) {
        if (text[i] != '\r')
            *end++ = text[i];
        else if (i + 1 == length || text[i + 1] != '\n')
            *end++ = '\n';
    }
    if (end != plain && end[-1] != '\n')
        *end = '\n';
    return text_or_empty(plain);
}

struct settings settings_filter(struct arena *arena, const char *text, size_t length,
                                enum settings_format format, bool proxied)
{
    static bool (*const readers[])(struct sieve *) = {
        [SETTINGS_NPM] = sieve_npm,       [SETTINGS_YARN] = sieve_yarn,
        [SETTINGS_PYTHON] = sieve_python, [SETTINGS_JAVA] = sieve_java,
        [SETTINGS_TOML] = sieve_toml,     [SETTINGS_YAML] = sieve_yaml,
        [SETTINGS_XML] = sieve_xml,
    };
    struct settings settings = {0};
    struct sieve sieve = {arena, .settings = &settings, .proxied = proxied};
    size_t line = 1;

    if (format == SETTINGS_SCRIPT)
        return (struct settings){.fault = "it is a script"};
    if (memchr(text, '\0', length))
        return (struct settings){.fault = "it has NUL bytes, as UTF-16 does"};
    sieve.at = text = format == SETTINGS_GIT ? text : with_plain_lines(arena, text, length);
    if (format == SETTINGS_GIT ? sieve_git(&sieve, length) : readers[format](&sieve)) {
        settings.text = text_printf(arena, "%s", buffer_string(&sieve.out));
        settings.had_secret |= secrets_in_text(text) || secrets_strip_urls(arena, text) != text;
    } else {
        for (; text < sieve.at; text++)
            line += *text == '\n';
        settings = (struct settings){
            .fault = text_printf(arena, "it cannot be understood from line %zu", line)};
    }
    arena->failed |= sieve.out.failed;
    buffer_free(&sieve.out);
    return settings;
}

bool settings_read(struct arena *arena, const char *path, enum settings_format format, bool proxied,
                   struct settings *settings)
{
    struct buffer file = {0};
    struct stat status;
    int fd = path_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);

    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)))
        io_close(&fd);
    if (fd == -1 || path_is_missing(fd))
        return false;
    int rc = fd < 0 ? fd : buffer_read_fd(&file, fd, MAX_BYTES);
    io_close(&fd);
    if (rc == 0)
        *settings = settings_filter(arena, buffer_string(&file), file.length, format, proxied);
    else
        *settings = (struct settings){.fault = rc == -EFBIG ? "it is larger than 1 MiB"
                                                            : strerrordesc_np(-rc)};
    arena->failed |= rc == -ENOMEM;
    buffer_free(&file);
    return true;
}

const char *settings_note(struct arena *arena, const char *path, const char *reason)
{
    char *quoted = execd_quote(path);
    const char *note = text_printf(arena,
                                   "%s is withheld, and none of its settings apply: %s; --read %s "
                                   "shows it, with any credentials in it",
                                   path, reason, text_or_empty(quoted));

    arena->failed |= !quoted;
    free(quoted);
    return note;
}
