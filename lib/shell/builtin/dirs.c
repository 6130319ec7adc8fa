/* `pushd`, `popd` and `dirs`. Entry 0 is the working directory; `directory_stack` holds the others,
 * with entry 1 last. */
#include "shell/builtin/builtin.h"
#include "shell/eval/process.h"

struct stack {
    const char **entries; /* with room for one more before them */
    size_t count;
};

struct stack_operands {
    const char *position, *path; /* NULL if not given */
    bool stay;                   /* -n */
};

static struct stack load(struct shell *sh)
{
    const struct array *saved = sh->directory_stack;
    size_t count = 1 + (saved ? saved->count : 0);
    const char **entries =
        (const char **)memory_take(&sh->scratch, (count + 1) * sizeof(char *)) + 1;

    for (size_t i = 0; i < count; i++) {
        struct array_key key = {.index = (int64_t)(count - 1 - i)};

        entries[i] = memory_copy(&sh->scratch, slice_of(i ? array_get(saved, key) : sh->directory));
    }
    return (struct stack){entries, count};
}

static void save(struct shell *sh, struct stack stack)
{
    array_free(sh->directory_stack);
    sh->directory_stack = array_create(false);
    for (size_t i = stack.count; i > 1; i--)
        array_push(sh->directory_stack, slice_of(stack.entries[i - 1]));
}

static bool is_position(const char *word)
{
    return (*word == '+' || *word == '-') && word[1] && !word[1 + strspn(word + 1, "0123456789")];
}

static bool locate(struct stack stack, const char *position, size_t *index)
{
    int64_t number;

    if (!number_parse(position + (*position == '-'), &number) || (uint64_t)number >= stack.count)
        return false;
    *index = *position == '-' ? stack.count - 1 - (size_t)number : (size_t)number;
    return true;
}

static int out_of_range(struct shell *sh, const struct call *call, const char *position)
{
    return builtin_fail(sh, call, 1, "%s: directory stack index out of range", position);
}

const char *directory_stack_entry(struct shell *sh, const char *position)
{
    struct stack stack = load(sh);
    size_t index;

    return locate(stack, position, &index) ? stack.entries[index] : NULL;
}

static void print_stack(struct shell *sh, struct stack stack, size_t first,
                        const struct switches *how)
{
    bool lines = switch_on(how, 'p') || switch_on(how, 'v');

    for (size_t i = first; i < stack.count; i++) {
        const char *entry = stack.entries[i];

        if (switch_on(how, 'v'))
            buffer_printf(&sh->out, "%2zu  ", i);
        buffer_append_string(&sh->out,
                             switch_on(how, 'l') ? entry : directory_abbreviate(sh, entry));
        buffer_append_byte(&sh->out, lines || i + 1 == stack.count ? '\n' : ' ');
    }
}

int builtin_dirs(struct shell *sh, const struct call *call)
{
    struct stack stack = load(sh);
    struct switches how = {0};
    const char *position = NULL;
    size_t first = 0;

    for (char **word = call->argv + 1; *word && strcmp(*word, "--") != 0; word++) {
        if (is_position(*word))
            position = *word;
        else if (**word == '-' && strlen(*word) == 2 && strchr("clpv", (*word)[1]))
            how.on |= switch_bit((*word)[1]);
        else
            return builtin_fail(sh, call, BUILTIN_USAGE, "%s: invalid option", *word);
    }
    if (switch_on(&how, 'c')) {
        if (subshell_fork(sh))
            save(sh, (struct stack){0});
        return 0;
    }
    if (position && !locate(stack, position, &first))
        return out_of_range(sh, call, position);
    stack.count = position ? first + 1 : stack.count;
    print_stack(sh, stack, first, &how);
    return 0;
}

/* Returns the status. */
static int read_request(struct shell *sh, const struct call *call, struct stack_operands *request)
{
    char **word = call->argv + 1;

    for (; *word && (**word == '+' || (**word == '-' && (*word)[1])); word++) {
        if (strcmp(*word, "--") == 0) {
            word++;
            break;
        }
        if (is_position(*word))
            request->position = *word;
        else if (strcmp(*word, "-n") == 0)
            request->stay = true;
        else
            return builtin_fail(sh, call, BUILTIN_USAGE, "%s: invalid number", *word);
    }
    request->path = *word;
    return *word && word[1] ? builtin_fail(sh, call, 1, "too many arguments") : !subshell_fork(sh);
}

/* Goes to entry 0 if `move` is set, and makes this the stack. */
static int commit(struct shell *sh, const struct call *call, struct stack stack, bool move)
{
    char *argv[] = {call->argv[0], "--", (char *)stack.entries[0], NULL};

    if (move && builtin_cd(sh, &(struct call){.argv = argv, .count = 3}) != 0)
        return 1;
    save(sh, stack);
    stack.entries[0] = sh->directory;
    print_stack(sh, stack, 0, &(struct switches){0});
    return 0;
}

static int rotate(struct shell *sh, const struct call *call, const struct stack_operands *request)
{
    struct stack stack = load(sh), rotated = load(sh);
    size_t index;

    if (!locate(stack, request->position, &index))
        return out_of_range(sh, call, request->position);
    for (size_t i = 0; i < stack.count; i++)
        rotated.entries[i] = stack.entries[(index + i) % stack.count];
    if (!request->stay)
        return commit(sh, call, rotated, true);
    save(sh, rotated);
    return 0;
}

int builtin_pushd(struct shell *sh, const struct call *call)
{
    struct stack_operands request = {0};
    int status = read_request(sh, call, &request);

    if (status || (request.stay && !request.position && !request.path))
        return status;
    if (request.position)
        return rotate(sh, call, &request);
    struct stack stack = load(sh);
    if (request.path) {
        *--stack.entries = request.path;
        stack.count++;
    }
    if (stack.count < 2)
        return builtin_fail(sh, call, 1, "no other directory");
    if (!request.path || request.stay) {
        const char *top = stack.entries[0];

        stack.entries[0] = stack.entries[1];
        stack.entries[1] = top;
    }
    return commit(sh, call, stack, !request.stay);
}

int builtin_popd(struct shell *sh, const struct call *call)
{
    struct stack_operands request = {0};
    int status = read_request(sh, call, &request);
    struct stack stack = load(sh);
    size_t index = 0;

    if (status)
        return status;
    if (request.path && *request.path)
        return builtin_fail(sh, call, BUILTIN_USAGE, "%s: invalid argument", request.path);
    if (stack.count < 2)
        return builtin_fail(sh, call, 1, "directory stack empty");
    if (request.position && !locate(stack, request.position, &index))
        return out_of_range(sh, call, request.position);
    index += !index && request.stay;
    stack.count--;
    memmove(stack.entries + index, stack.entries + index + 1,
            (stack.count - index) * sizeof(char *));
    return commit(sh, call, stack, index == 0);
}
