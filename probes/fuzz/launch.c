/* What `launch` reads: a confined agent's queries, and an agent's profile. */
#include <setjmp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/message.h"
#include "fuzz.h"
#include "launch/launch.h"

/* ---- Queries ---- */

static struct {
    struct unpack body;
    struct arena *arena;
    jmp_buf over;
} query;

static int receive_query(struct arena *arena, struct message *message)
{
    query.arena = arena;
    *message = (struct message){.body = query.body, .fd_count = 2};
    return 0;
}

static _Noreturn void end_query(int status)
{
    arena_free(query.arena);
    longjmp(query.over, status);
}

/* What the host would run must only read, and under the launch's own policy. */
static void check_query(char **argv)
{
    static const struct option options[] = {
        {"from", required_argument, NULL, 'f'}, CLI_SANDBOX_OPTIONS, {0}};
    int argc = 0;

    assert(texts_have(WORDS("why", "changes", "held"), argv[1]));
    while (argv[argc])
        argc++;
    optind = 0;
    for (int code; (code = getopt_long(argc - 1, argv + 1, ":", options, NULL)) != -1;)
        assert(code < CLI_PROFILE);
    assert(strcmp(argv[1], "held") != 0 || !argv[optind + 1]);
}

#define message_receive(peer, arena, message, flags) ((void)(peer), receive_query(arena, message))
#define alarm(seconds) (void)(seconds)
#define dup2(fd, number) (number)
#define agent_policy_allows(policy, path, access) ((void)(path), 0)
#define setenv(name, value, overwrite) ((void)(value), 0)
#define execv(path, argv) check_query(argv)
#define _exit end_query     // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include "launch/queries.c" // NOLINT(bugprone-suspicious-include)
#undef setenv

static void ask(const char *data, size_t length)
{
    query.body = (struct unpack){data, length, false};
    if (!setjmp(query.over))
        become_query(&(struct launch){0}, -1);
}

/* Words, one a line; then a packed query. An agent that is not confined may not grant or accept. */
void fuzz_queries(struct fuzz *in)
{
    const char *const *words = text_split(in->arena, fuzz_part(in).data, "\n");
    struct buffer packed = {.arena = in->arena};

    assert(!request_route(words, false) || !texts_have(WORDS("grant", "held"), *words));
    pack_string(&packed, ".");
    pack_strings(&packed, words);
    ask(packed.data, packed.length);
    ask(in->data, in->size);
}

/* ---- Profiles ---- */

#include "launch/profile.c" // NOLINT(bugprone-suspicious-include)

/* Whether loading would make or read a file outside the home. */
static bool leaves_home(const struct node *node, bool in_home)
{
    if (node->text)
        return strstr(node->text, "..") ||
               (in_home ? !text_after(node->text, "~/") || node->text[2] == '/'
                        : *node->text == '/');
    for (const struct node *item = node->first; item; item = item->next) {
        if (leaves_home(item,
                        in_home || texts_have(WORDS("state", "own"), text_or_empty(item->key))))
            return true;
    }
    return false;
}

/* A program's name, which picks the preset, and a profile. A refusal must have a message. Each of
 * the settings must be there, and read-only, or the agent could write it. */
void fuzz_launch(struct fuzz *in)
{
    struct arena *arena = in->arena;
    const char *home = fuzz_policy()->policy->home, *program = fuzz_part(in).data;
    struct execd_error error = {0};
    struct reading reading = {arena, .error = &error};
    struct execd_agent agent = {0};

    fuzz_file(in, fuzz_policy()->policy->workdir, "agent.json");
    if (read_texts(&reading, program, "agent.json") < 0) {
        assert(*error.message);
        return;
    }
    if ((reading.section && leaves_home(reading.section, false)) ||
        getenv(text_or_empty(node_text(reading.section, "state_variable"))))
        return;
    setenv("HOME", home = path_join(arena, home, "agent"), true);
    int rc = launch_profile_load(arena, program, "agent.json", path_join(arena, home, "own"),
                                 &agent, &(struct list){0}, &error);
    assert(rc == 0 || *error.message);
    for (const char *const *name = listed(&reading, "settings"); !rc && agent.state && *name;
         name++) {
        const char *path = path_simplify(arena, path_join(arena, agent.state, *name));

        assert(path_exists(path) && texts_have(agent.read_only, path));
    }
    disk_remove_tree(arena, home);
}
