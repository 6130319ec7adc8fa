/* Expansions that describe the user and the machine: tildes, and the escapes of PS4 and ${x@P}. */
#include <pwd.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

/* A static program has no NSS. */
const char *expand_user(struct shell *sh, const char *name, enum user_field field)
{
    FILE *file = fopen("/etc/passwd", "re");
    const char *found = NULL;

    for (const struct passwd *user; file && !found && (user = fgetpwent(file));) {
        if (name ? strcmp(user->pw_name, name) == 0 : user->pw_uid == getuid())
            found = memory_copy(&sh->scratch, slice_of(field == USER_HOME    ? user->pw_dir
                                                       : field == USER_SHELL ? user->pw_shell
                                                                             : user->pw_name));
    }
    if (file)
        fclose(file);
    return found;
}

const char *expand_tilde(struct shell *sh, const char *prefix)
{
    bool sign = *prefix == '+' || *prefix == '-';

    if (!*prefix) {
        const char *home = variable_get(sh, "HOME");

        return home ? home : expand_user(sh, NULL, USER_HOME);
    }
    if (sign && !prefix[1])
        return variable_get(sh, *prefix == '+' ? "PWD" : "OLDPWD");
    if (!prefix[sign + strspn(prefix + sign, "0123456789")])
        return directory_stack_entry(sh, prefix);
    return expand_user(sh, prefix, USER_HOME);
}

static const char *clock_text(struct shell *sh, const char *format)
{
    struct buffer out = {0};

    locale_format_time(sh, &out, format, time(NULL));
    return memory_keep(&sh->scratch, &out).data;
}

static const char *directory_text(struct shell *sh, bool whole)
{
    const char *path = variable_get(sh, "PWD");

    path = directory_abbreviate(sh, path ? path : sh->directory);
    const char *slash = strrchr(path, '/');
    return whole || !slash || !slash[1] ? path : slash + 1;
}

static const char *count_text(struct shell *sh, size_t count)
{
    return number_format(memory_take(&sh->scratch, NUMBER_BYTES), (int64_t)count).data;
}

static unsigned count_jobs(const struct shell *sh)
{
    unsigned count = 0;

    for (const struct background *job = sh->jobs ? sh->jobs->first : NULL; job; job = job->next)
        count += background_is_listed(sh, job);
    return count;
}

static const char *escape_text(struct shell *sh, char letter)
{
    static const char clock_letters[] = "dtT@A";
    static const char *const clocks[] = {"%a %b %d", "%H:%M:%S", "%I:%M:%S", "%I:%M %p", "%H:%M"};
    static const char fixed_letters[] = "aenr\\[]vV!\"";
    static const char *const fixed[] = {"\a", "\033", "\n",    "\r", "\\", "",
                                        "",   "5.2",  "5.2.0", "1",  "\""};
    const char *text;

    if ((text = strchr(clock_letters, letter)))
        return clock_text(sh, clocks[text - clock_letters]);
    if ((text = strchr(fixed_letters, letter)))
        return fixed[text - fixed_letters];
    switch (letter) {
    case 'h':
    case 'H':
        text = variable_get(sh, "HOSTNAME");
        text = text ? text : "";
        return letter == 'H' ? text
                             : memory_copy(&sh->scratch, (struct slice){text, strcspn(text, ".")});
    case 'j':
        return count_text(sh, count_jobs(sh));
    case 'l':
        text = ttyname(STDIN_FILENO);
        return text ? basename(text) : "tty";
    case '#':
        return count_text(sh, sh->commands_read);
    case 's':
        return basename(sh->name);
    case 'u':
        return expand_user(sh, NULL, USER_NAME);
    case 'w':
    case 'W':
        return directory_text(sh, letter == 'w');
    case '$':
        return geteuid() ? "$" : "#";
    default:
        return NULL;
    }
}

static bool is_verbatim(const struct shell *sh)
{
    return !shell_option(sh, OPTION_PROMPTVARS) && !shell_option(sh, OPTION_POSIX);
}

/* Decodes the escape after a backslash, and returns what follows it. */
static const char *decode(struct shell *sh, const char *at, struct buffer *out)
{
    const char *close = at[0] == 'D' && at[1] == '{' ? strchr(at, '}') : NULL;
    const char *text = *at ? escape_text(sh, *at) : NULL;

    if (strspn(at, "01234567") >= 3)
        return escape_decode(at, locale_escapes(sh, ESCAPE_QUOTES), out);
    if (close) {
        struct slice format = {at + 2, (size_t)(close - at - 2)};

        text = clock_text(sh, format.length ? memory_copy(&sh->scratch, format) : "%X");
        at = close;
    }
    if (!text || *at == '\\') {
        buffer_append_byte(out, '\\');
        return at + (text != NULL);
    }
    /* What an escape gives is text, which the expansion that follows must leave alone. */
    for (; *text; text++) {
        if (strchr("$`\\", *text) && !is_verbatim(sh))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, *text);
    }
    return at + 1;
}

bool expand_prompt(struct shell *sh, const char *prompt, struct slice *text)
{
    struct buffer out = {0};

    while (*prompt) {
        if (*prompt == '\\')
            prompt = decode(sh, prompt + 1, &out);
        else
            buffer_append_byte(&out, *prompt++);
    }
    *text = memory_keep(&sh->scratch, &out);
    return is_verbatim(sh) || expand_source(sh, text->data, parser_whole_document, text);
}
