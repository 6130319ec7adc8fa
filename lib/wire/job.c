#include "wire/job.h"

#include <unistd.h>

const char *const job_disconnect_names[] = {"cancel", "keep", "reconnect", NULL};
const char *const job_wiring_names[] = {"pass", "interpose", NULL};
static const char *const inputs[] = {"none", "fd", NULL};
static const char *const outputs[] = {"capture", "fd", "", "log", NULL};
static const char *const errors[] = {"capture", "fd", "", "log", "stdout", NULL};
const char *const job_max_output_names[] = {"truncate", "end", NULL};
static const char *const notes[] = {"stderr", "report", NULL};
static const char *const leftovers[] = {"stop", "keep", NULL};

static const struct field namespace_fields[] = {
    {"set_ids", FIELD_BOOL, offsetof(struct execd_namespace, set_ids), NULL},
    {"uid", FIELD_INT, offsetof(struct execd_namespace, uid), NULL},
    {"gid", FIELD_INT, offsetof(struct execd_namespace, gid), NULL},
    {0},
};
static const struct execd_namespace no_namespace = {.mount_fd = -1, .user_fd = -1};
static const struct field_record namespace = {namespace_fields, sizeof(no_namespace),
                                              &no_namespace};

#define SPEC(member) offsetof(struct job_spec, member)
#define OPTION(member) SPEC(options.member)

const struct field job_fields[] = {
    {"command", FIELD_BYTES, SPEC(command), NULL},
    {"argv", FIELD_STRINGS, SPEC(argv), NULL},
    {"script", FIELD_BYTES, SPEC(script), NULL},
    {"args", FIELD_STRINGS, SPEC(args), NULL},
    {"arg0", FIELD_BYTES, SPEC(arg0), NULL},
    {"shell_options", FIELD_STRINGS, SPEC(shell_options), NULL},
    {"caller_env", FIELD_STRINGS, SPEC(caller_env), NULL},
    {"pass_fds", FIELD_INTS, OPTION(pass_fds), NULL},
    {"cwd", FIELD_BYTES, OPTION(cwd), NULL},
    {"session", FIELD_BYTES, OPTION(session), NULL},
    {"cwd_is_default", FIELD_BOOL, SPEC(cwd_is_default), NULL},
    {"base_env", FIELD_STRINGS, SPEC(base_env), NULL},
    {"umask", FIELD_UMASK, OPTION(umask), NULL},
    {"timeout_ms", FIELD_U64, OPTION(timeout_ms), NULL},
    {"drain_grace_ms", FIELD_I64, OPTION(drain_grace_ms), NULL},
    {"terminate_grace_ms", FIELD_I64, OPTION(terminate_grace_ms), NULL},
    {"max_output_bytes", FIELD_U64, OPTION(max_output_bytes), NULL},
    {"on_max_output", FIELD_CHOICE, OPTION(on_max_output), job_max_output_names},
    {"max_memory_bytes", FIELD_U64, OPTION(max_memory_bytes), NULL},
    {"max_processes", FIELD_INT, OPTION(max_processes), NULL},
    {"max_cpu_ms", FIELD_U64, OPTION(max_cpu_ms), NULL},
    {"max_file_size_bytes", FIELD_U64, OPTION(max_file_size_bytes), NULL},
    {"ephemeral", FIELD_BOOL, OPTION(ephemeral), NULL},
    {"preview", FIELD_BOOL, OPTION(preview), NULL},
    {"save_changes", FIELD_BYTES, OPTION(save_changes), NULL},
    {"save_fd", FIELD_BOOL, SPEC(has_save_fd), NULL},
    {"stdin", FIELD_CHOICE | FIELD_ALWAYS, OPTION(in.kind), inputs},
    {"stdout", FIELD_CHOICE | FIELD_ALWAYS, OPTION(out.kind), outputs},
    {"stderr", FIELD_CHOICE | FIELD_ALWAYS, OPTION(err.kind), errors},
    {"notes", FIELD_CHOICE, OPTION(notes), notes},
    {"wiring", FIELD_CHOICE, OPTION(wiring), job_wiring_names},
    {"leftovers", FIELD_CHOICE, OPTION(leftovers), leftovers},
    {"kept_hint", FIELD_TEXT, OPTION(kept_hint), NULL},
    {"note", FIELD_TEXT, OPTION(note), NULL},
    {"on_disconnect", FIELD_CHOICE, OPTION(on_disconnect), job_disconnect_names},
    {"background", FIELD_BOOL, OPTION(background), NULL},
    {"announce", FIELD_BOOL, OPTION(announce), NULL},
    {"tty", FIELD_BOOL, OPTION(tty), NULL},
    {"rows", FIELD_U16, OPTION(rows), NULL},
    {"columns", FIELD_U16, OPTION(columns), NULL},
    {"an environment", FIELD_STRINGS | FIELD_EMBEDDED, OPTION(env), NULL},
    {"a cgroup", FIELD_BYTES | FIELD_EMBEDDED, OPTION(cgroup), NULL},
    {"a mount namespace", FIELD_RECORD | FIELD_EMBEDDED, OPTION(mount_namespace), &namespace},
    {"name", FIELD_TEXT | FIELD_INTERNAL, OPTION(name), NULL},
    {"session_turn", FIELD_U64 | FIELD_INTERNAL, SPEC(session_turn), NULL},
    {"follows_open", FIELD_BOOL | FIELD_INTERNAL, SPEC(follows_open), NULL},
    {"deadline_us", FIELD_U64 | FIELD_INTERNAL, SPEC(deadline_us), NULL},
    {0},
};

