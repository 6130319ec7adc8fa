/* The protocol, spoken byte by byte as doc/protocol.md gives it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/io.h"
#include "base/json.h"
#include "fixture.h"

struct answer {
    int channel; /* -1 at end of file */
    char *text;
    size_t length;
};

static int dial(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct timeval patience = {.tv_sec = FIXTURE_PATIENCE_MS / 1000};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    strncpy(address.sun_path, socket_path(), sizeof(address.sun_path) - 1);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    assert_int_equal(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)), 0);
    return fd;
}

/* Sends one byte with `count` copies of `passed`. */
static void send_byte(int fd, char byte, int passed, size_t count)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int) * 64)] = {0};
    struct msghdr packet = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};

    if (count) {
        packet.msg_control = control;
        packet.msg_controllen = CMSG_SPACE(sizeof(int) * count);
        *CMSG_FIRSTHDR(&packet) =
            (struct cmsghdr){CMSG_LEN(sizeof(int) * count), SOL_SOCKET, SCM_RIGHTS};
    }
    for (size_t i = 0; i < count; i++)
        memcpy(control + CMSG_LEN(0) + i * sizeof(int), &passed, sizeof(int));
    sendmsg(fd, &packet, MSG_NOSIGNAL); /* a refusal may come first */
}

static void send_length(int fd, size_t length)
{
    for (int shift = 24; shift >= 0; shift -= 8)
        send_byte(fd, (char)(length >> shift), -1, 0);
}

static void send_frame(int fd, char channel, const char *payload, int passed, size_t count)
{
    send_byte(fd, channel, passed, count);
    send_length(fd, strlen(payload));
    send(fd, payload, strlen(payload), MSG_NOSIGNAL);
}

static int ask(const char *json, int passed, size_t count)
{
    int fd = dial();

    send_frame(fd, 1, json, passed, count);
    return fd;
}

static struct answer receive(int fd)
{
    unsigned char header[5];
    ssize_t got = recv(fd, header, sizeof(header), MSG_WAITALL);

    if (got == 0 || (got < 0 && errno == ECONNRESET))
        return (struct answer){-1, "", 0};
    assert_int_equal(got, sizeof(header));
    int length = header[1] << 24 | header[2] << 16 | header[3] << 8 | header[4];
    char *text = format("%*s", length, "");
    assert_int_equal(recv(fd, text, (size_t)length, MSG_WAITALL), length);
    return (struct answer){header[0], text, (size_t)length};
}

static char *expect(int fd, int channel)
{
    struct answer answer = receive(fd);

    if (answer.channel != channel)
        fail_msg("expected channel %d, got %d: %s", channel, answer.channel, answer.text);
    return answer.text;
}

static void expect_last(int fd, int channel, const char *part)
{
    assert_contains(expect(fd, channel), part);
    expect(fd, -1);
    close(fd);
}

static void expect_exit(int fd, int status)
{
    assert_memory_equal(expect(fd, 4), ((char[]){0, 0, 0, (char)status}), 4);
    expect_last(fd, -1, "");
}

static char *member(const char *json, const char *key)
{
    struct json_object *object = json_tokener_parse(json), *value = NULL;

    assert_true(json_object_object_get_ex(object, key, &value));
    char *text = format("%s", json_object_get_string(value));
    json_object_put(object);
    return text;
}

static const char *line(const char *command, const char *more)
{
    return format("{\"command\":\"%s\",\"cwd\":\"%s/work\"%s}", command, scratch_root(), more);
}

static int null_fd(void)
{
    static int fd;

    if (!fd)
        fd = open("/dev/null", O_RDWR | O_CLOEXEC);
    return fd;
}

static int run_plain(const char *command)
{
    return ask(line(command, ",\"timeout_ms\":0"), null_fd(), 3);
}

static int run_logged(const char *command, const char *more)
{
    const char *keys = ",\"version\":2,\"stdin\":\"none\",\"stdout\":\"log\",\"stderr\":\"log\"";

    return ask(line(command, format("%s%s", keys, more)), -1, 0);
}

static int about(const char *ticket, const char *op, const char *more)
{
    return ask(format("{\"version\":2,\"op\":\"%s\",\"id\":\"%s\",\"token\":\"%s\"%s}", op,
                      member(ticket, "id"), member(ticket, "token"), more),
               -1, 0);
}

