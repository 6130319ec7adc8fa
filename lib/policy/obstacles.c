#include "policy/obstacles.h"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/cure.h"
#include "policy/executable.h"
#include "policy/rules.h"

/* What stands around a path inside a longer word, such as a script or an option's value. */
#define SEPARATORS " \t\n\"'=:,;()<>|&@"

enum use {
    USE_READ,
    USE_CHANGE, /* a file that exists */
    USE_CREATE, /* or one that does not */
    USE_REMOVE, /* which changes its directory */
};

/* Any other program is taken to read. */
static const struct writer {
    const char *name;
    enum use operands, last;
    const char *only_with; /* a pattern for one of its words, or NULL */
} writers[] = {
    {"touch", USE_CREATE, USE_CREATE, NULL},     {"mkdir", USE_CREATE, USE_CREATE, NULL},
    {"tee", USE_CREATE, USE_CREATE, NULL},       {"chmod", USE_CHANGE, USE_CHANGE, NULL},
    {"rm", USE_REMOVE, USE_REMOVE, NULL},        {"rmdir", USE_REMOVE, USE_REMOVE, NULL},
    {"mv", USE_REMOVE, USE_CREATE, NULL},        {"cp", USE_READ, USE_CREATE, NULL},
    {"ln", USE_READ, USE_CREATE, NULL},          {"install", USE_READ, USE_CREATE, NULL},
    {"rsync", USE_READ, USE_CREATE, NULL},       {"truncate", USE_CREATE, USE_CREATE, NULL},
    {"unlink", USE_REMOVE, USE_REMOVE, NULL},    {"sed", USE_REMOVE, USE_REMOVE, "-i*"},
    {"git", USE_READ, USE_CREATE, "clone"},      {"git", USE_READ, USE_CREATE, "init"},
    {"git", USE_CREATE, USE_CREATE, "worktree"}, {"python*", USE_READ, USE_CREATE, "venv"},
};

/* A program, and a word of it before a path that is written to: as the next word, or after `=`. */
static const char *const outputs[][2] = {
    {"!(*grep|rg)", "-o"}, {"*", "--out*"}, {"*", "--target-dir*"},
    {"dd", "of"},          {"tar", "c*f"},  {"tar", "-c*f"},
    {"wget", "-[OP]"},     {"unzip", "-d"}, {"cmake", "-B"},
};

/* These run the program that one of their words names. */
static const char *const wrappers[] = {
    "env", "timeout", "nice", "nohup", "time", "xargs", "command", "exec", NULL,
};

/* Whether the sandbox has its own file there, or is free to make it. */
static bool is_replaced(const struct obstacles *obstacles, const char *path, bool write)
{
    struct policy_reach reach = policy_reach(obstacles->grants, path);
    const struct policy_rule *own = reach.replaced;

    if (reach.rule && (reach.rule->kind == POLICY_STORE || reach.rule->kind == POLICY_SETTINGS))
        return true;
    return own && (write || !own->source ||
                   path_exists(text_printf(obstacles->arena, "%s%s", own->source,
                                           path + strlen(own->path))));
}

static bool shows_link(const struct policy_grants *grants, const char *path)
{
    bool shown = policy_reach(grants, path).access;

    for (size_t i = 0; !shown && i < grants->rule_count; i++)
        shown = grants->rules[i].kind == POLICY_LINK && strcmp(grants->rules[i].path, path) == 0;
    return shown;
}

static const char *missing_link(const struct obstacles *obstacles, const struct list *links)
{
    for (size_t i = 0; obstacles->policy->isolation == POLICY_NAMESPACES && i < links->count;
         i += 2) {
        if (!shows_link(obstacles->grants, links->items[i]))
            return links->items[i];
    }
    return NULL;
}

static bool works_outside(struct arena *arena, const char *path, enum use use)
{
    while (use == USE_CREATE && path[0] && path[1] && !path_exists(path))
        path = path_parent(arena, path);
    return access(path, use == USE_READ ? R_OK : W_OK) == 0;
}

void obstacles_add(struct obstacles *obstacles, struct obstacle obstacle)
{
    for (size_t i = 0; i < obstacles->count; i++) {
        if (strcmp(obstacles->found[i].path, obstacle.path) == 0)
            return;
    }
    if (obstacles->count < OBSTACLES_MAX)
        obstacles->found[obstacles->count++] = obstacle;
}

