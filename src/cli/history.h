/* The history, for the command line and the MCP server. */
#ifndef CLI_HISTORY_H
#define CLI_HISTORY_H

#include <execd.h>

#include "base/buffer.h"
#include "base/json.h"

/* ---- history.c ---- */

int cli_changes(int argc, char **argv);
int cli_undo(int argc, char **argv);
int cli_redo(int argc, char **argv);
int cli_apply(int argc, char **argv);

/* On a terminal, takes the first snapshot for a sandbox with these options, and shows progress. */
void cli_history_prepare(const struct execd_sandbox_options *options);

void cli_history_print_preview(const struct execd_result *result);

/* ---- history_text.c ---- */

/* `most` caps the changes that are given; those that were left alone come in any case. */
void history_append_entry(struct buffer *out, const struct execd_history_entry *entry, size_t most);
void history_append_list(struct buffer *out, const struct execd_history_entry *list);

/* NULL when memory runs out. */
struct json_object *history_entry_json(const struct execd_history_entry *entry, size_t most);
struct json_object *history_list_json(const struct execd_history_entry *list);

bool history_has_conflict(const struct execd_history_entry *entry);

/* A job chooses names and commands, so control characters are spelled out. */
void history_append_visibly(struct buffer *out, const char *text, size_t most);

#endif
