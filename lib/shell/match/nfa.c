#include "shell/match/nfa.h"

/* Each thread is a step's number and then its captures, in order of preference. */
struct threads {
    int32_t *cells;
    size_t count;
};

/* A step still to follow, or with `capture` set, a capture to restore. */
struct task {
    int32_t capture, value;
};

struct run {
    struct nfa *nfa;
    struct slice text;
    size_t width;   /* captures in a thread */
    uint32_t *seen; /* for each step, 1 + the position where a thread last reached it */
    bool **resume;  /* for each NFA_NOT, the positions at which its text may end */
    struct task *tasks;
    struct threads now, next;
    bool waiting;  /* some NFA_NOT has been reached */
    bool *ends;    /* if not NULL, gets every position at which a match ends */
    int32_t first; /* the step to start from */
};

static bool execute(struct run *run, size_t start, enum nfa_goal goal, int32_t *captures);

static bool is_word(const struct run *run, size_t at)
{
    uint32_t code;

    if (at >= run->text.length)
        return false;
    text_next(slice_from(run->text, at), run->nfa->flags & MATCH_UTF8, &code);
    return text_in_classes(code, text_class(slice_of("word")));
}

static bool holds(const struct run *run, enum nfa_operation operation, size_t at)
{
    if (operation == NFA_AT_START || operation == NFA_AT_END)
        return at == (operation == NFA_AT_START ? 0 : run->text.length);
    if (operation == NFA_VISIBLE)
        return at > 0 || !run->text.length || run->text.data[0] != '.';
    bool after = is_word(run, at);
    bool before =
        at && is_word(run, text_previous(run->text.data, at, run->nfa->flags & MATCH_UTF8));
    if (operation == NFA_AT_WORD_START || operation == NFA_AT_WORD_END)
        return before != after && after == (operation == NFA_AT_WORD_START);
    return (before != after) == (operation == NFA_AT_WORD_EDGE);
}

/* Marks where the text that starts at `at` may end, given that the negated steps must not match. */
static void negate(struct run *run, int32_t index, size_t at)
{
    size_t size = run->text.length + 1;
    struct run inner = {.nfa = run->nfa, .text = run->text, .first = index + 1};

    run->nfa->work -= (int64_t)(size / 4);
    inner.ends = memory_checked(calloc(size, sizeof(bool)));
    if (!run->resume[index])
        run->resume[index] = memory_checked(calloc(size, sizeof(bool)));
    execute(&inner, at, NFA_LONGEST, (int32_t[2]){0});
    for (size_t end = at; end < size; end++)
        run->resume[index][end] |= !inner.ends[end];
    run->waiting = true;
    free(inner.ends);
}

/* Follows the steps that read nothing. Returns the step to go on with, or -1. */
static int32_t follow(struct run *run, struct threads *threads, int32_t index, size_t at,
                      int32_t *captures, struct task **top)
{
    const struct nfa_step *step = &run->nfa->steps[index];

    switch (step->operation) {
    case NFA_CHARACTER:
    case NFA_ANY:
    case NFA_SET:
    case NFA_MATCH: {
        int32_t *thread = threads->cells + threads->count++ * (run->width + 1);

        thread[0] = index;
        memcpy(thread + 1, captures, run->width * sizeof(*captures));
        return -1;
    }
    case NFA_FORK:
        *(*top)++ = (struct task){0, index + step->jump};
        return index + 1;
    case NFA_LOOP:
        *(*top)++ = (struct task){0, index + 1};
        return index + step->jump;
    case NFA_JUMP:
        return index + step->jump;
    case NFA_SAVE:
        *(*top)++ = (struct task){(int32_t)step->code, captures[step->code]};
        captures[step->code] = (int32_t)at;
        return index + 1;
    case NFA_NOT:
        negate(run, index, at);
        return run->resume[index][at] ? index + step->jump : -1;
    default:
        return holds(run, step->operation, at) ? index + 1 : -1;
    }
}