static bool state_is(const char *ticket, const char *state)
{
    int fd = about(ticket, "status", "");
    bool same = strcmp(member(expect(fd, 8), "state"), state) == 0;

    close(fd);
    return same;
}

static void test_plain_client_gets_output_end_of_file_and_status(void **state)
{
    struct buffer out = {0};
    int ends[2];

    (void)state;
    serve();
    assert_int_equal(io_pipe(ends), 0);
    int fd = ask(line("echo \\u00e9\\ud876\\udc00\xff | cat; exit 3", ""), ends[1], 3);
    close(ends[1]);
    assert_int_equal(buffer_read_fd(&out, ends[0], 100), 0);
    assert_string_equal(buffer_string(&out), "\xc3\xa9\U0002d800\xff\n");
    expect_exit(fd, 3);
    expect_exit(run_plain("no-such-command"), 127);
    expect_exit(run_plain("if"), 2);
    expect_exit(ask(line("sleep 600", ",\"timeout_ms\":50"), null_fd(), 3), 124);
    buffer_free(&out);
    close(ends[0]);
}

static void test_signal_frame_and_hanging_up(void **state)
{
    (void)state;
    serve();
    int fd = run_plain(sleeper(1));
    EVENTUALLY(process_exists(sleeper(1)));
    send_frame(fd, 7, "\x0f", -1, 0);
    expect_exit(fd, 128 + SIGTERM);

    fd = run_plain(format("trap '' TERM; setsid %s | cat", sleeper(2)));
    EVENTUALLY(process_exists(sleeper(2)));
    close(fd);
    EVENTUALLY(!process_exists(sleeper(2)));
}

static void test_bad_requests_are_refused_and_leak_nothing(void **state)
{
    (void)state;
    pid_t pid = serve();
    const struct {
        const char *json;
        size_t descriptors;
        const char *complaint;
    } cases[] = {
        {"", 3, "malformed JSON"},
        {"[1]", 3, "malformed JSON"},
        {"{\"command\":", 3, "malformed JSON"},
        {format("%s x", line("touch ran", "")), 3, "malformed JSON"},
        {line(":", ",\"command\\u0000\":\"touch ran\""), 3, "a key holds a NUL"},
        {memset(format("%70000s", ""), '[', 70000), 3, "65536 objects and lists"},
        {line(" \\n", ""), 3, "\"command\" is blank"},
        {line("touch ran\\u0000", ""), 3, "NUL"},
        {"{\"command\":7,\"cwd\":\"/\"}", 3, "\"command\" must be a string"},
        {"{\"command\":\"touch ran\",\"cwd\":\"work\"}", 3, "absolute"},
        {line("touch ran", ",\"timeout_ms\":-1"), 3, "\"timeout_ms\""},
        {line("touch ran", ",\"env\":[\"A=1\"]"), 3, "cannot carry \"env\""},
        {line("touch ran", ",\"background\":true"), 3, "cannot carry \"background\""},
        {line("touch ran", ",\"version\":3"), 3, "not 3"},
        {line("touch ran", ""), 0, "takes 3 descriptors"},
        {line("touch ran", ""), 4, "takes 3 descriptors"},
        {line("touch ran", ""), 60, "too many descriptors"},
    };

    expect_exit(run_plain(":"), 0);
    size_t before = descriptor_count(pid);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_last(ask(cases[i].json, null_fd(), cases[i].descriptors), 5, cases[i].complaint);
    int fd = dial();
    send_byte(fd, 0, null_fd(), 3);
    expect_last(fd, 5, "0x01");
    fd = dial();
    send_byte(fd, 1, null_fd(), 3);
    send_length(fd, (1 << 20) + 1);
    expect_last(fd, 5, "1048576");
    expect_last(run_logged("touch ran", ",\"allow\":[\"/\"]"), 9, "cannot carry \\\"allow\\\"");
    expect_last(run_logged("touch ran", ",\"wiring\":\"x\""), 9, "interpose");
    expect_last(run_logged("touch ran", ",\"argv\":[\"x\"]"), 9, "one of");
    expect_last(run_logged("touch ran", ",\"lease\":\"x\""), 9, "lease");
    expect_last(run_logged("touch ran", ",\"args\":[]"), 9, "needs \\\"script");
    expect_last(ask("{\"version\":2,\"op\":\"stop\"}", -1, 0), 9, "attach");
    expect_last(ask("{\"version\":2,\"op\":\"log\"}", -1, 0), 9, "token");
    assert_false(file_exists("ran"));
    EVENTUALLY(descriptor_count(pid) <= before);
}

