#include "shell/match/pattern.h"

enum {
    CACHE_SLOTS = 128,
    MAX_WORK = 100000000, /* steps for one operation, on top of a share for each byte */
    WORK_PER_BYTE = 32,
    COMPARED_PER_STEP = 16, /* bytes, by memcmp */
    /* Each `[` that is never closed costs a pass over the rest; after these, all are text. */
    MAX_OPEN_BRACKETS = 16,
};

/* Text, or else one character: of `set`, or any. */
struct pattern_item {
    struct slice text;
    const struct charset *set;
};

struct pattern_run {
    size_t first, count;
    size_t characters;
};

struct pattern_cache {
    struct slot {
        struct arena arena;
        struct slice text;
        struct pattern *pattern;
    } slots[CACHE_SLOTS];
};

static bool is_extended(struct slice text, unsigned flags)
{
    unsigned unclosed = 0;

    for (size_t i = 0; flags & MATCH_EXTENDED && i + 1 < text.length; i++) {
        if (text.data[i] == '\\')
            i++;
        else if (text.data[i + 1] == '(' && strchr("?*+@!", text.data[i]) &&
                 (extglob_length(slice_from(text, i)) || ++unclosed > MAX_OPEN_BRACKETS))
            return true;
    }
    return false;
}

bool pattern_is_plain(struct slice text, unsigned flags)
{
    bool open = false;

    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];

        if (c == '*' || c == '?' || (c == ']' && open))
            return false;
        open = c == '[' || (open && c != '/');
        i += c == '\\';
    }
    return !is_extended(text, flags);
}

static void compile_runs(struct pattern *pattern, struct arena *arena, struct slice text)
{
    struct buffer items = {0}, runs = {0};
    struct pattern_run run = {0};
    struct pattern_item *literal = NULL;
    char *bytes = memory_take(arena, text.length + 1);
    unsigned unclosed = 0;
    uint32_t code;

    while (text.length) {
        char c = text.data[0];
        struct slice rest = slice_from(text, 1);
        bool bracket = c == '[' && unclosed < MAX_OPEN_BRACKETS;
        const struct charset *set = bracket ? charset_parse(arena, &rest, pattern->flags) : NULL;

        unclosed += bracket && !set;
        if (c == '*') {
            if (run.count || !runs.length)
                MEMORY_PUSH(&runs, struct pattern_run) = run;
            run = (struct pattern_run){.first = run.first + run.count};
            literal = NULL;
            text = rest;
            continue;
        }
        run.characters++;
        if (set || c == '?' || !literal) {
            literal = memory_push(&items, sizeof(*literal));
            *literal = (struct pattern_item){{bytes, 0}, set};
            run.count++;
        }
        if (set || c == '?') {
            literal = NULL;
            text = rest;
            continue;
        }
        text = c == '\\' && rest.length ? rest : text;
        size_t size = text_next(text, pattern->flags & MATCH_UTF8, &code);
        bytes = mempcpy(bytes, text.data, size);
        literal->text.length += size;
        text = slice_from(text, size);
    }
    MEMORY_PUSH(&runs, struct pattern_run) = run;
    pattern->run_count = runs.length / sizeof(run);
    pattern->runs = (const struct pattern_run *)memory_keep(arena, &runs).data;
    pattern->items = (const struct pattern_item *)memory_keep(arena, &items).data;
}

struct pattern *pattern_compile(struct arena *arena, struct slice text, unsigned flags)
{
    struct pattern *pattern = MEMORY_NEW(arena, struct pattern);

    pattern->flags = flags;
    if (flags & MATCH_REGEX || is_extended(text, flags)) {
        pattern->nfa = MEMORY_NEW(arena, struct nfa);
        (flags & MATCH_REGEX ? regex_compile : extglob_compile)(pattern->nfa, arena, text, flags);
    } else {
        compile_runs(pattern, arena, text);
    }
    pattern_begin(pattern, 0);
    return pattern;
}

struct pattern *pattern_cached(struct pattern_cache **cache, struct slice text, unsigned flags)
{
    if (!*cache)
        *cache = memory_checked(calloc(1, sizeof(**cache)));
    struct slot *slot =
        &(*cache)->slots[(text_hash(text) * 2654435761U >> 16 ^ flags) % CACHE_SLOTS];
    if (!slot->pattern || slot->pattern->flags != flags || !slice_equal(slot->text, text)) {
        arena_release(&slot->arena, (struct arena_mark){0});
        slot->text = (struct slice){memory_copy(&slot->arena, text), text.length};
        slot->pattern = pattern_compile(&slot->arena, text, flags);
    }
    return slot->pattern;
}

