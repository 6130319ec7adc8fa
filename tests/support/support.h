/* What the tests share. Failures end the test through cmocka. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include <cmocka.h>

#include "base/macros.h"
#include "leap.h"

enum {
    TEST_LIMIT_S = 600 /* after which SIGALRM ends a test that hangs */
};

/* Runs a test in an empty directory, SCRATCH/work, with HOME at SCRATCH/home, and with no XDG or
 * daemon variable. What these helpers return lasts until the test ends. */
#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)
int scratch_setup(void **state);
int scratch_teardown(void **state);
const char *scratch_root(void);

/* The built agent-sandbox. */
const char *program_path(void);

char *format(const char *pattern, ...) PRINTF_LIKE(1, 2);
void write_file(const char *path, const char *text);
char *read_file(const char *path); /* NULL if it cannot be read */

struct run {
    int status; /* 128 + n after signal n */
    char *out, *err;
    size_t out_length;
    uint64_t elapsed_ms; /* until the process had ended and both pipes were at end of file */
};

/* Leeway for a loaded machine, in every upper bound on time. What a bound rules out must take
 * longer than this. */
enum {
    SLACK_MS = 20000
};

/* Runs a program with no input, and fails the test if it takes two minutes. */
struct run run_argv(const char *const *argv);
#define RUN(...) run_argv((const char *const[]){__VA_ARGS__, NULL})
#define SANDBOX(...) RUN(program_path(), __VA_ARGS__)

/* Runs a bash script on the host, with the program's path in $AS. */
struct run run_host(const char *script);

/* Starts a program on these descriptors (-1 is /dev/null), and waits for it. */
pid_t start_argv(const char *const *argv, int in, int out, int err);
int finish(pid_t pid);

/* Whether a live process has `text` in its command line. */
bool process_exists(const char *text);

/* Waits until each descendant of the test sleeps or is stopped, and so has done all that it can. */
void await_rest(void);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* Checks status and stdout, and shows stderr if they are wrong. */
#define assert_run(run, status, out) check_run(run, status, out, __FILE__, __LINE__)
void check_run(struct run run, int status, const char *out, const char *file, int line);

void await_file(const char *path);

/* For a job that must get somewhere before a clock runs out. The test gives it a limit of LEAP_S,
 * and lets that time pass once the job is there.
 *
 * After use_leaping_clock, program_path is a build whose clock can do that, once in each process.
 * leap_keepers waits until the job has made the file "ready" and all is at rest, moves the clocks
 * of the keepers, and makes the file "leapt" once they have acted. */
void use_leaping_clock(void);
void leap_keepers(void);

/* Does both around a script, which it runs as run_host does, with LEAP_S in $T. */
struct run run_leaping(const char *script);

#endif
