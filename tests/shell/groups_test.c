/* `set -m` and /dev/tcp, as they meet the sandbox's terminal, lifetime rules and network. */
#include "../support/support.h"

static void a_job_in_the_foreground_gets_the_terminal_and_gives_it_back(void **state)
{
    (void)state;
    write_file("script", "set -m\n"
                         "front() { read -ra stat </proc/self/stat; ((stat[4] == stat[7])); }\n"
                         "(front) && : | front && { front & ! wait $!; } && front && echo right\n"
                         "sh -c 'kill -TSTP 0; echo continued'\n");
    assert_run(SANDBOX("exec", "--tty", "-f", "script"), 0, "right\r\ncontinued\r\n");
}

static void a_group_of_its_own_is_still_the_jobs(void **state)
{
    (void)state;
    struct run run = SANDBOX("exec", "--drain-grace=0", "set -m; coproc sleep 60; sleep 60 &");
    assert_int_equal(run.status, 0);
    assert_contains(run.err, "stopped 2 leftover processes");
}

static void a_loop_that_waits_for_a_port_ends(void **state)
{
    (void)state;
    assert_run(SANDBOX("exec",
                       "python3 -c 'import socket\n"
                       "socket.create_server((\"127.0.0.1\", 8000)).accept()[0].send(b\"up\")' &\n"
                       "until cat 2>/dev/null </dev/tcp/localhost/8000; do sleep 0.01; done"),
               0, "up");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_job_in_the_foreground_gets_the_terminal_and_gives_it_back),
        SCRATCH_TEST(a_group_of_its_own_is_still_the_jobs),
        SCRATCH_TEST(a_loop_that_waits_for_a_port_ends),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
