#include <fnmatch.h>
#include <stdlib.h>

#include "base/json_parse.h"
#include "policy/document.h"
#include "workdir/harmless.h"

enum {
    MAX_JUDGED_BYTES = 256 << 10,
};

struct change {
    struct scan *scan;
    const char *path;
    const struct content *old, *new;
    const void *detail; /* the row's */
};

/* ---- Prose ---- */

/* Keys of a command's, skill's or rule's front matter that grant nothing and run nothing. */
static const char *const prose_keys[] = {
    "name",           "description", "argument-hint", "when_to_use", "title",
    "model",          "color",       "version",       "license",     "globs",
    "paths",          "alwaysApply", "tags",          "author",      "disable-model-invocation",
    "user-invocable", NULL,
};

/* Agents differ on how it opens and closes, so this takes the most that any might. */
static size_t front_matter_length(const char *text)
{
    const char *start = text + strspn(text, "\xef\xbb\xbf \t\r\n");

    if (!text_after(start, "---"))
        return 0;
    const char *end = strstr(start, "\n---\n"), *crlf = strstr(start, "\n---\r\n");
    end = !end || (crlf && crlf < end) ? crlf : end;
    return end ? (size_t)(end - text) : strlen(text);
}

/* YAML has many ways to write a key, so each line must start with a known one or lie under one. */
static bool is_plain_front_matter(struct arena *arena, const char *text, size_t length)
{
    const char *const *lines = text_split(arena, text_copy(arena, text, length), "\r\n");
    bool keyed = false;

    if (*lines && strcmp(*lines++, "---") != 0)
        return false;
    for (; *lines; lines++) {
        size_t key = strcspn(*lines, ":");

        if (keyed && (**lines == ' ' || text_after(*lines, "- ")))
            continue;
        if (!(*lines)[key] || !texts_have(prose_keys, text_copy(arena, *lines, key)))
            return false;
        keyed = true;
    }
    return true;
}

/* Claude Code runs !`command`, and a block fenced by ```!, as it loads the file. */
static bool has_new_command(struct arena *arena, const char *text, const char *old)
{
    for (const char *at = text, *end; (at = strstr(at, "```!")); at++) {
        if (!(end = strstr(at + strlen("```!"), "```")) ||
            !strstr(old, text_copy(arena, at, (size_t)(end - at) + strlen("```"))))
            return true;
    }
    for (const char *at = text; (at = strstr(at, "!`")); at++) {
        size_t length = 2 + strcspn(at + 2, "`");

        if (!at[length] ||
            !strstr(old, text_copy(arena, at - (at > text), length + 1 + (at > text))))
            return true;
    }
    return false;
}

static bool is_prose(const struct change *change)
{
    struct arena *arena = change->scan->arena;
    const char *old = change->old->data, *new = change->new->data;
    size_t old_length = front_matter_length(old), new_length = front_matter_length(new);

    if (strlen(new) != change->new->length || has_new_command(arena, new, old))
        return false;
    return (old_length == new_length && memcmp(old, new, new_length) == 0) ||
           (!memmem(old, old_length, "disable-", strlen("disable-")) &&
            is_plain_front_matter(arena, old, old_length) &&
            is_plain_front_matter(arena, new, new_length));
}

/* ---- Settings in JSON ---- */

enum freedom {
    FREE_TEXT = NODE_STRING,
    FREE_SWITCH = NODE_BOOLEAN,
    FREE_NUMBER = NODE_NUMBER,
    FREE_TO_GROW = NODE_OBJECT + 1, /* a list of rules that forbid */
    FREE_TO_SHRINK,                 /* a list of rules that allow, or a set of servers */
    FREE_ANY,
};

struct json_key {
    const char *paths;
    enum freedom freedom;
};

/* A value of the wrong type has an agent pass over the whole file, with its deny rules. */
static const struct json_key agent_keys[] = {
    {"model language", FREE_TEXT},
    {"includeCoAuthoredBy alwaysThinkingEnabled spinnerTipsEnabled", FREE_SWITCH},
    {"permissions.deny permissions.ask", FREE_TO_GROW},
    {"permissions.allow mcpServers servers", FREE_TO_SHRINK},
    {0},
};

