/* Patterns and regular expressions. The input is a byte of flags, the pattern, a newline and the
 * subject. Prefixes, suffixes and searches must agree with matching each part in turn. */
#include <assert.h>

#include "fuzz.h"
#include "shell/match/pattern.h"

enum {
    SHORT_BYTES = 24 /* for which trying every part is quick */
};

static size_t next_edge(struct slice subject, size_t at, unsigned flags)
{
    return at +
           (at < subject.length ? text_span(slice_from(subject, at), 1, flags & MATCH_UTF8) : 1);
}

/* As in bash, a stray byte in a pattern may match a part of a character. */
static bool is_well_formed(struct slice text)
{
    for (size_t size; text.length; text = slice_from(text, size)) {
        if (!(size = utf8_length(text.data, text.length)))
            return false;
    }
    return true;
}

static void check_parts(struct pattern *pattern, struct slice subject, unsigned flags)
{
    ssize_t prefixes[2] = {-1, -1}, suffixes[2] = {-1, -1}; /* the shortest, and the longest */
    size_t start, end;

    for (size_t at = 0; at <= subject.length; at = next_edge(subject, at, flags)) {
        if (pattern_matches(pattern, (struct slice){subject.data, at})) {
            prefixes[0] = prefixes[0] < 0 ? (ssize_t)at : prefixes[0];
            prefixes[1] = (ssize_t)at;
        }
        if (pattern_matches(pattern, slice_from(subject, at))) {
            suffixes[0] = (ssize_t)at;
            suffixes[1] = suffixes[1] < 0 ? (ssize_t)at : suffixes[1];
        }
    }
    bool agree = true;
    for (int longest = 0; longest < 2; longest++) {
        agree &= pattern_prefix(pattern, subject, longest) == prefixes[longest];
        agree &= pattern_suffix(pattern, subject, longest) == suffixes[longest];
    }
    if (pattern_find(pattern, subject, &start, &end))
        agree &= pattern_matches(pattern, (struct slice){subject.data + start, end - start});
    else
        agree &= prefixes[1] <= 0 && (suffixes[1] < 0 || suffixes[1] == (ssize_t)subject.length);
    assert(agree || pattern_problem(pattern));
}

static void check_captures(struct nfa *nfa, struct slice subject)
{
    int32_t captures[2 * (NFA_MAX_GROUPS + 1)];

    if (nfa->problem || !nfa_run(nfa, subject, NFA_SEARCH, captures))
        return;
    for (size_t i = 0; i <= nfa->groups; i++)
        assert(captures[2 * i] <= captures[2 * i + 1] &&
               captures[2 * i + 1] <= (ssize_t)subject.length);
}

void fuzz_pattern(struct fuzz *in)
{
    if (!in->size)
        return;
    unsigned flags =
        (uint8_t)in->data[0] & (MATCH_UTF8 | MATCH_NOCASE | MATCH_EXTENDED | MATCH_REGEX);
    char *text = memory_copy(in->arena, (struct slice){in->data + 1, in->size - 1});
    char *rest = text;

    strsep(&rest, "\n");
    struct slice subject = slice_of(rest ? rest : "");
    struct pattern *pattern = pattern_compile(in->arena, slice_of(text), flags);
    pattern_begin(pattern, subject.length);
    if (flags & MATCH_REGEX)
        check_captures(pattern->nfa, subject);
    else if (subject.length <= SHORT_BYTES &&
             (!(flags & MATCH_UTF8) || is_well_formed(slice_of(text))))
        check_parts(pattern, subject, flags);
    else
        pattern_find(pattern, subject, &(size_t){0}, &(size_t){0});
}
