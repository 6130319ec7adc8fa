/* A host for the fault test: runs its arguments as jobs of one sandbox, and prints how each went.
 */
#include <execd.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static char output[65536];
    struct execd_sandbox_options options = {
        .size = sizeof(options), .helper_dir = argv[1], .profile = "../profile.json"};
    struct execd_sandbox *sandbox = NULL;

    setvbuf(stdout, output, _IOFBF, sizeof(output));
    for (int i = 2; i < argc; i++) {
        struct execd_job_options job = {
            .size = sizeof(job), .timeout_ms = 20000, .drain_grace_ms = 30};
        struct execd_result *result = NULL;
        struct execd_error error = {0};

        if ((!sandbox && execd_sandbox_open(&options, &sandbox, &error) < 0) ||
            execd_run(sandbox, argv[i], &job, &result, &error) < 0)
            printf("error: %s\n", error.message);
        else
            printf("status %d: %s%s%s\n", result->status, result->out.data,
                   result->err.length ? "stderr: " : "", result->err.data);
        puts("--");
        execd_result_free(result);
    }
    execd_sandbox_close(sandbox);
    return 0;
}