static void test_bad_frames_cost_the_connection_and_the_job(void **state)
{
    static const struct {
        char channel;
        const char *payload;
        size_t descriptors;
        const char *complaint;
    } cases[] = {
        {1, "x", 0, "channel 1"},    {2, "x", 0, "channel 2"},      {4, "x", 0, "channel 4"},
        {12, "{}", 0, "channel 12"}, {7, "\x13", 0, "INT, TERM"},   {7, "", 0, "one byte"},
        {7, "\2\2", 0, "one byte"},  {7, "\x0f", 1, "descriptors"},
    };

    (void)state;
    serve();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int fd = run_plain(sleeper(1));

        send_frame(fd, cases[i].channel, cases[i].payload, null_fd(), cases[i].descriptors);
        expect_last(fd, 5, cases[i].complaint);
    }
    EVENTUALLY(SANDBOX("jobs").out[0] == '\0');
    assert_false(process_exists(sleeper(1)));
}

static void test_a_bad_command_from_a_watcher_spares_the_job(void **state)
{
    static const struct {
        char channel;
        const char *payload, *complaint;
    } cases[] = {
        {7, "\x7f", "from 1 to"},         {12, "{\"grace_ms\":\"x\"}", "grace_ms"},
        {13, "{\"rows\":70000}", "rows"}, {15, "", "malformed"},
        {1, "{}", "channel 1"},
    };

    (void)state;
    serve();
    int starter = run_logged(sleeper(1), "");
    const char *ticket = expect(starter, 8);
    expect(starter, 10);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int fd = about(ticket, "attach", "");

        expect(fd, 8);
        send_frame(fd, cases[i].channel, cases[i].payload, -1, 0);
        expect_last(fd, 9, cases[i].complaint);
    }
    assert_true(state_is(ticket, "running"));
    close(starter);
}

static void test_going_down_takes_no_job_and_bounds_the_grace(void **state)
{
    (void)state;
    serve();
    int job = run_logged(format("trap '' TERM; %s", sleeper(1)), ",\"terminate_grace_ms\":600000");
    const char *ticket = expect(job, 8);
    expect(job, 10);
    EVENTUALLY(process_exists(sleeper(1)));
    uint64_t began_us = clock_now_us();
    int mourner = ask("{\"version\":2,\"op\":\"down\",\"force\":true}", -1, 0);
    expect(mourner, 8);
    assert_true(state_is(ticket, "cancelling"));
    expect_last(run_plain(":"), 5, "shutting down");
    expect_last(job, 11, "\"code\":137");
    assert_true(clock_now_us() >= clock_add_ms(began_us, 5000));
    expect_last(mourner, -1, "");
    assert_int_equal(end_daemon(0), 0);
}

static void test_idle_and_slow_clients_hold_up_nobody(void **state)
{
    (void)state;
    serve();
    struct execd_sandbox *patient = connect_daemon();
    struct execd_result *result;
    int idle = dial(), slow = dial(), deaf = dial();
    const char jobs[] = "\1\0\0\0\31{\"version\":2,\"op\":\"info\"}";

    send_byte(slow, 1, null_fd(), 3);
    while (send(deaf, jobs, sizeof(jobs) - 1, MSG_DONTWAIT) > 0 || io_wait(deaf, POLLOUT, 0) > 0)
        continue;
    expect_exit(run_plain("exit 5"), 5);
    expect_last(slow, 5, "10 s");
    expect_last(idle, -1, "");
    close(deaf);

    /* The library's spare connection has been dropped too, which its caller never notices. */
    assert_int_equal(execd_run(patient, "exit 6", NULL, &result, NULL), 0);
    assert_int_equal(result->status, 6);
    execd_result_free(result);
    execd_sandbox_close(patient);
}

static void serve_with_few_descriptors(void)
{
    start_daemon(socket_path(), (const char *const[]){"prlimit", "--nofile=128", program_path(),
                                                      "serve", "--socket", socket_path(), NULL});
}

