#include <stdio.h>

#include "explain.h"

int cli_doctor(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    enum execd_format format = EXECD_FORMAT_TEXT;
    bool usable = false;

    for (int code; (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'h') {
            puts("Usage: agent-sandbox doctor [--json]\n"
                 "Says what this host enforces, and how to get the rest. The status is 0 if the\n"
                 "default sandbox works here, and else 1.");
            return 0;
        }
        if (code != 'j')
            return cli_bad_option(code, argv);
        format = EXECD_FORMAT_JSON;
    }
    if (optind < argc)
        return cli_fail("doctor takes no operand");
    char *report = execd_doctor(format, &usable);
    return explain_print(report, "", usable ? 0 : EXPLAIN_DENIED);
}
