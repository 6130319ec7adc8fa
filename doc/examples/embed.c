/* Runs one line in the built-in sandbox, and prints what it wrote.
 *
 *     cc embed.c -o embed $(pkg-config --cflags --libs libexecd)
 *     ./embed 'ls | wc -l'
 */
#include <execd.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct execd_job_options options = {.size = sizeof(options), .timeout_ms = 60000};
    struct execd_sandbox *sandbox = NULL;
    struct execd_result *result = NULL;
    struct execd_error error;
    int status = EXECD_STATUS_FAULT;

    if (argc != 2) {
        fputs("usage: embed LINE\n", stderr);
    } else if (execd_sandbox_open(NULL, &sandbox, &error) < 0 ||
               execd_run(sandbox, argv[1], &options, &result, &error) < 0) {
        fprintf(stderr, "embed: %s\n", error.message);
    } else {
        fwrite(result->out.data, 1, result->out.length, stdout);
        fwrite(result->err.data, 1, result->err.length, stderr);
        status = result->status;
    }
    execd_result_free(result);
    execd_sandbox_close(sandbox);
    return status;
}