/* 0 is what an unused `fd` is, and -1 what some programs make it. */
static bool has_stray_fd(struct execd_stream stream)
{
    return stream.kind != EXECD_STREAM_FD && stream.fd > 0;
}

static bool is_session_name(const char *name)
{
    size_t length = 0;

    while ((unsigned char)name[length] >= ' ' && name[length] != 0x7f)
        length++;
    return length && !name[length] && length <= EXECD_MAX_SESSION_NAME_BYTES;
}

size_t job_passed_count(const struct job_spec *spec)
{
    size_t count = 0;

    while (spec->options.pass_fds && spec->options.pass_fds[count])
        count++;
    return count;
}

static int check_passed(const struct job_spec *spec, struct execd_error *error)
{
    const int *fds = spec->options.pass_fds;
    size_t count = job_passed_count(spec);

    if (count > EXECD_MAX_PASSED_FDS)
        return error_set(error, EINVAL, "more than the limit of %d descriptors to pass",
                         EXECD_MAX_PASSED_FDS);
    for (size_t i = 0; i < count; i++) {
        if (fds[i] <= STDERR_FILENO)
            return error_set(error, EINVAL, "a descriptor to pass must be 3 or more, not %d",
                             fds[i]);
        for (size_t j = 0; j < i; j++) {
            if (fds[j] == fds[i])
                return error_set(error, EINVAL, "descriptor %d is passed twice", fds[i]);
        }
    }
    return 0;
}