void pattern_cache_free(struct pattern_cache *cache)
{
    for (size_t i = 0; cache && i < CACHE_SLOTS; i++)
        arena_free(&cache->slots[i].arena);
    free(cache);
}

void pattern_begin(struct pattern *pattern, size_t length)
{
    *(pattern->nfa ? &pattern->nfa->work : &pattern->work) =
        MAX_WORK + (int64_t)length * WORK_PER_BYTE;
}

const char *pattern_problem(const struct pattern *pattern)
{
    const struct nfa *nfa = pattern->nfa;

    if (nfa && nfa->problem)
        return nfa->problem;
    return (nfa ? nfa->work : pattern->work) < 0
               ? "matching it passes the limit of 100 million steps"
               : NULL;
}

/* A match that fails gives a negative number: minus the position that it has got to, less one. */
static ssize_t mismatch(size_t at)
{
    return -(ssize_t)at - 1;
}

static ssize_t match_folded(const struct pattern *pattern, struct slice want, struct slice text,
                            size_t at)
{
    bool utf8 = pattern->flags & MATCH_UTF8;
    uint32_t a, b;

    while (want.length) {
        if (at == text.length)
            return mismatch(at);
        want = slice_from(want, text_next(want, utf8, &a));
        at += text_next(slice_from(text, at), utf8, &b);
        if (text_lower(a) != text_lower(b))
            return mismatch(at);
    }
    return (ssize_t)at;
}

/* Where the run ends if it matches at `at`. */
static ssize_t match_run(const struct pattern *pattern, size_t index, struct slice text, size_t at)
{
    const struct pattern_run *run = &pattern->runs[index];

    for (size_t i = 0; i < run->count; i++) {
        const struct pattern_item *item = &pattern->items[run->first + i];
        uint32_t code;

        if (at == text.length)
            return mismatch(at);
        if (!item->text.length) {
            at += text_next(slice_from(text, at), pattern->flags & MATCH_UTF8, &code);
            if (item->set && !charset_has(item->set, code))
                return mismatch(at);
        } else if (pattern->flags & MATCH_NOCASE) {
            ssize_t end = match_folded(pattern, item->text, text, at);

            if (end < 0)
                return end;
            at = (size_t)end;
        } else if (text.data[at] == item->text.data[0] && item->text.length <= text.length - at &&
                   memcmp(text.data + at, item->text.data, item->text.length) == 0) {
            at += item->text.length;
        } else {
            bool compared = text.data[at] == item->text.data[0];

            return mismatch(at + (compared ? item->text.length / COMPARED_PER_STEP : 0));
        }
    }
    return (ssize_t)at;
}

/* Counts a failed attempt that started at `at`. Returns whether the search may go on. */
static bool spend(struct pattern *pattern, size_t at, ssize_t failure)
{
    return (pattern->work += failure + (ssize_t)at) >= 0;
}

/* The text that the run must start with, which may be none. */
static struct slice lead_of(const struct pattern *pattern, size_t index)
{
    const struct pattern_run *run = &pattern->runs[index];
    bool exact = run->count && !(pattern->flags & MATCH_NOCASE);

    return exact ? pattern->items[run->first].text : (struct slice){"", 0};
}

/* Finds the run's first match from `*at` on, and leaves its start there. Returns its end, if any.
 */
static ssize_t find_first(struct pattern *pattern, size_t index, struct slice text, size_t *at)
{
    struct slice lead = lead_of(pattern, index);
    uint32_t code;

    for (;;) {
        if (lead.length) {
            const char *found = memmem(text.data + *at, text.length - *at, lead.data, lead.length);

            if (!found)
                return -1;
            *at = (size_t)(found - text.data);
        }
        ssize_t end = match_run(pattern, index, text, *at);
        if (end >= 0 || *at == text.length || !spend(pattern, *at, end))
            return end;
        *at += text_next(slice_from(text, *at), pattern->flags & MATCH_UTF8, &code);
    }
}

/* The same for its last match that starts at `*at` or later. */
static ssize_t find_last(struct pattern *pattern, size_t index, struct slice text, size_t *at)
{
    struct slice lead = lead_of(pattern, index);

    for (size_t start = text.length;;) {
        ssize_t end = match_run(pattern, index, text, start);

        if (end >= 0 || start <= *at || !spend(pattern, start, end)) {
            *at = start;
            return end;
        }
        if (lead.length) {
            const char *found = memrchr(text.data + *at, lead.data[0], start - *at);

            if (!found)
                return -1;
            start = (size_t)(found - text.data);
        } else {
            start = text_previous(text.data, start, pattern->flags & MATCH_UTF8);
        }
    }
}

