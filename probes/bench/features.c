/* Times /bin/true with each option that harnesses use, through each route, at 1 and at 8 callers.
 *
 *   features AGENT-SANDBOX     run it in an empty directory, with HOME elsewhere
 */
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "routes.h"

#define LINE "/bin/true"

enum {
    ROUNDS = 9,
    JOBS_A_ROUND = 48
};

enum feature {
    PLAIN,
    LIMITS,
    SESSION,
    EPHEMERAL,
    FEATURES
};

enum way {
    LIBRARY,
    DAEMON,
    MCP,
    CLIENT,
    ONE_SHOT,
    BUBBLEWRAP,
    WAYS
};

struct rig {
    const char *program, *workdir;
    struct execd_sandbox *embedded, *connected;
    struct route servers[CALLERS]; /* an MCP server has one client */
    struct arena arena;
};

static const char *const *copy_words(struct rig *rig, const char *const *words)
{
    size_t count = 1;

    while (words[count - 1])
        count++;
    void *copy = arena_array(&rig->arena, count, sizeof(*words));
    if (!copy)
        bench_die("out of memory");
    return memcpy(copy, words, count * sizeof(*words));
}

/* Its `run` is NULL if that way has no such feature. Each caller has a session of its own. */
static struct route describe(struct rig *rig, enum way way, enum feature feature, size_t caller)
{
    const char *name = arena_printf(&rig->arena, "caller%zu", caller), *exec = rig->program;
    const struct {
        struct execd_job_options options;
        const char *arguments;
        const char *const *ours, *const *bwrap;
    } forms[FEATURES] = {
        [PLAIN] = {{0}, "", WORDS(exec, "exec", LINE), WORDS(BWRAP, LINE)},
        [LIMITS] = {{.max_memory_bytes = 256 << 20,
                     .max_processes = 64,
                     .max_cpu_ms = 10000,
                     .max_file_size_bytes = 1 << 20},
                    ",\"max_memory_bytes\":268435456,\"max_processes\":64,\"max_cpu_seconds\":10,"
                    "\"max_file_size_bytes\":1048576",
                    WORDS(exec, "exec", "--max-memory=256M", "--max-processes=64", "--max-cpu=10s",
                          "--max-file-size=1M", LINE),
                    NULL},
        [SESSION] = {{.session = name},
                     ",\"session\":\"one\"",
                     way == ONE_SHOT ? NULL : WORDS(exec, "exec", "--session", name, LINE),
                     NULL},
        [EPHEMERAL] = {{.ephemeral = true},
                       ",\"ephemeral\":true",
                       WORDS(exec, "exec", "--ephemeral", LINE),
                       WORDS(BWRAP, "--tmpfs", "/tmp", "--overlay-src", rig->workdir,
                             "--tmp-overlay", rig->workdir, LINE)},
    };
    struct route route = rig->servers[caller];
    const char *const *argv = way == BUBBLEWRAP ? forms[feature].bwrap : forms[feature].ours;

    route.line = LINE;
    route.options = forms[feature].options;
    route.arguments = forms[feature].arguments;
    route.sandbox = way == LIBRARY ? rig->embedded : rig->connected;
    route.argv = argv ? copy_words(rig, argv) : NULL;
    route.run = way <= DAEMON ? route_library : way == MCP ? route_mcp : NULL;
    if (!route.run && argv)
        route.run = route_program;
    return route;
}

/* 0 if there is nothing to time. */
static double time_us(struct rig *rig, enum way way, enum feature feature, size_t callers)
{
    struct route routes[CALLERS] = {0};

    for (size_t i = 0; i < callers; i++)
        routes[i] = describe(rig, way, feature, i);
    if (!routes[0].run)
        return 0;
    if (way == CLIENT)
        setenv("AGENT_SANDBOX_EXECD_SOCKET", SOCKET_PATH, 1);
    else
        unsetenv("AGENT_SANDBOX_EXECD_SOCKET");
    /* The kernel finishes the last turn's deferred work, and keepers that have retired return. */
    usleep(50000);
    routes_time_callers(routes, 1, callers, 2);
    return routes_time_callers(routes, 1, callers, JOBS_A_ROUND / callers);
}

static void print_rows(struct rig *rig, size_t callers)
{
    static const char *const names[WAYS] = {
        "library", "library, to a daemon", "MCP", "`exec` to a daemon", "one-shot `exec`", "bwrap"};
    double samples[WAYS][FEATURES][ROUNDS];

    for (size_t round = 0; round < ROUNDS; round++) {
        for (enum way way = 0; way < WAYS; way++) {
            for (enum feature feature = 0; feature < FEATURES; feature++)
                samples[way][feature][round] = time_us(rig, way, feature, callers);
        }
    }
    for (enum way way = 0; way < WAYS; way++) {
        printf("| %s | %zu |", names[way], callers);
        for (enum feature feature = 0; feature < FEATURES; feature++) {
            double us = routes_median(samples[way][feature], ROUNDS);

            if (us > 0)
                printf(" %.0f µs", us);
            fputs(" |", stdout);
        }
        printf(" %.2fx |\n", routes_median(samples[BUBBLEWRAP][EPHEMERAL], ROUNDS) /
                                 routes_median(samples[way][EPHEMERAL], ROUNDS));
    }
}

int main(int argc, char **argv)
{
    char workdir[PATH_MAX];
    struct rig rig = {.program = argv[1], .workdir = getcwd(workdir, sizeof(workdir))};
    struct execd_error error;
    pid_t servers[CALLERS];

    if (argc != 2 || !rig.workdir)
        bench_die("usage: features AGENT-SANDBOX");
    pid_t daemon = routes_start_daemon(rig.program);
    for (size_t i = 0; i < CALLERS; i++)
        servers[i] = routes_start_mcp(rig.program, &rig.servers[i]);
    if (execd_sandbox_open(NULL, &rig.embedded, &error) < 0 ||
        execd_sandbox_connect(SOCKET_PATH, &rig.connected, &error) < 0)
        bench_die("%s", error.message);
    setlinebuf(stdout);
    puts("| Through | Callers | Plain | Limits | Session | Ephemeral | Ephemeral against bwrap |\n"
         "| --- | --- | --- | --- | --- | --- | --- |");
    print_rows(&rig, 1);
    print_rows(&rig, CALLERS);
    execd_sandbox_close(rig.embedded);
    execd_sandbox_close(rig.connected);
    for (size_t i = 0; i < CALLERS; i++)
        routes_stop(servers[i]);
    routes_stop(daemon);
    arena_free(&rig.arena);
    return 0;
}
