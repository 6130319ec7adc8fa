/* A host for the fault test: runs its arguments as jobs of one sandbox, and prints how each
 * went. */
#include <execd.h>
#include <stdio.h>

static void print_result(const struct execd_result *result)
{
    printf("status %d: %s%s%s\n", result->status, result->out.data,
           result->err.length ? "stderr: " : "", result->err.data);
    for (const char *const *note = result->notes; result->status && *note; note++)
        printf("note: %s\n", *note);
}

int main(int argc, char **argv)
{
    static char output[65536];
    struct execd_sandbox_options options = {
        .size = sizeof(options), .helper_dir = argv[1], .profile = "../profile.json"};
    struct execd_sandbox *sandbox = NULL;

    setvbuf(stdout, output, _IOFBF, sizeof(output));
    for (int i = 2; i < argc; i++) {
        /* A line that fails leaves a process behind, so the grace is short. A slow machine can
         * therefore earn a note, which is shown only with a failure. */
        struct execd_job_options job = {.size = sizeof(job),
                                        .timeout_ms = 60000,
                                        .drain_grace_ms = 30,
                                        .notes = EXECD_NOTES_REPORT};
        struct execd_result *result = NULL;
        struct execd_error error = {0};

        if ((!sandbox && execd_sandbox_open(&options, &sandbox, &error) < 0) ||
            execd_run(sandbox, argv[i], &job, &result, &error) < 0)
            printf("error: %s\n", error.message);
        else
            print_result(result);
        puts("--");
        execd_result_free(result);
    }
    execd_sandbox_close(sandbox);
    return 0;
}