/* Returns whether the host has something there. */
static bool examine(struct obstacles *obstacles, const char *path, enum use use)
{
    struct arena *arena = obstacles->arena;
    struct list links = {0};

    if (obstacles->count == OBSTACLES_MAX || (*path != '/' && (!*path || !obstacles->directory)))
        return false;
    path = path_join(arena, obstacles->directory, path);
    const char *real = path_resolve_untrusted(arena, path, &links);
    if (!real || is_replaced(obstacles, path, use != USE_READ) ||
        is_replaced(obstacles, real, use != USE_READ))
        return false;
    bool write = use != USE_READ;
    /* A job does not learn what a protected directory holds. */
    const char *protection = cure_protection(obstacles->policy, real, write);
    if (use == USE_REMOVE && !protection)
        return path_exists(path) && examine(obstacles, path_parent(arena, path), USE_CHANGE);
    bool granted =
        policy_reach(obstacles->grants, real).access & (write ? POLICY_WRITE : POLICY_READ);
    const char *link = missing_link(obstacles, &links);
    if (!(protection && !granted ? path_exists(protection) : works_outside(arena, real, use)))
        return false;
    if (granted && !link)
        return true;
    /* Devices and sockets are of little use without writing. */
    mode_t type = path_type(real);
    write |= !protection && (type == S_IFCHR || type == S_IFSOCK);
    const char *subject = links.count || protection ? path : real;
    const char *lack =
        granted ? text_printf(arena, "lies behind the link %s, which is not granted", link)
        : write ? "is not granted for writing"
                : "is not granted";
    obstacles_add(obstacles, (struct obstacle){subject, write,
                                               text_printf(arena, "%s %s; %s", subject, lack,
                                                           cure_for_path(arena, obstacles->policy,
                                                                         obstacles->grants, path,
                                                                         write && !granted))});
    return true;
}

void obstacles_in_path(struct obstacles *obstacles, const char *path, bool write)
{
    examine(obstacles, path, write ? USE_CREATE : USE_READ);
}

/* A pattern that matched nothing stands for its directory. */
static bool examine_pattern(struct obstacles *obstacles, const char *word, enum use use)
{
    const char *slash = memrchr(word, '/', strcspn(word, "*?["));

    if (slash && slash > word && strpbrk(word, "*?["))
        return examine(obstacles, text_copy(obstacles->arena, word, (size_t)(slash - word)),
                       use == USE_READ ? USE_READ : USE_CHANGE);
    return word[strspn(word, "/")] && examine(obstacles, word, use);
}

static void examine_word(struct obstacles *obstacles, const char *word, enum use use)
{
    if (*word == '-')
        word += word[1] == '-' ? strcspn(word, "=") : strnlen(word, 2);
    else if (examine_pattern(obstacles, word, use))
        return;
    for (const char *const *part = text_split(obstacles->arena, word, SEPARATORS); *part; part++) {
        const char *home = text_after(*part, "~/") ? obstacles->policy->home : NULL;

        if (home || **part == '/' || text_after(*part, "../"))
            examine_pattern(obstacles, home ? path_join(obstacles->arena, home, *part + 2) : *part,
                            USE_READ);
    }
}

static bool is_run_by(const struct writer *writer, const char *const *argv)
{
    bool fits = !writer->only_with;

    for (const char *const *word = argv + 1; !fits && *word; word++)
        fits = texts_match(WORDS(writer->only_with), *word, 0);
    return fits && texts_match(WORDS(writer->name), path_name(*argv), 0);
}

static struct writer find_writer(const char *const *argv)
{
    bool wrapped = texts_have(wrappers, path_name(*argv));

    do {
        for (size_t i = 0; i < COUNT_OF(writers); i++) {
            if (is_run_by(&writers[i], argv))
                return writers[i];
        }
    } while (wrapped && *++argv);
    return (struct writer){0};
}

static bool names_output(const char *program, const char *word)
{
    for (size_t i = 0; i < COUNT_OF(outputs); i++) {
        if (fnmatch(outputs[i][0], program, FNM_EXTMATCH) == 0 &&
            fnmatch(outputs[i][1], word, 0) == 0)
            return true;
    }
    return false;
}

void obstacles_in_command(struct obstacles *obstacles, const char *const *argv)
{
    if (!*argv)
        return;
    struct writer writer = find_writer(argv);
    const char *search_path = texts_value(obstacles->policy->environment, "PATH");
    /* What is on PATH may be a link to a place that is not granted. */
    const char *program =
        strchr(*argv, '/') ? *argv : executable_find(obstacles->arena, *argv, search_path);

    if (program &&
        (program == *argv || obstacles->grants == &obstacles->policy->grants[POLICY_FLOOR]))
        examine(obstacles, program, USE_READ);
    for (const char *name = path_name(*argv); argv[1]; argv++) {
        const char *equals = strchr(argv[1], '='), *value = equals ? equals + 1 : argv[1];
        const char *option =
            equals ? text_copy(obstacles->arena, argv[1], (size_t)(equals - argv[1])) : *argv;

        if (strchr(value, '/') && (equals || !strchr(option, '=')) && names_output(name, option))
            examine_word(obstacles, value, USE_CREATE);
        else
            examine_word(obstacles, argv[1], argv[2] ? writer.operands : writer.last);
    }
}
