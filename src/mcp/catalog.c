#include "catalog.h"

#include "cli/payload.h"

enum kind {
    KIND_TEXT, /* as an argument, with no NUL */
    KIND_DATA,
    KIND_FLAG,
    KIND_SECONDS,
    KIND_COUNT,
    KIND_TEXTS,
    KIND_COUNTS,
    KIND_RECORDS,
};

static const struct {
    const char *type, *wanted;
} kinds[] = {
    [KIND_TEXT] = {"string", "a string with no NUL"},
    [KIND_DATA] = {"string", "a string"},
    [KIND_FLAG] = {"boolean", "true or false"},
    [KIND_SECONDS] = {"number", "a number from 0 to 1000000000"},
    [KIND_COUNT] = {"integer", "a whole number, 0 or more"},
    [KIND_TEXTS] = {"array", NULL},
    [KIND_COUNTS] = {"array", NULL},
    [KIND_RECORDS] = {"array", NULL},
};

#define MAX_SECONDS 1e9
#define MAX_COUNT 0x1p53
#define REQUIRED true
#define OPTIONAL false

/* Lists end with a field that has no name. */
struct field {
    const char *name;
    enum kind kind;
    bool required;
    const char *description;
    const struct field *members; /* of each of KIND_RECORDS */
};

/* clang-format off */
#define FIELD(name, kind, required, description) {name, kind, required, description, NULL}
#define JOB_ID_FIELD FIELD("job_id", KIND_TEXT, REQUIRED, "The id that run_command gave.")

#define ENDING_FIELDS                                                                              \
    FIELD("outcome", KIND_TEXT, REQUIRED,                                                          \
          "running, exited, signaled, timed_out, syntax_error, cancelled, limit, or failed if "    \
          "the sandbox itself did."),                                                              \
    FIELD("limit", KIND_TEXT, OPTIONAL, "memory, processes, cpu or file_size."),                   \
    FIELD("exit_code", KIND_COUNT, OPTIONAL,                                                       \
          "Absent while the command runs. 124 is a timeout, 126 a refusal, 127 not found.")

#define REMARK_FIELDS                                                                              \
    FIELD("notes", KIND_TEXTS, REQUIRED, "What the sandbox has to say."),                          \
    {"denials", KIND_RECORDS, REQUIRED, "Refused commands, hosts, paths, variables.", denial},             \
    {"changes", KIND_RECORDS, OPTIONAL, "The first of its changes to the workdir.", change}, \
    FIELD("change_count", KIND_COUNT, OPTIONAL, NULL), \
    FIELD("history_id", KIND_COUNT, OPTIONAL, "Names those changes."), \
    FIELD("changes_unsure", KIND_TEXT, OPTIONAL, "Why some may not be its own."), \
    FIELD("held", KIND_TEXTS, OPTIONAL, "Changes that reach the host only if the user accepts them.")

#define PATH_FIELDS                                                                                \
    FIELD("stdout_path", KIND_TEXT, OPTIONAL, "A file with long stdout, for later commands."),     \
    FIELD("stderr_path", KIND_TEXT, OPTIONAL, "The same for stderr.")

#define RUNNING_FIELD                                                                              \
    FIELD("running", KIND_FLAG, REQUIRED, "Whether the command, or anything it left, still runs.")

#define SUMMARY_FIELDS                                                                             \
    JOB_ID_FIELD, FIELD("command", KIND_TEXT, REQUIRED, NULL), RUNNING_FIELD, ENDING_FIELDS

static const struct field nothing[] = {{0}};

static const struct field change[] = {
    FIELD("path", KIND_TEXT, REQUIRED, NULL),
    FIELD("change", KIND_TEXT, REQUIRED, "added, modified or deleted."),
    FIELD("left_out", KIND_FLAG, OPTIONAL, "It cannot be undone."),
    {0},
};

static const struct field denial[] = {
    FIELD("kind", KIND_TEXT, REQUIRED, NULL),
    FIELD("subject", KIND_TEXT, REQUIRED, NULL),
    FIELD("reason", KIND_TEXT, REQUIRED, NULL),
    {0},
};

