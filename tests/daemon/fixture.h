/* A daemon for one test, on sockets and state in the test's scratch directory. */
#ifndef TESTS_DAEMON_FIXTURE_H
#define TESTS_DAEMON_FIXTURE_H

#include <execd/daemon.h>

#include "../support/support.h"
#include "base/clock.h"

#define FIXTURE_PATIENCE_MS 100000

/* For a job whose status must come from SIGTERM, however slowly it dies. */
#define LONG_GRACE "--terminate-grace=10m"

#define DAEMON_TEST(test) cmocka_unit_test_setup_teardown(test, daemon_setup, daemon_teardown)
int daemon_setup(void **state);
int daemon_teardown(void **state);

/* SCRATCH/d.sock, which the daemon's variable names. */
const char *socket_path(void);

/* Starts a program that becomes a daemon at `path`, and returns when it answers. */
pid_t start_daemon(const char *path, const char *const *argv);
#define SERVE(...)                                                                                 \
    start_daemon(socket_path(), (const char *const[]){program_path(), "serve", "--socket",         \
                                                      socket_path(), __VA_ARGS__, NULL})
pid_t serve(void);

/* Sends the daemon a signal unless it is 0, and returns the status that it ends with. */
int end_daemon(int signal);

/* These give a pidfd, which await_end closes. */
int open_process(pid_t pid);
int open_supervisor(void);
void signal_process(int pidfd, int signal);
void await_end(int pidfd);

struct execd_sandbox *connect_daemon(void);

/* Runs `exec --background` with these arguments, and returns the id. */
#define BACKGROUND(...) line_of(SANDBOX("exec", "--background", __VA_ARGS__))
char *line_of(struct run run);

/* Starts the program with no streams. */
#define START(...) start_argv((const char *const[]){program_path(), __VA_ARGS__, NULL}, -1, -1, -1)

/* A `sleep` command whose text no other process has. */
const char *sleeper(int number);

bool file_exists(const char *path);
bool in_state(const char *id, const char *state);
bool log_holds(const char *id, const char *text);
int running_jobs(void); /* -1 if the daemon does not say */
size_t descriptor_count(pid_t pid);

/* Checks for status 125 and a part of the complaint. */
#define assert_fault(call, part)                                                                   \
    do {                                                                                           \
        struct run run_ = (call);                                                                  \
        assert_contains(run_.err, part);                                                           \
        assert_int_equal(run_.status, 125);                                                        \
    } while (0)

/* Fails the test if the condition does not come true within FIXTURE_PATIENCE_MS. */
#define EVENTUALLY(condition)                                                                      \
    for (uint64_t deadline_ = clock_after_ms(FIXTURE_PATIENCE_MS); !(condition);)                  \
    pause_until(deadline_, #condition)
void pause_until(uint64_t deadline_us, const char *condition);

#endif
