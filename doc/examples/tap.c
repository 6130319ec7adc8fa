/* A scripted test harness: runs each command of a script in one sandbox, and reports in TAP.
 *
 *     cc tap.c -o tap $(pkg-config --cflags --libs libexecd)
 *     ./tap <sample.cases
 *
 * In the script, "$ LINE" starts a case, "> TEXT" is a line that it must print, "? N" is its
 * status if that is not 0, and "@ MS" its time limit if that is not a minute. Blank lines and those
 * that start with "#" are skipped. */
#include <execd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TIMEOUT_MS = 60000,
    MAX_BYTES = 4096,
};

struct test {
    char line[MAX_BYTES];
    char output[MAX_BYTES];
    long status;
    uint64_t timeout_ms;
};

static void bail_out(const char *reason)
{
    printf("Bail out! %s\n", reason);
    exit(2);
}

static void print_diagnosis(const char *label, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");

        printf("# %s: %.*s\n", label, (int)length, text);
        text += length + (text[length] == '\n');
    }
}

static bool run_test(struct execd_sandbox *sandbox, const struct test *test, int number)
{
    struct execd_job_options options = {.size = sizeof(options), .timeout_ms = test->timeout_ms};
    struct execd_result *result;
    struct execd_error error;

    if (execd_run(sandbox, test->line, &options, &result, &error) < 0)
        bail_out(error.message);
    bool ok = result->status == test->status && result->out.length == strlen(test->output) &&
              strcmp(result->out.data, test->output) == 0;
    printf("%s %d - ", ok ? "ok" : "not ok", number);
    /* An unescaped "#" would start a directive, such as SKIP. */
    for (const char *at = test->line; *at && *at != '\n'; at++)
        printf("%s%c", *at == '#' || *at == '\\' ? "\\" : "", *at);
    putchar('\n');
    if (!ok) {
        printf("# status: %d (%s)\n", result->status, execd_outcome_name(result->outcome));
        print_diagnosis("stdout", result->out.data);
        print_diagnosis("stderr", result->err.data);
    }
    execd_result_free(result);
    return ok;
}

static void append_line(char to[MAX_BYTES], const char *text)
{
    size_t used = strlen(to);

    if (snprintf(to + used, MAX_BYTES - used, "%s\n", text) >= (int)(MAX_BYTES - used))
        bail_out("a command or its output is longer than 4 KiB");
}

int main(void)
{
    struct execd_sandbox *sandbox;
    struct execd_error error;
    struct test test = {0};
    char *text = NULL;
    size_t size = 0;
    int count = 0, failures = 0;

    puts("TAP version 13");
    if (execd_sandbox_open(NULL, &sandbox, &error) < 0)
        bail_out(error.message);
    while (getline(&text, &size, stdin) >= 0) {
        text[strcspn(text, "\r\n")] = '\0';
        const char *rest = text[0] ? text + 1 + (text[1] == ' ') : text;

        if (text[0] == '$') {
            failures += test.line[0] && !run_test(sandbox, &test, ++count);
            test = (struct test){.timeout_ms = TIMEOUT_MS};
            append_line(test.line, rest);
        } else if (text[0] == '>' && test.line[0]) {
            append_line(test.output, rest);
        } else if (text[0] == '?' && test.line[0]) {
            test.status = strtol(rest, NULL, 10);
        } else if (text[0] == '@' && test.line[0]) {
            test.timeout_ms = strtoull(rest, NULL, 10);
        } else if (text[0] && text[0] != '#') {
            bail_out("a line starts with $ or #, or after a command with >, ? or @");
        }
    }
    failures += test.line[0] && !run_test(sandbox, &test, ++count);
    printf("1..%d\n", count);
    free(text);
    execd_sandbox_close(sandbox);
    return failures > 0;
}
