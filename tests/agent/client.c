#include "client.h"

#include <json-c/json_pointer.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/io.h"

enum {
    PATIENCE_MS = 120000,
    MAX_WORDS = 24,
};

static struct json_object *kept;
static struct buffer unread;
static pid_t server, daemon_pid;
static int to_server = -1, from_server = -1;

char *json_spelled(const char *text)
{
    char *copy = format("%s", text);

    for (char *mark = copy; (mark = strchr(mark, '`'));)
        *mark = '"';
    return copy;
}

struct json_object *json_parsed(const char *text)
{
    struct json_tokener *tokener = json_tokener_new();

    json_tokener_set_flags(tokener, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
    struct json_object *value = json_tokener_parse_ex(tokener, text, (int)strlen(text));
    json_tokener_free(tokener);
    if (!kept)
        kept = json_object_new_array();
    if (!json_push(kept, value))
        fail_msg("not JSON: %.300s", text);
    return value;
}

bool has_member(struct json_object *object, const char *pointer)
{
    return json_pointer_get(object, pointer, NULL) == 0;
}

struct json_object *at(struct json_object *object, const char *pointer)
{
    struct json_object *value = NULL;

    if (json_pointer_get(object, pointer, &value) < 0)
        fail_msg("no %s in %.900s", pointer, json_object_get_string(object));
    return value;
}

const char *text_at(struct json_object *object, const char *pointer)
{
    return json_object_get_string(at(object, pointer));
}

int64_t number_at(struct json_object *object, const char *pointer)
{
    return json_object_get_int64(at(object, pointer));
}

static pid_t start_with(const char *const *first, const char *const *options, int in, int out)
{
    const char *argv[MAX_WORDS] = {program_path()};
    size_t count = 1;

    while (*first)
        argv[count++] = *first++;
    while (*options)
        argv[count++] = *options++;
    return start_argv(argv, in, out, STDERR_FILENO);
}

pid_t client_start(const char *const *options)
{
    int in[2], out[2];

    signal(SIGPIPE, SIG_IGN);
    assert_int_equal(io_pipe(in), 0);
    assert_int_equal(io_pipe(out), 0);
    server = start_with((const char *const[]){"mcp", NULL}, options, in[0], out[1]);
    io_close_all((int[]){in[0], out[1]}, 2);
    to_server = in[1];
    from_server = out[0];
    return server;
}

int client_finish(void)
{
    io_close(&to_server);
    int status = finish(server);
    server = 0;
    io_close(&from_server);
    buffer_free(&unread);
    return status;
}

void use_own_runtime_directory(void)
{
    const char *path = format("%s/run", scratch_root());

    assert_int_equal(mkdir(path, 0700), 0);
    setenv("XDG_RUNTIME_DIR", path, true);
}

void daemon_start(const char *const *options)
{
    const char *path = format("%s/socket", scratch_root());
    uint64_t deadline_us = clock_after_ms(PATIENCE_MS);

    use_own_runtime_directory();
    daemon_pid =
        start_with((const char *const[]){"serve", "--socket", path, NULL}, options, -1, -1);
    setenv("AGENT_SANDBOX_EXECD_SOCKET", path, true);
    while (SANDBOX("jobs").status != 0) {
        assert_true(clock_now_us() < deadline_us);
        usleep(10000);
    }
}

int client_teardown(void **state)
{
    if (server)
        client_finish();
    if (daemon_pid && kill(daemon_pid, SIGTERM) == 0)
        finish(daemon_pid);
    daemon_pid = 0;
    json_object_put(kept);
    kept = NULL;
    return scratch_teardown(state);
}

void client_say(const char *line)
{
    const char *text = json_spelled(format("%s\n", line));

    assert_int_equal(io_write_all(to_server, text, strlen(text)), 0);
}

struct json_object *client_receive(void)
{
    while (!strchr(buffer_string(&unread), '\n')) {
        assert_true(io_wait(from_server, POLLIN, clock_after_ms(PATIENCE_MS)) > 0);
        assert_true(buffer_reserve(&unread, 4096));
        ssize_t got = read(from_server, unread.data + unread.length, 4096);
        assert_true(got > 0);
        unread.length += (size_t)got;
    }
    size_t length = strcspn(unread.data, "\n") + 1;
    const char *line = format("%.*s", (int)length, unread.data);
    unread.length -= length;
    memmove(unread.data, unread.data + length, unread.length);
    return json_parsed(line);
}

struct json_object *client_ask(const char *line)
{
    client_say(line);
    return client_receive();
}

void client_send_call(int id, const char *tool, const char *arguments)
{
    client_say(format("{`jsonrpc`:`2.0`,`id`:%d,`method`:`tools/call`,"
                      "`params`:{`name`:`%s`,`arguments`:{%s}}}",
                      id, tool, arguments));
}

struct json_object *client_call(const char *tool, const char *arguments)
{
    client_send_call(0, tool, arguments);
    struct json_object *response = client_receive();
    assert_int_equal(number_at(response, "/id"), 0);
    return at(response, "/result");
}

struct json_object *client_use(const char *tool, const char *arguments)
{
    return at(client_call(tool, arguments), "/structuredContent");
}

struct json_object *client_run(const char *command)
{
    struct json_object *string = json_text(command);
    const char *arguments = format("`command`:%s", json_line(string, NULL));

    json_object_put(string);
    return client_use("run_command", arguments);
}

const char *unique_sleep(void)
{
    static int count;

    return format("sleep 600.%07d%03d", getpid(), ++count);
}

void await_process(const char *text, bool exists)
{
    uint64_t deadline_us = clock_after_ms(PATIENCE_MS);

    while (process_exists(text) != exists) {
        if (clock_now_us() > deadline_us)
            fail_msg("%s %s", text, exists ? "never started" : "still runs");
        usleep(10000);
    }
}
