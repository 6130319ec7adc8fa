/* The syntax tree. It lives in the parser's arena, and nothing changes it after parsing. Sequences
 * are chained through `next`, so that depth follows nesting and never length. */
#ifndef SYNTAX_TREE_H
#define SYNTAX_TREE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Whatever the parser's `intern` hook makes of a name. */
struct symbol;

struct slice {
    const char *data;
    size_t length;
};

/* ---- Words ---- */

enum part_kind {
    PART_TEXT,
    PART_QUOTED,   /* text that quotes or a backslash protect */
    PART_DOUBLE,   /* `parts` between double quotes */
    PART_TILDE,    /* `text` is the prefix, from the tilde on */
    PART_VARIABLE, /* a `parameter` that is only a variable's name */
    PART_PARAMETER,
    PART_ARITHMETIC,
    PART_COMMAND,
    PART_UNPARSED,    /* `text` from backquotes, whose syntax error is due when it runs */
    PART_PROCESS_IN,  /* <( ) */
    PART_PROCESS_OUT, /* >( ) */
    PART_INVALID,     /* `text` is a bad substitution, which is an error when it is expanded */
};

struct part {
    struct part *next;
    enum part_kind kind;
    union {
        struct slice text; /* with a NUL after it */
        struct part *parts;
        struct parameter *parameter;
        struct arithmetic *arithmetic;
        struct {
            struct node *commands;
            const char *source; /* to be read again if there are aliases when it runs; or NULL */
        };
    };
};

enum word_flag {
    WORD_STATIC = 1 << 0,     /* only text, which `text` holds without its quotes */
    WORD_QUOTED = 1 << 1,     /* some of it is quoted */
    WORD_GLOB = 1 << 2,       /* its unquoted text may be a pattern */
    WORD_EXTGLOB = 1 << 3,    /* it was read with an extended glob in it */
    WORD_BRACES = 1 << 4,     /* it may need brace expansion */
    WORD_ASSIGNMENT = 1 << 5, /* NAME=VALUE after `declare` or its kin: one field */
    WORD_ARRAY = 1 << 6,      /* the same, with `elements` in place of VALUE */
};

struct word {
    struct word *next;
    struct part *parts;
    struct slice text;  /* with a NUL after it */
    const char *source; /* as written; NULL for a word inside another */
    struct assignment *elements;
    unsigned flags;
};

static inline bool word_is_literal(const struct word *word)
{
    return (word->flags & ~(unsigned)(WORD_QUOTED | WORD_ASSIGNMENT)) == WORD_STATIC;
}

enum parameter_operator {
    PARAMETER_VALUE,
    PARAMETER_LENGTH,
    PARAMETER_DEFAULT,
    PARAMETER_ASSIGN,
    PARAMETER_REQUIRE,
    PARAMETER_ALTERNATIVE,
    PARAMETER_TRIM_PREFIX,
    PARAMETER_TRIM_SUFFIX,
    PARAMETER_REPLACE,
    PARAMETER_UPPER,
    PARAMETER_LOWER,
    PARAMETER_TOGGLE,
    PARAMETER_SLICE,
    PARAMETER_TRANSFORM,
    PARAMETER_KEYS,  /* ${!array[@]} */
    PARAMETER_NAMES, /* ${!prefix@} */
};

static inline bool parameter_tests(enum parameter_operator operation)
{
    return operation >= PARAMETER_DEFAULT && operation <= PARAMETER_ALTERNATIVE;
}

static inline bool parameter_trims(enum parameter_operator operation)
{
    return operation == PARAMETER_TRIM_PREFIX || operation == PARAMETER_TRIM_SUFFIX;
}

/* Where an expansion stands, as far as bash joins a list differently there. */
enum site {
    SITE_ORDINARY,
    SITE_TEST, /* [[ ]], or the subject of `case` */
    SITE_DOCUMENT,
};

struct parameter {
    const char *name;
    struct symbol *symbol; /* for a variable */
    size_t position;       /* for a name that is a number */
    struct arithmetic *subscript;
    struct word *word, *replacement;
    struct arithmetic *offset, *length;
    enum parameter_operator operation;
    char special; /* the name, if it is one of @*#?-$! */
    char all;     /* '@' or '*', as the name or the subscript */
    char letter;  /* after the @ of a transformation */
    bool indirect;
    bool colon;   /* an empty value counts as unset */
    bool doubled; /* ## %% // ^^ ,, ~~ */
    bool braced;
    enum site site;
};

/* NAME[SUBSCRIPT]=VALUE, or one element of an array literal, which has no name. */
struct assignment {
    struct assignment *next;
    struct symbol *symbol;
    struct arithmetic *subscript;
    struct word *value; /* NULL for an array literal */
    struct assignment *elements;
    const char *source;
    bool append;
    bool braces; /* an element that brace expansion would turn into plain words */
};

/* ---- Arithmetic ---- */

enum term_kind {
    TERM_NUMBER,
    TERM_VARIABLE,
    TERM_HOLE,      /* the value of the expansion with this `number` */
    TERM_UNARY,     /* `operation` on `left` */
    TERM_CHAIN,     /* `left`, then each of the terms from `right` on, by its `joint` */
    TERM_ASSIGN,    /* `left` `operation`= `right` */
    TERM_INCREMENT, /* adds `number` to `left` */
    TERM_POSTFIX,   /* the same, with the old value as the result */
    TERM_CHOICE,    /* `left` ? `right` : `right->next` */
};