static const char *find_contradiction(const struct job_spec *spec)
{
    const struct execd_job_options *options = &spec->options;
    enum execd_stream_kind out = options->out.kind;
    enum execd_stream_kind err = options->err.kind == EXECD_STREAM_STDOUT ? out : options->err.kind;
    bool calls_back = out == EXECD_STREAM_CALLBACK || err == EXECD_STREAM_CALLBACK;
    bool capped = options->max_output_bytes && options->max_output_bytes != EXECD_UNLIMITED;
    const struct {
        bool found;
        const char *text;
    } rules[] = {
        {!!spec->command + !!spec->argv + !!spec->script != 1,
         "give one of \"command\", \"argv\" and \"script\""},
        {spec->argv && !spec->argv[0], "there is no program to run"},
        {spec->args && !spec->script && !spec->arg0, "\"args\" needs \"script\" or \"arg0\""},
        {spec->argv && (spec->arg0 || spec->shell_options),
         "\"arg0\" and \"shell_options\" cannot go with \"argv\""},
        {options->umask && (options->umask & ~0777U) != EXECD_UMASK(0),
         "umask must be 0, or made by EXECD_UMASK"},
        {options->reserved != 0, "an option is set that this libexecd does not know"},
        {has_stray_fd(options->in), "a descriptor for stdin needs the kind EXECD_STREAM_FD"},
        {has_stray_fd(options->out), "a descriptor for stdout needs the kind EXECD_STREAM_FD"},
        {has_stray_fd(options->err), "a descriptor for stderr needs the kind EXECD_STREAM_FD"},
        {options->input_length && (!options->input || options->in.kind != EXECD_STREAM_DEFAULT),
         "input_length needs `input`, and no descriptor for stdin"},
        {calls_back && !options->on_output, "EXECD_STREAM_CALLBACK needs on_output"},
        {options->on_output && !calls_back, "on_output needs a stream of EXECD_STREAM_CALLBACK"},
        {calls_back && options->on_disconnect == EXECD_DISCONNECT_KEEP,
         "a job that outlives its caller cannot write to a callback; use its log"},
        {capped && out == EXECD_STREAM_LOG && err == EXECD_STREAM_LOG,
         "this job writes only to its log, and a log's cap is 8 MiB"},
        {options->on_max_output && !capped, "ending a job for its output needs max_output_bytes"},
        {options->max_processes < 0, "max_processes is negative"},
        {options->session && !is_session_name(options->session),
         "a session's name has 1 to 128 bytes, and no control character"},
        {options->preview && options->ephemeral,
         "a preview keeps its changes, so it cannot be ephemeral too"},
        {options->save_changes && !options->ephemeral && !options->preview,
         "only an ephemeral job can save its changes"},
        {spec->has_save_fd && !options->save_changes, "\"save_fd\" needs \"save_changes\""},
        {options->save_changes && !*options->save_changes,
         "the directory for saved changes has an empty name"},
        {(options->rows || options->columns) && !options->tty, "rows and columns need tty"},
        {options->mount_namespace && options->tty,
         "a job in another mount namespace cannot have a terminal"},
    };

    _Static_assert(EXECD_MAX_SESSION_NAME_BYTES == 128, "a message above gives the figure");
    _Static_assert(EXECD_LOG_BYTES == 8 << 20, "a message above gives the figure");
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        if (rules[i].found)
            return rules[i].text;
    }
    return NULL;
}

static int check_environment(const char *const *item, struct execd_error *error)
{
    for (; item && *item; item++) {
        if (**item == '=' || !strchr(*item, '='))
            return error_set(error, EINVAL, "the environment entry \"%s\" is not NAME=VALUE",
                             *item);
    }
    return 0;
}

int job_spec_check(const struct job_spec *spec, struct execd_error *error)
{
    const char *contradiction = find_contradiction(spec);
    int rc = fields_check(job_fields, spec, error);

    if (rc == 0 && contradiction)
        rc = error_set(error, EINVAL, "%s", contradiction);
    if (rc == 0)
        rc = check_passed(spec, error);
    if (rc == 0)
        rc = check_environment(spec->options.env, error);
    return rc < 0 ? rc : check_environment(spec->base_env, error);
}

int job_spec_send(int socket, const struct job_spec *spec, const int fds[SLOT_COUNT])
{
    struct buffer body = {0};

    fields_pack(job_fields, spec, &body);
    int rc = body.failed
                 ? -ENOMEM
                 : wire_send_slots(socket, WIRE_START, body.data, body.length, fds, SLOT_COUNT);
    buffer_free(&body);
    return rc;
}

int job_spec_unpack(struct message *message, struct arena *arena, struct job_spec *spec,
                    int fds[SLOT_COUNT])
{
    struct unpack in = message->body;

    wire_take_slots(message, fds, SLOT_COUNT);
    *spec = (struct job_spec){0};
    fields_unpack(job_fields, &in, spec, arena);
    return arena->failed ? -ENOMEM : in.failed ? -EPROTO : 0;
}