/* Where the last run starts if it matches at the end of the text, or -1. */
static ssize_t match_end(const struct pattern *pattern, struct slice text)
{
    size_t last = pattern->run_count - 1, at = text.length;

    for (size_t count = pattern->runs[last].characters; count; count--) {
        if (at == 0)
            return -1;
        at = text_previous(text.data, at, pattern->flags & MATCH_UTF8);
    }
    return match_run(pattern, last, text, at) == (ssize_t)text.length ? (ssize_t)at : -1;
}

/* Places the runs between the first and the last as early as they go. Returns their end. */
static ssize_t match_middle(struct pattern *pattern, struct slice text, ssize_t end)
{
    for (size_t i = 1; i + 1 < pattern->run_count && end >= 0; i++)
        end = find_first(pattern, i, text, &(size_t){(size_t)end});
    return end;
}

static ssize_t match_rest(struct pattern *pattern, struct slice text, ssize_t end, bool longest)
{
    end = match_middle(pattern, text, end);
    if (end >= 0 && pattern->run_count > 1)
        end = (longest ? find_last : find_first)(pattern, pattern->run_count - 1, text,
                                                 &(size_t){(size_t)end});
    return MAX(end, -1);
}

ssize_t pattern_prefix(struct pattern *pattern, struct slice text, bool longest)
{
    int32_t span[2];

    if (pattern->nfa)
        return nfa_run(pattern->nfa, text, longest ? NFA_LONGEST : NFA_SHORTEST, span) ? span[1]
                                                                                       : -1;
    return match_rest(pattern, text, match_run(pattern, 0, text, 0), longest);
}

bool pattern_matches(struct pattern *pattern, struct slice text)
{
    if (pattern->nfa)
        return pattern_prefix(pattern, text, true) == (ssize_t)text.length;
    if (pattern->flags & MATCH_HIDE_DOTS && text.length && text.data[0] == '.' &&
        (!pattern->runs[0].count || !pattern->items[0].text.length))
        return false;
    ssize_t end = match_run(pattern, 0, text, 0);
    if (end < 0 || pattern->run_count == 1)
        return end == (ssize_t)text.length;
    ssize_t tail = match_end(pattern, text);
    return tail >= end && match_middle(pattern, (struct slice){text.data, (size_t)tail}, end) >= 0;
}

static ssize_t extended_suffix(struct pattern *pattern, struct slice text, bool longest)
{
    bool utf8 = pattern->flags & MATCH_UTF8;
    size_t at = longest ? 0 : text.length;
    uint32_t code;

    while (!pattern_matches(pattern, slice_from(text, at))) {
        if (at == (longest ? text.length : 0) || pattern_problem(pattern))
            return -1;
        at = longest ? at + text_next(slice_from(text, at), utf8, &code)
                     : text_previous(text.data, at, utf8);
    }
    return (ssize_t)at;
}

ssize_t pattern_suffix(struct pattern *pattern, struct slice text, bool longest)
{
    if (pattern->nfa)
        return extended_suffix(pattern, text, longest);
    ssize_t start = match_end(pattern, text);
    for (size_t i = pattern->run_count - 1; i-- > 0 && start >= 0;) {
        struct slice before = {text.data, (size_t)start};
        size_t at = 0;

        bool found = (i == 0 && longest ? find_first : find_last)(pattern, i, before, &at) >= 0;
        start = found ? (ssize_t)at : -1;
    }
    return start;
}

bool pattern_find(struct pattern *pattern, struct slice text, size_t *start, size_t *end)
{
    struct nfa *nfa = pattern->nfa;
    int32_t span[2];
    uint32_t code;

    *start = 0;
    if (!nfa) {
        /* If the rest fails after the first run's earliest match, it fails after any other. */
        ssize_t found = match_rest(pattern, text, find_first(pattern, 0, text, start), true);

        *end = (size_t)found;
        return found >= 0;
    }
    while (!nfa_run(nfa, slice_from(text, *start), nfa->negates ? NFA_LONGEST : NFA_SEARCH, span)) {
        if (!nfa->negates || *start == text.length || pattern_problem(pattern))
            return false;
        *start += text_next(slice_from(text, *start), pattern->flags & MATCH_UTF8, &code);
    }
    *end = *start + (size_t)span[1];
    *start += (size_t)span[0];
    return true;
}
