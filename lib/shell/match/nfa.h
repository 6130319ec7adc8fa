/* The machine behind regular expressions and extended globs. It follows every alternative at once,
 * so that no input makes it backtrack. */
#ifndef SHELL_MATCH_NFA_H
#define SHELL_MATCH_NFA_H

#include "shell/match/charset.h"

enum {
    NFA_MAX_STEPS = 1 << 16, /* of a program */
    NFA_MAX_GROUPS = 255,
    NFA_MAX_NESTING = 128,
};

enum nfa_operation {
    NFA_CHARACTER,
    NFA_ANY,
    NFA_SET,
    NFA_MATCH,
    NFA_FORK, /* to the next step by preference, and to `jump` */
    NFA_LOOP, /* to `jump` by preference, and to the next step */
    NFA_JUMP,
    NFA_SAVE, /* the position, as capture number `code` */
    NFA_NOT,  /* goes on at `jump` after any text that the following steps do not match */
    NFA_AT_START,
    NFA_AT_END,
    NFA_AT_WORD_START,
    NFA_AT_WORD_END,
    NFA_AT_WORD_EDGE,
    NFA_OFF_WORD_EDGE,
    NFA_VISIBLE, /* not at a leading dot */
};

struct nfa_step {
    enum nfa_operation operation;
    int32_t jump; /* relative, so that steps can be moved and copied */
    union {
        uint32_t code;
        const struct charset *set;
    };
};

struct nfa {
    const struct nfa_step *steps;
    size_t count, groups;
    unsigned flags;
    bool negates;
    bool refers_back;    /* as with \1, which the steps do not: they are not to be run */
    const char *problem; /* why it could not be compiled */
    int64_t work;        /* what is left; negative once a match has been given up */
};

/* ---- Building ---- */

struct nfa_builder {
    struct nfa *nfa;
    struct arena *arena;
    struct buffer steps;
    struct slice text; /* what is left to read */
    unsigned depth;
};

size_t nfa_size(const struct nfa_builder *builder);
struct nfa_step *nfa_emit(struct nfa_builder *builder, enum nfa_operation operation);
void nfa_emit_character(struct nfa_builder *builder); /* the next of the text */
void nfa_insert(struct nfa_builder *builder, size_t at, enum nfa_operation operation,
                size_t target);
bool nfa_take(struct nfa_builder *builder, char c);

/* Makes the steps from `start` on optional, or repeatable, or both. */
void nfa_repeat(struct nfa_builder *builder, size_t start, bool optional, bool repeatable);

/* Reads sequences that `|` separates, with `read_sequence`. */
void nfa_alternatives(struct nfa_builder *builder, void (*read_sequence)(struct nfa_builder *));
void nfa_finish(struct nfa_builder *builder);

/* These two leave `problem` set if the text is refused. */
void regex_compile(struct nfa *nfa, struct arena *arena, struct slice text, unsigned flags);
void extglob_compile(struct nfa *nfa, struct arena *arena, struct slice text, unsigned flags);

/* The size of the extended glob that the text starts with, or 0. */
size_t extglob_length(struct slice text);

/* ---- Matching ---- */

enum nfa_goal {
    NFA_SHORTEST, /* from the start */
    NFA_LONGEST,
    NFA_SEARCH, /* the longest of the leftmost; not for a machine that negates */
};

/* `captures` gets a start and an end for the match and then for each group; -1 where none. */
bool nfa_run(struct nfa *nfa, struct slice text, enum nfa_goal goal, int32_t *captures);

#endif
