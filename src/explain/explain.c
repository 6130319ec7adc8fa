#include "explain.h"

#include <execd/daemon.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int explain_options(struct explain *explain, int argc, char **argv, const char *help)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"from", required_argument, NULL, 'f'},
        {"help", no_argument, NULL, 'h'},
        CLI_SANDBOX_OPTIONS,
        {0},
    };

    explain->sandbox.options.size = sizeof(explain->sandbox.options);
    while (optind < argc && !explain->dashes) {
        explain->dashes = strcmp(argv[optind], "--") == 0;
        int code = getopt_long(argc, argv, "+:h", options, NULL), status = 0;

        if (code == -1)
            break;
        if (code == 'h') {
            printf("%s\n%s", help, cli_sandbox_help);
            return 0;
        }
        if (code == 'j')
            explain->format = EXECD_FORMAT_JSON;
        else if (code == 'f')
            explain->caller = strcmp(optarg, "session") == 0 ? NULL : optarg;
        else if ((status = cli_sandbox_option(&explain->sandbox, code, argv)) != 0)
            return status;
    }
    return EXPLAIN_GO_ON;
}

int explain_load_from(struct explain *explain, const struct execd_sandbox_options *options)
{
    struct execd_error error;

    return execd_policy_load(options, &explain->policy, &error) < 0 ? cli_fail("%s", error.message)
                                                                    : EXPLAIN_GO_ON;
}

int explain_load(struct explain *explain)
{
    struct execd_daemon_info *info = NULL;
    struct execd_sandbox *daemon = NULL;
    struct execd_error error;

    if (!getenv(CLI_SOCKET_VARIABLE))
        return explain_load_from(explain, &explain->sandbox.options);
    int status = cli_sandbox_open(&explain->sandbox, true, &daemon);
    if (status != 0)
        return status;
    status = execd_daemon_describe(daemon, &info, &error) < 0
                 ? cli_fail("%s", error.message)
                 : explain_load_from(explain, info->options);
    execd_daemon_info_free(info);
    execd_sandbox_close(daemon);
    return status;
}

int explain_print(char *text, const char *after, int status)
{
    if (!text)
        return cli_fail("out of memory");
    printf("%s%s", text, after);
    free(text);
    return status;
}

int explain_finish(struct explain *explain, int status)
{
    execd_policy_free(explain->policy);
    cli_sandbox_free(&explain->sandbox);
    return status;
}
