#include <execd/policy.h>
#include <stdio.h>

#include "cli/cli.h"

static const char help[] =
    "Usage: agent-sandbox gc [--older-than DURATION] [--dry-run]\n"
    "Lists the lasting directories, which hold each workdir's /tmp and tool homes, and removes\n"
    "those that are not in use and hold nothing for you.\n\n"
    "  --older-than DURATION  only those that have not been used for this long, such as 30d\n"
    "  --dry-run              only list";

static void print_path(const char *before, const char *path)
{
    fputs(before, stdout);
    for (; *path; path++)
        putchar((unsigned char)*path < ' ' ? '?' : *path);
}

static void print_row(void *dry_run, const struct execd_lasting *found)
{
    enum {
        MS_PER_DAY = 86400000
    };

    printf("%-12s %9.1f MB %5.1f days  ",
           found->kept        ? "kept"
           : *(bool *)dry_run ? "would remove"
                              : "removed",
           (double)found->bytes / 1e6, (double)found->idle_ms / MS_PER_DAY);
    print_path("", found->path);
    if (found->workdir)
        print_path(" for ", found->workdir);
    if (found->kept)
        printf(": %s", found->kept);
    putchar('\n');
}

int cli_gc(int argc, char **argv)
{
    static const struct option options[] = {
        {"older-than", required_argument, NULL, 'o'},
        {"dry-run", no_argument, NULL, 'n'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct execd_error error;
    uint64_t older_than_ms = 0;
    bool dry_run = false;

    for (int code; (code = getopt_long(argc, argv, "+:h", options, NULL)) != -1;) {
        if (code == 'h')
            return puts(help) < 0;
        if (code == 'n')
            dry_run = true;
        else if (code != 'o')
            return cli_bad_option(code, argv);
        else if (!cli_duration("--older-than", optarg, &older_than_ms))
            return EXECD_STATUS_FAULT;
        else
            older_than_ms += !older_than_ms; /* 0 would mean that no age was given */
    }
    if (optind < argc)
        return cli_fail("gc takes no operand");
    if (execd_gc(older_than_ms, dry_run, print_row, &dry_run, &error) < 0)
        return cli_fail("%s", error.message);
    return 0;
}
