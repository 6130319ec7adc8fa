/* One table of jobs, through every route. Each must give the library's result, and that must be the
 * one in the table. */
#include <errno.h>
#include <execd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client.h"

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define ALLOWED "--allow-domain=allowed.invalid"
#define ODD_DIRECTORY "caf\xe9"

static const struct job {
    const char *line; /* or one of the next two */
    const char *const *argv;
    const char *const *script; /* and its arguments */
    const char *cwd, *input, *session;
    unsigned timeout_ms, max_output_bytes;
    unsigned max_memory_bytes, max_cpu_ms, max_file_size_bytes;
    int max_processes;
    bool tty, ephemeral;
    bool not_for_mcp; /* it cuts long output in its own way, and its arguments are UTF-8 */

    int status;
    const char *out; /* how stdout begins */
} jobs[] = {
    {.line = "", .out = ""},
    {.line = "cd sub; echo out; echo err >&2; /bin/false x", .status = 1, .out = "out\n"},
    {.line = "/bin/echo a b | tr a-z A-Z | rev; exit 124", .status = 124, .out = "B A\n"},
    {.line = "sh -c 'kill -USR1 $$'", .status = 138, .out = ""},
    {.line = "echo $LINENO\nno-such-program", .status = 127, .out = "1\n"},
    {.line = "echo ran; echo (", .status = 2, .out = ""},
    {.line = "for ((;;)); do ((1)); done", .timeout_ms = 50, .status = 124, .out = ""},
    {.line = "exec dd if=/dev/zero of=/dev/null bs=200M count=500",
     .max_memory_bytes = 96 << 20,
     .status = 137,
     .out = ""},
    {.line = "exec sh -c 'sleep 60 | sleep 60'", .max_processes = 2, .status = 137, .out = ""},
    {.line = "for ((;;)); do ((1)); done", .max_cpu_ms = 20, .status = 137, .out = ""},
    {.line = "exec seq 9999 >big", .max_file_size_bytes = 4096, .status = 137, .out = ""},
    {.line = "rm sub/gone; >made; ls made", .ephemeral = true, .out = "made\n"},
    {.line = "wc -c", .out = "0\n"},
    {.line = "tr a b", .input = "banana", .out = "bbnbnb"},
    {.line = "printf 'é\\0\\033\"\\\\'", .out = "é"},
    {.line = "basename \"$(pwd -P)\"", .cwd = "sub", .out = "sub\n"},
    {.line = "cat mark", .cwd = ODD_DIRECTORY, .not_for_mcp = true, .out = "odd"},
    {.line = "umask; >new; stat -c %a new; rm new", .out = "0077\n600\n"},
    {.line = "echo ${SECRET_TOKEN-withheld}", .out = "withheld\n"},
    {.line = "cat ~/secret 2>&-", .status = 1, .out = ""},
    {.line = "curl -so/dev/null https://denied.invalid/", .status = 56, .out = ""},
    {.line = "test -t 0 -a -t 2 && stty size", .tty = true, .out = "24 80\r\n"},
    {.line = "for i in {1..200}; do /bin/true $i; done; /bin/false", .status = 1, .out = ""},
    {.line = "seq 500000", .not_for_mcp = true, .out = "1\n2\n"},
    {.line = "seq 100000", .max_output_bytes = 100, .not_for_mcp = true, .out = "1\n2\n"},
    {.line = "cd sub; x=1 PAGER=mine; f() { echo f$x; }; umask 22; exit 3",
     .session = "s",
     .status = 3,
     .out = ""},
    {.line = "x=2; cd /; for ((;;)); do ((1)); done",
     .session = "s",
     .timeout_ms = 300,
     .status = 124,
     .out = ""},
    {.line = "x=4; for ((;;)); do ((1)); done",
     .session = "s",
     .max_cpu_ms = 50,
     .status = 137,
     .out = ""},
    {.line = "x=3; echo (", .session = "s", .status = 2, .out = ""},
    {.line = "echo $? ${PWD##*/} $PAGER; f; umask",
     .session = "s",
     .out = "3 sub mine\nf1\n0022\n"},
    {.line = "echo ${PWD##*/} $x", .session = "s", .cwd = ".", .out = "work 1\n"},
    {.argv = WORDS("printf", "%s|", "\xff\"\\\n", "", "$x"), .out = "\xff\"\\\n||$x|"},
    {.script = WORDS("../home/script", "a b", "\xff"), .status = 5, .out = "2 a b\n"},
};