static void test_hoarding_connections_starves_nobody(void **state)
{
    int hoard[300], granted = 0;

    (void)state;
    serve_with_few_descriptors();
    for (size_t i = 0; i < COUNT_OF(hoard); i++) {
        if (i % 2) {
            hoard[i] = dial();
            send_byte(hoard[i], 1, null_fd(), 4);
        } else {
            hoard[i] = ask("{\"version\":2,\"op\":\"lease\"}", -1, 0);
            granted += receive(hoard[i]).channel == 8;
        }
    }
    assert_int_equal(granted, 32);
    expect_last(ask("{\"version\":2,\"op\":\"lease\"}", -1, 0), 9, "limit of 32 leases");
    expect_exit(run_plain("exit 5"), 5);
    io_close_all(hoard, COUNT_OF(hoard));
}

static void test_running_out_of_descriptors_spares_running_jobs(void **state)
{
    int running[128], count = 0;
    struct answer answer = {.channel = 10};

    (void)state;
    serve_with_few_descriptors();
    int first = run_plain("until [ -e go ]; do sleep 0.1; done; exit 7");
    for (; answer.channel == 10; count++) {
        assert_true(count < (int)COUNT_OF(running));
        running[count] = run_logged(sleeper(1), "");
        answer = receive(running[count]);
        /* The supervisor may run out first, and its refusal comes in place of Started. */
        if (answer.channel == 8)
            answer = receive(running[count]);
    }
    if (!strstr(answer.text, "descriptors"))
        assert_contains(answer.text, "open files");
    io_close_all(running, (size_t)count);
    write_file("go", "");
    expect_exit(first, 7);
    EVENTUALLY(running_jobs() == 0);
    assert_run(SANDBOX("exec", "exit 5"), 5, "");
}

static void test_jobs_past_the_cap_get_a_clear_error(void **state)
{
    (void)state;
    SERVE("--max-jobs", "2");
    int first = run_logged(sleeper(1), ""), second = run_logged(sleeper(2), "");
    expect(first, 8);
    expect(second, 8);
    expect_last(run_plain(":"), 5, "limit of 2 jobs");
    close(first);
    EVENTUALLY(running_jobs() == 1);
    assert_run(SANDBOX("exec", ":"), 0, "");
    close(second);
}

static void test_started_stop_exited_and_late_callers(void **state)
{
    (void)state;
    serve();
    int fd = run_logged(format("echo hi; exec %s", sleeper(1)), "");
    const char *ticket = expect(fd, 8), *started = expect(fd, 10);
    EVENTUALLY(process_exists(sleeper(1)));
    assert_string_equal(read_file(format("/proc/%s/comm", member(started, "pid"))), "sleep\n");
    assert_int_equal(getpgid((pid_t)strtol(member(started, "pid"), NULL, 10)),
                     strtol(member(started, "pgid"), NULL, 10));

    int watcher = about(ticket, "attach", "");
    assert_string_equal(member(expect(watcher, 8), "pid"), member(started, "pid"));
    send_frame(watcher, 15, "{\"total\":0}", -1, 0);
    assert_string_equal(member(expect(watcher, 15), "total"), "3");
    send_frame(watcher, 12, "{\"grace_ms\":600000}", -1, 0);
    const char *exited = expect(fd, 11);
    assert_contains(exited, "{\"code\":143,\"signal\":15,\"group_alive\":false,\"result\":{");
    assert_string_equal(expect(watcher, 11), exited);

    int late = about(ticket, "attach", "");
    assert_string_equal(member(expect(late, 8), "state"), "finished");
    assert_string_equal(expect(late, 11), exited);
    int reader = about(ticket, "log", ",\"offset\":1,\"size\":100");
    assert_memory_equal(expect(reader, 14), "\0\0\0\0\0\0\0\0\1i\n", 12);
    assert_string_equal(expect(reader, 8), "{\"total\":3}");
    io_close_all((int[]){fd, watcher, late, reader}, 4);
}

static void test_kept_leftovers_are_a_living_group(void **state)
{
    (void)state;
    serve();
    int fd = run_logged(format("%s &", sleeper(1)), ",\"leftovers\":\"keep\"");
    expect(fd, 8);
    expect(fd, 10);
    assert_contains(expect(fd, 11), "\"code\":0,\"signal\":0,\"group_alive\":true");
    send_frame(fd, 12, "{}", -1, 0);
    assert_contains(expect(fd, 11), "\"group_alive\":false");
    assert_false(process_exists(sleeper(1)));
    close(fd);
}