enum term_operator {
    OPERATOR_NONE,
    OPERATOR_COMMA,
    OPERATOR_OR,
    OPERATOR_AND,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_BIT_AND,
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_AT_MOST,
    OPERATOR_GREATER,
    OPERATOR_AT_LEAST,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_POWER,
    OPERATOR_NOT,
    OPERATOR_BIT_NOT,
};

struct term {
    enum term_kind kind;
    enum term_operator operation, joint;
    struct term *left, *right, *next;
    int64_t number;
    struct symbol *symbol;
    const char *subscript; /* as written; `left` is its tree, if it is arithmetic as it stands */
};

enum {
    ARITHMETIC_MAX_HOLES = 16
};

/* Expansions in an expression are text, and may hold operators. `tree` reads each as one operand,
 * so it is valid only while all of them are integers and none is part of an associative key. */
struct arithmetic {
    struct word *word;
    struct term *tree; /* NULL if the text must be expanded before it can be parsed */
    /* For each expansion, the array in whose subscript it stands, or NULL. */
    struct symbol **hole_arrays;
    size_t hole_count;
    bool subtracts_hole; /* so that a negative one would make a `--` */
    bool quoted;         /* a subscript that starts with a single quote, as only a key may */
};

/* ---- Commands ---- */

enum redirect_kind {
    REDIRECT_READ,
    REDIRECT_WRITE,
    REDIRECT_CLOBBER,
    REDIRECT_APPEND,
    REDIRECT_READ_WRITE,
    REDIRECT_COPY_IN,
    REDIRECT_COPY_OUT,
    REDIRECT_BOTH,
    REDIRECT_BOTH_APPEND,
    REDIRECT_DOCUMENT,
    REDIRECT_STRING,
};

struct redirect {
    struct redirect *next;
    enum redirect_kind kind;
    int fd;
    const char *spelling; /* of the operator */
    const char *variable; /* {NAME}>, in place of `fd` */
    struct word *target;  /* or a here-document's delimiter */
    struct word *document;
    const char *delimiter;
    struct redirect *next_pending; /* the parser's queue of here-documents */
    bool strip_tabs;
};

enum condition_kind {
    CONDITION_ANY, /* of the conditions from `first` on */
    CONDITION_ALL,
    CONDITION_GROUP,
    CONDITION_UNARY,
    CONDITION_BINARY,
};

enum comparison {
    COMPARE_NONE,
    COMPARE_SAME,
    COMPARE_DIFFERENT,
    COMPARE_BEFORE,
    COMPARE_AFTER,
    COMPARE_REGEX,
    COMPARE_NEWER,
    COMPARE_OLDER,
    COMPARE_SAME_FILE,
    COMPARE_EQUAL, /* from here on, of integers */
    COMPARE_UNEQUAL,
    COMPARE_LESS,
    COMPARE_AT_MOST,
    COMPARE_GREATER,
    COMPARE_AT_LEAST,
};

struct condition {
    struct condition *next, *first;
    struct word *left, *right;
    enum condition_kind kind;
    enum comparison comparison;
    char spelling[4]; /* of the operator */
    bool negated;
};

enum case_ending {
    CASE_BREAK,
    CASE_FALL_THROUGH, /* ;& */
    CASE_TEST_NEXT,    /* ;;& */
};

struct case_arm {
    struct case_arm *next;
    struct word *patterns;
    struct node *body;
    enum case_ending ending;
};

struct branch {
    struct branch *next;
    struct node *test; /* NULL for `else` */
    struct node *body;
};

enum node_kind {
    NODE_SIMPLE,
    NODE_PIPELINE, /* the stages from `body` on; a lone command has one only for `!` or `time` */
    NODE_AND_OR,   /* the commands from `body` on, each but the first with `after_failure` */
    NODE_BACKGROUND,
    NODE_COPROCESS,
    NODE_GROUP,
    NODE_SUBSHELL,
    NODE_IF,
    NODE_WHILE,
    NODE_FOR,
    NODE_ARITHMETIC_FOR,
    NODE_CASE,
    NODE_FUNCTION,
    NODE_ARITHMETIC,
    NODE_CONDITION,
};

enum timing {
    TIMING_NONE,
    TIMING_DEFAULT,
    TIMING_POSIX,
};

enum stage {
    STAGE_NONE,
    STAGE_FIRST,
    STAGE_LATER,
};

struct node {
    enum node_kind kind;
    enum stage stage; /* its place in a pipeline of several */
    unsigned line;
    bool after_failure; /* joined to the command before it by || rather than && */
    struct node *next;
    struct node *body;
    struct redirect *redirects;
    union {
        struct {
            struct word *words;
            struct assignment *assignments;
            struct symbol *name; /* if the first word is literal */
        } simple;
        struct {
            bool negated;
            enum timing timing;
        } pipeline;
        struct {
            struct node *test;
            bool until;
        } loop;
        struct {
            struct word *name;
            struct symbol *symbol; /* NULL if `name` is not a variable's name */
            struct word *words;
            bool has_words;
            bool selects; /* it is `select`, and not `for` */
        } each;
        struct {
            struct node *start, *test, *step; /* each a (( )); `test` is NULL if it is blank */
        } counted;
        struct {
            struct word *subject;
            struct case_arm *arms;
        } choice;
        struct branch *branches;
        struct word *name; /* of a function, or of a coprocess that has one */
        struct arithmetic *arithmetic;
        struct condition *condition;
    };
};

#endif