static struct execd_sandbox *sandbox;

static void forget(struct json_object *object, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_object_del(object, *keys);
}

/* The report, less what depends on the moment, and with the output. */
static struct json_object *summarize(const char *report, struct execd_output out,
                                     struct execd_output err)
{
    struct json_object *result = json_parsed(report), *stages = at(result, "/stages");

    assert_true(number_at(result, "/duration_us") > 0);
    forget(result, WORDS("started_us", "duration_us", "user_us", "system_us", "peak_memory_bytes"));
    for (size_t i = 0; i < json_object_array_length(stages); i++)
        forget(json_object_array_get_idx(stages, i), WORDS("duration_us"));
    json_put(result, "stdout", json_object_new_string_len(out.data, (int)out.length));
    json_put(result, "stderr", json_object_new_string_len(err.data, (int)err.length));
    return result;
}

static struct json_object *by_library(const struct job *job)
{
    struct execd_job_options options = {.size = sizeof(options),
                                        .cwd = job->cwd,
                                        .session = job->session,
                                        .input = job->input,
                                        .input_length = job->input ? strlen(job->input) : 0,
                                        .timeout_ms = job->timeout_ms,
                                        .max_output_bytes = job->max_output_bytes,
                                        .max_memory_bytes = job->max_memory_bytes,
                                        .max_processes = job->max_processes,
                                        .max_cpu_ms = job->max_cpu_ms,
                                        .max_file_size_bytes = job->max_file_size_bytes,
                                        .notes = EXECD_NOTES_REPORT,
                                        .ephemeral = job->ephemeral,
                                        .tty = job->tty};
    struct execd_result *result;
    struct execd_job *handle;
    struct execd_error error;
    int rc = job->line   ? execd_job_start(sandbox, job->line, &options, &handle, &error)
             : job->argv ? execd_job_start_argv(sandbox, job->argv, &options, &handle, &error)
                         : execd_job_start_script(sandbox, job->script[0], job->script + 1,
                                                  &options, &handle, &error);

    if (rc < 0 || execd_job_wait(handle, -1, &result, &error) < 0) {
        fail_msg("%s", error.message);
        return NULL;
    }
    char *report = execd_result_json(result);
    struct json_object *summary = summarize(report, result->out, result->err);
    free(report);
    execd_result_free(result);
    execd_job_free(handle);
    return summary;
}

static struct json_object *by_program(const struct job *job)
{
    const char *argv[24] = {"sh",
                            "-c",
                            "printf %s \"$0\" | \"$@\"",
                            job->input ? job->input : "",
                            program_path(),
                            "exec",
                            "--report=../report",
                            "--notes=report",
                            "--wiring=interpose",
                            format("--timeout=%ums", job->timeout_ms)};
    const char *const *words = job->script ? job->script : job->argv ? job->argv : WORDS(job->line);
    size_t count = 10;

    if (!getenv("AGENT_SANDBOX_EXECD_SOCKET") && job->session)
        return NULL;
    if (!getenv("AGENT_SANDBOX_EXECD_SOCKET"))
        argv[count++] = ALLOWED;
    if (job->cwd)
        argv[count++] = format("--cwd=%s", job->cwd);
    if (job->session)
        argv[count++] = format("--session=%s", job->session);
    if (job->max_output_bytes)
        argv[count++] = format("--max-output=%u", job->max_output_bytes);
    if (job->max_memory_bytes)
        argv[count++] = format("--max-memory=%u", job->max_memory_bytes);
    if (job->max_processes)
        argv[count++] = format("--max-processes=%d", job->max_processes);
    if (job->max_cpu_ms)
        argv[count++] = format("--max-cpu=%ums", job->max_cpu_ms);
    if (job->max_file_size_bytes)
        argv[count++] = format("--max-file-size=%u", job->max_file_size_bytes);
    if (job->ephemeral)
        argv[count++] = "--ephemeral";
    if (job->tty)
        argv[count++] = "--tty";
    argv[count++] = job->script ? "-f" : "--";
    while (*words)
        argv[count++] = *words++;
    struct run run = run_argv(argv);
    assert_int_equal(run.status, job->status);
    return summarize(read_file("../report"),
                     (struct execd_output){.data = run.out, .length = run.out_length},
                     (struct execd_output){.data = run.err, .length = strlen(run.err)});
}

