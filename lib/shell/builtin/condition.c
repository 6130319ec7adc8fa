/* [[ ]]. Each function gives a status: 0 for true, 1 for false, 2 for a bad regular expression. */
#include <regex.h>

#include "process/link.h"
#include "shell/builtin/primary.h"
#include "shell/eval/eval.h"

static void trace(struct shell *sh, const struct condition *condition, const char *left,
                  const char *right)
{
    if (shell_option(sh, OPTION_XTRACE))
        trace_line(sh, "[[ %s%s%s%s %s ]]", condition->negated ? "! " : "",
                   !left   ? ""
                   : *left ? left
                           : "''",
                   left ? " " : "", condition->spelling, *right ? right : "''");
}

/* No automaton can follow a back-reference, so such an expression is the C library's to match. */
static bool search_backtracking(struct nfa *nfa, struct slice subject, const char *text,
                                int32_t *captures)
{
    locale_t unicode = nfa->flags & MATCH_UTF8 ? newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL) : NULL;
    locale_t own = uselocale(unicode);
    regmatch_t groups[NFA_MAX_GROUPS + 1];
    regex_t regex;
    bool found = false;

    if (regcomp(&regex, text, REG_EXTENDED | (nfa->flags & MATCH_NOCASE ? REG_ICASE : 0)) == 0) {
        found = regexec(&regex, subject.data, nfa->groups + 1, groups, 0) == 0;
        regfree(&regex);
    } else {
        nfa->problem = "a back-reference is not valid";
    }
    for (size_t i = 0; found && i <= nfa->groups; i++) {
        captures[2 * i] = groups[i].rm_so;
        captures[2 * i + 1] = groups[i].rm_eo;
    }
    uselocale(own);
    if (unicode)
        freelocale(unicode);
    return found;
}

static int match_regex(struct shell *sh, struct slice subject, struct slice text)
{
    unsigned flags = (expand_match_flags(sh, NULL) & ~(unsigned)MATCH_EXTENDED) | MATCH_REGEX;
    struct pattern *pattern = pattern_cached(&sh->patterns, text, flags);
    struct nfa *nfa = pattern->nfa;
    int32_t captures[2 * (NFA_MAX_GROUPS + 1)];

    pattern_begin(pattern, subject.length);
    bool found = nfa->refers_back && !nfa->problem
                     ? search_backtracking(nfa, subject, text.data, captures)
                     : nfa_run(nfa, subject, NFA_SEARCH, captures);
    if (nfa->problem) {
        shell_error(sh, "[[: invalid regular expression `%.200s': %s", text.data, nfa->problem);
        return 2;
    }
    if (!expand_check_pattern(sh, pattern))
        return 1;
    struct array *groups =
        variable_fresh_array(sh, &symbol_intern(sh, slice_of("BASH_REMATCH"))->global);
    for (size_t i = 0; found && i <= nfa->groups; i++) {
        int32_t start = MAX(captures[2 * i], 0), end = MAX(captures[2 * i + 1], start);

        array_push(groups, (struct slice){subject.data + start, (size_t)(end - start)});
    }
    return !found;
}

static int match_pattern(struct shell *sh, const struct condition *condition, struct slice subject)
{
    const struct word *word = condition->right;
    struct slice text;
    bool found;

    if (!shell_option(sh, OPTION_XTRACE)) {
        found = expand_matches(sh, word, MATCH_EXTENDED, subject);
    } else if ((found = expand_as(sh, word, EXPAND_PATTERN, &text))) {
        struct part expanded = {.kind = PART_TEXT, .text = text};

        trace(sh, condition, subject.data, text.data);
        found = expand_matches(sh, &(struct word){.parts = &expanded}, MATCH_EXTENDED, subject);
    }
    return found != (condition->comparison == COMPARE_SAME);
}

static bool evaluate(struct shell *sh, struct slice text, int64_t *number)
{
    return number_is_plain(text, number) || arithmetic_evaluate(sh, text.data, number);
}

/* Where an operand names an element, what was expanded in its subscript is not expanded again. */
static bool expand_operand(struct shell *sh, const struct condition *condition,
                           const struct word *word, struct slice *text)
{
    bool names = condition->kind == CONDITION_UNARY ? condition->spelling[1] == 'v'
                                                    : condition->comparison >= COMPARE_EQUAL;

    if (!names || !strchr(word->source, '[') ||
        (condition->kind == CONDITION_UNARY && shell_option(sh, OPTION_ASSOC_EXPAND_ONCE)))
        return expand_text(sh, word, text);
    *text = slice_of(arithmetic_text(sh, word));
    return !sh->flow;
}

static int compare(struct shell *sh, const struct condition *condition, struct slice left)
{
    enum comparison comparison = condition->comparison;
    struct slice right;
    int64_t a, b;

    if (comparison == COMPARE_SAME || comparison == COMPARE_DIFFERENT)
        return match_pattern(sh, condition, left);
    if (!(comparison == COMPARE_REGEX && !shell_is_older(sh, 32)
              ? expand_as(sh, condition->right, EXPAND_REGEX, &right)
              : expand_operand(sh, condition, condition->right, &right)))
        return 1;
    trace(sh, condition, left.data, right.data);
    if (comparison == COMPARE_REGEX)
        return match_regex(sh, left, right);
    if (comparison == COMPARE_BEFORE || comparison == COMPARE_AFTER) {
        int order = locale_compare(&left.data, &right.data,
                                   shell_is_older(sh, 41) ? NULL : locale_find(sh, LOCALE_ORDER));

        return comparison == COMPARE_BEFORE ? order >= 0 : order <= 0;
    }
    if (comparison < COMPARE_EQUAL)
        return !primary_binary(comparison, left.data, right.data);
    return !(evaluate(sh, left, &a) && evaluate(sh, right, &b) &&
             primary_integers(comparison, a, b));
}

static int run_plain(struct shell *sh, const struct condition *condition)
{
    struct slice left;
    int status = 1;

    if (condition->kind == CONDITION_UNARY || condition->kind == CONDITION_BINARY) {
        if (!expand_operand(sh, condition, condition->left, &left))
            return 1;
        if (condition->kind == CONDITION_BINARY)
            return compare(sh, condition, left);
        trace(sh, condition, NULL, left.data);
        status = !primary_unary(sh, condition->spelling[1], left.data);
        if (status && strchr("defrsx", condition->spelling[1]))
            link_missed_in_test(sh->link, sh->directory, left.data);
        return status;
    }
    for (const struct condition *each = condition->first; each && !sh->flow; each = each->next) {
        status = condition_run(sh, each);
        if ((status == 0) == (condition->kind == CONDITION_ANY))
            break;
    }
    return status;
}

int condition_run(struct shell *sh, const struct condition *condition)
{
    int status = run_plain(sh, condition);

    return condition->negated ? status == 0 : status;
}
