#include "shell/invocation.h"

#include "shell/shell.h"

struct reading {
    struct arena *arena;
    const char *const *next;
    struct invocation *call;
    bool has_line, from_stdin;
    struct execd_error *error;
};

static void add_option(struct reading *in, char sign, const char *name)
{
    list_add(in->arena, &in->call->options, text_printf(in->arena, "%c%s", sign, name));
}

static int read_long(struct reading *in, const char *name)
{
    const char *fd = text_after(name, "pass-fd=");

    if (strcmp(name, "pass-fd") == 0 && !(fd = *in->next++))
        return error_set(in->error, EINVAL, "--pass-fd needs a value");
    if (fd)
        list_add(in->arena, &in->call->passed, fd);
    else if (texts_have(WORDS("posix", "verbose", "restricted"), name))
        add_option(in, '-', name);
    else if (strcmp(name, "help") == 0)
        in->call->help = true;
    else if (strcmp(name, "version") == 0)
        in->call->version = true;
    else if (!texts_have(WORDS("login", "noprofile", "norc", "noediting"), name))
        return error_set(in->error, EINVAL, "--%s: invalid option", name);
    return 0;
}

static int read_letter(struct reading *in, char sign, char letter)
{
    const struct option_entry *entry = options_find_letter(letter);

    if (letter == 'o' || letter == 'O') {
        const char *name = *in->next++;

        if (!name)
            return error_set(in->error, EINVAL, "%c%c needs an option's name", sign, letter);
        if (!(entry = options_find(letter == 'o' ? OPTIONS_SET : OPTIONS_SHOPT, name)))
            return error_set(in->error, EINVAL, "%s: invalid option name", name);
    }
    in->has_line |= letter == 'c';
    in->from_stdin |= letter == 's';
    if (entry)
        add_option(in, sign, entry->name);
    else if (letter == 'i')
        add_option(in, sign, "expand_aliases");
    else if (letter == 'r' && sign == '-')
        add_option(in, sign, "restricted");
    else if (!strchr("csl", letter))
        return error_set(in->error, EINVAL, "%c%c: invalid option", sign, letter);
    return 0;
}

static int read_options(struct reading *in)
{
    int rc = 0;

    while (rc == 0 && *in->next && (**in->next == '-' || **in->next == '+')) {
        const char *word = *in->next++, *name = text_after(word, "--");

        if (texts_have(WORDS("-", "--"), word))
            break;
        if (name)
            rc = read_long(in, name);
        for (const char *letter = word + 1; !name && rc == 0 && *letter; letter++)
            rc = read_letter(in, *word, *letter);
    }
    return rc;
}

int invocation_parse(struct arena *arena, const char *const *argv, struct invocation *call,
                     struct execd_error *error)
{
    struct reading in = {.arena = arena, .next = argv + 1, .call = call, .error = error};

    *call = (struct invocation){.name = argv[0]};
    if (strcmp(basename(argv[0]), "sh") == 0)
        add_option(&in, '-', "posix");
    int rc = read_options(&in);
    if (rc < 0)
        return rc;
    if (in.has_line) {
        if (!(call->line = *in.next++))
            return error_set(error, EINVAL, "-c needs a line");
        if (*in.next)
            call->name = *in.next++;
    } else if (*in.next && !in.from_stdin) {
        call->name = call->script = *in.next++;
    } else {
        list_add(arena, &call->options, INVOCATION_STDIN);
    }
    call->args = in.next;
    return arena->failed ? error_no_memory(error) : 0;
}

bool invocation_apply(struct shell *sh, const char *const *options)
{
    for (; options && *options; options++) {
        const char *name = **options == '-' || **options == '+' ? *options + 1 : "";
        const struct option_entry *entry = options_find(OPTIONS_SET, name);

        if (entry || (entry = options_find(OPTIONS_SHOPT, name)))
            options_set(sh, entry, **options == '-');
        else if (strcmp(*options, "-restricted") == 0)
            options_restrict(sh);
        else if (strcmp(*options, INVOCATION_STDIN) != 0)
            return shell_error(sh, "%.100s: invalid option name", *options);
    }
    return true;
}
