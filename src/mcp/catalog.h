/* The MCP tools: what they are called, take and give. */
#ifndef MCP_CATALOG_H
#define MCP_CATALOG_H

#include "base/buffer.h"
#include "base/json.h"

enum catalog_tool {
    CATALOG_RUN_COMMAND,
    CATALOG_LIST_JOBS,
    CATALOG_READ_JOB,
    CATALOG_WRITE_JOB,
    CATALOG_STOP_JOB,
    CATALOG_REQUEST_ACCESS,
    CATALOG_SHOW_CHANGES,
    CATALOG_UNDO_CHANGES,
    CATALOG_APPLY_PREVIEW,
};

bool catalog_find(const char *name, enum catalog_tool *tool);

/* The array for tools/list. `summary` says what the profile allows. NULL when memory runs out. */
struct json_object *catalog_list(const char *summary);

/* Whether the arguments fit the tool's schema; if not, `complaint` says why. `arguments` is an
 * object or NULL. A null stands for an argument that was left out. */
bool catalog_check(enum catalog_tool tool, struct json_object *arguments, struct buffer *complaint);

#endif