static void add_thread(struct run *run, struct threads *threads, int32_t index, size_t at,
                       int32_t *captures)
{
    struct task *top = run->tasks;

    for (;;) {
        while (index >= 0 && run->seen[index] != at + 1 && run->nfa->work >= 0) {
            run->seen[index] = (uint32_t)at + 1;
            run->nfa->work -= 1 + (int64_t)run->width / 16;
            index = follow(run, threads, index, at, captures, &top);
        }
        if (top-- == run->tasks)
            return;
        index = top->capture ? -1 : top->value;
        if (top->capture)
            captures[top->capture] = top->value;
    }
}

static void start_threads(struct run *run, size_t at, bool fresh, int32_t *blank)
{
    if (fresh) {
        blank[0] = (int32_t)at;
        add_thread(run, &run->now, run->first, at, blank);
    }
    for (size_t i = 0; run->waiting && i < run->nfa->count; i++) {
        run->nfa->work--;
        if (run->resume[i] && run->resume[i][at])
            add_thread(run, &run->now, (int32_t)i + run->nfa->steps[i].jump, at, blank);
    }
}

/* Moves every thread over the character at `at`, and returns its size. */
static size_t advance(struct run *run, size_t at, int32_t *best)
{
    unsigned flags = run->nfa->flags;
    uint32_t code = 0;
    size_t size =
        at < run->text.length ? text_next(slice_from(run->text, at), flags & MATCH_UTF8, &code) : 0;
    uint32_t folded = flags & MATCH_NOCASE ? text_lower(code) : code;

    for (size_t i = 0; i < run->now.count; i++) {
        int32_t *thread = run->now.cells + i * (run->width + 1), *captures = thread + 1;
        const struct nfa_step *step = &run->nfa->steps[thread[0]];

        if (best[0] >= 0 && captures[0] > best[0])
            continue;
        if (step->operation == NFA_MATCH) {
            memcpy(best, captures, run->width * sizeof(*best));
            best[1] = (int32_t)at;
            if (run->ends)
                run->ends[at] = true;
        } else if (size && (step->operation == NFA_CHARACTER ? step->code == folded
                            : step->operation == NFA_SET     ? charset_has(step->set, code)
                                                             : true)) {
            add_thread(run, &run->next, thread[0] + 1, at + size, captures);
        }
    }
    struct threads spent = {run->now.cells, 0};
    run->now = run->next;
    run->next = spent;
    return size;
}

static bool execute(struct run *run, size_t start, enum nfa_goal goal, int32_t *captures)
{
    size_t count = run->nfa->count, width = run->width = 2 * (run->nfa->groups + 1);
    size_t cleared = count * (sizeof(bool *) + sizeof(uint32_t)), cells = count * (width + 1);
    char *memory = memory_checked(
        malloc(cleared + count * sizeof(struct task) + (2 * cells + width) * sizeof(int32_t)));

    run->nfa->work -= 16 + (int64_t)count / 8;
    run->resume = memset(memory, 0, cleared);
    run->seen = (uint32_t *)(run->resume + count);
    run->tasks = (struct task *)(run->seen + count);
    run->now.cells = (int32_t *)(run->tasks + count);
    run->next.cells = run->now.cells + cells;
    int32_t *blank = memset(run->next.cells + cells, 0xff, width * sizeof(int32_t));
    memset(captures, 0xff, width * sizeof(int32_t));

    bool anchored = goal != NFA_SEARCH || run->nfa->steps[0].operation == NFA_AT_START;
    for (size_t at = start, size = 1; size && run->nfa->work >= 0; at += size) {
        bool fresh = at == start || (!anchored && captures[0] < 0);

        start_threads(run, at, fresh, blank);
        if (!run->now.count && !run->waiting && !fresh)
            break;
        size = advance(run, at, captures);
        if (goal == NFA_SHORTEST && captures[0] >= 0)
            break;
    }
    for (size_t i = 0; run->waiting && i < count; i++)
        free(run->resume[i]);
    free(memory);
    return captures[0] >= 0 && run->nfa->work >= 0;
}

bool nfa_run(struct nfa *nfa, struct slice text, enum nfa_goal goal, int32_t *captures)
{
    struct run run = {.nfa = nfa, .text = text};

    return !nfa->problem && nfa->work >= 0 && execute(&run, 0, goal, captures);
}
