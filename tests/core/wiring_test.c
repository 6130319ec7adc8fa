/* No output is lost, and descriptors reach a job as they are. */
#include <fcntl.h>
#include <sys/socket.h>

#include "base/message.h"
#include "jobs.h"

static void check_quiet(const char *line, const char *out)
{
    struct run run = SANDBOX("exec", LONG_DRAIN, line);

    assert_run(run, 0, out);
    assert_string_equal(run.err, "");
    assert_true(run.elapsed_ms < SLACK_MS);
}

/* In the line, `sh late` takes longer than the drain grace. */
static void check_outlasts_the_grace(const char *line, const char *out)
{
    write_file("line", line);
    write_file("late", ">ready; until [ -e leapt ]; do sleep .05; done");
    assert_run(run_leaping("$AS exec --drain-grace $T \"$(<line)\" 2>&1"), 0, out);
}

static void slow_readers_get_everything(void **state)
{
    (void)state;
    check_outlasts_the_grace("seq 35000 | sh -c 'sh late; wc -l'", "35000\n");
    check_outlasts_the_grace("seq 20000 | sh -c 'sh late; wc -l'", "20000\n");
    check_outlasts_the_grace("seq 3 | while read l; do [ $l != 2 ] || sh late; echo $l; done",
                             "1\n2\n3\n");
}

static void background_commands_of_the_line_hold_their_stage(void **state)
{
    (void)state;
    check_outlasts_the_grace("for i in 1 2; do (sh late; echo $i) & done | sort", "1\n2\n");
    check_outlasts_the_grace("x=$(echo early; (sh late; echo late) &); echo $x", "early late\n");
    check_outlasts_the_grace("( { (sh late; echo deep >&3) >/dev/null & } | cat ) 3>&1 | cat",
                             "deep\n");
}

static void redirections_keep_their_output(void **state)
{
    (void)state;
    check_quiet("exec 2> >(cat >err.log); echo e >&2", "");
    assert_string_equal(read_file("err.log"), "e\n");
    check_quiet("{ echo z >&7; } 7>o; cat o", "z\n");
}

static void large_streams_arrive_whole(void **state)
{
    (void)state;
    struct run direct = RUN("sh", "-c", "seq 3000000 | cksum");
    check_quiet("seq 3000000 | cat | cat | cksum", direct.out);
    assert_run(run_host("$AS exec --wiring interpose 'seq 3000000' | cksum"), 0, direct.out);
    assert_run(run_host("$AS exec --wiring interpose 'seq 3000000' >>f; cksum <f"), 0, direct.out);
    assert_run(run_host("$AS exec --max-output 100M 'seq 3000000' | cksum"), 0, direct.out);
}

/* The writer goes on only once the reader has the last byte, so a relay that slept on would hang.
 */
static void a_long_stream_holds_nothing_back(void **state)
{
    (void)state;
    check_quiet("mkfifo go; { head -c 20M /dev/zero; cat go; } | cat | "
                "{ head -c 20M | wc -c; echo more >go; cat; }",
                "20971520\nmore\n");
    check_quiet("yes | head -c 20M | wc -c; echo ${PIPESTATUS[0]}", "20971520\n141\n");
}

static void a_stray_holder_is_cut_off_with_a_note(void **state)
{
    const char *stray = marked_sleep();

    (void)state;
    struct run run = SANDBOX("exec", format("sh -c 'setsid %s & echo hi' | cat", stray));
    assert_run(run, 0, "hi\n");
    assert_contains(
        run.err,
        "agent-sandbox: output truncated: sh left a process holding its output after 2s\n");
    assert_in_range(run.elapsed_ms, 2000, 4200 + SLACK_MS);
    assert_false(process_exists(stray));

    run = SANDBOX("exec", "--drain-grace", "200ms",
                  format("x=$(sh -c '%s & echo hi'); echo $x", stray));
    assert_run(run, 0, "hi\n");
    assert_contains(run.err, "holding its output after 200ms");
}

/* The receiver is this test, which keeps the descriptor in its socket, unread. */
static void a_holder_outside_the_job_is_cut_off(void **state)
{
    static const char *const endings[] = {" | cat", ""};
    int ends[2], out[2];

    (void)state;
    write_file("give.py", "import socket\nprint('all of it', flush=True)\n"
                          "socket.send_fds(socket.socket(fileno=0), [b'x'], [1])\n");
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        int err = open("err", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
        char text[64] = "";

        assert_int_equal(io_socket_pair(SOCK_STREAM, ends), 0);
        assert_int_equal(io_pipe(out), 0);
        const char *argv[] = {program_path(),
                              "exec",
                              "--drain-grace=300ms",
                              "--wiring=interpose",
                              format("python3 give.py%s", endings[i]),
                              NULL};
        pid_t pid = start_argv(argv, ends[0], out[1], err);
        io_close_all((int[]){ends[0], out[1], err}, 3);
        assert_int_equal(finish(pid), 0);
        assert_int_equal(read(out[0], text, sizeof(text)), 10);
        assert_int_equal(read(out[0], text, sizeof(text)), 0);
        assert_contains(read_file("err"), "output truncated");
        io_close_all((int[]){ends[1], out[0]}, 2);
    }
}