static const struct field run_input[] = {
    FIELD("command", KIND_TEXT, REQUIRED, "A shell line or script, in bash syntax."),
    FIELD("timeout_seconds", KIND_SECONDS, OPTIONAL,
          "Stop the command after this long; the call waits for it. 0 is no timeout."),
    FIELD("cwd", KIND_TEXT, OPTIONAL, "The directory to start in."),
    FIELD("session", KIND_TEXT, OPTIONAL,
          "Any name. Commands with the same one share their directory, variables and functions, "
          "and run one at a time: so start a server with `&`, and not with `background`. One that "
          "times out or is stopped changes none of that."),
    FIELD("stdin", KIND_DATA, OPTIONAL, "The command's whole input. By default it is empty."),
    FIELD("background", KIND_FLAG, OPTIONAL,
          "Return a job_id at once. Without `stdin`, or with `tty`, the input stays open for "
          "write_job."),
    FIELD("tty", KIND_FLAG, OPTIONAL,
          "Run on a terminal, for a REPL or a prompt. All output is then stdout."),
    FIELD("ephemeral", KIND_FLAG, OPTIONAL,
          "Throw away all that it writes, and list the changes. It has its own /tmp and loopback."),
    FIELD("preview", KIND_FLAG, OPTIONAL, "The same, but keep the changes for apply_preview."),
    FIELD("save_changes", KIND_TEXT, OPTIONAL,
          "With ephemeral: a new directory for the files that it added or modified."),
    FIELD("max_memory_bytes", KIND_COUNT, OPTIONAL, "End the job if all of it uses more."),
    FIELD("max_processes", KIND_COUNT, OPTIONAL, "The same; threads count."),
    FIELD("max_cpu_seconds", KIND_SECONDS, OPTIONAL, "The same."),
    FIELD("max_file_size_bytes", KIND_COUNT, OPTIONAL, "For each file that it writes."),
    {0},
};

static const struct field run_output[] = {
    ENDING_FIELDS,
    FIELD("stdout", KIND_TEXT, REQUIRED, "Long output is cut to its head and tail."),
    FIELD("stderr", KIND_TEXT, REQUIRED, NULL),
    FIELD("stdout_dropped_bytes", KIND_COUNT, OPTIONAL, NULL),
    FIELD("stderr_dropped_bytes", KIND_COUNT, OPTIONAL, NULL),
    REMARK_FIELDS,
    PATH_FIELDS,
    FIELD("job_id", KIND_TEXT, OPTIONAL, "Names the job, if anything of it runs on."),
    FIELD("next_offset", KIND_COUNT, OPTIONAL, "Where read_job continues."),
    FIELD("leftovers", KIND_TEXTS, OPTIONAL, "Processes that outlived the command."),
    {0},
};

static const struct field job_summary[] = {
    SUMMARY_FIELDS,
    FIELD("ports", KIND_COUNTS, OPTIONAL, "The TCP ports on which it listens."),
    FIELD("closed_ports", KIND_COUNTS, OPTIONAL,
          "Those that the user's browser reaches only after request_access with open_port."),
    {0},
};

static const struct field stop_output[] = {
    SUMMARY_FIELDS,
    REMARK_FIELDS,
    {0},
};

static const struct field list_output[] = {
    {"jobs", KIND_RECORDS, REQUIRED, "Oldest first.", job_summary},
    {0},
};

static const struct field read_input[] = {
    JOB_ID_FIELD,
    FIELD("offset", KIND_COUNT, OPTIONAL, "The last next_offset, or 0 for the start."),
    FIELD("wait_seconds", KIND_SECONDS, OPTIONAL,
          "If there is no output past the offset, wait up to this long for some."),
    FIELD("until_exit", KIND_FLAG, OPTIONAL, "Wait for the job's end rather than for output."),
    {0},
};

static const struct field read_output[] = {
    JOB_ID_FIELD,
    RUNNING_FIELD,
    ENDING_FIELDS,
    FIELD("output", KIND_TEXT, REQUIRED, "stdout and stderr together."),
    FIELD("next_offset", KIND_COUNT, REQUIRED, NULL),
    FIELD("total_bytes", KIND_COUNT, REQUIRED, "More is waiting if this is past next_offset."),
    FIELD("dropped_bytes", KIND_COUNT, REQUIRED, "Bytes after the offset that are no longer kept."),
    REMARK_FIELDS,
    PATH_FIELDS,
    FIELD("leftovers_path", KIND_TEXT, OPTIONAL,
          "The same for what was written after the command ended."),
    {0},
};

static const struct field write_input[] = {
    JOB_ID_FIELD,
    FIELD("input", KIND_DATA, OPTIONAL, "Sent as it is: end a line with a newline."),
    FIELD("close", KIND_FLAG, OPTIONAL, "Then end the input."),
    {0},
};

static const struct field write_output[] = {
    JOB_ID_FIELD,
    FIELD("next_offset", KIND_COUNT, REQUIRED, "Where read_job finds the job's answer."),
    {0},
};

static const struct field stop_input[] = {
    FIELD("job_id", KIND_TEXT, OPTIONAL, "The id that run_command gave."),
    FIELD("port", KIND_COUNT, OPTIONAL, "In place of job_id: the job that listens on this port."),
    FIELD("grace_seconds", KIND_SECONDS, OPTIONAL, "Between SIGTERM and SIGKILL; 2 by default."),
    {0},
};

