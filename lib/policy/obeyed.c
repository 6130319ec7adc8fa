#include "policy/obeyed.h"

#include <string.h>

const struct obeyed obeyed_rows[] = {
    {".claude", .directory = true, .has_worktrees = true}, /* hooks, status line, skills */
    {".mcp.json", .directory = false},                     /* servers, for several agents */
    {".codex", .directory = true},                         /* config.toml, hooks.json, rules */
    {".cursor", .directory = true},                        /* hooks.json, mcp.json, cli.json */
    {".gemini", .directory = true},                        /* settings.json, .env, commands */
    {".vscode", .directory = true},                        /* tasks.json, mcp.json, settings.json */
    {".husky", .directory = true, .dormant = true},
    {0},
};

/* From githooks(5). */
const char *const obeyed_hooks[] = {
    "applypatch-msg",
    "pre-applypatch",
    "post-applypatch",
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
    "pre-rebase",
    "post-checkout",
    "post-merge",
    "pre-push",
    "pre-receive",
    "update",
    "proc-receive",
    "post-receive",
    "post-update",
    "push-to-checkout",
    "reference-transaction",
    "pre-auto-gc",
    "post-rewrite",
    "post-index-change",
    "sendemail-validate",
    NULL,
};

const struct obeyed *obeyed_find(const char *name)
{
    for (const struct obeyed *row = obeyed_rows; *name == '.' && row->name; row++) {
        if (strcmp(row->name, name) == 0)
            return row;
    }
    return NULL;
}
