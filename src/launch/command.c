/* agent-sandbox launch, and agent-sandbox claude, which is `launch -- claude`. */
#include <stdio.h>

#include "claude/claude.h"
#include "launch.h"
#include "policy/path.h"

#define PROFILE_HELP "  --agent-profile FILE the agent's own state, files, variables and network\n"

static const char launch_help[] =
    "Usage: agent-sandbox launch [OPTIONS] -- PROG ARG...\n"
    "Runs an agent in a sandbox of its own, and its commands in the one that the options give.\n"
    "It has presets for claude, codex and gemini.\n\n" PROFILE_HELP;

static const char claude_help[] = "Usage: agent-sandbox claude [OPTIONS] [-- CLAUDE ARGS]\n"
                                  "Runs Claude Code as `launch` does.\n\n"
                                  "  --auto-allow         skip the permission prompt for what the "
                                  "sandbox confines\n" PROFILE_HELP;

enum {
    CLAUDE_ONLY = 2 /* `launch` takes all but the first options */
};

static const struct option options[] = {
    {"auto-allow", no_argument, NULL, 'a'},
    {"allow-other-hooks", no_argument, NULL, 'o'}, /* they are always allowed */
    {"agent-profile", required_argument, NULL, 'p'},
    {"help", no_argument, NULL, 'h'},
    CLI_SANDBOX_OPTIONS,
    {0},
};

static int run_any(struct launch *launch)
{
    int status = launch_load(launch);

    if (status == 0 && !launch->confined)
        status = cli_fail("launch confines the agent by namespaces, so it cannot go with "
                          "--unconfined or isolation landlock");
    if (status == 0)
        status = launch_begin(launch);
    return status ? status : launch_run(launch);
}

static int run(struct launch *launch, bool is_claude, int argc, char **argv)
{
    const struct option *known = options + (is_claude ? 0 : CLAUDE_ONLY);
    bool auto_allow = false;

    for (int code, status = 0; (code = getopt_long(argc, argv, "+:h", known, NULL)) != -1;) {
        if (code == 'h')
            return printf("%s\n%s", is_claude ? claude_help : launch_help, cli_sandbox_help) < 0;
        if (code == 'a')
            auto_allow = true;
        else if (code == 'p')
            launch->agent_profile = optarg;
        else if (code != 'o')
            status = cli_sandbox_option(&launch->sandbox, code, argv);
        if (status && code == '?')
            fputs("The agent's own options go after `--`.\n", stderr);
        if (status)
            return status;
    }
    if (is_claude)
        list_add(&launch->sandbox.arena, &launch->argv, "claude");
    list_add_all(&launch->sandbox.arena, &launch->argv, (const char *const *)argv + optind);
    if (launch->sandbox.arena.failed)
        return cli_fail("out of memory");
    if (!launch->argv.count)
        return cli_fail("launch needs a program; see agent-sandbox launch --help");
    return strcmp(path_name(launch->argv.items[0]), "claude") == 0 ? claude_run(launch, auto_allow)
                                                                   : run_any(launch);
}

int cli_launch(int argc, char **argv)
{
    struct launch launch = {0};
    int status = run(&launch, strcmp(argv[0], "claude") == 0, argc, argv);

    launch_end(&launch);
    return status;
}