static const struct json_key editor_keys[] = {
    {"editor.@(tabSize|wordWrapColumn|fontSize)", FREE_NUMBER},
    {"editor.@(insertSpaces|detectIndentation) files.@(trimTrailingWhitespace|insertFinalNewline)",
     FREE_SWITCH},
    {"files.@(eol|encoding) editor.wordWrap", FREE_TEXT},
    {"editor.rulers cSpell.words files.associations search.exclude", FREE_ANY},
    {"?(unwanted)[rR]ecommendations", FREE_ANY},
    {0},
};

static bool are_equal(const struct node *a, const struct node *b)
{
    if (!a || !b)
        return a == b;
    if (a->type != b->type || a->number != b->number ||
        strcmp(text_or_empty(a->key), text_or_empty(b->key)) != 0 ||
        strcmp(text_or_empty(a->text), text_or_empty(b->text)) != 0)
        return false;
    for (a = a->first, b = b->first; a && b && are_equal(a, b); a = a->next)
        b = b->next;
    return !a && !b;
}

/* Such as Read, or Bash(git push:*). */
static bool is_rule(const struct node *item)
{
    if (item->type != NODE_STRING || *item->text < 'A' || *item->text > 'Z')
        return false;
    const char *rest =
        item->text + strspn(item->text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz");
    return !*rest ||
           (*rest == '(' && rest[1] != ')' && strcmp(rest + 1 + strcspn(rest + 1, "()"), ")") == 0);
}

/* Whether each item of `some` is in `all`, or else is a rule, if `or_rule`. */
static bool has_all(const struct node *all, const struct node *some, bool or_rule)
{
    for (const struct node *item = node_first(some); item; item = item->next) {
        const struct node *twin = node_first(all);

        while (twin && !are_equal(twin, item))
            twin = twin->next;
        if (!twin && !(or_rule && is_rule(item)))
            return false;
    }
    return true;
}

static bool is_within_freedom(const struct node *old, const struct node *new, enum freedom freedom)
{
    if (freedom == FREE_TO_GROW)
        return (!new || new->type == NODE_ARRAY) && has_all(new, old, false) &&
               has_all(old, new, true);
    if (freedom == FREE_TO_SHRINK)
        return (!new || (old ? new->type == old->type : new->type >= NODE_ARRAY)) &&
               has_all(old, new, false);
    return !new || freedom == FREE_ANY || new->type == (enum node_type)freedom;
}

static const struct node *member(const struct node *object, const char *key)
{
    const struct node *each = node_first(object);

    while (each && strcmp(each->key, key) != 0)
        each = each->next;
    return each;
}

static bool differ_harmlessly(const struct change *change, const char *path, const struct node *old,
                              const struct node *new)
{
    struct arena *arena = change->scan->arena;

    if (are_equal(old, new))
        return true;
    for (const struct json_key *key = change->detail; key->paths; key++) {
        if (harmless_is_one_of(arena, key->paths, path))
            return is_within_freedom(old, new, key->freedom);
    }
    if ((*path && strcmp(path, "permissions") != 0) || (old && old->type != NODE_OBJECT) ||
        (new &&new->type != NODE_OBJECT))
        return false;
    for (int side = 0; side < 2; side++) {
        for (const struct node *each = node_first(side ? new : old); each; each = each->next) {
            if (!differ_harmlessly(
                    change, text_printf(arena, "%s%s%.200s", path, *path ? "." : "", each->key),
                    member(old, each->key), member(new, each->key)))
                return false;
        }
    }
    return true;
}

static bool is_tame_json(const struct change *change)
{
    struct arena *arena = change->scan->arena;
    const struct content *sides[] = {change->old, change->new};
    struct node *roots[2] = {0};

    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        if (sides[i]->type && document_parse(arena, change->path, sides[i]->data, sides[i]->length,
                                             &roots[i], NULL) < 0)
            return false;
    }
    return differ_harmlessly(change, "", roots[0], roots[1]);
}

