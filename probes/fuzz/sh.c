/* What execd-sh takes from its caller: Claude Code's wrapping of a line, and make's jobserver. */
#include "fuzz.h"

#include "sh/agent.c"     // NOLINT(bugprone-suspicious-include)
#include "sh/jobserver.c" // NOLINT(bugprone-suspicious-include)

/* Any command must come out of the wrapping as it went in. */
static void check_wrapped(struct arena *arena, const char *command)
{
    struct buffer quoted = {.arena = arena};
    struct sh_agent agent = {0};
    const char *environment = NULL;

    for (const char *at = command; *at; at++)
        buffer_append_string(&quoted, *at == '\'' ? "'\"'\"'" : (char[]){*at, 0});
    const char *line = text_printf(arena,
                                   "source /s 2>/dev/null || true && A=1\n: && set +f && "
                                   "eval '%s' < /dev/null && pwd -P >| /cwd",
                                   buffer_string(&quoted));
    unwrap(arena, &line, &environment, &agent);
    assert(strcmp(line, command) == 0 && strcmp(text_or_empty(environment), "A=1") == 0);
    assert(agent.no_input && strcmp(agent.cwd_file, "/cwd") == 0);
}

/* Of any line, only what it would itself have evaluated may come out. */
static void check_line(struct arena *arena, const char *whole)
{
    struct execd_listing *listing;
    const char *line = whole;

    unwrap(arena, &line, &(const char *){NULL}, &(struct sh_agent){0});
    if (line == whole)
        return;
    assert(execd_check(whole, &listing, NULL) == 0);
    const struct execd_word *const *words = listing->commands[listing->command_count - 2]->words;
    assert(strcmp(words[0]->source, "eval") == 0 && strcmp(words[1]->literal, line) == 0);
    words = listing->commands[listing->command_count - 1]->words;
    assert(strcmp(words[0]->source, "pwd") == 0);
    execd_listing_free(listing);
}

/* Returns the first descriptor that is passed. Each must be a pipe. */
static int pass(struct arena *arena, const char *flags)
{
    int passed[EXECD_MAX_PASSED_FDS + 1] = {0};
    struct stat file;

    assert(setenv("MAKEFLAGS", flags, true) == 0 && sh_pass_jobserver(arena, passed));
    for (const int *fd = passed; *fd; fd++)
        assert(*fd > STDERR_FILENO && fstat(*fd, &file) == 0 && S_ISFIFO(file.st_mode));
    const char *now = text_or_empty(getenv("MAKEFLAGS"));
    if (strcmp(now, flags) != 0) {
        assert(strstr(now, text_printf(arena, "=fifo:/dev/fd/%d", *passed)));
        close(*passed);
    }
    return *passed;
}

/* A line, and MAKEFLAGS. There is a FIFO named `slots`, which is also open as 50 and 51. */
void fuzz_sh(struct fuzz *in)
{
    const char *line = fuzz_part(in).data, *flags = fuzz_part(in).data;

    check_wrapped(in->arena, line);
    check_line(in->arena, line);
    if (mkfifo("slots", 0600) == 0)
        assert(dup2(open("slots", O_RDWR | O_CLOEXEC), 50) == 50 && dup2(50, 51) == 51);
    if (strchr(flags, '/'))
        return;
    pass(in->arena, flags);
    assert(pass(in->arena, text_printf(in->arena, "%s --jobserver-auth=51,50", flags)) == 51);
}