static void test_a_request_in_a_file(void **state)
{
    static const char envelope[] = "{\"version\":2,\"in_file\":true}";
    static const char jobs[] = "{\"version\":2,\"op\":\"jobs\"}";
    int files[] = {io_memfd("jobs", jobs, strlen(jobs)),
                   io_memfd("nested", envelope, strlen(envelope))};
    int silent[2];

    (void)state;
    serve();
    int fd = ask(envelope, files[0], 1);
    assert_string_equal(expect(fd, 8), "{}");
    close(fd);
    expect_last(ask(envelope, files[1], 1), 9, "cannot carry");
    expect_last(ask(envelope, -1, 0), 9, "needs a memfd");
    assert_int_equal(io_pipe(silent), 0);
    expect_last(ask(envelope, silent[0], 1), 9, "needs a memfd");
    assert_int_equal(ftruncate(files[0], (off_t)1 << 30), 0);
    expect_last(ask(envelope, files[0], 1), 9, "8 MiB");
    io_close_all(silent, COUNT_OF(silent));
    io_close_all(files, COUNT_OF(files));
}

static void test_control_needs_the_token(void **state)
{
    static const char *const ops[] = {"attach", "status", "log", "input"};

    (void)state;
    serve();
    int mine = run_logged(sleeper(1), ""), other = run_logged(sleeper(2), "");
    const char *ticket = expect(mine, 8);
    const char *forged = format("{\"id\":\"%s\",\"token\":\"%s\"}", member(ticket, "id"),
                                member(expect(other, 8), "token"));
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        expect_last(about(forged, ops[i], ""), 9, format("\"errno\":%d,", EACCES));
    expect_last(about("{\"id\":\"1\",\"token\":\"\"}", "status", ""), 9, "has no job 1");
    assert_null(strstr(SANDBOX("jobs", "--json").out, member(ticket, "token")));
    assert_true(state_is(ticket, "running"));
    io_close_all((int[]){mine, other}, 2);
}

static void test_one_lease_stands_for_many_jobs(void **state)
{
    static const char *const policies[] = {"cancel", "keep", "reconnect"};
    const char *tickets[COUNT_OF(policies)];

    (void)state;
    serve();
    int lease = ask("{\"version\":2,\"op\":\"lease\"}", -1, 0);
    const char *token = member(expect(lease, 8), "token");
    for (size_t i = 0; i < COUNT_OF(policies); i++) {
        int fd = run_logged(sleeper((int)i), format(",\"lease\":\"%s\",\"on_disconnect\":\"%s\"",
                                                    token, policies[i]));

        tickets[i] = expect(fd, 8);
        close(fd);
    }
    expect_exit(run_plain(":"), 0); /* by its end, the daemon has seen those close */
    for (size_t i = 0; i < COUNT_OF(policies); i++)
        assert_true(state_is(tickets[i], "running"));
    close(lease);
    EVENTUALLY(state_is(tickets[2], "orphaned"));
    EVENTUALLY(state_is(tickets[0], "finished"));
    assert_true(state_is(tickets[1], "running"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        DAEMON_TEST(test_plain_client_gets_output_end_of_file_and_status),
        DAEMON_TEST(test_signal_frame_and_hanging_up),
        DAEMON_TEST(test_bad_requests_are_refused_and_leak_nothing),
        DAEMON_TEST(test_bad_frames_cost_the_connection_and_the_job),
        DAEMON_TEST(test_a_bad_command_from_a_watcher_spares_the_job),
        DAEMON_TEST(test_going_down_takes_no_job_and_bounds_the_grace),
        DAEMON_TEST(test_idle_and_slow_clients_hold_up_nobody),
        DAEMON_TEST(test_hoarding_connections_starves_nobody),
        DAEMON_TEST(test_running_out_of_descriptors_spares_running_jobs),
        DAEMON_TEST(test_jobs_past_the_cap_get_a_clear_error),
        DAEMON_TEST(test_started_stop_exited_and_late_callers),
        DAEMON_TEST(test_kept_leftovers_are_a_living_group),
        DAEMON_TEST(test_a_request_in_a_file),
        DAEMON_TEST(test_control_needs_the_token),
        DAEMON_TEST(test_one_lease_stands_for_many_jobs),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
