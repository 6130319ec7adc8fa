/* `read` takes no byte more than it uses, from any kind of input that the caller shares. */
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../core/jobs.h"
#include "base/buffer.h"
#include "base/io.h"

enum {
    LINES = 60
};

static const char *numbered_lines(int first, int end)
{
    const char *text = "";

    for (int i = first; i < end; i++)
        text = format("%s%0*d\n", text, i * 37 % 300, i);
    return text;
}

/* `fd` gives the numbered lines and then ends. */
static void expect_exact_reads(int fd, int count)
{
    const char *line = format("for i in {1..%d}; do read -r x; echo $x; done >out", count);
    struct buffer rest = {0};

    assert_int_equal(
        finish(start_argv((const char *[]){program_path(), "exec", line, NULL}, fd, -1, 2)), 0);
    assert_string_equal(read_file("out"), numbered_lines(0, count));
    assert_int_equal(buffer_read_fd(&rest, fd, SIZE_MAX), 0);
    assert_string_equal(buffer_string(&rest), numbered_lines(count, LINES));
    buffer_free(&rest);
    close(fd);
}

static int filled(int fds[2], const char *text)
{
    assert_int_equal(io_write_all(fds[1], text, strlen(text)), 0);
    close(fds[1]);
    return fds[0];
}

static void the_rest_stays_for_the_caller(void **state)
{
    const char *text = numbered_lines(0, LINES);
    int fds[2];

    (void)state;
    write_file("lines", text);
    for (int count = 1; count < LINES; count += 19) {
        expect_exact_reads(open("lines", O_RDONLY | O_CLOEXEC), count);
        assert_int_equal(io_pipe(fds), 0);
        expect_exact_reads(filled(fds, text), count);
        assert_int_equal(io_socket_pair(SOCK_STREAM, fds), 0);
        expect_exact_reads(filled(fds, text), count);
    }
}

static void a_non_blocking_pipe_is_waited_for(void **state)
{
    const char *line = "while read -r x; do printf $x; done";
    int in[2], out[2];
    char echoed;

    (void)state;
    assert_int_equal(pipe2(in, O_NONBLOCK | O_CLOEXEC), 0);
    assert_int_equal(io_pipe(out), 0);
    pid_t pid = start_argv((const char *[]){program_path(), "exec", "--timeout=100", line, NULL},
                           in[0], out[1], 2);
    close(out[1]);
    /* Each line waits for the last one's answer, so the shell keeps finding the pipe empty. */
    for (int i = 0; i < 1000; i++) {
        assert_int_equal(write(in[1], "a\n", 2), 2);
        assert_int_equal(read(out[0], &echoed, 1), 1);
        assert_int_equal(echoed, 'a');
    }
    io_close_all(in, 2);
    assert_int_equal(finish(pid), 0);
    close(out[0]);
}

static void a_terminal_gets_the_prompt_and_hides_a_secret(void **state)
{
    const char *line = "read -s -n 3 -p '?' x; printf %s \"<$x>\"";
    char screen[16] = {0};
    int master, slave;

    (void)state;
    assert_int_equal(openpty(&master, &slave, NULL, NULL, NULL), 0);
    pid_t pid = start_argv((const char *[]){program_path(), "exec", "--timeout=100", line, NULL},
                           slave, slave, slave);
    close(slave);
    assert_int_equal(read(master, screen, 1), 1);
    assert_int_equal(write(master, "abc", 3), 3);
    assert_int_equal(finish(pid), 0);
    assert_true(read(master, screen + 1, sizeof(screen) - 2) > 0);
    assert_string_equal(screen, "?<abc>");
    close(master);
}

static void a_loop_that_polls_its_jobs_sees_them_end(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec", "--timeout=100",
                       "sleep .1 & while [ \"$(jobs -p)\" ]; do sleep .05; done; echo ended"),
               0, "ended\n");
    assert_run(SANDBOX("exec", "--timeout=100", "true & while [ $(jobs -p) ]; do :; done"), 0, "");
    assert_run(SANDBOX("exec", "(exit 3) & for p in $(jobs -p); do wait $p; done"), 3, "");
    assert_run(SANDBOX("exec",
                       "true & while kill -0 $!; do :; done; sleep 0; sleep 99 & kill %1; wait $!"),
               143, "");
}

static void a_pipe_opened_at_both_ends_never_ends(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec", "read -t .2 <> <(:); echo $?"), 0, "142\n");
}

static void a_timeout_keeps_what_has_been_read(void **state)
{
    const char *line = "mkfifo p; exec 3<>p; printf ab >&3; until [ \"$y\" = ab ]; "
                       "do read -t .05 -u 3 x; s=$?; y+=$x; done; echo $s";

    (void)state;
    assert_run(SANDBOX("exec", "--timeout=100", line), 0, "142\n");
}

static void a_trap_runs_while_read_waits(void **state)
{
    const char *line = "mkfifo p; exec 3<>p; trap 'echo line >&3' USR1; "
                       "until [ -e stop ]; do sleep .05; kill -USR1 $$; done & "
                       "read -u 3 x; echo $? $x; trap '' USR1; : >stop; wait";

    (void)state;
    assert_run(SANDBOX("exec", "--timeout=100", line), 0, "0 line\n");
}

/* A shell that may serve another job is not dumpable while its programs run. */
static void tests_and_globs_see_the_shell_in_proc(void **state)
{
    struct execd_sandbox *sandbox = open_sandbox(false);

    (void)state;
    expect_line(sandbox, "/bin/true; [ -r /proc/self/environ ]; echo $?", 0, "0\n");
    expect_line(sandbox, "/bin/true; echo /proc/self/ns/pi?", 0, "/proc/self/ns/pid\n");
    execd_sandbox_close(sandbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_rest_stays_for_the_caller),
        SCRATCH_TEST(a_non_blocking_pipe_is_waited_for),
        SCRATCH_TEST(a_terminal_gets_the_prompt_and_hides_a_secret),
        SCRATCH_TEST(a_loop_that_polls_its_jobs_sees_them_end),
        SCRATCH_TEST(a_pipe_opened_at_both_ends_never_ends),
        SCRATCH_TEST(a_timeout_keeps_what_has_been_read),
        SCRATCH_TEST(a_trap_runs_while_read_waits),
        SCRATCH_TEST(tests_and_globs_see_the_shell_in_proc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