static void a_reader_that_leaves_ends_the_writer(void **state)
{
    (void)state;
    check_quiet("while :; do echo y; done | head -1", "y\n");
    assert_run(run_host("trap '' PIPE; $AS exec " LONG_DRAIN
                        " 'yes | head -1; echo ${PIPESTATUS[0]}' 2>&1"),
               0, "y\n141\n");
    assert_run(run_host("$AS exec --wiring interpose yes | head -1; echo ${PIPESTATUS[0]}"), 0,
               "y\n141\n");
}

static void capped_output_keeps_head_and_tail(void **state)
{
    (void)state;
    struct run run =
        SANDBOX("exec", "--max-output", "1000", "printf '%0900000d' 0; echo FAILED; exit 3");
    assert_run(run, 3, format("%0993dFAILED\n", 0));
    assert_contains(run.err, "899007 bytes dropped");

    run = run_host("$AS exec --max-output 8 'echo 123; echo middle >&2; echo 456' 2>&1");
    assert_run(
        run, 0,
        "123\nagent-sandbox: output capped: 7 bytes dropped from the middle of the output\n456\n");
    assert_run(SANDBOX("exec", "--max-output", "8", "printf ééééééé€"), 0, "éé€");
}

static void standard_names_reach_any_kind_of_stream(void **state)
{
    static const char line[] = "echo a >/dev/stdout; echo b >/dev/stderr; echo c | cat </dev/stdin";
    char text[16] = "";
    int ends[2];

    (void)state;
    assert_run(run_host(format("$AS exec '%s' 2>&1 | cat", line)), 0, "a\nb\nc\n");
    assert_run(run_host(format("$AS exec '%s' >../f 2>&1; cat ../f", line)), 0, "a\nb\nc\n");
    assert_int_equal(io_socket_pair(SOCK_STREAM, ends), 0);
    pid_t pid =
        start_argv((const char *[]){program_path(), "exec", line, NULL}, -1, ends[1], ends[1]);
    close(ends[1]);
    assert_int_equal(finish(pid), 0);
    assert_int_equal(recv(ends[0], text, sizeof(text), MSG_WAITALL), 6);
    assert_string_equal(text, "a\nb\nc\n");
    close(ends[0]);
}

static void a_passed_file_is_granted_in_one_direction(void **state)
{
    (void)state;
    assert_run(run_host("$AS exec 'echo x | tee /dev/stderr' 2>../f; cat ../f"), 0, "x\nx\n");
    assert_run(run_host("$AS exec 'cat /dev/stdin; cp /etc/passwd /dev/stdin' <../f; cat ../f"), 0,
               "x\nx\n");
    struct run run = run_host("$AS exec 'ls /dev/stdin/' <..");
    assert_run(run, 126, "");
    assert_contains(run.err, "directory");
}

static void descriptors_are_passed_untouched(void **state)
{
    (void)state;
    assert_run(run_host("$AS exec 'stat -Lc %i /dev/stdout' >f; [ $(<f) = $(stat -c %i f) ]"), 0,
               "");
    assert_run(run_host("printf '1\\n2\\n3\\n' | { $AS exec 'read a; echo got $a'; cat; }"), 0,
               "got 1\n2\n3\n");
    assert_run(run_host("seq 3 >f; { $AS exec 'read a; head -n1'; cat; } <f"), 0, "2\n3\n");
    assert_run(run_host("$AS exec 'ls /proc/self/fd' 7</dev/null"), 0, "0\n1\n2\n3\n");
}

static void a_non_blocking_pipe_stays_so_and_loses_nothing(void **state)
{
    char chunk[4096];
    size_t total = 0;
    int ends[2];

    (void)state;
    assert_int_equal(io_pipe(ends), 0);
    assert_int_equal(fcntl(ends[1], F_SETFL, O_NONBLOCK), 0);
    pid_t pid = start_argv((const char *[]){program_path(), "exec", "--wiring=interpose",
                                            "head -c 1000000 /dev/zero", NULL},
                           -1, ends[1], -1);
    await_rest();
    while (total < 1000000)
        total += (size_t)read(ends[0], chunk, sizeof(chunk));
    assert_int_equal(finish(pid), 0);
    assert_true(fcntl(ends[1], F_GETFL) & O_NONBLOCK);
    io_close_all(ends, 2);
}

/* The kernel counts them for the user, against each sender's limit: unix(7). */
static void descriptors_in_flight_elsewhere_only_delay_a_job(void **state)
{
    const char *argv[] = {program_path(), "exec", ": >up; ulimit -n 24; /bin/echo hi | cat >f",
                          NULL};
    int ends[2], many[25] = {STDIN_FILENO};

    (void)state;
    assert_int_equal(io_socket_pair(SOCK_SEQPACKET, ends), 0);
    assert_int_equal(message_send(ends[0], 0, NULL, many, COUNT_OF(many)), 0);
    pid_t pid = start_argv(argv, -1, -1, STDERR_FILENO);
    await_file("up");
    usleep(100000);
    io_close_all(ends, 2);
    assert_int_equal(finish(pid), 0);
    assert_string_equal(read_file("f"), "hi\n");
}