#define HISTORY_FIELDS                                                                             \
    FIELD("history_id", KIND_COUNT, OPTIONAL, "From a result; by default the last."),              \
    FIELD("path", KIND_TEXT, OPTIONAL, "Only this file or directory, from the workdir.")

static const struct field show_input[] = {
    HISTORY_FIELDS,
    FIELD("diff", KIND_FLAG, OPTIONAL, NULL),
    {0},
};

static const struct field restore_input[] = {
    HISTORY_FIELDS,
    {0},
};

static const struct field history_change[] = {
    FIELD("path", KIND_TEXT, REQUIRED, NULL),
    FIELD("change", KIND_TEXT, REQUIRED, NULL),
    FIELD("diff", KIND_TEXT, OPTIONAL, NULL),
    FIELD("left", KIND_TEXT, OPTIONAL, "Why it is left out, or was left alone."),
    FIELD("conflict", KIND_FLAG, OPTIONAL, NULL),
    {0},
};

static const struct field history_output[] = {
    FIELD("history_id", KIND_COUNT, REQUIRED, NULL),
    FIELD("command", KIND_TEXT, REQUIRED, NULL),
    FIELD("unsure", KIND_TEXT, OPTIONAL, NULL),
    FIELD("change_count", KIND_COUNT, REQUIRED, NULL),
    {"changes", KIND_RECORDS, REQUIRED, NULL, history_change},
    {0},
};

static const struct field access_input[] = {
    FIELD("allow", KIND_TEXT, OPTIONAL, "A path to read and write."),
    FIELD("read", KIND_TEXT, OPTIONAL, "A path to read."),
    FIELD("env", KIND_TEXT, OPTIONAL, "A variable that is withheld, or NAME=VALUE."),
    FIELD("allow_domain", KIND_TEXT, OPTIONAL, "A host to reach; *.HOST for its subdomains."),
    FIELD("open_port", KIND_COUNT, OPTIONAL, "A job's port, for the user's browser."),
    FIELD("connect_port", KIND_COUNT, OPTIONAL, "The port of a server on the user's machine."),
    FIELD("save", KIND_FLAG, OPTIONAL, "Keep it for later sessions in this workdir."),
    FIELD("reason", KIND_TEXT, OPTIONAL, "Why, in a sentence, for the user."),
    {0},
};

static const struct field access_output[] = {
    FIELD("granted", KIND_FLAG, REQUIRED, NULL),
    FIELD("message", KIND_TEXT, REQUIRED, NULL),
    FIELD("command", KIND_TEXT, OPTIONAL, "For the user to type, if they could not be asked."),
    {0},
};

static const struct tool {
    const char *name, *description;
    const struct field *input, *output;
    bool read_only;
} tools[] = {
    [CATALOG_RUN_COMMAND] = {
        "run_command",
        "Runs a shell command in a sandbox. Files and servers last from call to call. `cd`, "
        "`export` and `source` do only among calls that name the same `session`. "
        "Whatever is started with `&` keeps running as a "
        "job. A command with no timeout_seconds that takes most of a minute becomes a job too, and "
        "the call returns its job_id and the output so far.",
        run_input, run_output, false},
    [CATALOG_LIST_JOBS] = {
        "list_jobs", "Lists the jobs that run, with their ports, and those that finished lately.",
        nothing, list_output, true},
    [CATALOG_READ_JOB] = {
        "read_job", "Reads a job's output from an offset, and tells how the job stands.",
        read_input, read_output, true},
    [CATALOG_WRITE_JOB] = {
        "write_job", "Writes to the input of a background job.",
        write_input, write_output, false},
    [CATALOG_STOP_JOB] = {
        "stop_job", "Stops every process of a job, and waits for that. This is the way to free a "
        "port, since `lsof` and `fuser` cannot see into another job.",
        stop_input, stop_output, false},
    [CATALOG_REQUEST_ACCESS] = {
        "request_access", "Asks the user to widen the sandbox. Use it where a note names "
        "`agent-sandbox grant`, which only the user can run, with that flag's value. Ask for the "
        "least that will do, and then run the command again.",
        access_input, access_output, false},
    [CATALOG_SHOW_CHANGES] = {
        "show_changes", "Shows what a command changed in the workdir.",
        show_input, history_output, true},
    [CATALOG_UNDO_CHANGES] = {
        "undo_changes", "Puts back what a command changed in the workdir, with untracked files and "
        "git's refs. A file that has changed since is left alone. Undo the answer's id to redo.",
        restore_input, history_output, false},
    [CATALOG_APPLY_PREVIEW] = {
        "apply_preview", "Makes the changes of a command that ran with `preview`.",
        restore_input, history_output, false},
};
/* clang-format on */

bool catalog_find(const char *name, enum catalog_tool *tool)
{
    for (size_t i = 0; i < COUNT_OF(tools); i++) {
        if (strcmp(tools[i].name, name) == 0) {
            *tool = (enum catalog_tool)i;
            return true;
        }
    }
    return false;
}