static const char *quoted(const char *text)
{
    struct json_object *string = json_text(text ? text : "");
    const char *line = format("%s", json_line(string, NULL));

    json_object_put(string);
    return line;
}

static struct json_object *by_mcp(const struct job *job)
{
    if (!job->line || job->not_for_mcp)
        return NULL;
    struct json_object *result = client_use(
        "run_command", format("`command`:%s,`cwd`:%s,`stdin`:%s,`timeout_seconds`:%ue-3,`tty`:%s,"
                              "`max_memory_bytes`:%u,`max_processes`:%d,`max_cpu_seconds`:%ue-3,`"
                              "max_file_size_bytes`:%u,`session`:%s,`ephemeral`:%s",
                              quoted(job->line), quoted(job->cwd), quoted(job->input),
                              job->timeout_ms, job->tty ? "true" : "false", job->max_memory_bytes,
                              job->max_processes, job->max_cpu_ms, job->max_file_size_bytes,
                              quoted(job->session), job->ephemeral ? "true" : "false"));
    json_put(result, "status", json_object_get(at(result, "/exit_code")));
    forget(result, WORDS("exit_code"));
    return result;
}

/* Where `grant` reaches the sandbox, a cure names that command before its flag. */
static struct json_object *with_bare_flags(struct json_object *result)
{
    static const char command[] = "agent-sandbox grant ";
    char *text = format("%s", json_object_to_json_string(result));

    for (char *at; (at = strstr(text, command));)
        memmove(at, at + strlen(command), strlen(at + strlen(command)) + 1);
    return strstr(json_object_to_json_string(result), command) ? json_parsed(text) : result;
}

/* MCP's results have fewer members. */
static void compare(const char *route, struct json_object *(*run)(const struct job *job),
                    struct json_object *const *expected)
{
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        struct json_object *result = run(&jobs[i]);

        if (!result)
            continue;
        result = with_bare_flags(result);
        if (run != by_mcp)
            assert_int_equal(json_object_object_length(result),
                             json_object_object_length(expected[i]));
        json_object_object_foreach (result, key, value) {
            struct json_object *wanted = at(expected[i], format("/%s", key));

            if (!json_object_equal(value, wanted))
                fail_msg(
                    "job %zu through %s has as its %s\n%.400s\nand through the library\n%.400s", i,
                    route, key, json_object_get_string(value), json_object_get_string(wanted));
        }
    }
}

static void every_route_gives_the_same_result(void **state)
{
    struct execd_sandbox_options options = {.size = sizeof(options),
                                            .allow_domains = WORDS("allowed.invalid")};
    struct json_object *expected[COUNT_OF(jobs)];

    (void)state;
    assert_run(run_host("mkdir sub " ODD_DIRECTORY "; >sub/gone; printf odd >" ODD_DIRECTORY
                        "/mark; "
                        "echo hidden >~/secret; echo 'echo $# \"$1\"; exit 5' >~/script"),
               0, "");
    setenv("SECRET_TOKEN", "mock", true);
    umask(077);
    assert_int_equal(execd_sandbox_open(&options, &sandbox, NULL), 0);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        expected[i] = by_library(&jobs[i]);
        const char *out = text_at(expected[i], "/stdout");
        assert_string_equal(*jobs[i].out ? format("%.*s", (int)strlen(jobs[i].out), out) : out,
                            jobs[i].out);
        assert_int_equal(number_at(expected[i], "/status"), jobs[i].status);
    }
    assert_int_equal(execd_daemon_down(sandbox, false, NULL), -ENOTSUP);
    execd_sandbox_close(sandbox);
    compare("the program", by_program, expected);
    CLIENT_START(ALLOWED);
    compare("MCP", by_mcp, expected);
    client_finish();

    umask(022);
    DAEMON_START(ALLOWED);
    umask(077);
    assert_int_equal(execd_sandbox_connect(getenv("AGENT_SANDBOX_EXECD_SOCKET"), &sandbox, NULL),
                     0);
    compare("the library and a daemon", by_library, expected);
    assert_int_equal(execd_session_end(sandbox, "s", NULL), 0);
    compare("the program and a daemon", by_program, expected);
    assert_int_equal(execd_session_end(sandbox, "s", NULL), 0);
    execd_sandbox_close(sandbox);
    CLIENT_START(NULL);
    compare("MCP and a daemon", by_mcp, expected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {CLIENT_TEST(every_route_gives_the_same_result)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