static void output_that_cannot_be_written_is_no_success(void **state)
{
    (void)state;
    struct run run = run_host("$AS exec --wiring interpose 'echo x' >/dev/full");
    assert_run(run, 126, "");
    assert_contains(run.err, "No space left");
    assert_run(run_host("$AS exec 'echo x' >&-"), 1, "");
}

static void notes_pass_redirections_or_stay_in_the_report(void **state)
{
    static const char line[] = "exec 2>/dev/null; sleep 99";

    (void)state;
    assert_contains(SANDBOX("exec", "--timeout=0.1", line).err, "timed out");
    assert_string_equal(SANDBOX("exec", "--timeout=0.1", "--notes=report", "--report=r", line).err,
                        "");
    assert_contains(read_file("r"), "\"notes\":[\"command timed out after 100ms\"]");
}

static void process_details_are_a_shells(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec", "sleep 50 & /bin/kill $!; wait $!; echo $?"), 0, "143\n");
    assert_run(SANDBOX("exec", "secret=1; env | grep secret"), 1, "");
    check_quiet("echo 'echo ran $1' >s; chmod +x s; ./s it", "ran it\n");
    assert_run(SANDBOX("exec", "pgrep -f tag-that-nothing-has"), 1, "");
    check_quiet("<<E cat\n'a!=b'\nE", "'a!=b'\n");
    assert_run(run_host("trap '' INT HUP; $AS exec 'grep -E \"^Sig(Blk|Ign)\" /proc/self/status'"),
               0, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
}

static void many_small_writes_fit_a_pipe_that_is_read_later(void **state)
{
    char text[256];
    int ends[2];

    (void)state;
    assert_int_equal(io_pipe(ends), 0);
    const char *argv[] = {program_path(),
                          "exec",
                          "--wiring=interpose",
                          "--timeout=60",
                          "for i in {10..49}; do echo $i; sleep .005; done",
                          NULL};
    assert_int_equal(finish(start_argv(argv, -1, ends[1], -1)), 0);
    assert_int_equal(read(ends[0], text, sizeof(text)), 120);
    io_close_all(ends, 2);
}

static void a_held_back_tail_outlasts_the_deadline(void **state)
{
    (void)state;
    assert_run(run_leaping("$AS exec --timeout $T --terminate-grace 0 --max-output 1M 'seq 300000; "
                           "echo LAST; >ready; sleep 99' >f; echo $?; tail -1 f"),
               0, "124\nLAST\n");
    assert_run(
        run_leaping("$AS exec --timeout $T --drain-grace 10m --terminate-grace 60 --max-output 1M "
                    "'seq 300000; sleep 99 & >ready; exit 3' | tail -1; echo ${PIPESTATUS[0]}"),
        0, "300000\n3\n");
}

static void notes_say_when_they_reach_their_limit(void **state)
{
    (void)state;
    struct run run =
        SANDBOX("exec", "--drain-grace=0", "for i in {1..70}; do sh -c 'sleep 99 &' | cat; done");
    assert_contains(run.err, "further notes are left out: the limit is 64\n");
    assert_contains(run.err, " leftover processes: ");
}

static void a_note_starts_a_line(void **state)
{
    (void)state;
    assert_run(run_leaping("$AS exec --wiring interpose --timeout $T 'printf step; >ready; sleep "
                           "99' 2>&1 | cut -c-32"),
               0, "step\nagent-sandbox: command timed out\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(slow_readers_get_everything),
        SCRATCH_TEST(background_commands_of_the_line_hold_their_stage),
        SCRATCH_TEST(redirections_keep_their_output),
        SCRATCH_TEST(large_streams_arrive_whole),
        SCRATCH_TEST(a_long_stream_holds_nothing_back),
        SCRATCH_TEST(a_stray_holder_is_cut_off_with_a_note),
        SCRATCH_TEST(a_holder_outside_the_job_is_cut_off),
        SCRATCH_TEST(a_reader_that_leaves_ends_the_writer),
        SCRATCH_TEST(capped_output_keeps_head_and_tail),
        SCRATCH_TEST(standard_names_reach_any_kind_of_stream),
        SCRATCH_TEST(a_passed_file_is_granted_in_one_direction),
        SCRATCH_TEST(descriptors_are_passed_untouched),
        SCRATCH_TEST(a_non_blocking_pipe_stays_so_and_loses_nothing),
        SCRATCH_TEST(descriptors_in_flight_elsewhere_only_delay_a_job),
        SCRATCH_TEST(output_that_cannot_be_written_is_no_success),
        SCRATCH_TEST(notes_pass_redirections_or_stay_in_the_report),
        SCRATCH_TEST(process_details_are_a_shells),
        SCRATCH_TEST(many_small_writes_fit_a_pipe_that_is_read_later),
        SCRATCH_TEST(a_held_back_tail_outlasts_the_deadline),
        SCRATCH_TEST(notes_say_when_they_reach_their_limit),
        SCRATCH_TEST(a_note_starts_a_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