static struct json_object *record_schema(const struct field *fields, bool closed);

static struct json_object *field_schema(const struct field *field)
{
    struct json_object *schema = json_object_new_object();
    bool ok = json_put(schema, "type", json_text(kinds[field->kind].type));

    if (field->description)
        ok &= json_put(schema, "description", json_text(field->description));
    if (field->kind == KIND_SECONDS || field->kind == KIND_COUNT)
        ok &= json_put(schema, "minimum", json_object_new_int(0));
    if (field->kind == KIND_TEXTS)
        ok &= json_put(schema, "items", field_schema(&(struct field){.kind = KIND_TEXT}));
    if (field->kind == KIND_COUNTS)
        ok &= json_put(schema, "items", field_schema(&(struct field){.kind = KIND_COUNT}));
    if (field->kind == KIND_RECORDS)
        ok &= json_put(schema, "items", record_schema(field->members, false));
    return payload_if(ok, schema);
}

static struct json_object *record_schema(const struct field *fields, bool closed)
{
    struct json_object *schema = json_object_new_object(), *properties = json_object_new_object();
    struct json_object *required = json_object_new_array();
    bool ok = json_put(schema, "type", json_text("object"));

    for (; fields->name; fields++) {
        ok &= json_put(properties, fields->name, field_schema(fields));
        if (fields->required)
            ok &= json_push(required, json_text(fields->name));
    }
    ok &= json_put(schema, "properties", properties);
    ok &= json_put(schema, "required", required);
    if (closed)
        ok &= json_put(schema, "additionalProperties", json_object_new_boolean(false));
    return payload_if(ok, schema);
}

static struct json_object *describe(const struct tool *tool, const char *summary)
{
    struct json_object *entry = json_object_new_object();
    struct buffer description = {0};

    buffer_append_string(&description, tool->description);
    if (tool == &tools[CATALOG_RUN_COMMAND])
        buffer_printf(&description, "\n\n%s", summary);
    bool ok = json_put(entry, "name", json_text(tool->name)) &&
              json_put(entry, "description", payload_take_text(&description)) &&
              json_put(entry, "inputSchema", record_schema(tool->input, true)) &&
              json_put(entry, "outputSchema", record_schema(tool->output, false)) &&
              json_put(entry, "annotations",
                       payload_pair("readOnlyHint", json_object_new_boolean(tool->read_only)));
    buffer_free(&description);
    return payload_if(ok, entry);
}

struct json_object *catalog_list(const char *summary)
{
    struct json_object *list = json_object_new_array();
    bool ok = true;

    for (size_t i = 0; i < COUNT_OF(tools); i++)
        ok &= json_push(list, describe(&tools[i], summary));
    return payload_if(ok, list);
}

static bool fits(const struct field *field, struct json_object *arguments)
{
    struct json_object *value = json_object_object_get(arguments, field->name);
    json_type type = json_object_get_type(value);
    double number =
        type == json_type_int || type == json_type_double ? json_object_get_double(value) : -1;

    switch (field->kind) {
    case KIND_TEXT:
        return payload_string(arguments, field->name);
    case KIND_DATA:
        return type == json_type_string;
    case KIND_FLAG:
        return type == json_type_boolean;
    case KIND_SECONDS:
        return number >= 0 && number <= MAX_SECONDS;
    default:
        return number >= 0 && number <= MAX_COUNT && number == (double)(uint64_t)number;
    }
}

static const struct field *find_field(const struct field *fields, const char *name)
{
    while (fields->name && strcmp(fields->name, name) != 0)
        fields++;
    return fields->name ? fields : NULL;
}

static bool check_names(const struct tool *tool, struct json_object *arguments,
                        struct buffer *complaint)
{
    json_object_object_foreach (arguments, name, value) {
        (void)value;
        if (find_field(tool->input, name))
            continue;
        buffer_printf(complaint, "%s has no argument `%.64s`", tool->name, name);
        for (const struct field *field = tool->input; field->name; field++)
            buffer_printf(complaint, field == tool->input ? "; it takes %s" : ", %s", field->name);
        return false;
    }
    return true;
}

bool catalog_check(enum catalog_tool tool, struct json_object *arguments, struct buffer *complaint)
{
    if (arguments && !check_names(&tools[tool], arguments, complaint))
        return false;
    for (const struct field *field = tools[tool].input; field->name; field++) {
        bool given = json_object_object_get(arguments, field->name);

        if (given ? !fits(field, arguments) : field->required) {
            buffer_printf(complaint, "`%s` %s %s", field->name,
                          given ? "must be" : "is required:", kinds[field->kind].wanted);
            return false;
        }
    }
    return true;
}