/* An agent passes over a file with a comment in it. */
static bool is_tame_strict_json(const struct change *change)
{
    struct json_object *value = NULL;
    bool tame = is_tame_json(change) &&
                (!change->new->type ||
                 !json_parse(change->new->data, change->new->length, JSON_TEXT, &value));

    json_object_put(value);
    return tame;
}

/* ---- Git's own ---- */

static const char *pointer_target(const struct change *change, const struct content *content,
                                  const char *prefix)
{
    struct arena *arena = change->scan->arena;
    const char *text = text_after(content->data, prefix);
    size_t length = text ? strcspn(text, "\r\n") : 0;
    struct list links = {0};

    if (!length || text[length + strspn(text + length, "\r\n")])
        return NULL;
    const char *target = path_resolve(
        arena, path_join(arena, path_parent(arena, change->path), text_copy(arena, text, length)),
        &links);
    return links.count ? NULL : target;
}

/* A new one may lead anywhere that the scan then vets. */
static bool is_tame_gitfile(const struct change *change)
{
    const char *old = pointer_target(change, change->old, "gitdir: ");
    const char *new = pointer_target(change, change->new, "gitdir: ");

    return !change->new->type ||
           (new && (old && path_exists(old) ? strcmp(old, new) == 0
                                            : scan_is_writable(change->scan, new)));
}

static bool is_proper_commondir(const struct change *change)
{
    const char *target = pointer_target(change, change->new, "");
    const char *rest = target ? text_after(change->path, target) : NULL;

    return rest && fnmatch("/worktrees/*/commondir", rest, FNM_PATHNAME) == 0;
}

static bool is_own_strategy(const struct change *change)
{
    struct arena *arena = change->scan->arena;
    const struct content *new = change->new;

    return !new->type ||
           harmless_is_one_of(
               arena, HARMLESS_STRATEGIES,
               text_copy(arena, new->data,
                         new->length - (new->length &&new->data[new->length - 1] == '\n')));
}

static bool is_inert(const struct change *change)
{
    (void)change;
    return true;
}

/* The first row that matches the whole path decides. */
static const struct {
    const char *pattern;
    bool (*accepts)(const struct change *change);
    const void *detail;
    bool programs; /* the file may be executable */
} rows[] = {
    {"*/.git", is_tame_gitfile, NULL, false},
    {"*/commondir", is_proper_commondir, NULL, false},
    {"*/rebase-@(merge|apply)/strategy", is_own_strategy, NULL, false},
    {"*/hooks/*.sample", is_inert, NULL, true},
    {"*/@(.gitignore|.gitkeep|*.code-snippets)", is_inert, NULL, false},
    {"*.@(md|mdc)", is_prose, NULL, false},
    {"*/.claude/settings?(.local).json", is_tame_strict_json, agent_keys, false},
    {"*/@(.mcp|.cursor/mcp|.vscode/mcp).json", is_tame_strict_json, agent_keys, false},
    {"*/.vscode/@(settings|extensions).json", is_tame_json, editor_keys, false},
};

static bool is_nothing(const struct content *content)
{
    return content->type == CONTENT_ABSENT || content->type == CONTENT_DIRECTORY;
}

bool harmless_file(struct scan *scan, const char *path, const struct content *old,
                   const struct content *new)
{
    static const struct content absent = {.data = ""};
    struct change change = {scan, path, is_nothing(old) ? &absent : old,
                            is_nothing(new) ? &absent : new, NULL};

    if (is_nothing(old) && is_nothing(new))
        return true;
    /* Any file there defines a remote. */
    if (texts_have(WORDS("remotes", "branches"), path_name(path_parent(scan->arena, path))))
        return false;
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (fnmatch(rows[i].pattern, path, FNM_EXTMATCH) != 0)
            continue;
        for (int side = 0; side < 2; side++) {
            const struct content *content = side ? change.new : change.old;

            if (content->length > MAX_JUDGED_BYTES ||
                (content->type && content->type != CONTENT_FILE &&
                 !(content->type == CONTENT_PROGRAM && rows[i].programs)))
                return false;
        }
        change.detail = rows[i].detail;
        return rows[i].accepts(&change);
    }
    return false;
}
