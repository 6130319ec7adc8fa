/* `test` and `[`. Up to four arguments are read by their number, as POSIX says; more by a grammar.
 */
#include "shell/builtin/primary.h"

struct test {
    struct shell *sh;
    const struct call *call;
    char **at, **end;
    bool failed;
};

static bool is(const char *word, char c)
{
    return word[0] == c && !word[1];
}

static bool is_junction(const char *word, char letter)
{
    return word[0] == '-' && is(word + 1, letter);
}

static bool complain(struct test *t, const char *word, const char *problem)
{
    if (!t->failed)
        builtin_fail(t->sh, t->call, 0, "%.200s%s%s", word ? word : "", word ? ": " : "", problem);
    t->failed = true;
    t->at = t->end;
    return false;
}

static enum comparison comparison_of(const char *word)
{
    enum comparison comparison = syntax_comparison(word);

    return comparison == COMPARE_REGEX ? COMPARE_NONE : comparison;
}

static bool binary(struct test *t, enum comparison comparison)
{
    const char *left = t->at[0], *right = t->at[2];
    int64_t a, b;

    t->at += 3;
    if (comparison < COMPARE_EQUAL)
        return primary_binary(comparison, left, right);
    if (!number_parse(left, &a))
        return complain(t, left, "integer expression expected");
    if (!number_parse(right, &b))
        return complain(t, right, "integer expression expected");
    return primary_integers(comparison, a, b);
}

static bool unary(struct test *t)
{
    t->at += 2;
    return primary_unary(t->sh, t->at[-2][1], t->at[-1]);
}

static bool disjunction(struct test *t);

static bool group(struct test *t)
{
    t->at++;
    if (!shell_has_stack(t->sh)) {
        t->failed = true;
        return complain(t, NULL, NULL);
    }
    bool value = disjunction(t);
    if (t->at == t->end || !is(*t->at, ')'))
        return complain(t, NULL, "`)' expected");
    t->at++;
    return value;
}

static bool term(struct test *t)
{
    enum comparison comparison;
    bool negated = false;

    for (; t->at < t->end && is(*t->at, '!'); t->at++)
        negated = !negated;
    if (t->at == t->end)
        return complain(t, NULL, "argument expected");
    if (is(*t->at, '('))
        return group(t) != negated;
    if (t->end - t->at >= 3 && (comparison = comparison_of(t->at[1])))
        return binary(t, comparison) != negated;
    if (t->end - t->at >= 2 && syntax_is_unary_test(*t->at))
        return unary(t) != negated;
    return (**t->at++ != '\0') != negated;
}

static bool take_junction(struct test *t, char letter)
{
    bool found = t->at < t->end && is_junction(*t->at, letter);

    t->at += found;
    return found;
}

static bool disjunction(struct test *t)
{
    bool any = false;

    do {
        bool all = true;

        do
            all &= term(t);
        while (take_junction(t, 'a'));
        any |= all;
    } while (take_junction(t, 'o'));
    return any;
}

static bool by_count(struct test *t)
{
    char **words = t->at;
    ptrdiff_t count = t->end - words;
    enum comparison comparison;

    if (count < 2)
        return count && *words[0];
    if (count == 3 && (comparison = comparison_of(words[1])))
        return binary(t, comparison);
    if (count == 3 && is_junction(words[1], 'a'))
        return *words[0] && *words[2];
    if (count == 3 && is_junction(words[1], 'o'))
        return *words[0] || *words[2];
    if (count <= 4 && is(words[0], '!')) {
        t->at++;
        return !by_count(t);
    }
    if (count == 2)
        return syntax_is_unary_test(words[0]) ? unary(t)
                                              : complain(t, words[0], "unary operator expected");
    if (count <= 4 && is(words[0], '(') && is(words[count - 1], ')')) {
        t->at++;
        t->end--;
        return by_count(t);
    }
    if (count == 3)
        return complain(t, words[1], "binary operator expected");
    bool value = disjunction(t);
    return t->at == t->end ? value : complain(t, NULL, "too many arguments");
}

static int run(struct shell *sh, const struct call *call, size_t count)
{
    struct test t = {sh, call, call->argv + 1, call->argv + count, false};
    bool value = by_count(&t);

    return t.failed ? BUILTIN_USAGE : !value;
}

int builtin_test(struct shell *sh, const struct call *call)
{
    return run(sh, call, call->count);
}

int builtin_bracket(struct shell *sh, const struct call *call)
{
    if (!is(call->argv[call->count - 1], ']'))
        return builtin_fail(sh, call, BUILTIN_USAGE, "missing `]'");
    return run(sh, call, call->count - 1);
}
